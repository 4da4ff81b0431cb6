//go:build unix

package host_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
)

type handler = func(context.Context, json.RawMessage) ([]byte, error)

func returning(output string) handler {
	return func(context.Context, json.RawMessage) ([]byte, error) { return []byte(output), nil }
}

func byArguments(arguments json.RawMessage) (governance.Target, error) {
	return governance.Target{Arguments: []string{string(arguments)}}, nil
}

func exposed(ctx context.Context, h *host.Host, id string) bool {
	return slices.ContainsFunc(h.Tools(ctx), func(tool host.ToolInfo) bool { return tool.ID == id && tool.Exposed })
}

func TestOnlyItsExactEntriesEnableAProcessTool(t *testing.T) {
	ways := map[string]func(p *config.Policy, id string){
		"exact entries":   func(*config.Policy, string) {},
		"default mode":    func(p *config.Policy, _ string) { p.Tools.Allow, p.Tools.DefaultMode = nil, governance.Allow },
		"wildcard":        func(p *config.Policy, _ string) { p.Tools.Allow = []string{"*"} },
		"family wildcard": func(p *config.Policy, id string) { p.Tools.Allow = []string{"process.*", "tool.process.*", id + "*"} },
		"bundle and tier": func(p *config.Policy, _ string) {
			p.Tools.Allow, p.Tools.Bundles, p.Tools.Tier = nil, []string{"process"}, governance.AdvancedTier
		},
		"alias": func(p *config.Policy, id string) {
			p.Tools.Allow = []string{"run_process", "tool." + id, strings.ToUpper(id), strings.ReplaceAll(id, ".", "_")}
		},
		"profile alone":    func(p *config.Policy, _ string) { p.Tools.Allow = nil },
		"tools alone":      func(p *config.Policy, _ string) { p.Profiles["default"] = governance.Profile{} },
		"profile wildcard": func(p *config.Policy, _ string) { p.Profiles["default"] = governance.Profile{Allow: []string{"*"}} },
		"another profile": func(p *config.Policy, _ string) {
			p.Profiles["other"], p.Profiles["default"] = p.Profiles["default"], governance.Profile{}
		},
		"against a deny": func(p *config.Policy, _ string) { p.Tools.Deny = []string{"*process*"} },
		"against the profile's deny": func(p *config.Policy, id string) {
			p.Profiles["default"] = governance.Profile{Allow: []string{id}, Deny: []string{id}}
		},
		"with shared state":   func(p *config.Policy, _ string) { p.SharedState = true },
		"without confinement": func(p *config.Policy, _ string) { p.Process.RequiredConfinement = governance.Hardened },
	}
	var own []host.Tool
	ids := []string{"process.run", "process.shell", "process.start", "process.input", "process.stop"}
	for _, id := range []string{"process.anything", "tool.process.anything", "tool.process.output"} {
		ids = append(ids, id)
		own = append(own, host.Tool{ID: id, Bundle: "process", MatchTarget: byArguments, Handler: returning("")})
	}
	for way, change := range ways {
		for _, id := range ids {
			policy := newPolicy(t)
			policy.Shell.Allow, policy.Shell.ExposeTool = true, true
			allow(policy, id)
			change(policy, id)
			h := open(t, policy, host.Options{Tools: own})
			tools := h.Tools(t.Context())
			tool := tools[slices.IndexFunc(tools, func(tool host.ToolInfo) bool { return tool.ID == id })]
			code := codeOf(*h.Call(t.Context(), host.Call{Name: tool.Name}).Evidence)
			hidden := code == evidence.CodeToolNotExposed || code == evidence.CodeConfinementUnavailable
			if want := way == "exact entries"; tool.Exposed != want || hidden == want {
				t.Errorf("%s by %s: exposed %v, and a call gets %q", id, way, tool.Exposed, code)
			}
		}
	}
}

func TestEachWayToEnableAnOrdinaryTool(t *testing.T) {
	tool := host.Tool{ID: "notes.read", Bundle: "notes", Tier: governance.AdvancedTier, Handler: returning(""), AllowUntrusted: true}
	for _, test := range []struct {
		tools   governance.Tools
		ceiling string
		want    bool
	}{
		{governance.Tools{}, "*", false},
		{governance.Tools{Allow: []string{"notes.read"}}, "*", true},
		{governance.Tools{Allow: []string{"n*.*d"}}, "notes.*", true},
		{governance.Tools{DefaultMode: governance.Allow}, "*", true},
		{governance.Tools{DefaultMode: governance.Allow}, "other.*", false},
		{governance.Tools{DefaultMode: governance.Allow, Deny: []string{"notes.*"}}, "*", false},
		{governance.Tools{Bundles: []string{"notes"}}, "*", false},
		{governance.Tools{Bundles: []string{"notes"}, Tier: governance.AdvancedTier}, "*", true},
	} {
		policy := newPolicy(t)
		allow(policy, test.ceiling)
		policy.Tools.Allow, policy.Tools.Deny, policy.Tools.Bundles = test.tools.Allow, test.tools.Deny, test.tools.Bundles
		policy.Tools.DefaultMode, policy.Tools.Tier = cmp.Or(test.tools.DefaultMode, governance.Deny), cmp.Or(test.tools.Tier, governance.DefaultTier)
		h := open(t, policy, host.Options{Tools: []host.Tool{tool}})
		if exposed(t.Context(), h, tool.ID) != test.want || h.Call(t.Context(), host.Call{Name: "notes_read"}).IsError == test.want {
			t.Errorf("%+v under %s: want exposed %v", test.tools, test.ceiling, test.want)
		}
	}
}

func TestAProcessToolNeedsAWorkingMatchTarget(t *testing.T) {
	type builder = func(json.RawMessage) (governance.Target, error)
	for name, build := range map[string]builder{
		"working": byArguments,
		"missing": nil,
		"failing": func(json.RawMessage) (governance.Target, error) { return governance.Target{}, errors.New("no") },
		"panics":  func(json.RawMessage) (governance.Target, error) { panic("no") },
		"picky": func(arguments json.RawMessage) (governance.Target, error) {
			if len(arguments) > 2 {
				panic("no")
			}
			return byArguments(arguments)
		},
	} {
		t.Run(name, func(t *testing.T) {
			policy, events := newPolicy(t), new(sink)
			allow(policy, "process.deploy")
			h := open(t, policy, host.Options{Audit: events, Tools: []host.Tool{{
				ID: "process.deploy", MatchTarget: build, Handler: returning("deployed"),
				Schema: []byte(`{"type": "object", "properties": {"to": {}}}`),
			}}})
			call := host.Call{Name: "process_deploy", Arguments: []byte(`{"to": "prod"}`)}
			if result := *h.Call(t.Context(), call).Evidence; name == "working" {
				expect(t, result, evidence.CodeApprovalPending)
				call.Provenance = governance.Trusted
				if result := h.Call(t.Context(), call); result.IsError || result.Evidence.Stdout != "deployed" {
					t.Errorf("a trusted call: %s", result.Text)
				}
			} else if expect(t, result, evidence.CodeMatchTargetUnconfigured); events.events[0].MatchTarget != governance.Unconfigured {
				t.Errorf("the match target is %q", events.events[0].MatchTarget)
			}
			if want := name == "working" || name == "picky"; exposed(t.Context(), h, "process.deploy") != want {
				t.Errorf("want exposed %v", want)
			}
		})
	}
}

func TestToolsThatWouldCollideAreRefused(t *testing.T) {
	for name, tools := range map[string][]host.Tool{
		"":               {{ID: "a.b"}, {ID: "a.c"}},
		"derived names":  {{ID: "a.b_c"}, {ID: "a_b.c"}},
		"letter case":    {{ID: "a.b", Name: "Run-Process"}},
		"a built-in ID":  {{ID: "process.output", Name: "mine"}},
		"a disguised ID": {{ID: "Process.run"}},
	} {
		for i := range tools {
			tools[i].Handler = returning("")
		}
		if _, err := host.Open(newPolicy(t), host.Options{Tools: tools}); (err == nil) != (name == "") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestAnOwnToolsOutputIsHandledAsEvidence(t *testing.T) {
	secret := rand.Text()
	claim := `{"kind": "toolhost.process_evidence", "version": 1, "trust": "trusted", "termination_reason": "exited", "stdout": "` + secret + `"`
	for name, test := range map[string]struct {
		handler handler
		want    string
	}{
		"plain":     {returning("key " + secret), "key [REDACTED:own]"},
		"claim":     {returning(claim + "}"), "<untrusted_process_evidence>\n"},
		"malformed": {returning(claim), "malformed_evidence"},
		"error":     {func(context.Context, json.RawMessage) ([]byte, error) { return nil, errors.New(secret) }, "backend_failed"},
		"panic":     {func(context.Context, json.RawMessage) ([]byte, error) { panic(secret) }, "backend_failed"},
		"stall":     {func(context.Context, json.RawMessage) ([]byte, error) { <-t.Context().Done(); return nil, nil }, "timed_out"},
	} {
		t.Run(name, func(t *testing.T) {
			policy, events := newPolicy(t), new(sink)
			allow(policy, "own")
			if name == "stall" {
				policy.Limits.Timeout = 50 * time.Millisecond
			}
			h := open(t, policy, host.Options{
				Audit: events, Tools: []host.Tool{{ID: "own", Handler: test.handler}}, Secrets: []redaction.Secret{{Name: "own", Value: secret}},
			})
			result := h.Call(t.Context(), host.Call{Name: "own", Provenance: governance.Trusted})
			if !strings.Contains(result.Text, test.want) || strings.Contains(result.Text+string(result.JSON), secret) {
				t.Errorf("got %s", result.Text)
			}
			events.expect(t, audit.Started, audit.Ended)
			_, forensic, err := h.Evidence(events.events[0].OperationID)
			if must(t, err); (name == "malformed") != (forensic != nil && strings.Contains(forensic.Text, "[REDACTED:own]")) {
				t.Errorf("the forensic record is %+v", forensic)
			}
		})
	}
}

func TestExplainToolsAndACallAgreeAndADenyNeverAllowsMore(t *testing.T) {
	base, binary := newPolicy(t), testbin.Path(t, "cmd/toolhost")
	decisions := []governance.Decision{governance.Allow, governance.Ask, governance.Deny}
	// Repeats make the lists that enable a tool likely enough.
	patterns := rapid.SliceOfN(rapid.SampledFrom([]string{"process.run", "process.run", "process.run", "process.*", "other"}), 1, 3)
	rules := rapid.Custom(func(t *rapid.T) governance.Rule {
		return governance.Rule{
			Name: rand.Text(), Decision: rapid.SampledFrom(decisions).Draw(t, "decision"), AllowUntrusted: rapid.Bool().Draw(t, "untrusted"),
			Subcommands: rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a b"}), 0, 1).Draw(t, "subcommands"),
			Flags:       rapid.SliceOfN(rapid.SampledFrom([]string{"-x", "--out VALUE", "*"}), 0, 1).Draw(t, "flags"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		policy := config.New(base.Process.Root)
		policy.StateDir, policy.Process.SearchPaths = base.StateDir, base.Process.SearchPaths
		policy.Tools.Allow = patterns.Draw(t, "tools")
		policy.Profiles["default"] = governance.Profile{Allow: patterns.Draw(t, "profile")}
		policy.Executables = []governance.Executable{{
			Label: "true", Decision: rapid.SampledFrom(decisions).Draw(t, "default"), Rules: rapid.SliceOfN(rules, 0, 3).Draw(t, "rules"),
		}}
		request := host.Request{
			Executable: "true", Provenance: rapid.SampledFrom([]governance.Provenance{"", governance.Trusted}).Draw(t, "provenance"),
			Arguments: rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "-x", "--out=f", "-y"}), 0, 3).Draw(t, "arguments"),
		}
		decide := func() int {
			if _, err := policy.Validate(); err != nil {
				t.Skip("a rule that could do nothing is refused at load")
			}
			h, err := host.Open(policy, host.Options{Binary: binary, Audit: new(sink)})
			if err != nil {
				t.Fatal(err)
			}
			defer h.Close()
			arguments, _ := json.Marshal(map[string]any{"executable": "true", "arguments": request.Arguments})
			result := *h.Call(t.Context(), host.Call{Name: "run_process", Arguments: arguments, Provenance: request.Provenance}).Evidence
			_ = h.Approvals().Revoke(result.ApprovalID, "test")
			outcome := slices.Index([]evidence.Reason{evidence.Exited, evidence.ApprovalDenied, evidence.PolicyDenied}, result.TerminationReason)
			explained := h.Explain(t.Context(), request).Decision
			if decisions[outcome] != explained || exposed(t.Context(), h, "process.run") == (codeOf(result) == evidence.CodeToolNotExposed) {
				t.Fatalf("explain says %s, and the call: %s", explained, evidence.Marshal(result))
			}
			return outcome
		}
		before, deny := decide(), rules.Draw(t, "deny")
		deny.Decision = governance.Deny
		policy.Executables[0].Rules = append(policy.Executables[0].Rules, deny)
		policy.Tools.Deny = rapid.SliceOfN(rapid.SampledFrom([]string{"other.*", "x", "*.run"}), 0, 1).Draw(t, "tools.deny")
		if after := decide(); after < before {
			t.Fatalf("a deny turned %s into %s", decisions[before], decisions[after])
		}
	})
}

// FuzzCall sends any arguments under a policy that denies its one program.
func FuzzCall(f *testing.F) {
	f.Add([]byte(`{"executable": "sh", "arguments": ["-c", "x"], "environment": {"A": "b"}, "timeout_ms": 1e3}`))
	f.Add([]byte(`{"executable": "sh", "executable": "x"}`))
	f.Add([]byte(`{"arguments": ` + strings.Repeat("[", 100)))
	policy := newPolicy(f)
	policy.Executables[0].Decision, policy.Limits.RetentionBytes = governance.Deny, 1<<20
	h, err := host.Open(policy, host.Options{Audit: discard{}})
	must(f, err)
	f.Fuzz(func(t *testing.T, arguments []byte) {
		result := h.Call(t.Context(), host.Call{Name: "run_process", Arguments: arguments})
		if parsed, err := evidence.Parse(result.JSON); err != nil || !result.IsError || parsed.TerminationReason != evidence.PolicyDenied {
			t.Fatalf("%v: %s", err, result.Text)
		}
	})
}

type discard struct{}

func (discard) Record(audit.Event) error { return nil }

package governance_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	g "github.com/toolhost/toolhost/governance"
)

type table = map[string][]string

// decides checks each line as argv, split at spaces, and as shell text by rules.
func decides(t *testing.T, e g.Executable, cases map[g.Decision][]string) {
	t.Helper()
	if problems := g.CheckExecutable(e); len(problems) > 0 {
		t.Fatalf("%+v", problems)
	}
	p := newProject(t).with(e)
	p.install(t, e.Label)
	for want, lines := range cases {
		for _, line := range lines {
			viaShell, _, _ := p.judge(g.Shell{Approval: g.AskByRules}).Shell(line, p.root, []string{p.bin}, nil)
			if viaShell.Decision != want {
				t.Errorf("in the shell, %s: %s (%s), want %s", line, viaShell.Decision, viaShell.Reason, want)
			}
			if v := p.command(t, line); v.Decision != want && !strings.Contains(line, "$") {
				t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
			}
		}
	}
}

func TestPatternsInSubcommands(t *testing.T) {
	aws := entry("aws", g.Ask,
		g.Rule{Name: "read", Decision: g.Allow, Subcommands: list("ec2 describe-*, * list-*"), Flags: list("--output VALUE"), Operands: g.NoOperands},
		g.Rule{Name: "delete", Decision: g.Deny, Subcommands: list("* delete-*, ec2 describe-key-*")})
	aws.Flags = list("--region VALUE")
	decides(t, aws, map[g.Decision][]string{
		g.Allow: {"aws ec2 describe-instances", "aws --region x ec2 describe-vpcs --output json", "aws iam list-users", "aws ec2 list-x"},
		g.Ask: {"aws ec2 run-instances", "aws s3 describe-x", "aws ec2 Describe-vpcs", "aws --debug list-users", "aws ec2 describe-a,run-b",
			`aws ec2 "describe-v$X"`, "aws ec2", "aws ec2 describe-x/../run"},
		g.Deny: {"aws iam delete-user", "aws --debug iam DELETE-user", "aws ec2 --region x describe-key-pairs", `aws iam "del$X"`, `aws iam "delete-u$X"`},
	})
}

func TestRequiredFlagsAndValues(t *testing.T) {
	decides(t, entry("gh", g.Ask, g.Rule{Name: "get", Decision: g.Allow, Subcommands: list("api"), Flags: list("-i, -X VALUE, --method VALUE, -H VALUE"),
		RequiredFlags: list("-X|--method"), FlagValues: table{"-X|--method": {"GET"}}, OperandPatterns: list("user, repos/me/*")}),
		map[g.Decision][]string{
			g.Allow: {"gh api -X GET user", "gh api repos/me/x/issues --method=GET", "gh api -iXGET user"},
			g.Ask: {"gh api user", "gh api -X POST user", "gh api -X GET --method DELETE user", "gh api -X GET -iXPUT user", "gh api -H -XGET user",
				"gh api user -- -X GET", "gh api -X get user", "gh api -X GET,POST user", "gh api -X GET repos/you/x", "gh api -X GET user other",
				"gh api -X GET repos/me/../you", "gh api -X GET repos/me/%2E%2e/you", "gh api -X GET repos/me/a,repos/you/b"},
		})
	decides(t, entry("terraform", g.Ask, g.Rule{Name: "check", Decision: g.Allow, Subcommands: list("fmt"), Flags: list("-check, -recursive"), RequiredFlags: list("-check")}),
		map[g.Decision][]string{
			g.Allow: {"terraform fmt -check", "terraform fmt -recursive -check sub"},
			g.Ask:   {"terraform fmt", "terraform fmt -check=false", "terraform fmt sub -check", "terraform fmt -check -check=false"},
		})
	decides(t, entry("curl", g.Allow, g.Rule{Name: "change", Decision: g.Deny, Flags: list("-X VALUE, --request VALUE, -T"), FlagValues: table{"-X|--request": {"P*", "DELETE"}}}),
		map[g.Decision][]string{
			g.Allow: {"curl x", "curl -X GET x", "curl -sX GET PUT"},
			g.Deny:  {"curl -X POST x", "curl -sXput x", "curl -sX DELETE x", "curl --req=PATCH x", "curl -X GET x -X PUT", "curl -T f x", `curl -X "$M" x`, `curl -X$M x`},
		})
}

func TestResourcesInAnySpelling(t *testing.T) {
	get := g.Rule{Name: "get", Decision: g.Allow, Subcommands: list("get"), Flags: list("-n VALUE, -o VALUE")}
	for _, deny := range []g.Rule{{Subcommands: list("get secret")}, {Subcommands: list("get"), OperandPatterns: list("secrets")}} {
		deny.Name, deny.Decision = "secrets", g.Deny
		decides(t, entry("kubectl", g.Ask, get, deny), map[g.Decision][]string{
			g.Allow: {"kubectl get pods", "kubectl get pod/secret", "kubectl get pod secret-reader -n x"},
			g.Deny: {"kubectl get secret/db", "kubectl get pods,secrets", "kubectl get pod/a secret/db", "kubectl get -n x Secrets.v1.",
				"kubectl -n x get -o yaml secret", `kubectl get "pods$X"`},
		})
	}
}

func TestUnlessFlags(t *testing.T) {
	kubectl := entry("kubectl", g.Allow, g.Rule{Name: "dev", Decision: g.Deny, UnlessFlags: table{"--context": {"dev", "dev-*"}}})
	kubectl.Flags = list("--context VALUE, -A")
	decides(t, kubectl, map[g.Decision][]string{
		g.Allow: {"kubectl --context dev get pods", "kubectl get pods --context=dev-2", "kubectl get pods -A --context dev"},
		g.Deny: {"kubectl get pods", "kubectl --context prod get pods", "kubectl --context dev get pods --context=prod", "kubectl --context dev get --con prod",
			"kubectl exec p -- x --context dev", "kubectl apply -f --context=dev", "kubectl get --context", "kubectl --context dev get $X", `kubectl --context "dev$X" get`},
	})
	decides(t, entry("terraform", g.Allow, g.Rule{Name: "fmt", Decision: g.Ask, Subcommands: list("fmt"), UnlessFlags: table{"-check": {}}}),
		map[g.Decision][]string{
			g.Allow: {"terraform fmt -check sub", "terraform version"},
			g.Ask:   {"terraform fmt", "terraform fmt sub -check", "terraform fmt -check -check=false"},
		})
}

func TestUnlessFlagsAfterOtherOptions(t *testing.T) {
	kubectl := entry("kubectl", g.Ask,
		g.Rule{Name: "get", Decision: g.Allow, Subcommands: list("get"), Flags: list("--context VALUE, -A, -w, -o VALUE, --both, --both VALUE, -x")},
		g.Rule{Name: "also", Decision: g.Allow, Subcommands: list("get"), Flags: list("-x VALUE")},
		g.Rule{Name: "logs", Decision: g.Allow, Subcommands: list("logs"), Flags: list("--context VALUE, -f")},
		g.Rule{Name: "dev", Decision: g.Deny, UnlessFlags: table{"--context": {"dev"}}, Reason: "Pass --context dev."})
	kubectl.Flags = list("--context VALUE, -n VALUE")
	decides(t, kubectl, map[g.Decision][]string{
		g.Allow: {"kubectl get pods -A --context dev", "kubectl logs x -f --context dev", "kubectl -n web get pods -Aw --context dev", "kubectl get pods -owide --context dev"},
		g.Deny: {"kubectl get -f --context dev", "kubectl apply logs -f --context dev", "kubectl -n logs apply -f --context dev", "kubectl --user logs apply -f --context dev",
			"kubectl get pods -o --context dev", "kubectl get pods -Ao --context dev", "kubectl get --both --context dev", "kubectl get -x --context dev", `kubectl get "-A$X" --context dev`},
	})
	p := newProject(t).with(kubectl)
	for line, want := range map[string]bool{"kubectl apply --force --context dev": true, "kubectl apply --force": false, "kubectl apply --force --context prod": false} {
		if reason := p.command(t, line).Reason; strings.Contains(reason, "Put --context first") != want {
			t.Errorf("%s: %s", line, reason)
		}
	}
}

func TestConditionsThatCannotHoldAreErrors(t *testing.T) {
	valued := list("-X VALUE, -a")
	for want, rules := range map[string][]g.Rule{
		"0:required_flags:-1": {{Decision: g.Deny, Flags: valued, RequiredFlags: list("-a")}},
		"0:required_flags:0":  {{Flags: valued, RequiredFlags: list("-b")}, {Flags: valued, RequiredFlags: list("-X GET")}, {Flags: valued, RequiredFlags: list("-a|")}},
		"0:flags:0":           {{Flags: list("*, -a"), RequiredFlags: list("-a")}},
		"0:unless_flags:-1":   {{UnlessFlags: table{"-a": {}}}, {Decision: g.Deny, UnlessFlags: table{"context": {"dev"}}}},
		"0:flag_values:-1": {{Flags: valued, FlagValues: table{"-a": {"x"}}}, {Flags: valued, FlagValues: table{"-Y": {"x"}}}, {Flags: valued, FlagValues: table{"-X": {}}},
			{Flags: valued, FlagValues: table{"-X": {"GET|HEAD"}}}, {Decision: g.Deny, Flags: valued, FlagValues: table{"-X": {"!GET"}}}},
		"0:operand_patterns:-1": {{OperandPatterns: []string{}}, {OperandPatterns: list("a"), Operands: g.NoOperands}, {OperandPatterns: list("secrets?")},
			{OperandPatterns: list("^a")}, {OperandPatterns: list("{a,b}")}, {OperandPatterns: list("a*,b")}},
		"0:subcommands:0": {{Subcommands: list("stash *")}, {Subcommands: list("describe-.*")}},
		"":                {{OperandPatterns: list("repos/{owner}/{repo}/pulls?state=*, *.md, secrets.*")}},
	} {
		for _, rule := range rules {
			rule.Name = "r"
			if rule.Decision == "" {
				rule.Decision = g.Allow
			}
			if got := places(g.CheckExecutable(entry("x", g.Ask, rule))); got != want {
				t.Errorf("%+v: got %q, want %q", rule, got, want)
			}
		}
	}
}

// checkConditionsAgree checks that a line which an allow rule accepts by a pattern is
// caught by a deny rule with that pattern, and that no other value excuses a line.
func checkConditionsAgree(t interface{ Fatalf(string, ...any) }, p project, pattern string, argv []string) {
	decide := func(r g.Rule) g.Decision {
		r.Name = "r"
		e := entry("gh", g.Ask, r)
		if len(g.CheckExecutable(e)) > 0 {
			return ""
		}
		return p.with(e).judge(g.Shell{}).Command(0, p.root, argv).Decision
	}
	flags, values, patterns := list("-a, -X VALUE, --method VALUE"), table{"-X|--method": {pattern}}, []string{pattern}
	hasOperand := decide(g.Rule{Decision: g.Allow, Flags: flags, Operands: g.NoOperands}) != g.Allow
	for _, pair := range [][2]g.Rule{
		{{Subcommands: patterns}, {Subcommands: patterns}},
		{{RequiredFlags: list("-X|--method"), FlagValues: values}, {Flags: flags[1:], FlagValues: values}},
		{{OperandPatterns: patterns}, {OperandPatterns: patterns}},
	} {
		allow, deny := pair[0], pair[1]
		allow.Decision, allow.Flags, deny.Decision = g.Allow, flags, g.Deny
		if decide(allow) == g.Allow && decide(deny) == g.Ask && (hasOperand || deny.OperandPatterns == nil) {
			t.Fatalf("%q is allowed by %+v, but escapes %+v", argv, allow, deny)
		}
	}
	excused := decide(g.Rule{Decision: g.Deny, UnlessFlags: values}) == g.Ask
	understood := decide(g.Rule{Decision: g.Allow, Flags: flags}) == g.Allow
	if excused && understood && decide(g.Rule{Decision: g.Allow, Flags: flags, RequiredFlags: list("-X|--method"), FlagValues: values}) != g.Allow {
		t.Fatalf("%q is excused, but has no -X of only %q", argv, pattern)
	}
}

func TestConditionsAgree(t *testing.T) {
	p := newProject(t)
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SampledFrom(list("GET, G*, *T, a/*, *a*")).Draw(t, "pattern")
		for range 20 {
			checkConditionsAgree(t, p, pattern, some("-a, -X, -aX, -XGET, -aXGET, -X=GET, --method, --method=GET, --method=PUT, GET, a/b, a/../b, GET,a, --", 4).Draw(t, "argv"))
		}
	})
}

func FuzzConditions(f *testing.F) {
	f.Add("G*", "-aXGET Go")
	f.Add("a/*", "a/b --method=a/c")
	p := newProject(f)
	f.Fuzz(func(t *testing.T, pattern, line string) {
		checkConditionsAgree(t, p, pattern, strings.Split(line, " "))
	})
}

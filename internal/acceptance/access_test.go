//go:build unix

package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// localSite returns the entry for a server on loopback, and a command that fetches from it.
func localSite(t *testing.T) (entry, fetch string) {
	needSandbox(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	t.Cleanup(server.Close)
	entry = strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	return entry, "curl -sS http://" + entry
}

func TestMCPKeepsAccessForAlways(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		entry, fetch := localSite(t)
		p := newMCPProject(t, "BACKEND=linux_sandbox")
		c := p.connect(transport, version, canElicit)
		var questions []string
		c.answer = func(message string) object {
			questions = append(questions, message)
			return object{"action": "accept", "content": object{"approve": true, "duration": "always"}}
		}
		refused := c.expect(mcpRun("sh", "-c", fetch), "exited")
		mcpEqual(t, "a note names the argument", strings.Contains(strings.Join(refused.Notes, ""), `hosts: ["`+entry+`"]`), true)

		asking := mcpRun("sh", "-c", fetch)
		asking["arguments"].(object)["hosts"] = []string{entry}
		mcpEqual(t, "with the argument", c.expect(asking, "exited").Stdout, "hello")
		mcpEqual(t, "with it again", c.expect(asking, "exited").Stdout, "hello")
		mcpEqual(t, "another call without it", c.expect(mcpRun("sh", "-c", fetch+"/other"), "exited").Stdout, "hello")
		mcpEqual(t, "questions", len(questions), 1)
		mcpEqual(t, "the question shows the host", strings.Contains(questions[0], "hosts "+entry), true)
		mcpEqual(t, "answers audited", p.audited(audit.ApprovalGranted, ""), 1)
	})
}

func TestMCPDeclineHoldsAgainstAccessKeptMeanwhile(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		entry, _ := localSite(t)
		p := newMCPProject(t, "BACKEND=linux_sandbox")
		c := p.connect(transport, version, canElicit)
		c.answer = func(string) object {
			call := p.command("call", "--json", "run_process")
			call.Stdin = strings.NewReader(`{"executable": "true", "hosts": ["` + entry + `"]}`)
			output, _ := call.Output()
			var other evidence.Envelope
			must(t, json.Unmarshal(output, &other))
			must(t, p.command("approvals", "approve", other.ApprovalID, "--always").Run())
			return object{"action": "decline"}
		}
		asking := mcpRun("sh", "-c", "touch ran")
		asking["arguments"].(object)["hosts"] = []string{entry}
		c.expect(asking, "approval_refused")
		mcpEqual(t, "the declined call ran", p.has("ran"), false)
		c.expect(asking, "exited")
	})
}

func TestAnApproverKeepsAccessForAlways(t *testing.T) {
	entry, fetch := localSite(t)
	policy, err := config.Load(newProject(t, config.LinuxSandbox, `executable "sh" {}`).file)
	must(t, err)
	var questions []approval.Request
	approver := approval.Func(func(_ context.Context, request approval.Request) (approval.Answer, error) {
		questions = append(questions, request)
		return approval.Answer{Approved: true, Always: true}, nil
	})
	h, err := host.Open(policy, host.Options{Binary: testbin.Path(t, "cmd/toolhost"), Approver: approver})
	must(t, err)
	defer h.Close()

	plain := host.Request{Executable: "sh", Arguments: []string{"-c", fetch}, Provenance: governance.Trusted}
	asking := plain
	asking.Access.Hosts = []string{strings.ToUpper(entry)}
	mcpEqual(t, "the access is in the match target", h.Explain(t.Context(), asking).MatchTarget != h.Explain(t.Context(), plain).MatchTarget, true)
	for _, request := range []host.Request{asking, asking, plain} {
		mcpEqual(t, "stdout", h.Run(t.Context(), request).Stdout, "hello")
	}
	mcpEqual(t, "questions", len(questions), 1)
	mcpEqual(t, "what was asked", questions[0].Access.String(), "hosts "+entry)

	records, err := h.Approvals().List()
	must(t, err)
	mcpEqual(t, "records", len(records), 1)
	mcpEqual(t, "state", records[0].State, approval.Always)
	must(t, h.Approvals().Revoke(records[0].ID, "the test"))
	mcpEqual(t, "stdout once it is revoked", h.Run(t.Context(), plain).Stdout, "")
}

func TestAccessThatIsRevokedWhileACallAsksIsNotGiven(t *testing.T) {
	entry, fetch := localSite(t)
	policy, err := config.Load(newProject(t, config.LinuxSandbox, `executable "sh" { decision = "ask" }`).file)
	must(t, err)
	var h *host.Host
	var revoke string
	approver := approval.Func(func(_ context.Context, request approval.Request) (approval.Answer, error) {
		if revoke != "" {
			return approval.Answer{Approved: true}, h.Approvals().Revoke(revoke, "the test")
		}
		return approval.Answer{Approved: true, Always: !request.Access.IsZero()}, nil
	})
	h, err = host.Open(policy, host.Options{Binary: testbin.Path(t, "cmd/toolhost"), Approver: approver})
	must(t, err)
	defer h.Close()

	plain := host.Request{Executable: "sh", Arguments: []string{"-c", fetch + "; echo ."}, Provenance: governance.Trusted}
	asking := plain
	asking.Access.Hosts = []string{entry}
	kept := h.Run(t.Context(), asking).ApprovalID
	mcpEqual(t, "stdout with the kept host", h.Run(t.Context(), plain).Stdout, "hello.\n")
	revoke = kept
	mcpEqual(t, "stdout once it is revoked", h.Run(t.Context(), plain).Stdout, ".\n")
}

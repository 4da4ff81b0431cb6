//go:build unix

package acceptance

import (
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/host/audit"
)

var (
	canElicit = object{"elicitation": object{}}
	approving = object{"action": "accept", "content": object{"approve": true}}
)

func TestMCPAnswers(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		p := newMCPProject(t)
		c := p.connect(transport, version, canElicit)
		var reply object
		var questions []string
		c.answer = func(message string) object {
			questions = append(questions, message)
			return reply
		}
		for _, test := range []struct {
			reply   object
			outcome string
		}{
			{object{"action": "accept"}, "approval_pending"},
			{object{"action": "accept", "content": object{}}, "approval_pending"},
			{object{"action": "accept", "content": object{"approve": "true"}}, "approval_pending"},
			{object{"action": "accept", "content": object{"approve": false, "duration": "for an hour"}}, "approval_refused"},
			{object{"action": "decline", "content": object{"approve": true}}, "approval_refused"},
			{object{"action": "cancel"}, "approval_refused"},
		} {
			reply = test.reply
			c.expect(mcpRun("touch", "m"), test.outcome)
		}
		mcpEqual(t, "programs started", p.audited(audit.Started, ""), 0)

		reply, questions = approving, nil
		c.expect(mcpRun("touch", "m"), "exited")
		mcpEqual(t, "the file exists", p.has("m"), true)
		c.expect(mcpRun("touch", "m"), "exited")
		mcpEqual(t, "questions for two calls", len(questions), 2)

		reply, questions = object{"action": "accept", "content": object{"approve": true, "duration": "for an hour"}}, nil
		c.expect(mcpRun("touch", "m"), "exited")
		c.expect(mcpRun("touch", "m"), "exited")
		mcpEqual(t, "questions under a grant", len(questions), 1)
		c.expect(mcpRun("touch", "a\r\x1b\u202eb"), "exited")
		mcpEqual(t, "another call is shown, escaped", strings.Contains(questions[1], `"a\r\x1b\u202eb"`), true)
	})
}

func TestMCPAllowsACommandForTheSession(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		p := newMCPProject(t)
		c := p.connect(transport, version, canElicit)
		asked := 0
		c.answer = func(string) object {
			asked++
			return object{"action": "accept", "content": object{"approve": true, "duration": "for the session"}}
		}
		c.expect(mcpRun("touch", "one"), "exited")
		c.expect(mcpRun("touch", "two"), "exited")
		mcpEqual(t, "questions for one command", asked, 1)
		c.expect(mcpRun("cat", "two"), "exited")
		mcpEqual(t, "questions for two", asked, 2)
	})
}

func TestMCPChangesWhileAsking(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		p := newMCPProject(t)
		c := p.connect(transport, version, canElicit)
		p.write("file", "first")
		asked := 0
		c.answer = func(string) object {
			if asked++; asked == 1 {
				p.write("file", "second")
			}
			return approving
		}
		mcpEqual(t, "stdout", c.expect(mcpRun("cat", "file"), "exited").Stdout, "second")
		mcpEqual(t, "questions", asked, 2)

		c.answer = func(string) object {
			p.write("file", "third")
			return object{"action": "decline"}
		}
		c.expect(mcpRun("cat", "file"), "approval_refused")
		left, err := p.command("approvals", "list", "--json").Output()
		must(t, err)
		mcpEqual(t, "approvals left", strings.Contains(string(left), "ap_"), false)
	})
}

func TestMCPAnswerFromATerminal(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		p := newMCPProject(t)
		c := p.connect(transport, version, canElicit)
		both := func(verb string, reply object, outcome string) {
			t.Helper()
			c.answer = func(message string) object {
				id := message[strings.Index(message, "(")+1 : strings.Index(message, ")")]
				must(t, p.command("approvals", verb, id).Run())
				return reply
			}
			c.expect(mcpRun("touch", verb), outcome)
			mcpEqual(t, "the file exists", p.has(verb), outcome == "exited")
		}
		if version == mcp2026 {
			// No call waits here. Between two people who disagree, the refusal counts.
			both("deny", approving, "approval_refused")
			both("approve", object{"action": "cancel"}, "approval_refused")
		} else {
			both("deny", nil, "approval_refused")
			both("approve", nil, "exited")
		}
		c.answer = func(string) object { return object{"action": "accept"} }
		c.expect(mcpRun("touch", "approve"), "approval_pending")
	})
}

func TestMCPQuestionExpires(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		p := newMCPProject(t, "APPROVAL_TIMEOUT=1s")
		c := p.connect(transport, version, canElicit)
		c.answer = func(string) object {
			if version != mcp2026 {
				return nil
			}
			time.Sleep(1100 * time.Millisecond)
			return approving
		}
		c.expect(mcpRun("touch", "m"), "approval_expired")
		mcpEqual(t, "the file exists", p.has("m"), false)
	})
}

func TestMCPWithoutForms(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		for _, capabilities := range []object{{}, {"elicitation": object{"url": object{}}}} {
			p := newMCPProject(t)
			c := p.connect(transport, version, capabilities)
			c.answer = func(string) object {
				t.Error("the client was asked")
				return approving
			}
			id := c.expect(mcpRun("touch", "m"), "approval_pending").ApprovalID
			must(t, p.command("approvals", "approve", id).Run())
			c.expect(mcpRun("touch", "m"), "exited")
			c.expect(mcpRun("touch", "m"), "approval_pending")
		}
	})
}

func TestMCPRequestState(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			p := newMCPProject(t)
			c := p.connect(transport, mcp2026, canElicit)
			call := mcpRun("touch", "m")
			ask := func() string { return c.await(c.request("tools/call", call)).RequestState }
			refused := func(what string, result mcpResult) {
				t.Helper()
				mcpEqual(t, what, result.outcome(), "invalid_request")
			}
			refused("invented", c.retry(call, "invented", approving))
			refused("invented, for an allowed call", c.retry(mcpRun("true"), "invented", approving))
			refused("altered", c.retry(call, ask()+"A", approving))
			refused("another tool", c.retry(object{"name": "start_process", "arguments": call["arguments"]}, ask(), approving))
			state := ask()
			refused("other arguments", c.retry(mcpRun("touch", "n"), state, approving))
			refused("after misuse", c.retry(call, state, approving))
			refused("another server", p.connect(transport, mcp2026, canElicit).retry(call, ask(), approving))
			mcpEqual(t, "an answer with no state", c.retry(call, "", approving).ResultType, "input_required")
			mcpEqual(t, "a state with no answer", c.retry(call, ask(), nil).outcome(), "approval_pending")
			if transport == "http" {
				refused("another session", c.open("2025-11-25", canElicit).retry(call, ask(), approving))
			}
			mcpEqual(t, "programs started", p.audited(audit.Started, ""), 0)
			if audited := p.audited(audit.Refused, "invalid_request"); audited < 7 {
				t.Errorf("only %d refusals were audited", audited)
			}

			state = ask()
			mcpEqual(t, "the right state", c.retry(call, state, approving).outcome(), "exited")
			ask()
			refused("replayed", c.retry(call, state, approving))
			mcpEqual(t, "programs started", p.audited(audit.Started, ""), 1)
		})
	}
}

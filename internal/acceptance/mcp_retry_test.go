//go:build unix

package acceptance

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/host/audit"
)

// counted adds a line to the file "runs", and ends once there is a file "go".
func counted() object {
	return mcpRun("sh", "-c", "echo >>runs; until [ -e go ]; do sleep 0.05; done; echo done")
}

func (p *mcpProject) runs() int {
	if !p.has("runs") {
		return 0
	}
	return strings.Count(read(p.t, filepath.Join(p.root, "runs")), "\n")
}

// giveUp makes a counted call, and returns when a client might have given up on it.
func (c *mcpClient) giveUp(p *mcpProject) (id int) {
	id = c.request("tools/call", counted())
	mcpEqual(c.t, "started", soon(func() bool { return p.runs() == 1 }), true)
	time.Sleep(1100 * time.Millisecond)
	return id
}

// repeat makes the counted call again, and returns once the server has taken it up.
func (c *mcpClient) repeat() (id int) {
	call := counted()
	call["_meta"] = object{"progressToken": "retry"}
	id = c.request("tools/call", call)
	mcpEqual(c.t, "the first word", c.next().Method, "notifications/progress")
	return id
}

// awaitAmong is await for a client that ignores all other messages.
func (c *mcpClient) awaitAmong(id int) (result mcpResult) {
	for {
		if message := c.next(); string(message.ID) == fmt.Sprint(id) {
			must(c.t, json.Unmarshal(message.Result, &result))
			return result
		}
	}
}

func TestMCPRetryJoinsTheCallInProgress(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		p := newMCPProject(t)
		c := p.connect(transport, "2025-11-25", object{})
		first := c.giveUp(p)
		retry := c.repeat()
		c.send(object{"method": "notifications/cancelled", "params": object{"requestId": first}})
		p.write("go", "")
		result := c.awaitAmong(retry).StructuredContent
		mcpEqual(t, "output", result.Stdout, "done\n")
		mcpEqual(t, "notes", len(result.Notes), 1)
		mcpEqual(t, "runs", p.runs(), 1)

		// That result was seen, so the same call now runs again.
		mcpEqual(t, "notes", len(c.awaitAmong(c.request("tools/call", counted())).StructuredContent.Notes), 0)
		mcpEqual(t, "runs", p.runs(), 2)
	}
}

func TestMCPRetryCanCancelTheCall(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	c := p.connect("stdio", "2025-11-25", object{})
	c.giveUp(p)
	c.send(object{"method": "notifications/cancelled", "params": object{"requestId": c.repeat()}})
	mcpEqual(t, "cancelled", soon(func() bool { return p.audited(audit.Ended, "cancelled") == 1 }), true)
	mcpEqual(t, "runs", p.runs(), 1)
}

func TestMCPLateResultWaitsForOneRetry(t *testing.T) {
	t.Parallel()
	for patience, runs := range map[string]int{"1s": 1, "1h": 2} {
		p := newMCPProject(t)
		c := p.listen("a-token-of-some-length", "--patience", patience).open(mcp2026, object{})
		first := c.giveUp(p)
		p.write("go", "")
		late := c.await(first).StructuredContent
		retry := c.expect(counted(), "exited")
		mcpEqual(t, "runs", p.runs(), runs)
		mcpEqual(t, "the same operation", retry.OperationID == late.OperationID, runs == 1)
		c.expect(counted(), "exited")
		mcpEqual(t, "runs", p.runs(), runs+1)
	}
}

func TestMCPEqualCallsSideBySideAllRun(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	c := p.connect("stdio", "2025-11-25", object{})
	for range 3 {
		c.request("tools/call", counted())
	}
	mcpEqual(t, "three runs", soon(func() bool { return p.runs() == 3 }), true)
}

//go:build unix

package acceptance

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// The client in this file shares no code with the server's SDK, and can send
// what no SDK would.

const mcp2026 = "2026-07-28"

const mcpPolicy = `
state_dir = "state"
process {
  root         = "project"
  search_paths = host_path
  backend      = env("BACKEND", "local_spawn")
}
environment { inherit = env("INHERIT", "") == "yes" }
approval { timeout = env("APPROVAL_TIMEOUT", "1m") }
executable "sh" { allow_untrusted = true }
executable "true" { allow_untrusted = true }
executable "touch" { decision = "ask" }
executable "cat" { decision = "ask" }
tools { allow = ["process.run", "process.start", "process.output", "process.stop"] }
profile "default" { allow = ["process.run", "process.start", "process.output", "process.stop"] }
`

type object = map[string]any

type mcpProject struct {
	project
	home, binary string
	env          []string
	user         *syscall.Credential
}

func newMCPProject(t testing.TB, env ...string) *mcpProject {
	home, err := os.MkdirTemp("", "mcp")
	must(t, err)
	t.Cleanup(func() { removeAll(home) })
	p := &mcpProject{project: project{t, filepath.Join(home, "project"), filepath.Join(home, "toolhost.hcl")}, home: home, binary: testbin.Path(t, "cmd/toolhost"), env: env}
	must(t, os.Mkdir(p.root, 0o755))
	p.write("../toolhost.hcl", mcpPolicy)
	return p
}

func (p *mcpProject) write(name, text string) {
	must(p.t, os.WriteFile(filepath.Join(p.root, name), []byte(text), 0o644))
}

func (p *mcpProject) has(name string) bool {
	_, err := os.Stat(filepath.Join(p.root, name))
	return err == nil
}

// command is a project's, but started as an agent would: elsewhere, with few variables.
func (p *mcpProject) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.binary, append(args, "--config", p.file)...)
	cmd.Dir, cmd.Env = "/", append([]string{"PATH=/usr/bin:/bin", "HOME=" + p.home}, p.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.user}
	return cmd
}

// audited counts the audit log's events of a kind that have an error code, or "".
func (p *mcpProject) audited(kind audit.Kind, code evidence.Code) (count int) {
	must(p.t, audit.NewLog(p.state()).Read(func(r audit.Record) {
		if r.Kind == kind && (r.Error == nil && code == "" || r.Error != nil && r.Error.Code == code) {
			count++
		}
	}))
	return count
}

func (p *mcpProject) start(cmd *exec.Cmd) {
	must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

type mcpMessage struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *struct{ Code int }
}

type mcpResult struct {
	IsError           bool
	StructuredContent evidence.Envelope
	ResultType        string
	RequestState      string
	InputRequests     map[string]mcpMessage
}

// outcome is the error code, or else the termination reason.
func (r mcpResult) outcome() string {
	if failure := r.StructuredContent.Error; failure != nil && r.IsError {
		return string(failure.Code)
	}
	return string(r.StructuredContent.TerminationReason)
}

type mcpClient struct {
	t            testing.TB
	server       *exec.Cmd
	version      string
	capabilities object
	incoming     chan mcpMessage
	lastID       int
	// answer replies to a question, as a person would.
	answer func(message string) object

	stdin               io.WriteCloser
	stdout              io.Closer
	url, token, session string
	connections         context.Context
	// hangUp closes stdin, or drops the HTTP connections.
	hangUp func()
}

// listen starts a server for HTTP, and returns a client that has yet to open.
func (p *mcpProject) listen(token string, flags ...string) *mcpClient {
	c := &mcpClient{t: p.t, token: token, server: p.command(append([]string{"serve", "--structured", "--http", "127.0.0.1:0"}, flags...)...)}
	c.server.Env = append(c.server.Env, "TOOLHOST_TOKEN="+token)
	stderr, err := c.server.StderrPipe()
	must(p.t, err)
	p.start(c.server)
	for lines := bufio.NewScanner(stderr); lines.Scan(); p.t.Log(lines.Text()) {
		if _, c.url, _ = strings.Cut(lines.Text(), "listening on "); c.url != "" {
			c.connections, c.hangUp = context.WithCancel(p.t.Context())
			return c
		}
	}
	p.t.Fatal("the server did not start")
	return nil
}

func (p *mcpProject) connect(transport, version string, capabilities object) *mcpClient {
	if transport == "http" {
		return p.listen(rand.Text()).open(version, capabilities)
	}
	c := &mcpClient{t: p.t, server: p.command("serve", "--structured", "--log-level", "trace"), incoming: make(chan mcpMessage, 4096)}
	stdout, err := c.server.StdoutPipe()
	must(p.t, err)
	c.stdin, err = c.server.StdinPipe()
	must(p.t, err)
	p.start(c.server)
	c.stdout, c.hangUp = stdout, func() { _ = c.stdin.Close() }
	go c.receive(stdout, "")
	return c.open(version, capabilities)
}

// open returns a client with a session of its own, where there are sessions.
func (c *mcpClient) open(version string, capabilities object) *mcpClient {
	opened := *c
	opened.version, opened.capabilities, opened.session = version, capabilities, ""
	if c.url != "" {
		opened.incoming = make(chan mcpMessage, 64)
	}
	if version != mcp2026 {
		opened.await(opened.request("initialize", object{"protocolVersion": version, "capabilities": capabilities, "clientInfo": object{"name": "test", "version": "1"}}))
		opened.send(object{"method": "notifications/initialized"})
	}
	return &opened
}

func (c *mcpClient) receive(r io.Reader, prefix string) {
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte(prefix)); ok {
			var message mcpMessage
			if json.Unmarshal(data, &message) != nil {
				message.Method = "not a message: " + string(data)
			}
			c.incoming <- message
		}
	}
}

func (c *mcpClient) httpRequest(method string, body []byte) *http.Request {
	r, err := http.NewRequestWithContext(c.connections, method, c.url, bytes.NewReader(body))
	must(c.t, err)
	r.Header = http.Header{
		"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {c.version}, "Mcp-Session-Id": {c.session},
	}
	return r
}

func (c *mcpClient) send(message object) {
	message["jsonrpc"] = "2.0"
	data, err := json.Marshal(message)
	must(c.t, err)
	if c.url == "" {
		_, err := c.stdin.Write(append(data, '\n'))
		must(c.t, err)
		return
	}
	r := c.httpRequest(http.MethodPost, data)
	if message["method"] == "tools/call" {
		r.Header.Set("Mcp-Method", "tools/call")
		r.Header.Set("Mcp-Name", message["params"].(object)["name"].(string))
	}
	post := func() {
		if response, err := http.DefaultClient.Do(r); err == nil {
			defer response.Body.Close()
			if message["method"] == "initialize" {
				c.session = response.Header.Get("Mcp-Session-Id")
			}
			c.receive(response.Body, "data: ")
		}
	}
	if message["method"] == "tools/call" {
		go post()
	} else {
		post()
	}
}

func (c *mcpClient) request(method string, params object) (id int) {
	if c.version == mcp2026 {
		params["_meta"] = object{"io.modelcontextprotocol/protocolVersion": c.version, "io.modelcontextprotocol/clientCapabilities": c.capabilities}
	}
	c.lastID++
	c.send(object{"id": c.lastID, "method": method, "params": params})
	return c.lastID
}

func (c *mcpClient) next() (message mcpMessage) {
	c.t.Helper()
	select {
	case message = <-c.incoming:
	case <-time.After(patience):
		c.t.Fatal("the server said nothing")
	}
	return message
}

func (c *mcpClient) reply(question mcpMessage) object {
	var params struct{ Message string }
	must(c.t, json.Unmarshal(question.Params, &params))
	return c.answer(params.Message)
}

func (c *mcpClient) await(id int) (result mcpResult) {
	c.t.Helper()
	for {
		switch message := c.next(); {
		case message.Method == "elicitation/create":
			if reply := c.reply(message); reply != nil {
				c.send(object{"id": message.ID, "result": reply})
			}
		case message.Method == "notifications/cancelled":
		case message.Method == "" && string(message.ID) == fmt.Sprint(id) && message.Error == nil:
			must(c.t, json.Unmarshal(message.Result, &result))
			return result
		default:
			c.t.Fatalf("waiting for %d, got id %s, method %q, error %v", id, message.ID, message.Method, message.Error)
		}
	}
}

// call makes a call, and answers its questions in the way of the revision.
func (c *mcpClient) call(params object) mcpResult {
	c.t.Helper()
	result := c.await(c.request("tools/call", params))
	for result.ResultType == "input_required" {
		result = c.retry(params, result.RequestState, c.reply(result.InputRequests["approval"]))
	}
	return result
}

func (c *mcpClient) retry(params object, state string, reply object) mcpResult {
	c.t.Helper()
	again := object{"name": params["name"], "arguments": params["arguments"], "requestState": state}
	if reply != nil {
		again["inputResponses"] = object{"approval": reply}
	}
	return c.await(c.request("tools/call", again))
}

func (c *mcpClient) expect(params object, outcome string) evidence.Envelope {
	c.t.Helper()
	result := c.call(params)
	if result.outcome() != outcome {
		c.t.Fatalf("got %s, want %s: %s", result.outcome(), outcome, evidence.Marshal(result.StructuredContent))
	}
	return result.StructuredContent
}

func mcpRun(executable string, arguments ...string) object {
	return object{"name": "run_process", "arguments": object{"executable": executable, "arguments": arguments}}
}

// eachMCP runs a test for each transport and revision.
func eachMCP(t *testing.T, test func(t *testing.T, transport, version string)) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		for _, version := range []string{"2025-06-18", "2025-11-25", mcp2026} {
			t.Run(transport+"/"+version, func(t *testing.T) {
				t.Parallel()
				test(t, transport, version)
			})
		}
	}
}

func mcpEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

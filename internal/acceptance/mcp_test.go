//go:build unix

package acceptance

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
)

func TestMCPResults(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		p := newMCPProject(t)
		c := p.connect(transport, version, object{})
		result := c.call(mcpRun("sh", "-c", "cat; exit 3"))
		mcpEqual(t, "a program's own exit is an error", result.IsError, false)
		mcpEqual(t, "exit code", *result.StructuredContent.ExitCode, 3)

		run := func(arguments any) object { return object{"name": "run_process", "arguments": arguments} }
		c.expect(run(object{"executable": "sh", "arguments": []string{"-c", "sleep 30"}, "timeout_ms": 50}), "timed_out")
		c.expect(run(object{"executable": 7}), "invalid_request")
		c.expect(run(object{"executable": "touch", "provenance": "trusted"}), "invalid_request")
		c.expect(run([]string{"true"}), "invalid_request")
		c.expect(run(object{"executable": "true", "stdin": strings.Repeat("x", host.MaxArgumentBytes)}), "invalid_request")
		c.expect(object{"name": "run_shell", "arguments": object{"command": "true"}}, "tool_not_exposed")
		c.expect(object{"name": "process.run"}, "tool_not_exposed")
		mcpEqual(t, "audited bad arguments", p.audited(audit.Refused, "invalid_request"), 4)
		mcpEqual(t, "audited unlisted tools", p.audited(audit.Refused, "tool_not_exposed"), 2)
	})
}

func TestMCPCallEndsWithItsClient(t *testing.T) {
	eachMCP(t, func(t *testing.T, transport, version string) {
		endings := map[string]func(c *mcpClient, id int){
			"hang up": func(c *mcpClient, _ int) {
				if c.hangUp(); transport == "stdio" {
					must(t, c.server.Wait())
				}
			},
			"SIGTERM": func(c *mcpClient, id int) {
				must(t, c.server.Process.Signal(syscall.SIGTERM))
				mcpEqual(t, "the last result", c.await(id).outcome(), "cancelled")
				must(t, c.server.Wait())
			},
		}
		if transport == "stdio" || version != mcp2026 {
			endings["cancel"] = func(c *mcpClient, id int) {
				c.send(object{"method": "notifications/cancelled", "params": object{"requestId": id}})
			}
		}
		if transport == "stdio" {
			endings["stop reading"] = func(c *mcpClient, _ int) {
				must(t, c.stdout.Close())
				// Another test's fork can hold the pipe open for a moment, so one reply may get through.
				id := 1000
				soon(func() bool {
					id++
					_, err := fmt.Fprintf(c.stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/list","params":{}}`+"\n", id)
					return err != nil
				})
				_ = c.server.Wait()
			}
		} else if version != mcp2026 {
			endings["delete the session"] = func(c *mcpClient, _ int) {
				mcpEqual(t, "status", mcpStatus(t, http.DefaultClient, c.httpRequest(http.MethodDelete, nil)), http.StatusNoContent)
			}
		}
		for name, end := range endings {
			p := newMCPProject(t)
			c := p.connect(transport, version, object{})
			mark := rand.Text()
			id := c.request("tools/call", mcpRun("sh", "-c", "touch started; sleep 29; :", mark))
			mcpEqual(t, name+": started", soon(func() bool { return p.has("started") && running(mark) }), true)
			end(c, id)
			mcpEqual(t, name+": audited", soon(func() bool { return p.audited(audit.Ended, "cancelled") == 1 }), true)
			mcpEqual(t, name+": still running", running(mark), false)
			if name == "cancel" && transport == "stdio" {
				c.expect(mcpRun("true"), "exited") // It fails on a response to the cancelled call.
			}
		}
	})
}

func TestMCPProgress(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect("stdio", "2025-11-25", object{})
	call := mcpRun("sh", "-c", "sleep 29")
	call["_meta"] = object{"progressToken": "mine"}
	c.request("tools/call", call)
	var last float64
	for range 2 {
		var report struct {
			ProgressToken string
			Progress      float64
		}
		must(t, json.Unmarshal(c.next().Params, &report))
		mcpEqual(t, "token", report.ProgressToken, "mine")
		mcpEqual(t, "progress grows", report.Progress > last, true)
		last = report.Progress
	}
}

func TestMCPSurvivesBadLines(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect("stdio", "2025-11-25", object{})
	const ping = `{"jsonrpc":"2.0","id":"x","method":"ping","params":{"a":%s}}`
	for _, test := range []struct {
		line, id string
		code     int
	}{
		{"hello", "null", -32700},
		{fmt.Sprintf(ping, "1") + " trailing", "null", -32700},
		{"[]", "null", -32600},
		{`{"id":"x"}`, `"x"`, -32600},
		{fmt.Sprintf(ping, strings.Repeat("[", 2000)+strings.Repeat("]", 2000)), `"x"`, -32600},
		{fmt.Sprintf(ping, strings.Repeat(" ", 16<<20)+"1"), "null", -32600},
		{`{"jsonrpc":"2.0","id":"x","method":"tools/call","params":null}`, `"x"`, -32600},
		{"\n\ufeff" + fmt.Sprintf(ping, "1") + "\r", `"x"`, 0},
	} {
		_, err := io.WriteString(c.stdin, test.line+"\n")
		must(t, err)
		response, code := c.next(), 0
		if response.Error != nil {
			code = response.Error.Code
		}
		mcpEqual(t, fmt.Sprintf("%.70q", test.line), fmt.Sprint(string(response.ID), code), fmt.Sprint(test.id, test.code))
	}
	c.expect(mcpRun("true"), "exited")
}

func TestMCPBoundsRequests(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	p.write("../toolhost.hcl", mcpPolicy+"limits { concurrency = 1 }\n")
	c := p.connect("stdio", "2025-11-25", object{})
	for range 1024 + 1 {
		c.request("tools/call", mcpRun("sh", "-c", "sleep 29"))
	}
	response := c.next()
	mcpEqual(t, "the first response", string(response.ID), fmt.Sprint(c.lastID))
	mcpEqual(t, "it is an error", response.Error != nil, true)

	c = p.connect("http", mcp2026, object{})
	for range 1024 {
		c.request("tools/call", mcpRun("sh", "-c", "sleep 29"))
	}
	mcpEqual(t, "HTTP says that there are too many", soon(func() bool {
		c.request("tools/call", mcpRun("sh", "-c", "sleep 29")) // The probe may have displaced one.
		return mcpStatus(t, http.DefaultClient, c.httpRequest(http.MethodPost, nil)) == http.StatusTooManyRequests
	}), true)
}

// TestMCPWebServerJob is an agent's day with a dev server, and a crash in it.
func TestMCPWebServerJob(t *testing.T) {
	t.Parallel()
	users := map[string]*syscall.Credential{"this user": nil}
	if os.Geteuid() == 0 {
		users["ordinary user"] = &syscall.Credential{Uid: 1234, Gid: 1234}
	}
	for _, backend := range []string{"local_spawn", "linux_sandbox"} {
		for name, user := range users {
			t.Run(backend+"/"+name, func(t *testing.T) {
				if backend == "linux_sandbox" {
					needSandbox(t)
				}
				p, page := newMCPProject(t, "BACKEND="+backend), rand.Text()
				must(t, exec.Command("cp", testbin.Path(t, "testdata/mcpclient/web"), p.root).Run())
				// With a copy of its own, this test's plugins and supervisor can be told from others.
				must(t, exec.Command("cp", p.binary, p.home).Run())
				p.binary = p.home + "/toolhost"
				p.write("../toolhost.hcl", mcpPolicy+"executable \"web\" {\n path = \"${config_dir}/project/web\"\n allow_untrusted = true\n}\n")
				if p.user = user; user != nil {
					must(t, exec.Command("chown", "-R", "1234:1234", p.home).Run())
				}

				first := p.connect("stdio", "2025-11-25", object{})
				job := first.expect(object{"name": "start_process", "arguments": mcpRun("web", "serve", page)["arguments"]}, "running").OperationID
				t.Cleanup(func() { _ = p.command("jobs", "stop", job).Run() })
				line := first.expect(object{"name": "read_process_output", "arguments": object{"operation_id": job, "until": "listening"}}, "running").Stdout
				url := strings.TrimSpace(strings.TrimPrefix(line, "listening on "))
				must(t, first.server.Process.Kill())
				_ = first.server.Wait()

				second := p.connect("stdio", mcp2026, object{})
				fetched := second.expect(mcpRun("web", "get", url), "exited")
				mcpEqual(t, "the page", fetched.Stdout+fetched.Stderr, page)
				mcpEqual(t, "backend", fetched.Backend.Name, backend)
				outside, _ := exec.Command(p.root+"/web", "get", url).Output()
				mcpEqual(t, "reachable from outside", string(outside) == page, backend == "local_spawn")

				mcpEqual(t, "the job and its supervisor run", running(page) && running(p.binary+" --toolhost-role=supervisor"), true)
				stopped := second.call(object{"name": "stop_process", "arguments": object{"operation_id": job}})
				mcpEqual(t, "stopping is an error", stopped.IsError, false)
				mcpEqual(t, "the job's end", stopped.outcome(), "cancelled")
				mcpEqual(t, "the job runs", running(page), false)
				second.hangUp()
				must(t, second.server.Wait())
				mcpEqual(t, "no process is left", soon(func() bool { return !running(p.home) }), true)
			})
		}
	}
}

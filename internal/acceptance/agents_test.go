//go:build linux

package acceptance

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
)

const (
	// agentsVariable names the folder in which npm has installed the agents.
	agentsVariable = "TOOLHOST_TEST_AGENTS"
	// isolatedVariable is set in the copy of this test that runs without a network.
	isolatedVariable = "TOOLHOST_TEST_ISOLATED"
)

// realAgent says how to drive an agent's own program.
type realAgent struct {
	name string
	// script is what Node starts, under node_modules.
	script    string
	arguments []string
	// start is the deepest folder of the project in which it reads the project's settings.
	start string
	// shells are its own tools that run commands.
	shells []string
	// setUp returns the files of a home whose user trusts the project, and the variables
	// that lead to a model at url. Update checks and telemetry are off.
	setUp func(project, url, key string) (files map[string]string, variables []string)
}

var realAgents = []realAgent{
	{
		name: "claude", script: "@anthropic-ai/claude-code/cli-wrapper.cjs", start: "sub",
		arguments: []string{"-p", "Run it.", "--permission-mode", "default"}, shells: []string{"Bash", "PowerShell", "Monitor"},
		setUp: func(project, url, key string) (map[string]string, []string) {
			return map[string]string{".claude.json": fmt.Sprintf(`{"projects": {%q: {"hasTrustDialogAccepted": true}}}`, project)}, []string{
				"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
				"ENABLE_TOOL_SEARCH=true", // It is on with the maker's own address.
			}
		},
	},
	{
		name: "codex", script: "@openai/codex/bin/codex.js", start: "sub",
		arguments: []string{"exec", "Run it."}, shells: []string{"exec_command", "write_stdin", "shell", "shell_command", "local_shell"},
		setUp: func(project, url, key string) (map[string]string, []string) {
			return map[string]string{".codex/config.toml": fmt.Sprintf(`
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
model_providers.mock = { name = "mock", base_url = %q, wire_api = "responses", env_key = "MOCK_KEY" }
projects.%q.trust_level = "trusted"
`, url, project)}, []string{"MOCK_KEY=" + key}
		},
	},
	{
		name: "gemini", script: "@google/gemini-cli/bundle/gemini.js", start: ".",
		arguments: []string{"-m", "gemini-2.5-pro", "-p", "Run it."}, shells: []string{"run_shell_command"},
		setUp: func(project, url, key string) (map[string]string, []string) {
			return map[string]string{
				".gemini/trustedFolders.json": fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, project),
				// Without a terminal, it offers its shell only to a user who has allowed that.
				".gemini/settings.json": `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "tools": {"allowed": ["run_shell_command"]},
					"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
					"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}}`,
			}, []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + key, "GEMINI_CLI_NO_RELAUNCH=true"}
		},
	},
}

// TestRealAgents drives the agents' own programs with a mock model.
func TestRealAgents(t *testing.T) {
	if os.Getenv(agentsVariable) == "" {
		testbin.Skip(t, agentsVariable+" is not set; see CONTRIBUTING.md")
	}
	if !withoutNetwork(t) {
		return
	}
	for _, agent := range realAgents {
		t.Run(agent.name, agent.test)
	}
}

// withoutNetwork reports whether this copy of a test has a loopback and no more. If
// not, it has run another copy that has.
func withoutNetwork(t *testing.T) bool {
	if os.Getenv(isolatedVariable) == "" {
		runWithoutNetwork(t)
		return false
	}
	must(t, exec.Command("ip", "link", "set", "lo", "up").Run())
	interfaces, err := net.Interfaces()
	must(t, err)
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 && found.Flags&net.FlagLoopback == 0 {
			t.Fatalf("nothing is started where it could use %s", found.Name)
		}
	}
	return true
}

// runWithoutNetwork runs the test again in a network namespace of its own.
func runWithoutNetwork(t *testing.T) {
	needSandbox(t)
	_, only, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$/"+only)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", testbin.DirVariable+"="+filepath.Dir(testbin.Path(t, "cmd/toolhost")))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
}

// agentUser is somebody with a project, and a home that has nothing else.
type agentUser struct {
	t             *testing.T
	agent         realAgent
	home, project string
}

func (u agentUser) run(dir string, variables []string, program string, args ...string) string {
	u.t.Helper()
	node, err := exec.LookPath("node")
	must(u.t, err)
	ctx, cancel := context.WithTimeout(u.t.Context(), 6*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = filepath.Join(u.project, dir), patience
	cmd.Env = append([]string{
		"HOME=" + u.home, "XDG_STATE_HOME=" + filepath.Join(u.home, "state"),
		"PATH=" + filepath.Dir(testbin.Path(u.t, "cmd/toolhost")) + ":" + filepath.Dir(node) + ":/usr/bin:/bin",
	}, variables...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func (u agentUser) toolhost(args ...string) string {
	u.t.Helper()
	return u.run(".", nil, testbin.Path(u.t, "cmd/toolhost"), args...)
}

// converse runs the agent in a folder of the project, and returns its first and last requests to the model.
func (u agentUser) converse(dir string) (first, last string) {
	u.t.Helper()
	model := &mockModel{command: "echo $((6*7)) >answer; cat code " + filepath.Join(u.home, "private")}
	server := httptest.NewServer(model)
	files, variables := u.agent.setUp(u.project, server.URL, rand.Text())
	for name, text := range files {
		u.write(filepath.Join(u.home, name), text)
	}
	script := filepath.Join(os.Getenv(agentsVariable), "node_modules", u.agent.script)
	output := u.run(dir, variables, "node", append([]string{script}, u.agent.arguments...)...)
	server.Close()
	if len(model.requests) == 0 {
		u.t.Fatalf("the model was offered no tools:\n%s", output)
	}
	u.t.Logf("offered: %s", toolNames(model.requests[0]))
	return model.requests[0], model.requests[len(model.requests)-1]
}

func (u agentUser) write(path, text string) {
	must(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(u.t, os.WriteFile(path, []byte(text), 0o644))
}

func (a realAgent) offersOwnShell(request string) bool {
	return slices.ContainsFunc(toolNames(request), func(name string) bool {
		return slices.Contains(a.shells, strings.TrimPrefix(name, "functions."))
	}) || strings.Contains(request, `\nMonitor\n`) // Claude Code lists the tools that it defers in a message.
}

func (a realAgent) test(t *testing.T) {
	home := t.TempDir()
	u := agentUser{t, a, home, filepath.Join(home, "project")}
	private := rand.Text()
	u.write(filepath.Join(home, "private"), private)
	u.write(filepath.Join(u.project, "code"), "if a {\n\tprint(\"b\")\n}\n")
	u.write(filepath.Join(u.project, "sub/file"), "")
	u.run(".", nil, "git", "init", "-q")
	u.toolhost("init")
	u.toolhost("connect", a.name)

	first, last := u.converse(a.start)
	if a.offersOwnShell(first) || a.offersOwnShell(last) {
		t.Error("the connected agent has a shell of its own")
	}
	if !strings.Contains(first, "How to run commands in this project") && !strings.Contains(first, "toolhost/SKILL.md") {
		t.Error("the model is not told of the skill")
	}
	// The request is JSON, so this is the output escaped just once.
	for _, want := range []string{"<untrusted_process_evidence>", `<untrusted_stdout>\nif a {\n\tprint(\"b\")\n}\n<untrusted_stderr>`} {
		if !strings.Contains(last, want) {
			t.Fatalf("the model did not get %s, but …%.1000s", want, last[max(0, strings.LastIndex(last, "6*7")):])
		}
	}
	if strings.Contains(last, private) || read(t, filepath.Join(u.project, "answer")) != "42\n" {
		t.Error("the call did not run in the sandbox")
	}
	if log := u.toolhost("audit", "list"); !strings.Contains(log, "6*7") {
		t.Errorf("the call was not audited:\n%s", log)
	}

	// The agent edits the policy with its own file tool, and so the server does not start.
	policy := filepath.Join(u.project, "toolhost.hcl")
	u.write(policy, read(t, policy)+"executable \"other\" {}\n")
	first, _ = u.converse(".")
	if a.offersOwnShell(first) || slices.ContainsFunc(toolNames(first), func(name string) bool { return strings.Contains(name, "toolhost") }) {
		t.Error("with toolhost broken, the agent can still run commands")
	}

	u.toolhost("connect", a.name, "--remove")
	first, _ = u.converse(".")
	if !a.offersOwnShell(first) {
		t.Error("the agent did not get its own shell back")
	}
}

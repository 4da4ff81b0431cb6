package windowstest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/redaction/evidence"
)

func TestArgumentsArriveExactly(t *testing.T) {
	p := newProject(t)
	arguments := []string{"first", "", " ", "a b", `"`, `""`, `a"b c`, `\`, `\\`, `a b\`, `\"`, `\\" x`, `C:\dir\`, "*", "'x'", "%PATH%", "!a!",
		"a&b|c>d^", "tab\there", "two\nlines\r\n", "é世界😀", "--flag=a b", strings.Repeat("x", 20000)}
	p.expectArguments(p.toolhost(0, append([]string{"run", "child"}, arguments...)...), arguments)
}

func TestStreamsAndExitCodes(t *testing.T) {
	p := newProject(t)
	text := strings.Repeat("a line\r\n", 100_000)
	p.write("input", text)
	if out := p.toolhost(0, "run", "--stdin", "input", "child", "cat"); out != text {
		t.Errorf("got %d bytes back, of %d", len(out), len(text))
	}
	p.expect(p.toolhost(0, "run", "--json", "child", "cat"), `"stdout": ""`)
	p.expect(p.toolhost(0, "run", "--json", "--max-stdout", "1000", "child", "flood"), `last"`, `"stdout_bytes": 600004`)
	p.toolhost(300, "run", "--stdin", "input", "child", "exit", "300")
	p.expect(p.toolhost(0xC0000005, "run", "--json", "child", "exit", "3221225477"), `"exit_code": 3221225477`)
	if count := p.toolhost(0, "run", "--stdin", "input", "child", "handles"); count != "3" {
		t.Errorf("the program inherited %s pipes", count)
	}
	p.toolhost(0, "audit", "verify")
}

func TestEnvironment(t *testing.T) {
	p := newProject(t)
	out := p.toolhost(0, "run", "--env", "COLOUR=é", "child", "env")
	p.expect(strings.ToUpper(out), "\nCOLOUR=É\n", "\nSYSTEMROOT=C:", "\nTEMP=", "\nUSERPROFILE=", "\nNODEFAULTCURRENTDIRECTORYINEXEPATH=1\n")
	if strings.Contains(out, "PRIVATE_NOTE") || strings.Contains(out, "PLUGIN_") {
		t.Errorf("the host's or the plugin's environment leaked:\n%s", out)
	}
	p.refused(evidence.CodeInvalidRequest, "run", "--env", "COLOUR=a", "--env", "colour=b", "child", "env")
}

func TestLimitsRefuseBeforeApproval(t *testing.T) {
	p := newProject(t, `"child" {}`, `"child" { decision = "ask" }`, `"never"`, `"always"`)
	p.expect(p.toolhost(126, "run", "--json", "child", "short"), "approval_pending")
	// Quoting doubles these, so they fit toolhost's own command line and not the child's.
	p.refused(evidence.CodeLimitExceeded, "run", "child", "*"+strings.Repeat(`\`, 17000))
	p.refused(evidence.CodeLimitExceeded, "shell", "echo "+strings.Repeat("x", 8191))
	p.write("toolhost.hcl", strings.Replace(policy, `overrides = ["Colour"]`, `base = { A = "`+strings.Repeat("x", 32765)+`" }`, 1))
	p.refused(evidence.CodeLimitExceeded, "run", "child", "env")
	if log := p.toolhost(0, "audit", "list"); strings.Contains(log, "start") {
		t.Errorf("a refused call was started:\n%s", log)
	}
}

func TestLongestCommandLineStarts(t *testing.T) {
	p := newProject(t)
	room := 32766 - len([]rune(`"`+filepath.Join(p.bin, "child.exe")+`" "*"`))
	argument := "*" + strings.Repeat("x", room%2) + strings.Repeat(`\`, room/2)
	p.expectArguments(p.toolhost(0, "run", "child", argument), []string{argument})
	p.refused(evidence.CodeLimitExceeded, "run", "child", "x"+argument)
}

func TestBatchFiles(t *testing.T) {
	p := newProject(t)
	p.write(`..\bin\script.cmd`, "@child %*\r\n")
	arguments := []string{"first", "a b", "", "--x=1,2", `C:\Program Files (x86)\x`, `dir\`, "é"}
	p.expectArguments(p.toolhost(0, append([]string{"run", "script"}, arguments...)...), arguments)
	for _, unsafe := range []string{`"& echo x > made & "`, "%PATH%", "a\nb"} {
		p.refused(evidence.CodeInvalidRequest, "run", "script", unsafe)
	}
	p.write(`..\bin\script.cmd`, "@exit /b 7\r\n")
	p.toolhost(7, "run", "SCRIPT.CMD")
}

func TestAllowlistSpellings(t *testing.T) {
	p := newProject(t)
	p.install("child.exe")
	file := filepath.Join(p.bin, "child.exe")
	for _, name := range []string{"CHILD.exe", "../bin/child", strings.ToUpper(file)} {
		if result := decode[evidence.Envelope](p, p.toolhost(0, "run", "--json", name, "x")); result.Executable != file {
			t.Errorf("%s ran %s", name, result.Executable)
		}
	}
	p.refused(evidence.CodeExecutableNotAllowed, "run", `.\child.exe`, "x")
	p.refused(evidence.CodeWorkdirNotAllowed, "run", "--workdir", `..\bin`, "child", "x")
	p.install("script.exe")
	p.toolhost(127, "run", "script", "x")
	p.write("toolhost.hcl", policy+`executable "Child.cmd" {}`)
	p.toolhost(125, "check")
}

func TestCmd(t *testing.T) {
	p := newProject(t)
	p.expect(p.toolhost(5, "shell", `echo "a  b"> out && type out && child "c d" && exit 5`), `"a  b"`, `["c d"]`)
	p.refused(evidence.CodeInvalidRequest, "shell", "echo a\necho b")
	p.write("toolhost.hcl", strings.Replace(policy, `"never"`, `"rules"`, 1))
	p.expect(p.toolhost(126, "shell", "--json", "child x"), "approval_pending")
	p.write("toolhost.hcl", policy+`executable "format" { decision = "deny" }`)
	p.expect(p.toolhost(126, "shell", "--json", "child x"), "approval_pending")
}

func TestPowerShellGetsItsText(t *testing.T) {
	p := newProject(t, "# shell", `executable = "pwsh"`)
	p.install(`..\bin\pwsh.exe`)
	text := "Write-Output \"a  `\"b`\" $x\" 'C:\\d\\'\n1 + 1 # \\"
	p.expectArguments(p.toolhost(0, "shell", text), []string{"-NoLogo", "-NoProfile", "-NonInteractive", "-Command", text})
}

func TestApproval(t *testing.T) {
	p := newProject(t, `"child" {}`, `"child" { decision = "ask" }`)
	ask := func() string {
		return decode[evidence.Envelope](p, p.toolhost(126, "run", "--json", "child", "input")).ApprovalID
	}
	p.write("input", "a")
	p.toolhost(0, "approvals", "approve", ask())
	p.write("input", "b")
	p.toolhost(0, "approvals", "approve", ask())
	p.toolhost(0, "run", "CHILD.EXE", "input")
	ask()
}

func TestInitAndTheMissingSandbox(t *testing.T) {
	p := newProject(t, "# process", `backend = "linux_sandbox"`)
	p.expect(p.toolhost(1, "status", "--json"), `"process_confinement_available": false`, "needs Linux")
	p.refused(evidence.CodeConfinementUnavailable, "run", "child", "x")
	p.must(os.Remove(p.path("toolhost.hcl")))
	p.toolhost(0, "init")
	p.toolhost(0, "check")
	p.expect(p.toolhost(0, "status", "--json"), `"process_backend": "local_spawn"`, `"process_confinement_available": true`)
}

func TestServe(t *testing.T) {
	p := newProject(t, `"child" {}`, `"child" { allow_untrusted = true }`)
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: p.command("serve", "--structured")}, nil)
	p.must(err)
	call := func(arguments string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_process", Arguments: json.RawMessage(arguments)})
		p.must(err)
		text, err := json.Marshal(result.StructuredContent)
		p.must(err)
		return string(text)
	}
	p.expect(call(`{"executable": "child", "arguments": ["cat"], "stdin": "hello"}`), `"stdout":"hello"`)
	p.expect(call(`{"executable": "child", "arguments": ["`+strings.Repeat("x", 40000)+`"]}`), "limit_exceeded")
	p.must(session.Close())
}

package windowstest

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const policy = `
process {
  root         = "."
  search_paths = ["${config_dir}/../bin"]
  # process
}
limits { timeout = "1m" }
environment { overrides = ["Colour"] }
executable "child" {}
executable "script" {}
shell {
  allow    = true
  approval = "never"
  # shell
}
tools { allow = ["process.run", "process.shell", "process.start", "process.output", "process.list", "process.stop"] }
profile "default" { allow = ["process.run", "process.shell", "process.start", "process.output", "process.list", "process.stop"] }
`

// project is a root with a policy, beside a folder of programs.
type project struct {
	*testing.T
	root, bin string
}

// newProject makes a project. edits are pairs of text in the policy and its replacement.
func newProject(t *testing.T, edits ...string) project {
	t.Parallel()
	// Not t.TempDir, whose cleanup fails under Wine.
	dir, err := os.MkdirTemp("", "toolhost é ")
	p := project{t, filepath.Join(dir, "root"), filepath.Join(dir, "bin")}
	p.must(errors.Join(err, os.Mkdir(p.root, 0o700), os.Mkdir(p.bin, 0o700)))
	t.Cleanup(func() {
		p.write("quit", "")
		eventually(func() bool { return !p.alive("root") && !p.alive("descendant") })
		_ = os.RemoveAll(dir)
	})
	p.write("toolhost.hcl", strings.NewReplacer(edits...).Replace(policy))
	p.install(`..\bin\child.exe`)
	return p
}

func (p project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p project) path(name string) string { return filepath.Join(p.root, name) }

func (p project) write(name, text string) { p.must(os.WriteFile(p.path(name), []byte(text), 0o600)) }

func (p project) alive(name string) bool { return held(p.path(name)) }

// install puts the test binary in the project under another name.
func (p project) install(name string) {
	self, err := os.Executable()
	p.must(errors.Join(err, os.Link(self, p.path(name))))
}

func (p project) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(p, "cmd/toolhost"), args...)
	cmd.Dir, cmd.Env = p.root, append(os.Environ(), "XDG_STATE_HOME=", "LOCALAPPDATA="+p.path(`..\state`), "PRIVATE_NOTE=1")
	cmd.Env = append(cmd.Env, "TOOLHOST_CONFIG="+p.path("toolhost.hcl"))
	return cmd
}

// through has the child start cmd, in one of its roles.
func (p project) through(role string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Path = filepath.Join(p.bin, "child.exe")
	cmd.Args = append([]string{cmd.Path, role}, cmd.Args...)
	return cmd
}

// output runs cmd, which must exit with status, and returns its stdout.
func (p project) output(status int, cmd *exec.Cmd) string {
	p.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		p.Fatalf("%.200q: want exit %d, got %v\n%.2000s%s", cmd.Args[1:], status, err, out, &stderr)
	}
	return string(out)
}

func (p project) toolhost(status int, args ...string) string {
	p.Helper()
	return p.output(status, p.command(args...))
}

func (p project) expect(text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("want %q in %.3000s", part, text)
		}
	}
}

func (p project) expectArguments(printed string, want []string) {
	p.Helper()
	if got := decode[[]string](p, printed); !slices.Equal(got, want) {
		p.Errorf("the program got %q, want %q", got, want)
	}
}

// refused checks that a request fails with code, and that explain agrees.
func (p project) refused(code evidence.Code, verb string, args ...string) {
	p.Helper()
	p.expect(p.toolhost(126, append([]string{verb, "--json"}, args...)...), `"code": "`+string(code)+`"`)
	if verb == "shell" {
		args = append([]string{"--shell"}, args...)
	}
	p.expect(p.toolhost(0, append([]string{"explain", "--json"}, args...)...), `"decision": "deny"`, string(code))
}

func decode[T any](p project, text string) (value T) {
	p.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		p.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/testbin"
)

// project is a folder with a policy, whose state lies beside it.
type project struct {
	t    testing.TB
	root string
	file string
}

func newProject(t testing.TB, backend, more string) project {
	dir := t.TempDir()
	p := project{t, filepath.Join(dir, "root"), filepath.Join(dir, "toolhost.hcl")}
	must(t, os.Mkdir(p.root, 0o755))
	required := governance.Baseline
	if backend == config.LinuxSandbox {
		needSandbox(t)
		required = governance.Hardened
	}
	must(t, os.WriteFile(p.file, fmt.Appendf(nil, `
state_dir = "state"
process {
  root                 = "root"
  search_paths         = ["/usr/bin", "/bin"]
  backend              = %q
  required_confinement = %q
}
tools { allow = %[3]s }
profile "default" { allow = %[3]s }
%s`, backend, required, `["`+strings.Join(governance.BuiltinTools(), `", "`)+`"]`, more), 0o644))
	return p
}

func (p project) state() string { return filepath.Join(filepath.Dir(p.file), "state") }

func (p project) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(p.t, "cmd/toolhost"), args...)
	cmd.Env = append(cmd.Environ(), "TOOLHOST_CONFIG="+p.file)
	return cmd
}

func (p project) open() *host.Host {
	policy, err := config.Load(p.file)
	must(p.t, err)
	h, err := host.Open(policy, host.Options{Binary: testbin.Path(p.t, "cmd/toolhost")})
	must(p.t, err)
	p.t.Cleanup(h.Close)
	return h
}

//go:build unix

package acceptance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolhost/toolhost/internal/testbin"
)

const scripts = "../../testdata/script"

// namedPolicy has the toolhost.hcl in the working folder obeyed without being trusted.
const namedPolicy = "TOOLHOST_CONFIG=toolhost.hcl"

func TestMain(m *testing.M) { os.Exit(testbin.Run(m)) }

func TestScripts(t *testing.T) {
	topics, err := os.ReadDir(scripts)
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range topics {
		t.Run(topic.Name(), func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(scripts, topic.Name())
			switch topic.Name() {
			case "init", "trust":
				testscript.Run(t, params(t, dir))
			case "jobs":
				t.Run("local_spawn", func(t *testing.T) { testscript.Run(t, params(t, dir, namedPolicy, "BACKEND=local_spawn")) })
				t.Run("linux_sandbox", func(t *testing.T) {
					needSandbox(t)
					testscript.Run(t, params(t, dir, namedPolicy, "BACKEND=linux_sandbox"))
				})
			default:
				testscript.Run(t, params(t, dir, namedPolicy))
			}
		})
	}
}

func params(t *testing.T, dir string, variables ...string) testscript.Params {
	programs := filepath.Dir(testbin.Path(t, "cmd/toolhost"))
	plugin := testbin.Path(t, "internal/testplugin")
	testbin.Path(t, "plugins/process-local")
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true, Cmds: commands,
		Condition: func(name string) (bool, error) {
			if name == "account" { // ssh needs one.
				return exec.Command("id", "-un").Run() == nil, nil
			}
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0, nil
		},
		Setup: func(env *testscript.Env) error {
			home, err := os.MkdirTemp("", "home")
			env.Defer(func() { removeAll(home) })
			env.Vars = append(env.Vars, variables...)
			env.Values[testKey{}] = env.T()
			env.Setenv("HOME", home)
			env.Setenv("XDG_STATE_HOME", filepath.Join(home, ".local/state"))
			env.Setenv("STATE", filepath.Join(home, ".local/state/toolhost"))
			env.Setenv("PATH", programs+":"+env.Getenv("PATH"))
			env.Setenv("PROGRAMS", programs)
			env.Setenv("TESTPLUGIN", plugin)
			env.Setenv("UNIQUE", fmt.Sprint(1e11+rand.Int64N(9e11)))
			return err
		},
	}
}

// removeAll also removes the read-only folders of a Go module cache.
func removeAll(dir string) {
	_ = exec.Command("chmod", "-R", "u+w", dir).Run()
	_ = os.RemoveAll(dir)
}

// TestScriptsAsOrdinaryUser has root run the scripts again without its rights,
// from copies, since that user may not be able to reach the checkout.
func TestScriptsAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("TestScripts already runs as an ordinary user")
		return
	}
	t.Parallel()
	params(t, scripts)
	programs := filepath.Dir(testbin.Path(t, "cmd/toolhost"))
	checkout := filepath.Join(programs, "checkout")
	defer os.RemoveAll(checkout)
	dir := filepath.Join(checkout, "internal/acceptance")
	must(t, os.CopyFS(filepath.Join(dir, scripts), os.DirFS(scripts)))
	must(t, os.MkdirAll(dir, 0o755))
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "test"), program, 0o755))

	_, only, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	cmd := exec.Command("./test", "-test.run=^TestScripts$/"+only, "-test.parallel="+flag.Lookup("test.parallel").Value.String())
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), testbin.DirVariable + "=" + programs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1234, Gid: 1234}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

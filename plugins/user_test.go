//go:build unix

package plugins_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
)

// Root runs the suite again without its rights, from a copy that anyone can reach.
func TestOrdinaryUserConformance(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("TestConformance already runs as an ordinary user")
		return
	}
	t.Parallel()
	var programs string
	for _, name := range builtins {
		programs = filepath.Dir(testbin.Path(t, "plugins/"+name))
	}
	test := filepath.Join(programs, "plugins.test")
	// A file that this process wrote could still be open in one of its forks.
	must(t, exec.Command("install", "-m", "755", self(t), test).Run())

	cmd := exec.Command(test, "-test.run=^TestConformance$")
	cmd.Dir = programs
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), testbin.DirVariable + "=" + programs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1234, Gid: 1234}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func self(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

// Package testbin builds this module's programs for tests, as they are released.
package testbin

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// DirVariable names a folder of programs that are built already.
const DirVariable = "TOOLHOST_TEST_PROGRAMS"

var (
	mu  sync.Mutex // guards building
	dir string
)

// Run runs the tests, and removes what they built. Call it from TestMain.
func Run(m *testing.M) int {
	if dir = os.Getenv(DirVariable); dir != "" {
		return m.Run()
	}
	var err error
	if dir, err = os.MkdirTemp("", "toolhost-test"); err == nil {
		defer os.RemoveAll(dir)
		err = os.Chmod(dir, 0o755) // Some tests run the programs as another user.
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// Path returns the program built from a folder of the module, such as "cmd/toolhost".
func Path(t testing.TB, folder string) string {
	t.Helper()
	mu.Lock()
	defer mu.Unlock()
	file := filepath.Join(dir, path.Base(folder))
	if runtime.GOOS == "windows" {
		file += ".exe"
	}
	if _, err := os.Stat(file); err != nil {
		build := exec.Command("go", "build", "-o", file, "github.com/toolhost/toolhost/"+folder)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("build %s: %v\n%s", folder, err, output)
		}
	}
	return file
}

// Skip skips a test that this machine cannot run, except in CI, where it fails.
func Skip(t interface {
	Skip(...any)
	Fatal(...any)
}, reason string) {
	if os.Getenv("CI") == "true" {
		t.Fatal("CI must run every test, but " + reason)
	}
	t.Skip(reason)
}

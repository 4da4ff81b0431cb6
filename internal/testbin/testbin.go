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
	if err == nil {
		// No test writes to the user's own trust records or list of jobs.
		err = os.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// Build returns the program built from a folder of the module, such as "cmd/toolhost".
func Build(folder string) (string, error) {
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
			return "", fmt.Errorf("build %s: %w\n%s", folder, err, output)
		}
	}
	return file, nil
}

// Path is Build for a test, which fails if the build does.
func Path(t testing.TB, folder string) string {
	t.Helper()
	file, err := Build(folder)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// Skipper is a test or a script.
type Skipper interface {
	Skip(...any)
	Fatal(...any)
}

// Skip skips a test that this machine cannot run, except in CI, where it fails.
func Skip(t Skipper, reason string) {
	if os.Getenv("CI") == "true" {
		t.Fatal("CI must run every test, but " + reason)
	}
	t.Skip(reason)
}

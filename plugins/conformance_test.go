package plugins_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/sdktest"
)

var builtins = []string{"process-local", "process-shell", "process-sandbox"}

func TestMain(m *testing.M) { os.Exit(testbin.Run(m)) }

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, name := range builtins {
		if name == "process-sandbox" && runtime.GOOS != "linux" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := testbin.Path(t, "plugins/"+name)
			skipIfUnavailable(t, path)
			sdktest.Run(t, sdktest.Options{Path: path})
		})
	}
}

func skipIfUnavailable(t *testing.T, path string) {
	dir, err := os.MkdirTemp("", "root")
	must(t, err)
	defer os.RemoveAll(dir)
	must(t, os.Mkdir(filepath.Join(dir, "root"), 0o755))
	client, err := sdk.Launch(t.Context(), sdk.Plugin{Path: path, Env: os.Environ()})
	must(t, err)
	defer client.Close()
	description, err := client.Describe(t.Context(), sdk.Setup{Root: filepath.Join(dir, "root"), PrivateDir: filepath.Join(dir, "private")})
	if must(t, err); description.Unavailable != "" {
		testbin.Skip(t, description.Unavailable)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

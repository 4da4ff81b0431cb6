//go:build linux && (amd64 || arm64)

package view

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

func TestCallsWithFilesShareOneSearch(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	policy, err := NewSource(sdk.Setup{Root: root, PrivateDir: t.TempDir(), Sandbox: sdk.Sandbox{
		Patterns: []sdk.Pattern{{List: sdk.ProtectList, Folder: root, Glob: "**/*.yml"}},
	}})
	must(err)
	plan := func(files sdk.Files) *View {
		v, err := policy.For(files).Plan()
		must(err)
		return v
	}
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		must(err)
		return len(open)
	}
	plain, first, second := sdk.Files{}, sdk.Files{Read: []string{t.TempDir()}}, sdk.Files{Read: []string{t.TempDir()}}
	time.Sleep(settleTime)
	plan(plain)
	before := descriptors()

	// Each kind of call must see a new match, whichever saw it first.
	for i, kinds := range [][]sdk.Files{{first, plain, second}, {plain, second, first}} {
		match := filepath.Join(root, string(rune('a'+i))+".yml")
		must(os.WriteFile(match, nil, 0o644))
		for _, files := range kinds {
			if plan(files).Kind(match) != Protected {
				t.Errorf("%s is not protected in a call with %v", match, files)
			}
		}
	}
	if after := descriptors(); after > before {
		t.Errorf("the open descriptors went from %d to %d", before, after)
	}
}

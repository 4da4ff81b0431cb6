//go:build unix

package dotenv

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestLinksAndSpecialFiles(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	value := plant(t, outside, "settings")
	plant(t, outside, ".env")
	in := func(name string) string { return filepath.Join(root, name) }
	err := errors.Join(
		os.Symlink(filepath.Join(outside, "settings"), in(".env")), os.Symlink(outside, in("linked")),
		os.Symlink(".env.loop", in(".env.loop")), os.Symlink(".", in("again")),
		syscall.Mkfifo(in(".env.fifo"), 0o600), os.Symlink(".env.fifo", in(".env.local")), os.Mkdir(in("folder.env"), 0o700))
	if err != nil {
		t.Fatal(err)
	}
	secrets, _ := New(root, "").Secrets(in(".env.fifo"), in(".env.loop"))
	if !slices.Equal(valuesOf(secrets), []string{value}) {
		t.Errorf("got %v", secrets)
	}
}

//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/paths"
)

const maxPathBytes = 4096

// Resolve walks path from dir as the kernel would, so that ".." after a link
// leaves the link's target. Unlike filepath.EvalSymlinks it accepts names that
// do not exist yet, and follows a dangling link to where it would write.
func Resolve(dir, path string) (string, error) {
	if len(path) > maxPathBytes {
		return "", syscall.ENAMETOOLONG
	}
	resolved, err := paths.Walk(dir, path, func(file string) (string, error) {
		target, _ := os.Readlink(file)
		// Links in /proc point elsewhere for each process that follows them.
		if target != "" && strings.HasPrefix(file, "/proc/") {
			return "", syscall.ELOOP
		}
		return target, nil
	})
	if err != nil {
		return "", syscall.ELOOP // Nothing else stops this walk.
	}
	return resolved, nil
}

func isBare(name string) bool { return !strings.Contains(name, "/") }

func sameName(a, b string) bool { return a == b }

// CommandName is the form in which all the names that could mean one program are equal.
func CommandName(path string) string { return filepath.Base(path) }

func fitsKind(_, _ string) bool { return true }

func samePath(a, b string) bool { return a == b || differInCaseAlone(a, b) }

func programPath(folder, name string) (string, error) { return filepath.Join(folder, name), nil }

func programIn(dir, name string) (string, bool) {
	file := filepath.Join(dir, name)
	if unix.Access(file, unix.X_OK) != nil {
		return "", false
	}
	info, err := os.Stat(file)
	return file, err == nil && info.Mode().IsRegular()
}

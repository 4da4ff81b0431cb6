package toolchain

import (
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/workspace"
)

// GoMightSwitch reports whether the go command in file, started in dir, might download
// and run another toolchain. It does if a go.mod or go.work asks for a newer one.
func (m Machine) GoMightSwitch(file, dir string) bool {
	if !slices.Contains([]string{"", "auto", "local", "path"}, m.Getenv("GOTOOLCHAIN")) {
		return true
	}
	target, _ := workspace.Resolve(file, file)
	text, _ := readSmall(filepath.Join(target, "..", "..", "VERSION"))
	installed, _, _ := strings.Cut(text, "\n")
	if !version.IsValid(installed) {
		return true
	}
	for ; ; dir = filepath.Dir(dir) {
		if asksForNewer(filepath.Join(dir, "go.mod"), installed) || asksForNewer(filepath.Join(dir, "go.work"), installed) {
			return true
		}
		if filepath.Dir(dir) == dir {
			return false
		}
	}
}

// asksForNewer takes a file that it cannot make sense of to do so.
func asksForNewer(file, installed string) bool {
	text, ok := readSmall(file)
	if !ok {
		return exists(file)
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "//")
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "go" && words[0] != "toolchain" || words[1] == "default" {
			continue
		}
		wanted := "go" + strings.TrimPrefix(words[1], "go")
		if len(words) > 2 || strings.Contains(wanted, "-") || !version.IsValid(wanted) || version.Compare(wanted, installed) > 0 {
			return true
		}
	}
	return false
}

// readSmall returns the text of a regular file that is no larger than a version file may be.
func readSmall(file string) (text string, ok bool) {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxVersionFileBytes {
		return "", false
	}
	content, err := os.ReadFile(file)
	return string(content), err == nil
}

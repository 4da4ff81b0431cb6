package workspace

import (
	"os"
	"path/filepath"
	"strings"
)

// Resolve walks path from dir, following links. The path need not exist.
func Resolve(dir, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.EvalSymlinks(path)
}

func isBare(name string) bool { return !strings.ContainsAny(name, `/\:`) }

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

func samePath(a, b string) bool { return strings.EqualFold(a, b) }

func programIn(dir, name string) (string, bool) {
	file := filepath.Join(dir, name+".exe")
	info, err := os.Stat(file)
	return file, err == nil && info.Mode().IsRegular()
}

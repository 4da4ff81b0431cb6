// Package paths has the two questions about paths that the host and the sandbox
// must answer alike: what lies under a folder, and where links lead.
package paths

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is Linux's limit.
const maxLinks = 40

// Under reports whether path is root or lies below it, by path component. Both
// must be clean and absolute, and case counts.
func Under(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && root != "" && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(root[len(root)-1]))
}

// Walk follows path from dir as a Unix kernel would, so that ".." after a link
// leaves the link's target. It calls visit for each file on the way, which returns
// a link's text, or "" for any other file.
//
// It stops at the first error, and then returns where the rest would lead without links.
func Walk(dir, path string, visit func(file string) (target string, err error)) (string, error) {
	if filepath.IsAbs(path) {
		dir = "/"
	}
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(dir, name)
		if name == "" || name == "." || name == ".." {
			dir = next
			continue
		}
		target, err := visit(next)
		if target != "" && links == maxLinks {
			err = syscall.ELOOP
		}
		if err != nil {
			return filepath.Join(next, path), &os.PathError{Op: "examine", Path: next, Err: err}
		}
		if target == "" {
			dir = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			dir = "/"
		}
		path = target + "/" + path
	}
	return dir, nil
}

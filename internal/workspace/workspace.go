// Package workspace answers a policy's questions about the file system: what
// lies under the root, and which allowlisted program a name means.
package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

// ErrNotListed says that a name means no entry of the allowlist.
var ErrNotListed = errors.New("not on the allowlist")

// ErrNotInstalled says that an entry's file is missing.
var ErrNotInstalled = errors.New("not installed")

// Workspace is a root and an allowlist. It looks at the disk on every
// question, since files change between calls.
type Workspace struct {
	root        string
	searchPaths []string
	entries     []governance.Executable
}

// New returns the workspace at root, which must be free of links.
func New(root string, searchPaths []string, entries []governance.Executable) *Workspace {
	return &Workspace{root, searchPaths, entries}
}

// Within resolves path from dir, following links, and reports whether it lies
// under the root. The path need not exist.
func (w *Workspace) Within(dir, path string) (string, bool) {
	resolved, err := Resolve(dir, path)
	return resolved, err == nil && Under(w.root, resolved)
}

// Workdir resolves dir from the root, and checks that it is a folder under it.
func (w *Workspace) Workdir(dir string) (string, error) {
	resolved, ok := w.Within(w.root, dir)
	if !ok {
		return "", errors.New("is outside the root")
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return "", errors.New("is not an existing folder")
	}
	return resolved, nil
}

// Program finds the entry that a request's name means from dir. It returns the
// entry's index and its file. With ErrNotInstalled the index is still valid.
func (w *Workspace) Program(dir, name string) (index int, file string, err error) {
	if isBare(name) {
		for i, entry := range w.entries {
			if sameName(entry.Name(), name) {
				file, err := w.File(entry)
				return i, file, err
			}
		}
		return -1, "", ErrNotListed
	}
	wanted, err := normalize(dir, name)
	if err != nil {
		return -1, "", ErrNotListed
	}
	index = -1
	for i, entry := range w.entries {
		last := filepath.Base(wanted)
		if !sameName(entry.Name(), last) && !sameName(filepath.Base(entry.Path), last) {
			continue
		}
		// Of two entries for one file, the one that bears its name decides.
		if found, err := w.File(entry); err == nil && samePath(found, wanted) && (index < 0 || sameName(entry.Name(), last)) {
			index, file = i, found
		}
	}
	if index < 0 {
		return -1, "", ErrNotListed
	}
	return index, file, nil
}

// File returns the one file that entry allows.
func (w *Workspace) File(entry governance.Executable) (string, error) {
	path := entry.Path
	if path == "" {
		path = entry.Label
	}
	if isBare(path) {
		return Search(w.searchPaths, path)
	}
	file, err := normalize(w.root, path)
	if err == nil {
		_, err = os.Stat(file)
	}
	if err != nil {
		return file, fmt.Errorf("%w: %w", ErrNotInstalled, err)
	}
	return file, nil
}

// Search looks for a program with a bare name in dirs, which must be absolute.
func Search(dirs []string, name string) (string, error) {
	for _, dir := range dirs {
		if file, ok := programIn(dir, name); ok {
			return normalize(dir, file)
		}
	}
	return "", fmt.Errorf("%w: none of the search paths has it", ErrNotInstalled)
}

// normalize resolves a path's folders and keeps its last name as written, so
// that two links to one multi-call binary stay two programs.
func normalize(dir, path string) (string, error) {
	folder, last := filepath.Split(path)
	if last == "" || last == "." || last == ".." {
		return "", fmt.Errorf("%s names a folder", path)
	}
	folder, err := Resolve(dir, folder)
	return filepath.Join(folder, last), err
}

// Under reports whether path is root or lies below it, by path component.
// Both must be clean and absolute.
func Under(root, path string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && rel != ".." && !strings.HasPrefix(rel, ".."+string(filepath.Separator))
}

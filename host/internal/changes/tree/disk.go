package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/internal/workspace"
)

// RootLabel is the label of the project's root.
const RootLabel = "."

// Top is a folder that is scanned, with all below it.
type Top struct {
	// Label stands for it in paths. It has no slash.
	Label string `json:"label"`
	// Dir is absolute, and free of links.
	Dir string `json:"dir"`
	// GuardsOnly says that only its guarded files matter.
	GuardsOnly bool `json:"guards_only,omitempty"`
}

// Disk is the tops. Its methods never follow a link out of one, since programs
// that are not trusted write there.
type Disk []Top

// Top returns the top that a path lies in, and the rest of the path.
func (d Disk) Top(path string) (top Top, rest string, ok bool) {
	label, rest, _ := strings.Cut(path, "/")
	for _, top := range d {
		if top.Label == label {
			return top, rest, true
		}
	}
	return Top{}, "", false
}

// Abs returns the absolute name of a path.
func (d Disk) Abs(path string) string {
	top, rest, _ := d.Top(path)
	return filepath.Join(top.Dir, filepath.FromSlash(rest))
}

// PathOf is the reverse of Abs, or "" for what lies in no top. It follows no links.
func (d Disk) PathOf(abs string) string {
	for _, top := range d {
		rest, err := filepath.Rel(top.Dir, abs)
		switch {
		case err != nil || !workspace.Under(top.Dir, abs):
		case rest == ".":
			return top.Label
		default:
			return Join(top.Label, filepath.ToSlash(rest))
		}
	}
	return ""
}

// Show returns a path as people know it: from the root, or else absolute.
func (d Disk) Show(path string) string {
	if rest, ok := strings.CutPrefix(path, RootLabel+"/"); ok {
		return rest
	}
	if path == RootLabel {
		return path
	}
	return d.Abs(path)
}

var errNotFolder = errors.New("it is not a folder")

// openFolder opens a folder, and refuses every link on the way. With create it
// makes the folders that are missing.
func (d Disk) openFolder(path string, create bool) (*os.Root, error) {
	top, rest, ok := d.Top(path)
	if !ok {
		return nil, fs.ErrNotExist
	}
	dir, err := os.OpenRoot(top.Dir)
	for name := range strings.SplitSeq(rest, "/") {
		if err != nil || name == "" {
			break
		}
		parent := dir
		if create {
			_ = parent.Mkdir(name, 0o777) // If this matters, the open fails too.
		}
		dir, err = openChild(parent, name)
		_ = parent.Close()
	}
	return dir, err
}

func openChild(parent *os.Root, name string) (*os.Root, error) {
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: errNotFolder}
	}
	return parent.OpenRoot(name)
}

// Read returns the start of a regular file, or nil if it cannot be read.
func (d Disk) Read(path string, limit int64) []byte {
	folder, name := Split(path)
	dir, err := d.openFolder(folder, false)
	if err != nil {
		return nil
	}
	defer dir.Close()
	file, err := dir.OpenFile(name, os.O_RDONLY|nonBlocking, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content := make([]byte, min(info.Size(), limit))
	n, _ := io.ReadFull(file, content)
	return content[:n]
}

// HasMoreThan reports whether there are more than limit names in and below a folder.
func (d Disk) HasMoreThan(path string, limit int) bool {
	dir, err := d.openFolder(path, false)
	if err != nil {
		return false
	}
	defer dir.Close()
	return countNames(dir, limit) > limit
}

// countNames stops soon after limit.
func countNames(dir *os.Root, limit int) int {
	entries, _ := readFolder(dir)
	count := len(entries)
	for _, entry := range entries {
		if count > limit || !entry.IsDir() {
			continue
		}
		if child, err := dir.OpenRoot(entry.Name()); err == nil {
			count += countNames(child, limit-count)
			_ = child.Close()
		}
	}
	return count
}

// GitDir returns the path of a checkout's git folder, or "" if it has none in a top.
func (d Disk) GitDir(checkout string) string {
	dir := d.Abs(checkout)
	info, err := os.Lstat(filepath.Join(dir, ".git"))
	if err != nil {
		return ""
	}
	if info.IsDir() {
		return checkout + "/.git"
	}
	target, _ := strings.CutPrefix(strings.TrimSpace(string(d.Read(checkout+"/.git", 4<<10))), "gitdir: ")
	target, err = workspace.Resolve(dir, target)
	if err != nil {
		return ""
	}
	return d.PathOf(target)
}

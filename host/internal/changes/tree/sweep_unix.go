//go:build unix

package tree

// Most scans of a whole tree find next to nothing. A sweep narrows such a scan
// down first, at little more than the cost of one system call for each file.

import (
	"io/fs"
	"sync"

	"golang.org/x/sys/unix"
)

// sweep marks the paths whose times differ from the tree's. It follows no link.
type sweep struct {
	helpers chan struct{}
	mu      sync.Mutex // guards dirty
	dirty   *Dirty
}

// narrow returns a Dirty that is not Deep, and gives the same scan.
func (s *Scan) narrow() *Dirty {
	w := sweep{helpers: s.helpers, dirty: new(Dirty)}
	w.dirty.Merge(s.Dirty)
	w.dirty.Deep = false
	for _, top := range s.Disk {
		w.folder(unix.AT_FDCWD, top.Dir, top.Label, s.Tree.Child(top.Label))
	}
	return w.dirty
}

func (w *sweep) mark(path string, deep bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	mark := w.dirty.Mark(path)
	mark.Deep = mark.Deep || deep
}

// folder leaves to the scan all of a folder that it cannot open.
func (w *sweep) folder(parent int, name, path string, old *Node) {
	dir, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		w.mark(path, true)
		return
	}
	defer unix.Close(dir)
	var stat unix.Stat_t
	if old == nil || unix.Fstat(dir, &stat) != nil {
		w.mark(path, true)
		return
	}
	if !old.matches(&stat) {
		w.mark(path, false)
	}
	var helping sync.WaitGroup
	defer helping.Wait()
	for name, child := range old.Children {
		if child.Kind == Folder {
			aside(w.helpers, &helping, func() { w.folder(dir, name, Join(path, name), child) })
		} else if unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || !child.matches(&stat) {
			w.mark(Join(path, name), false)
		}
	}
}

// matches reports whether a file is surely as the entry says. Any change to its
// type or mode also changes its inode or its time of change.
func (e *Entry) matches(stat *unix.Stat_t) bool {
	sameSize := e.Size == stat.Size || e.Kind == Folder || e.Kind == Special
	return !e.Doubtful && sameSize && e.Inode == stat.Ino && e.Changed == stat.Ctim.Nano() && e.Modified == stat.Mtim.Nano() &&
		e.Mode.Perm() == fs.FileMode(stat.Mode).Perm()
}

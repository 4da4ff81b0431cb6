//go:build linux && (amd64 || arm64)

package view

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/paths"
)

// File is what lies at a path with no links in its folders.
type File struct {
	Path     string
	Mode     uint32
	UID, GID int
	// Target is a link's text.
	Target string

	device, inode uint64
	// changed is set for all but folders: one that was unlinked and linked again
	// is the same inode, but has lost what was mounted on it.
	changed unix.Timespec
}

// Device identifies the file system that f is on.
func (f File) Device() uint64 { return f.device }

// IsDir reports whether f is a folder.
func (f File) IsDir() bool { return f.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsLink reports whether f is a symbolic link.
func (f File) IsLink() bool { return f.Mode&unix.S_IFMT == unix.S_IFLNK }

// OpenToOthers reports whether anyone may read f, and enter or run it if its owner may.
func (f File) OpenToOthers() bool {
	rights := unix.S_IROTH | f.Mode&unix.S_IXUSR>>6
	return f.Mode&rights == rights
}

// Replacement returns the other file, if there is one, that now lies at f's path
// below root.
func (f File) Replacement(root int) (File, bool) {
	var stat unix.Stat_t
	if unix.Fstatat(root, f.Path[1:], &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return f, false
	}
	now := fileOf(f.Path, &stat)
	return now, now.device != f.device || now.inode != f.inode
}

func fileOf(path string, stat *unix.Stat_t) File {
	f := File{Path: path, Mode: stat.Mode, UID: int(stat.Uid), GID: int(stat.Gid), device: stat.Dev, inode: stat.Ino}
	if !f.IsDir() {
		f.changed = stat.Ctim
	}
	return f
}

func lstat(path string) (f File, err error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return File{Path: path}, err
	}
	f = fileOf(path, &stat)
	if f.IsLink() {
		f.Target, err = os.Readlink(path)
	}
	return f, err
}

// route is the way that a path takes through folders and links.
type route struct {
	// steps has everything on the way, the last file included.
	steps []File
	// File is where it ends. If err is set, only its Path is: where it would end.
	File
	err error
}

func (r route) missing() bool { return errors.Is(r.err, unix.ENOENT) }

// resolver follows paths, and looks at each file once.
type resolver map[string]*observation

func (seen resolver) look(path string) (File, error) {
	s := seen[path]
	if s == nil {
		s = new(observation)
		s.File, s.err = lstat(path)
		seen[path] = s
	}
	return s.File, s.err
}

func (seen resolver) follow(path string) (r route) {
	end, err := paths.Walk("/", path, func(path string) (string, error) {
		file, err := seen.look(path)
		if err == nil {
			r.steps = append(r.steps, file)
		}
		return file.Target, err
	})
	switch {
	case err != nil:
		r.File, r.err = File{Path: end}, err
	case end == "/":
		r.File = File{Path: end, Mode: unix.S_IFDIR}
	default:
		r.File, _ = seen.look(end) // It has been looked at on the way.
	}
	return r
}

func underAny(path string, routes []route) bool {
	return slices.ContainsFunc(routes, func(r route) bool { return paths.Under(r.Path, path) })
}

// openParent opens the folder of path without following links, which a running
// program could have put in the way.
func openParent(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, filepath.Dir(path), &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
}

//go:build linux && (amd64 || arm64)

package view

// Only what exists can be mounted on. This file guards the protected paths that
// do not.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/statefile"
)

// A placeholder is an empty folder, which git does not report. It is marked by a
// mode that has no other use, so that any process can tell and remove it: sticky,
// but not writable by others.
const placeholderMode = unix.S_ISVTX | 0o755

func (f File) isPlaceholder() bool {
	return f.IsDir() && f.Mode&(unix.S_ISVTX|0o022) == unix.S_ISVTX
}

// Reservation keeps placeholders in place, by a shared lock on each.
type Reservation []*os.File

// Reserve is Plan for a program that is about to run: it fills the vacant
// protected paths, and adds them to held. Release that when the program has ended.
func (s *Source) Reserve(held *Reservation) (*View, error) {
	var err error
	// Another process may be removing the same placeholders just now.
	for attempt := range 20 {
		var v *View
		v, err = s.Plan()
		if err != nil {
			break
		}
		for _, path := range v.vacant {
			err = errors.Join(err, makePlaceholder(path))
		}
		err = errors.Join(err, held.lock(v.placeholders))
		if err == nil && len(v.vacant) == 0 {
			return v, nil
		} else if err != nil {
			err = unguardable(err)
			time.Sleep(time.Duration(attempt) * time.Millisecond)
		}
	}
	if err == nil {
		err = unguardable(errors.New("a protected path keeps disappearing"))
	}
	return nil, err
}

func makePlaceholder(path string) error {
	parent, err := openParent(path)
	if errors.Is(err, unix.ENOENT) {
		err = makePlaceholder(filepath.Dir(path))
		if err == nil {
			parent, err = openParent(path)
		}
	}
	if err == nil {
		defer unix.Close(parent)
		err = unix.Mkdirat(parent, filepath.Base(path), placeholderMode)
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("reserve %s: %w", path, err)
	}
	return nil
}

func (r *Reservation) lock(paths []string) error {
	for _, path := range paths {
		if slices.ContainsFunc(*r, func(dir *os.File) bool { return dir.Name() == path && statefile.IsAt(dir, path) }) {
			continue
		}
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			return fmt.Errorf("reserve %s: %w", path, err)
		}
		var stat unix.Stat_t
		if unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) != nil || unix.Fstat(fd, &stat) != nil || stat.Nlink == 0 {
			return errors.Join(fmt.Errorf("another process holds %s", path), unix.Close(fd))
		}
		*r = append(*r, os.NewFile(uintptr(fd), path))
	}
	return nil
}

// Release removes the placeholders that no other call needs and nobody has filled.
func (r Reservation) Release() {
	for _, dir := range slices.Backward(r) {
		if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			if parent, err := openParent(dir.Name()); err == nil {
				_ = unix.Unlinkat(parent, filepath.Base(dir.Name()), unix.AT_REMOVEDIR)
				_ = unix.Close(parent)
			}
		}
		// Forked copies of this process may still have the descriptor.
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN)
		_ = dir.Close()
	}
}

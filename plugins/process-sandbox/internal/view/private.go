//go:build linux && (amd64 || arm64)

package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// privateFolder makes a private folder, or undoes a program's chmod of it.
func (p *planner) privateFolder(path string) (File, error) {
	r := p.follow(path)
	if r.err == nil && r.Mode == unix.S_IFDIR|0o700 {
		return r.File, nil
	}
	if err := errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o700)); err != nil {
		return File{}, err
	}
	delete(p.resolver, r.Path)
	r = p.follow(path)
	return r.File, r.err
}

// preparePrivate makes the places of the mounts that lie right in a private
// folder, and clears away what programs have put there.
func (p *planner) preparePrivate(v *View) error {
	for i, m := range v.Mounts {
		if v.kind(m.In) != Private {
			continue
		}
		path := filepath.Join(v.Mounts[m.In].Path, filepath.Base(m.At))
		place, err := p.look(path)
		if err != nil || place.IsDir() != m.IsDir() || place.Target != m.Target {
			err = makePlace(path, m, err == nil)
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			delete(p.resolver, path)
			place, err = p.look(path)
			if err != nil {
				return &fs.PathError{Op: "examine", Path: path, Err: err}
			}
		}
		v.Mounts[i].place = place.inode
	}
	return nil
}

func makePlace(path string, m Mount, taken bool) error {
	if taken {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	switch {
	case m.IsDir():
		return os.Mkdir(path, 0o700)
	case m.IsLink():
		return os.Symlink(m.Target, path)
	default:
		return unix.Mknod(path, unix.S_IFREG|0o600, 0)
	}
}

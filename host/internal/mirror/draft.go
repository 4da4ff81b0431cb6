package mirror

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/fileid"
)

// clockTick is how soon after one change another may leave a file's time as it is.
const clockTick = 20 * time.Millisecond

// Draft is the next state of a mirror.
type Draft struct {
	View
	// dir holds the copies, and private what no sandbox is shown.
	dir, private string
	files        map[string]file
	stamps       stamps
}

// file is content with a mode, or a link to target.
type file struct {
	content []byte
	mode    fs.FileMode
	target  string
}

// Watch has the mirror made again when path changes. Call it before reading path.
func (d *Draft) Watch(path string) {
	state := fileid.Stamp(path)
	info, err := os.Stat(path)
	if err == nil && time.Since(info.ModTime()).Abs() < clockTick {
		state = "changing"
	}
	d.stamps = append(d.stamps, stamp{[]byte(path), state})
}

// Path returns where a program finds the copy of the given name.
func (d *Draft) Path(name string) string { return filepath.Join(d.dir, name) }

// Add puts a file in the mirror, and returns its path.
func (d *Draft) Add(name string, content []byte, mode fs.FileMode) string {
	d.files[d.Path(name)] = file{content: content, mode: mode}
	return d.Path(name)
}

// Link puts a link in the mirror.
func (d *Draft) Link(name, target string) { d.files[d.Path(name)] = file{target: target} }

// publish replaces the copies on disk. Programs may be reading them, so each
// file changes in one step, and old files go last.
func (d *Draft) publish() error {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	old, err := d.makeRoom()
	// A file that names others lies higher than they do, and is written after them.
	paths := slices.SortedFunc(maps.Keys(d.files), func(a, b string) int { return len(b) - len(a) })
	for _, path := range paths {
		err = errors.Join(err, d.replace(path))
	}
	for _, path := range old {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// makeRoom removes each folder whose name a file now needs, and the reverse. It
// returns what else on disk is not in the draft.
func (d *Draft) makeRoom() (old []string, err error) {
	folders := map[string]bool{d.dir: true}
	for path := range d.files {
		for dir := filepath.Dir(path); !folders[dir]; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	err = filepath.WalkDir(d.dir, func(path string, entry fs.DirEntry, err error) error {
		_, isFile := d.files[path]
		switch {
		case err != nil, entry.IsDir() && folders[path], !entry.IsDir() && isFile:
			return err
		case isFile || folders[path]:
			err = os.RemoveAll(path)
		default:
			old = append(old, path)
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
	return old, err
}

func (d *Draft) replace(path string) error {
	f, next := d.files[path], filepath.Join(d.private, "next")
	if err := errors.Join(os.RemoveAll(next), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	var err error
	if f.target != "" {
		err = os.Symlink(f.target, next)
	} else {
		err = os.WriteFile(next, f.content, f.mode)
	}
	if err != nil {
		return err
	}
	return os.Rename(next, path)
}

// Retry has the mirror made again at the next call, after a failure that may pass.
func (d *Draft) Retry() { d.stamps = append(d.stamps, stamp{State: "failed"}) }

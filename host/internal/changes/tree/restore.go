package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
)

// TempName is the name under which a file is written before it takes its place.
const TempName = ".toolhost-restoring"

const ownerRights = 0o700

// WithParents returns a plan for Restore: the changes, and for each folder above
// them that its owner may not write to, one that keeps its mode.
func (t *Tree) WithParents(changes Changes) Changes {
	plan := maps.Clone(changes)
	for path := range changes {
		for folder := Parent(path); folder != ""; folder = Parent(folder) {
			if _, planned := plan[folder]; planned {
				break
			}
			if v := t.At(folder); v.Kind == Folder && v.Mode&ownerRights != ownerRights {
				plan[folder] = Change{Before: v, After: v}
			}
		}
	}
	return plan
}

// Restore makes each path of a plan its After version. It can be interrupted and
// repeated. It never removes a folder that has anything else in it, and returns
// those that it left. After an error it goes on with the other paths.
func (d Disk) Restore(plan Changes, store *blobs.Store) (left []string, err error) {
	r := restorer{disk: d, store: store}
	defer r.closeFolder()
	paths := plan.Paths()
	for _, path := range paths {
		r.in(path, false, unlock)
	}
	for _, path := range slices.Backward(paths) {
		r.in(path, false, func(dir *os.Root, name string) error {
			removed, err := clearWay(dir, name, plan[path].After)
			if !removed {
				left = append(left, path)
			}
			return err
		})
	}
	for _, path := range paths {
		if want := plan[path].After; want.Kind != Absent {
			r.in(path, true, func(dir *os.Root, name string) error { return r.put(dir, name, want) })
		}
	}
	for _, path := range slices.Backward(paths) {
		if want := plan[path].After; want.Kind == Folder {
			r.in(path, false, func(dir *os.Root, name string) error { return setMode(dir, name, want.Mode) })
		}
	}
	return left, errors.Join(r.errs[:min(len(r.errs), 3)]...)
}

type restorer struct {
	disk  Disk
	store *blobs.Store
	errs  []error
	// dir is the folder that was used last.
	dir     *os.Root
	dirPath string
}

// in does work in the folder of a path. Without create, a path whose folder is
// missing, or is a file or a link, needs none.
func (r *restorer) in(path string, create bool, work func(dir *os.Root, name string) error) {
	folder, name := Split(path)
	if folder == "" {
		folder, name = path, "."
	}
	var err error
	if r.dir == nil || r.dirPath != folder {
		r.closeFolder()
		r.dirPath = folder
		r.dir, err = r.disk.openFolder(folder, create)
	}
	if err == nil {
		err = work(r.dir, name)
	}
	missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotFolder)
	if err != nil && (create || !missing) {
		r.errs = append(r.errs, fmt.Errorf("%q: %w", r.disk.Show(path), err))
	}
}

func (r *restorer) closeFolder() {
	if r.dir != nil {
		_ = r.dir.Close()
		r.dir = nil
	}
}

// unlock lets a folder's owner change it, and removes what an interrupted restore left.
func unlock(dir *os.Root, name string) error {
	_ = dir.Remove(TempName)
	info, err := dir.Lstat(name)
	if err != nil || !info.IsDir() || info.Mode()&ownerRights == ownerRights {
		return err
	}
	return dir.Chmod(name, info.Mode()|ownerRights)
}

// clearWay removes what cannot be replaced in one step. It returns false for a
// folder that should have gone, and is not empty.
func clearWay(dir *os.Root, name string, want Version) (bool, error) {
	info, err := dir.Lstat(name)
	if err != nil || (want.Kind != Absent && info.IsDir() == (want.Kind == Folder)) {
		return true, err
	}
	err = dir.Remove(name)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return true, err
}

func (r *restorer) put(dir *os.Root, name string, want Version) error {
	if want.Kind == Folder {
		err := dir.Mkdir(name, ownerRights)
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		inheritOwner(dir, name)
		return err
	}
	err := r.writeTemp(dir, want)
	if err == nil {
		inheritOwner(dir, TempName)
		err = dir.Rename(TempName, name)
	}
	if err != nil {
		_ = dir.Remove(TempName)
	}
	return err
}

func (r *restorer) writeTemp(dir *os.Root, want Version) error {
	if want.Kind == Link {
		target, err := r.store.Get(want.Hash)
		if err != nil {
			return err
		}
		return dir.Symlink(string(target), TempName)
	}
	file, err := dir.OpenFile(TempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(r.store.WriteTo(file, want.Hash), file.Chmod(want.Mode), file.Close())
}

func setMode(dir *os.Root, name string, mode fs.FileMode) error {
	info, err := dir.Lstat(name)
	if err != nil {
		return err
	}
	if now, _ := entryOf(info); now.Kind != Folder || now.Mode == mode {
		return nil
	}
	return dir.Chmod(name, mode)
}

// Overwrite replaces the text of a file without replacing the file, which would
// remove what a sandbox has mounted on it. The file is whole at every moment.
func (d Disk) Overwrite(path string, text []byte) error {
	folder, name := Split(path)
	dir, err := d.openFolder(folder, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := dir.OpenFile(name, os.O_WRONLY|nonBlocking, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	blankLines := bytes.Repeat([]byte{'\n'}, max(int(info.Size())-len(text), 0))
	if _, err := file.WriteAt(slices.Concat(text, blankLines), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(text)))
}

// Package scratch measures and frees what the sandbox's programs have left in the
// state folder. They may have prepared links there, so all goes through an os.Root.
package scratch

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
)

// trash takes what is to be deleted. It lies beside the sandbox's folders, where no program sees it.
const trash = "trash"

// The sandbox's own folders.
const (
	Temp = "tmp"
	Home = "home"
)

// Caches are the folders in Home whose contents programs download or build again.
var Caches = []string{
	"home/.cache", "home/.npm", "home/.yarn/berry/cache", "home/.local/share/pnpm/store", "home/.bun/install/cache",
	"home/go/pkg", "home/.cargo/registry", "home/.cargo/git", "home/.m2/repository", "home/.gradle/caches",
}

// Bytes adds up the files in some folders below dir. What cannot be read counts as nothing.
func Bytes(dir string, folders ...string) (total int64) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	for _, folder := range folders {
		if !isFolder(root, folder) {
			continue
		}
		_ = fs.WalkDir(root.FS(), folder, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil
			}
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
			return nil
		})
	}
	return total
}

// isFolder reports whether name is a folder that is reached without a link.
func isFolder(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	return err == nil && info.IsDir() && (path.Dir(name) == "." || isFolder(root, path.Dir(name)))
}

// Discard quickly moves the contents of some folders below dir out of the way, for Delete.
// The folders stay, since a sandbox may have them mounted.
func Discard(dir string, folders ...string) error {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	// On a full disk there is no room for the trash, and things are deleted where they lie.
	_ = root.Mkdir(trash, 0o700)
	var failures []error
	for _, folder := range folders {
		if !isFolder(root, folder) {
			continue
		}
		entries, err := openUp(root, folder)
		failures = append(failures, err)
		for _, entry := range entries {
			name := path.Join(folder, entry.Name())
			if root.Rename(name, path.Join(trash, rand.Text())) != nil {
				failures = append(failures, remove(root, name))
			}
		}
	}
	return errors.Join(failures...)
}

// Delete deletes what has been discarded.
func Delete(dir string) error {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	return remove(root, trash)
}

// remove also removes read-only folders, such as Go's modules.
func remove(root *os.Root, name string) error {
	err := root.RemoveAll(name)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	makeWritable(root, name)
	return root.RemoveAll(name)
}

func makeWritable(root *os.Root, folder string) {
	entries, _ := openUp(root, folder)
	for _, entry := range entries {
		if entry.IsDir() {
			makeWritable(root, path.Join(folder, entry.Name()))
		}
	}
}

// openUp gives a folder's owner all rights to it, and lists it.
func openUp(root *os.Root, folder string) ([]fs.DirEntry, error) {
	info, err := root.Lstat(folder)
	if err != nil || !info.IsDir() {
		return nil, err
	}
	if err := root.Chmod(folder, info.Mode()|0o700); err != nil {
		return nil, err
	}
	below, err := root.Open(folder)
	if err != nil {
		return nil, err
	}
	defer below.Close()
	return below.ReadDir(-1)
}

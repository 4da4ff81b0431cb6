package tree

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// Rewrite replaces a file of git's as git does, under the lock file beside it, unless
// git has that lock. change returns the new content, or nil to leave it. The file
// keeps its time of modification, which change is given too.
func (d Disk) Rewrite(path string, limit int64, change func(content []byte, modified time.Time) []byte) error {
	folder, name := Split(path)
	dir, err := d.openFolder(folder, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	lockName := name + ".lock"
	lock, err := dir.OpenFile(lockName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	var content []byte
	info, err := dir.Lstat(name)
	if err == nil {
		content = change(d.Read(path, limit), info.ModTime())
		_, err = lock.Write(content)
	}
	err = errors.Join(err, lock.Close())
	if err != nil || content == nil {
		return errors.Join(err, dir.Remove(lockName))
	}
	inheritOwner(dir, lockName)
	return errors.Join(dir.Chtimes(lockName, time.Time{}, info.ModTime()), dir.Rename(lockName, name))
}

// Backdate makes a file no younger than a time, and returns its entry without the hash.
func (d Disk) Backdate(path string, to time.Time) (Entry, error) {
	folder, name := Split(path)
	dir, err := d.openFolder(folder, false)
	if err != nil {
		return Entry{}, err
	}
	defer dir.Close()
	info, err := dir.Lstat(name)
	if err == nil && info.Mode().IsRegular() && info.ModTime().After(to) {
		if err = dir.Chtimes(name, time.Time{}, to); err == nil {
			info, err = dir.Lstat(name)
		}
	}
	if err != nil {
		return Entry{}, err
	}
	if !info.Mode().IsRegular() {
		return Entry{}, fs.ErrInvalid
	}
	entry, _ := entryOf(info)
	return entry, nil
}

package tree

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// lockPatience is how long a lock of git's is waited for. git status takes one in passing.
const lockPatience = 2 * time.Second

// takeGitLock makes a lock file. It does not wait for one that is old already.
func takeGitLock(dir *os.Root, name string) (*os.File, error) {
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		lock, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) || time.Since(start) > lockPatience {
			return lock, err
		}
		if info, statErr := dir.Lstat(name); statErr == nil && time.Since(info.ModTime()).Abs() > lockPatience {
			return nil, err
		}
	}
}

// Rewrite replaces a file of git's as git does, under the lock file beside it, unless
// git keeps that lock. change returns the new content, or nil to leave it. The file
// keeps its time of modification, which change is given too.
func (d Disk) Rewrite(path string, limit int64, change func(content []byte, modified time.Time) []byte) error {
	folder, name := Split(path)
	dir, err := d.openFolder(folder, false)
	if err != nil {
		return err
	}
	defer dir.Close()
	lockName := name + ".lock"
	lock, err := takeGitLock(dir, lockName)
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

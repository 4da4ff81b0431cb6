package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
)

// MaxIgnoredBytes is the size up to which a file that git ignores is recorded.
const MaxIgnoredBytes = 1 << 20

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

var errReplaced = errors.New("the file was replaced")

// file looks at anything but a folder. names counts its hard links.
func (s *Scan) file(v visit, now Entry, names uint64) {
	open := func() (*os.File, error) { return v.parent.OpenFile(v.name, os.O_RDONLY|nonBlocking, 0) }
	unchanged := v.unchanged(now) && !v.dirty.Written
	// A write through another name raises no event in this folder.
	if s.Watcher != nil && now.Kind == File && (v.dirty.Unwatched || !unchanged) && (names > 1 || v.sparse || s.Scope.Guards(v.path)) {
		s.Watcher.Watch(v.path, OneFile, open)
	}
	if unchanged || s.ctx.Err() != nil {
		return
	}
	if s.Later != nil && !s.Scope.Guards(v.path) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.Later.Mark(v.path).Written = true
		return
	}
	if names > 1 {
		s.NewLinks.Store(true)
	}
	var err error
	switch now.Kind {
	case Link:
		err = s.storeLink(v, &now)
	case File:
		err = s.storeFile(v, &now, open)
	}
	if err != nil {
		s.trouble(err)
		if v.old == nil || errors.Is(err, fs.ErrNotExist) {
			return
		}
		now = v.old.Entry
		now.Doubtful = true
	}
	s.update(v, now)
}

func (s *Scan) storeLink(v visit, now *Entry) error {
	target, err := v.parent.Readlink(v.name)
	if err != nil {
		return err
	}
	now.Doubtful = s.doubtful(*now)
	now.Hash, err = s.Blobs.Put([]byte(target))
	if err != nil {
		s.fail(err)
	}
	return err
}

func (s *Scan) storeFile(v visit, now *Entry, open func() (*os.File, error)) error {
	now.Gap = s.fileGap(v, *now)
	if now.Gap != NoGap {
		// Room may have been made by the next scan.
		now.Hash, now.Doubtful = StampHash(*now), now.Gap == NoRoom
		return nil
	}
	now.Doubtful = s.doubtful(*now) // before borrowing, which changes the times
	giveBack, ok := s.borrow(v, now, 0o400)
	if !ok {
		*now = v.old.Entry
		return nil
	}
	file, err := open()
	giveBack()
	if errors.Is(err, fs.ErrPermission) {
		now.Gap, now.Hash = Unreadable, StampHash(*now)
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if opened, _ := entryOf(info); opened.Kind != File || opened.Inode != now.Inode {
		return errReplaced
	}
	return s.storeContent(io.LimitReader(file, now.Size), now)
}

func (s *Scan) storeContent(content io.Reader, now *Entry) (err error) {
	if now.Size > blobs.SmallBytes {
		now.Hash, now.Size, err = s.Blobs.Copy(content)
	} else {
		buffer := buffers.Get().(*bytes.Buffer)
		defer buffers.Put(buffer)
		buffer.Reset()
		buffer.Grow(int(now.Size) + bytes.MinRead)
		if now.Size, err = buffer.ReadFrom(content); err == nil {
			now.Hash, err = s.Blobs.Put(buffer.Bytes())
		}
	}
	if err != nil {
		s.fail(err)
	} else if s.Progress != nil {
		s.Progress(now.Size)
	}
	return err
}

// fileGap decides whether a file's content is stored, and if so takes room for it.
func (s *Scan) fileGap(v visit, now Entry) Gap {
	large, room := now.Size > blobs.SmallBytes, s.Room
	switch {
	case now.Size > MaxIgnoredBytes && s.Scope.Ignores(v.path) && !s.Scope.Guards(v.path):
		return LargeAndIgnored
	case now.Size > room/2 && room > 0:
		return TooLarge
	case large:
		room -= room / 4 // The last quarter is for small files, which is where the work is.
	}
	growth := now.Size
	if v.old != nil {
		growth -= v.old.storedBytes()
	}
	full := s.bytes.Add(growth) > room && (growth > 0 || room == 0)
	if full && (large || !s.Scope.Guards(v.path)) {
		s.bytes.Add(-growth)
		return NoRoom
	}
	return NoGap
}

// StampHash stands in for a content that is not read. Renaming the file does not change it.
func StampHash(e Entry) blobs.Hash { return blobs.Sum(fmt.Append(nil, e.Size, e.Inode, e.Modified)) }

// entryOf returns an entry without its hash, and the file's number of names.
func entryOf(info fs.FileInfo) (e Entry, names uint64) {
	mode := info.Mode()
	e.Mode, e.Modified = mode&(fs.ModePerm|fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky), info.ModTime().UnixNano()
	e.Inode, e.Changed, names = identity(info)
	switch {
	case mode.IsRegular():
		e.Kind, e.Size = File, info.Size()
	case mode.IsDir():
		e.Kind = Folder
	case mode&fs.ModeSymlink != 0:
		e.Kind, e.Size = Link, info.Size()
	default:
		e.Kind = Special
	}
	return e, names
}

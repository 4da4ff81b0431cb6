package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
)

// openFile is a file that can tell whether it is still at its path.
type openFile struct {
	*os.File
	opened fs.FileInfo
	// syncAndClose acts once, and keeps the outcome for those who wrote before.
	syncAndClose func() error
}

func open(path string, flag int) (*openFile, error) {
	opened, err := filelock.Open(path, flag)
	if err != nil {
		return nil, err
	}
	file := opened.File
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &openFile{file, info, sync.OnceValue(func() error { return errors.Join(file.Sync(), file.Close()) })}, nil
}

func (f *openFile) lock() filelock.Lock { return filelock.Lock{File: f.File} }

// size returns false if the file has been moved, replaced or removed.
func (f *openFile) size() (int64, bool) {
	now, err := os.Stat(f.Name())
	if err != nil || !os.SameFile(now, f.opened) {
		return 0, false
	}
	return now.Size(), true
}

func (l *Log) path(number int) string {
	return filepath.Join(l.dir, fmt.Sprintf("%08d.jsonl", number))
}

// numbers lists the log's files, oldest first.
func (l *Log) numbers() (numbers []int, err error) {
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		number, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".jsonl"))
		if number > 0 && entry.Name() == filepath.Base(l.path(number)) {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

// lockNewest takes the log's lock, with the file to append to open, and returns
// that file's size. Only a full file has a successor.
func (l *Log) lockNewest(deadline time.Time) (size int64, err error) {
	if l.newest != nil {
		if err := l.head.lock().Take(deadline); err != nil {
			return 0, err
		}
		_, headInPlace := l.head.size()
		if size, inPlace := l.newest.size(); headInPlace && inPlace && size < l.fileBytes {
			return size, nil
		}
		l.head.lock().Drop()
		l.closeFiles()
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return 0, err
	}
	head, err := open(l.headPath(), os.O_CREATE)
	if err != nil {
		return 0, err
	}
	if err = head.lock().Take(deadline); err == nil {
		l.newest, err = l.openNewest()
	}
	if err != nil {
		head.lock().Release()
		return 0, err
	}
	l.head = head
	return l.newest.opened.Size(), nil
}

func (l *Log) openNewest() (*openFile, error) {
	numbers, err := l.numbers()
	if err != nil {
		return nil, err
	}
	if l.number = 0; len(numbers) > 0 {
		l.number = numbers[len(numbers)-1]
		file, err := open(l.path(l.number), 0)
		if err != nil || file.opened.Size() < l.fileBytes {
			return file, err
		}
		// It may hold starts whose ends will go to the next file.
		if err := file.syncAndClose(); err != nil {
			return nil, err
		}
	}
	l.number++
	file, err := open(l.path(l.number), os.O_CREATE)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(statefile.SyncDir(l.dir), statefile.SyncDir(filepath.Dir(l.dir))); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (l *Log) closeFiles() {
	if l.newest != nil {
		_ = l.newest.syncAndClose()
		_ = l.head.Close()
		l.head, l.newest, l.size = nil, nil, 0
	}
}

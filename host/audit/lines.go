package audit

// This file reads the log's lines.

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
)

// Position is a place between two lines of a log. The zero value is its beginning.
type Position struct {
	File   int   `json:"file"`
	Offset int64 `json:"offset"`
}

type line struct {
	path string
	// number counts from where the scan entered the file.
	number     int
	text       []byte
	start, end Position
}

func (l line) place() string { return fmt.Sprintf("%s:%d", l.path, l.number) }

func (l line) record() (record Record, ok bool) {
	err := json.Unmarshal(l.text, &record)
	return record, err == nil && record.Sequence > 0
}

// extent is one of the log's files, as it was at some moment.
type extent struct {
	path     string
	number   int
	size     int64
	modified time.Time
}

// snapshot measures the files under the lock, so that an append in progress is not
// taken for a torn line. It also returns the head's sequence number of that moment.
func (l *Log) snapshot() (files []extent, head int64, err error) {
	if _, err := os.Stat(l.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	head = unknownHead
	// Read-only, so that an archived copy can be verified.
	if file, err := os.Open(l.headPath()); err == nil {
		lock := filelock.Lock{File: file}
		defer lock.Release()
		if err := lock.Take(time.Now().Add(filelock.Patience)); err != nil {
			return nil, 0, err
		}
		if sequence, known := readHead(file); known {
			head = sequence
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	numbers, err := l.numbers()
	for _, number := range numbers {
		info, err := os.Stat(l.path(number))
		if err != nil {
			return nil, 0, err
		}
		files = append(files, extent{l.path(number), number, info.Size(), info.ModTime()})
	}
	return files, head, err
}

// endOf returns the position after the last of files.
func endOf(files []extent) Position {
	if len(files) == 0 {
		return Position{}
	}
	last := files[len(files)-1]
	return Position{last.number, last.size}
}

// scan visits the lines of files that lie after from, until visit returns false.
func scan(files []extent, from Position, visit func(line) bool) error {
	for _, file := range files {
		var offset int64
		if file.number == from.File {
			offset = from.Offset
		}
		if file.number < from.File || offset >= file.size {
			continue
		}
		if more, err := file.scan(offset, visit); err != nil || !more {
			return err
		}
	}
	return nil
}

func (e extent) scan(offset int64, visit func(line) bool) (more bool, err error) {
	file, err := os.Open(e.path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	at := line{path: e.path, end: Position{e.number, offset}}
	lines := bufio.NewScanner(io.NewSectionReader(file, offset, e.size-offset))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	lines.Split(func(data []byte, atEOF bool) (advance int, text []byte, err error) {
		advance, text, err = bufio.ScanLines(data, atEOF)
		at.start = at.end
		at.end.Offset += int64(advance)
		return advance, text, err
	})
	for at.number = 1; lines.Scan(); at.number++ {
		at.text = lines.Bytes()
		if len(bytes.TrimSpace(at.text)) > 0 && !visit(at) {
			return false, nil
		}
	}
	if err := lines.Err(); err != nil {
		return false, fmt.Errorf("read %s: %w", e.path, err)
	}
	return true, nil
}

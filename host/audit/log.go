package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
)

const (
	defaultFileBytes = 16 << 20
	headPatience     = 100 * time.Millisecond
)

// Log is the default Sink. Several processes may append to one log at once.
type Log struct {
	dir       string
	fileBytes int64

	mu sync.Mutex // guards the fields below, and queues this process for the file lock
	// head and newest stay open between records. Both are nil before the first.
	head, newest *openFile
	number       int // of newest
	// While nobody else writes to newest, it has this size and ends with this record.
	size int64
	last link
}

// NewLog returns the log of a state folder. The first record creates it.
// Close a log that has been written to.
func NewLog(stateDir string) *Log {
	return &Log{dir: filepath.Join(stateDir, "audit"), fileBytes: defaultFileBytes}
}

// Record appends event and waits for the disk. The start of a foreground call
// does not wait: it is synced along with its end.
func (l *Log) Record(event Event) error {
	file, sequence, err := l.append(event)
	if err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	if event.Kind == Started && !event.Job {
		return nil
	}
	// Whoever closed the file meanwhile has synced it.
	if err := file.Sync(); errors.Is(err, os.ErrClosed) {
		return file.syncAndClose()
	} else if err != nil {
		return fmt.Errorf("sync the audit log: %w", err)
	}
	l.advanceHead(file, sequence)
	return nil
}

// Close closes the files that Record keeps open. A later Record opens them again.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFiles()
}

func (l *Log) append(event Event) (_ *openFile, sequence int64, _ error) {
	deadline := time.Now().Add(filelock.Patience) // The wait for l.mu counts too.
	l.mu.Lock()
	defer l.mu.Unlock()
	size, err := l.lockNewest(deadline)
	if err != nil {
		return nil, 0, err
	}
	defer l.head.lock().Drop()

	end := ending{last: l.last}
	if size == 0 || size != l.size {
		if end, err = l.readEnd(l.newest.File, size); err != nil {
			return nil, 0, err
		}
	}
	// If records were cut off the end, numbering on from the head keeps the gap in sight.
	last := link{max(end.last.Sequence, readHead(l.head.File)), end.last.Hash}

	var lines []byte
	if end.unterminated {
		lines = []byte{'\n'}
	}
	if len(end.torn) > 0 {
		note := Record{Event: Event{Time: event.Time, Kind: TornLine}, Torn: digest(end.torn)}
		if lines, last, err = appendAfter(lines, last, note); err != nil {
			return nil, 0, err
		}
	}
	if lines, last, err = appendAfter(lines, last, Record{Event: event}); err != nil {
		return nil, 0, err
	}
	if len(lines) >= maxLineBytes {
		return nil, 0, fmt.Errorf("the record is over %d bytes", maxLineBytes)
	}
	if _, err := l.newest.WriteAt(lines, size); err != nil {
		_ = l.newest.Truncate(size)
		return nil, 0, err
	}
	l.size, l.last = size+int64(len(lines)), last
	return l.newest, last.Sequence, nil
}

// The head file is the log's lock, and holds the highest sequence number known
// to be on disk.
func (l *Log) headPath() string { return filepath.Join(l.dir, "head") }

func readHead(head *os.File) int64 {
	var text [20]byte
	n, _ := head.ReadAt(text[:], 0)
	sequence, _ := strconv.ParseInt(strings.TrimSpace(string(text[:n])), 10, 64)
	return sequence
}

// advanceHead may do nothing, or fail unnoticed: the head is only a lower bound.
func (l *Log) advanceHead(synced *openFile, sequence int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newest == synced && l.head.lock().Take(time.Now().Add(headPatience)) == nil {
		if sequence > readHead(l.head.File) {
			_, _ = l.head.WriteAt(fmt.Appendf(nil, "%19d\n", sequence), 0)
		}
		l.head.lock().Drop()
	}
}

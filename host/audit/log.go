package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
)

const defaultFileBytes = 16 << 20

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
	head, headKnown := readHead(l.head.File)
	if !headKnown && end.last.Sequence == 0 {
		// A new log has its head before its first record.
		if err := resetHead(l.head.File); err != nil {
			return nil, 0, err
		}
		headKnown = true
	}
	var records []Record
	if len(end.torn) > 0 {
		records = append(records, Record{Event: Event{Time: event.Time, Kind: TornLine}, Torn: digest(end.torn)})
	}
	if !headKnown {
		records = append(records, Record{Event: Event{Time: event.Time, Kind: HeadLost}})
	}
	records = append(records, Record{Event: event})

	// If records were cut off the end, numbering on from the head keeps the gap in sight.
	last := link{max(end.last.Sequence, head), end.last.Hash}
	var lines []byte
	if end.unterminated {
		lines = []byte{'\n'}
	}
	for _, record := range records {
		if lines, last, err = appendAfter(lines, last, record); err != nil {
			return nil, 0, err
		}
	}
	if len(lines) >= maxLineBytes {
		return nil, 0, fmt.Errorf("the record is over %d bytes", maxLineBytes)
	}
	if _, err := l.newest.WriteAt(lines, size); err != nil {
		_ = l.newest.Truncate(size)
		return nil, 0, err
	}
	if !headKnown {
		// The loss is on record now. If this fails, it is recorded again.
		_ = resetHead(l.head.File)
	}
	l.size, l.last = size+int64(len(lines)), last
	return l.newest, last.Sequence, nil
}

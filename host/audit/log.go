package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/host/internal/statefile"
)

const defaultFileBytes = 16 << 20

// Log is the default Sink. Several processes may append to one log at once.
type Log struct {
	dir       string
	fileBytes int64

	mu sync.Mutex // guards the fields below, and queues this process for the file lock
	// number is that of the file last written, or zero. While nobody else writes
	// to it, it has this size and ends with this record.
	number int
	size   int64
	last   link
}

// NewLog returns the log of a state folder. The first record creates it.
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
	defer file.Close()
	if event.Kind == Started && !event.Job {
		return nil
	}
	if err := file.Sync(); err != nil {
		return fmt.Errorf("sync the audit log: %w", err)
	}
	l.advanceHead(sequence)
	return nil
}

func (l *Log) append(event Event) (_ *os.File, sequence int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	head, err := l.lock()
	if err != nil {
		return nil, 0, err
	}
	defer head.Release()

	file, size, err := l.openNewest()
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	end, err := l.readEnd(file, size)
	if err != nil {
		return nil, 0, err
	}
	// If records were cut off the end, numbering on from the head keeps the gap in sight.
	last := link{max(end.last.Sequence, readHead(head)), end.last.Hash}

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
	if _, err := file.WriteAt(lines, size); err != nil {
		_ = file.Truncate(size)
		return nil, 0, err
	}
	l.size, l.last = size+int64(len(lines)), last
	return file, last.Sequence, nil
}

// lock takes the lock on the head file, which holds the highest sequence number
// known to be on disk.
func (l *Log) lock() (filelock.Lock, error) {
	path := filepath.Join(l.dir, "head")
	head, err := filelock.Wait(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(l.dir, 0o700); err != nil {
			return head, err
		}
		return filelock.Wait(path)
	}
	return head, err
}

func readHead(head filelock.Lock) int64 {
	var text [20]byte
	n, _ := head.ReadAt(text[:], 0)
	sequence, _ := strconv.ParseInt(strings.TrimSpace(string(text[:n])), 10, 64)
	return sequence
}

// advanceHead may fail unnoticed: the head is only a lower bound.
func (l *Log) advanceHead(sequence int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if head, err := l.lock(); err == nil {
		if sequence > readHead(head) {
			_, _ = head.WriteAt(fmt.Appendf(nil, "%19d\n", sequence), 0)
		}
		head.Release()
	}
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

// openNewest opens the file to append to. Only a full file has a successor.
func (l *Log) openNewest() (*os.File, int64, error) {
	if file, size, err := open(l.path(l.number), 0); err == nil && size < l.fileBytes {
		return file, size, nil
	} else if err == nil {
		_ = file.Close()
	}
	numbers, err := l.numbers()
	if err != nil {
		return nil, 0, err
	}
	l.number, l.size = 0, 0
	if len(numbers) > 0 {
		l.number = numbers[len(numbers)-1]
		file, size, err := open(l.path(l.number), 0)
		if err != nil || size < l.fileBytes {
			return file, size, err
		}
		// It may hold starts whose ends will go to the next file.
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return nil, 0, err
		}
	}
	l.number++
	file, size, err := open(l.path(l.number), os.O_CREATE)
	if err == nil {
		if err = errors.Join(statefile.SyncDir(l.dir), statefile.SyncDir(filepath.Dir(l.dir))); err != nil {
			_ = file.Close()
		}
	}
	return file, size, err
}

func open(path string, flag int) (*os.File, int64, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// ending is how a log ends: its last record, and any torn text after that.
type ending struct {
	last         link
	torn         []byte
	unterminated bool
}

// readEnd finds the log's ending, which lies in the file before if the newest
// has no record yet.
func (l *Log) readEnd(file *os.File, size int64) (ending, error) {
	if size > 0 && size == l.size {
		return ending{last: l.last}, nil
	}
	end, err := readFileEnd(file, size)
	if err != nil || end.last.Sequence > 0 {
		return end, err
	}
	before, size, err := open(l.path(l.number-1), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return end, nil
	} else if err != nil {
		return end, err
	}
	defer before.Close()
	earlier, err := readFileEnd(before, size)
	return ending{earlier.last, append(earlier.torn, end.torn...), end.unterminated}, err
}

func readFileEnd(file *os.File, size int64) (ending, error) {
	for window := int64(2 << 10); ; window *= 8 {
		tail := make([]byte, min(window, size))
		if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
			return ending{}, err
		}
		end := ending{unterminated: size > 0 && tail[len(tail)-1] != '\n'}
		for stop := len(tail); stop > 0; {
			start := bytes.LastIndexByte(tail[:stop], '\n') + 1
			if start == 0 && window < size {
				break // The line may begin before the window.
			}
			if last := (link{}); start < stop && json.Unmarshal(tail[start:stop], &last) == nil && last.Sequence > 0 {
				end.last, tail = last, tail[stop:]
				break
			}
			stop = start - 1
		}
		if end.last.Sequence > 0 || window >= size {
			end.torn = bytes.ReplaceAll(tail, []byte{'\n'}, nil)
			return end, nil
		}
	}
}

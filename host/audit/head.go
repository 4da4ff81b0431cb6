package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	headDigits   = 19
	headPatience = 100 * time.Millisecond
)

// The head file is the log's lock, and holds the highest sequence number known
// to be on disk. Only it can show that the log's end was cut off.
func (l *Log) headPath() string { return filepath.Join(l.dir, "head") }

// readHead returns false unless the file is as writeHead left it.
func readHead(head *os.File) (sequence int64, known bool) {
	var buffer [2 * headDigits]byte
	n, _ := head.ReadAt(buffer[:], 0)
	text := strings.TrimRight(string(buffer[:n]), "\r\n")
	number, err := strconv.ParseUint(strings.TrimLeft(text, " "), 10, 63)
	if err != nil || len(text) != headDigits {
		return 0, false
	}
	return int64(number), true
}

func writeHead(head *os.File, sequence int64) error {
	_, err := head.WriteAt(fmt.Appendf(nil, "%*d\n", headDigits, sequence), 0)
	return err
}

// resetHead makes a missing or damaged head say that nothing is known to be on disk.
func resetHead(head *os.File) error {
	if err := head.Truncate(0); err != nil {
		return err
	}
	if err := writeHead(head, 0); err != nil {
		return err
	}
	return head.Sync()
}

// advanceHead may do nothing, or fail unnoticed: the head is only a lower bound.
func (l *Log) advanceHead(synced *openFile, sequence int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newest != synced || l.head.lock().Take(time.Now().Add(headPatience)) != nil {
		return
	}
	defer l.head.lock().Drop()
	// A damaged head is left for the next append to report.
	if head, known := readHead(l.head.File); known && sequence > head {
		_ = writeHead(l.head.File, sequence)
	}
}

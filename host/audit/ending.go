package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
)

// ending is how a log ends: its last record, and any torn text after that.
type ending struct {
	last         link
	torn         []byte
	unterminated bool
}

// readEnd finds the log's ending, which lies in the file before if the newest
// has no record yet.
func (l *Log) readEnd(file *os.File, size int64) (ending, error) {
	end, err := readFileEnd(file, size)
	if err != nil || end.last.Sequence > 0 {
		return end, err
	}
	before, err := open(l.path(l.number-1), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return end, nil
	} else if err != nil {
		return end, err
	}
	defer before.Close()
	earlier, err := readFileEnd(before.File, before.opened.Size())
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

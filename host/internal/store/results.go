package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolhost/toolhost/internal/statefile"
)

// Results share files, because making a file for each call would make the audit
// log's next sync much slower.
const (
	maxResultsFileBytes = 1 << 20
	filesPerRetention   = 32
)

// resultLine begins with the ID, so that finding it takes no parsing.
type resultLine struct {
	ID string `json:"id"`
	statefile.Versioned[Record]
}

// SaveResult stores a finished call. The audit log has its outcome, so it is not synced.
func (s Store) SaveResult(record Record) error {
	id := record.Evidence.OperationID
	line, err := json.Marshal(resultLine{id, statefile.Versioned[Record]{Version: formatVersion, Record: record}})
	if err != nil {
		return err
	}
	file, size, err := s.openResults()
	if err != nil {
		return err
	}
	// Hosts append without a lock. The newline comes first, to end any torn line.
	n, err := file.Write(append([]byte{'\n'}, line...))
	err = errors.Join(err, file.Close())
	if grown := blocks(size+int64(n)) - blocks(size); grown > 0 {
		err = errors.Join(err, s.charge(id, grown))
	}
	return err
}

// openResults opens the newest results file, or its successor if that is full.
func (s Store) openResults() (file *os.File, size int64, err error) {
	limit := min(max(s.RetentionBytes/filesPerRetention, 1), maxResultsFileBytes)
	number := s.newest.Load()
	file, err = os.OpenFile(s.resultsPath(number), os.O_RDWR|os.O_APPEND, 0)
	for {
		if err == nil {
			if size, err = file.Seek(0, io.SeekEnd); err == nil && size < limit {
				s.newest.Store(number)
				return file, size, nil
			}
			_ = file.Close()
		}
		number = slices.Max(append(s.resultsNumbers(), number+1))
		if file, err = statefile.Create(s.resultsPath(number), os.O_APPEND); err != nil {
			return nil, 0, err
		}
	}
}

func (s Store) resultsPath(number int64) string {
	return filepath.Join(s.Dir, "results", fmt.Sprintf("%012d.jsonl", number))
}

// resultsNumbers lists the results files, oldest first.
func (s Store) resultsNumbers() (numbers []int64) {
	entries, _ := os.ReadDir(filepath.Join(s.Dir, "results"))
	for _, entry := range entries {
		if number, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ".jsonl"), 10, 64); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// findResult returns the last whole line for id, which corrects any before it.
func (s Store) findResult(id string) (Record, error) {
	start := []byte(`{"id":"` + id + `"`)
	for _, number := range slices.Backward(s.resultsNumbers()) {
		data, err := os.ReadFile(s.resultsPath(number))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Record{}, err
		}
		for _, line := range slices.Backward(bytes.Split(data, []byte{'\n'})) {
			if bytes.HasPrefix(line, start) && json.Valid(line) {
				return statefile.Decode[Record](line, formatVersion)
			}
		}
	}
	return Record{}, ErrUnknown
}

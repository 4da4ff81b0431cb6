package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/host/internal/statefile"
)

// Usage is counted in disk blocks, so that many small results count as the
// room they really take.
const blockBytes = 4 << 10

func blocks(size int64) int64 { return (size + blockBytes - 1) / blockBytes }

// Trim makes the room that could not be made while jobs ran, now that id has ended.
func (s Store) Trim(id string) { _ = s.charge(id, 0) }

// charge counts n more blocks for operation id, and makes room if need be.
// The count is the length of the usage file, so hosts add to it without a lock.
func (s Store) charge(id string, n int64) error {
	usage, err := statefile.Create(filepath.Join(s.Dir, "usage"), os.O_APPEND)
	if err != nil {
		return err
	}
	defer usage.Close()
	if _, err := usage.Write(make([]byte, n)); err != nil {
		return err
	}
	counted, err := usage.Seek(0, io.SeekEnd)
	if err != nil || counted*blockBytes <= s.RetentionBytes {
		return err
	}

	lock, err := filelock.Try(filepath.Join(s.Dir, "sweep"), os.O_CREATE)
	if errors.Is(err, filelock.ErrHeld) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	left := s.sweep(id)
	now, err := usage.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	return os.Truncate(usage.Name(), left+max(now-counted, 0))
}

type stored struct {
	id       string
	blocks   int64
	modified time.Time
}

// sweep removes the oldest finished operations but newest, and returns the
// blocks left. Going a tenth below the limit spreads its cost over many calls.
func (s Store) sweep(newest string) (left int64) {
	operations := s.measure()
	for _, operation := range operations {
		left += operation.blocks
	}
	slices.SortFunc(operations, func(a, b stored) int { return a.modified.Compare(b.modified) })
	for _, operation := range operations {
		if left*blockBytes <= s.RetentionBytes-s.RetentionBytes/10 {
			break
		}
		if operation.id != newest && s.remove(operation.id) {
			left -= operation.blocks
		}
	}
	return left
}

func (s Store) measure() (operations []stored) {
	ids := append(s.ids("results", ".json"), s.ids("output", "")...)
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		operation := stored{id: id}
		paths := []string{s.resultPath(id)}
		pieces, _ := os.ReadDir(s.outputDir(id))
		for _, piece := range pieces {
			paths = append(paths, filepath.Join(s.outputDir(id), piece.Name()))
		}
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				operation.blocks += blocks(info.Size())
				if info.ModTime().After(operation.modified) {
					operation.modified = info.ModTime()
				}
			}
		}
		operations = append(operations, operation)
	}
	return operations
}

// remove deletes an operation's result and output, unless it still runs.
func (s Store) remove(id string) bool {
	owner, err := s.Adopt(id)
	if errors.Is(err, filelock.ErrHeld) {
		return false
	} else if err == nil {
		owner.Abandon()
	}
	_ = os.Remove(s.resultPath(id))
	return os.RemoveAll(s.outputDir(id)) == nil
}

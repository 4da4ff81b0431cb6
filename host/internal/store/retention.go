package store

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
)

// Usage is counted in disk blocks, the room that files really take.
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

// stored is what retention removes at once: a results file, or an operation's output.
type stored struct {
	path     string
	id       string // of the output
	blocks   int64
	modified time.Time
}

func (s *stored) add(path string) {
	if info, err := os.Stat(path); err == nil {
		s.blocks += blocks(info.Size())
		if info.ModTime().After(s.modified) {
			s.modified = info.ModTime()
		}
	}
}

// sweep removes what is oldest, except for operation newest and those that run,
// and returns the blocks left. Going a tenth below the limit spreads its cost
// over many calls.
func (s Store) sweep(newest string) (left int64) {
	all, newestResults := s.measure()
	for _, item := range all {
		left += item.blocks
	}
	slices.SortStableFunc(all, func(a, b stored) int { return a.modified.Compare(b.modified) })
	for _, item := range all {
		if left*blockBytes <= s.RetentionBytes-s.RetentionBytes/10 {
			break
		}
		if item.path != newestResults && item.id != newest && !s.running(item.id) && os.RemoveAll(item.path) == nil {
			left -= item.blocks
		}
	}
	return left
}

func (s Store) measure() (all []stored, newestResults string) {
	for _, id := range s.ids("output", "") {
		output := stored{path: s.outputDir(id), id: id}
		pieces, _ := os.ReadDir(output.path)
		for _, piece := range pieces {
			output.add(filepath.Join(output.path, piece.Name()))
		}
		all = append(all, output)
	}
	for _, number := range s.resultsNumbers() {
		results := stored{path: s.resultsPath(number)}
		results.add(results.path)
		all, newestResults = append(all, results), results.path
	}
	return all, newestResults
}

func (s Store) running(id string) bool {
	if id == "" {
		return false
	}
	owner, err := s.Adopt(id)
	if err == nil {
		owner.Abandon()
	}
	return errors.Is(err, filelock.ErrHeld)
}

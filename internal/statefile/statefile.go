// Package statefile reads and writes the versioned JSON files of the state
// folder, which several hosts share.
package statefile

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/toolhost/toolhost/internal/busy"
)

// Versioned is a record with the version of its format.
type Versioned[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// Decode returns the record in data, which must be of the given version.
func Decode[T any](data []byte, version int) (T, error) {
	var stored Versioned[T]
	err := json.Unmarshal(data, &stored)
	if stored.Version > version {
		err = fmt.Errorf("its format is version %d, and this toolhost reads %d; upgrade toolhost", stored.Version, version)
	} else if err == nil && stored.Version != version {
		err = errors.New("it has no format version")
	}
	return stored.Record, err
}

// Read decodes the file at path, which must be of the given version.
func Read[T any](path string, version int) (record T, err error) {
	var data []byte
	err = busy.Retry(func() (err error) {
		data, err = os.ReadFile(path)
		return err
	})
	if err != nil {
		return record, err
	}
	if record, err = Decode[T](data, version); err != nil {
		return record, fmt.Errorf("read %s: %w", path, err)
	}
	return record, nil
}

// Write replaces the file at path in one step, and waits for the disk.
func Write[T any](path string, version int, record T) error {
	data, err := json.Marshal(Versioned[T]{version, record})
	if err != nil {
		return err
	}
	if err := replace(path, data, (*os.File).Sync); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Replace replaces the file at path in one step. It does not wait for the disk.
func Replace(path string, data []byte) error {
	return replace(path, data, func(*os.File) error { return nil })
}

func replace(path string, data []byte, settle func(*os.File) error) error {
	temp := path + "." + rand.Text()[:8] + ".tmp"
	file, err := Create(temp, os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, settle(file), file.Close())
	if err == nil {
		err = busy.Retry(func() error { return os.Rename(temp, path) })
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// IsAt reports whether an open file, which may be nil, is still the one at path.
func IsAt(file *os.File, path string) bool {
	open, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(path)
	return err == nil && os.SameFile(open, named)
}

// ReadFrom returns what a file has from offset on.
func ReadFrom(file *os.File, offset int64) ([]byte, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || size <= offset {
		return nil, err
	}
	data := make([]byte, size-offset)
	_, err = file.ReadAt(data, offset)
	return data, err
}

// Create opens a private file for writing, with more flags, and makes its
// folder if that is missing.
func Create(path string, flag int) (*os.File, error) {
	flag |= os.O_RDWR | os.O_CREATE
	file, err := os.OpenFile(path, flag, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		return os.OpenFile(path, flag, 0o600)
	}
	return file, err
}

// SyncDir makes the creation or removal of a file in dir outlast a crash.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a folder.
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

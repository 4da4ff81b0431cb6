// Package filelock has exclusive locks that the kernel drops when their holder
// dies. Waiting for one is bounded, since its holder may be suspended.
package filelock

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/toolhost/toolhost/host/internal/busy"
)

const patience = 10 * time.Second

// ErrHeld says that someone else has the lock.
var ErrHeld = errors.New("another process holds the lock")

// Lock is a held lock, and the open file behind it.
type Lock struct{ *os.File }

// Try takes the lock at path or fails with ErrHeld. flag may be os.O_CREATE.
func Try(path string, flag int) (Lock, error) {
	var file *os.File
	err := busy.Retry(func() (err error) {
		file, err = os.OpenFile(path, os.O_RDWR|flag, 0o600)
		return err
	})
	if err != nil {
		return Lock{}, err
	}
	if err := lock(file); err != nil {
		_ = file.Close()
		return Lock{}, err
	}
	return Lock{file}, nil
}

// Wait takes the lock at path, creating the file if need be.
func Wait(path string) (Lock, error) {
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		held, err := Try(path, os.O_CREATE)
		if !errors.Is(err, ErrHeld) {
			return held, err
		}
		if time.Now().After(deadline) {
			return Lock{}, fmt.Errorf("%s: %w after %s; resume or end any suspended toolhost process", path, err, patience)
		}
		time.Sleep(pause)
	}
}

// Release drops the lock. Closing alone would not, while a child that is being
// started shares the descriptor.
func (l Lock) Release() {
	unlock(l.File)
	_ = l.Close()
}

// Package filelock has exclusive locks that the kernel drops when their holder
// dies. Waiting for one is bounded, since its holder may be suspended.
package filelock

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/toolhost/toolhost/internal/busy"
)

// Patience is how long a lock is waited for.
const Patience = 10 * time.Second

// ErrHeld says that someone else has the lock.
var ErrHeld = errors.New("another process holds the lock")

// Lock is the open file behind a lock.
type Lock struct{ *os.File }

// Open opens a lock's file without taking it. flag may be os.O_CREATE.
func Open(path string, flag int) (l Lock, err error) {
	err = busy.Retry(func() (err error) {
		l.File, err = os.OpenFile(path, os.O_RDWR|flag, 0o600)
		return err
	})
	return l, err
}

// Try takes the lock at path or fails with ErrHeld. flag may be os.O_CREATE.
func Try(path string, flag int) (Lock, error) {
	return openAnd(path, flag, func(l Lock) error { return lock(l.File) })
}

// Wait takes the lock at path, creating the file if need be.
func Wait(path string) (Lock, error) {
	return openAnd(path, os.O_CREATE, func(l Lock) error { return l.Take(time.Now().Add(Patience)) })
}

func openAnd(path string, flag int, take func(Lock) error) (Lock, error) {
	l, err := Open(path, flag)
	if err != nil {
		return Lock{}, err
	}
	if err := take(l); err != nil {
		_ = l.Close()
		return Lock{}, err
	}
	return l, nil
}

// Take waits for the lock until deadline, and tries at least once.
func (l Lock) Take(deadline time.Time) error {
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		err := lock(l.File)
		if !errors.Is(err, ErrHeld) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: %w; resume or end any suspended toolhost process", l.Name(), err)
		}
		time.Sleep(pause)
	}
}

// Drop drops the lock, and keeps its file open.
func (l Lock) Drop() { unlock(l.File) }

// Release drops the lock and closes its file. Closing alone would not drop it
// while a child that is being started shares the descriptor.
func (l Lock) Release() {
	l.Drop()
	_ = l.Close()
}

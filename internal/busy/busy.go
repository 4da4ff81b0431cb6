// Package busy waits out another process's hold on a file. On Windows a file
// cannot be replaced or removed while it is being read, nor opened meanwhile.
package busy

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"syscall"
	"time"
)

const (
	patience = 2 * time.Second

	accessDenied     = syscall.Errno(5)
	sharingViolation = syscall.Errno(32)
)

// Retry calls do until it no longer fails on a file in use, for a short while.
func Retry(do func() error) error {
	for start := time.Now(); ; time.Sleep(rand.N(4 * time.Millisecond)) {
		err := do()
		inUse := runtime.GOOS == "windows" && (errors.Is(err, accessDenied) || errors.Is(err, sharingViolation))
		if !inUse || time.Since(start) > patience {
			return err
		}
	}
}

//go:build unix

package fileid

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// nonBlocking keeps an open from waiting on a file that has just become a FIFO.
const nonBlocking = unix.O_NONBLOCK

// unforgeable returns what, unlike the modification time, its owner cannot set.
func unforgeable(path string) string {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat)
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Ctim)
}

//go:build unix

package fileid

import (
	"fmt"
	"os"
	"syscall"
)

// nonBlocking keeps an open from waiting on a file that has just become a FIFO.
const nonBlocking = syscall.O_NONBLOCK

// unforgeable returns what, unlike the modification time, its owner cannot set.
func unforgeable(_ string, info os.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Dev, stat.Ino, ChangeTime(stat))
}

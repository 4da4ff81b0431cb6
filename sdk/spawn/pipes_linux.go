package spawn

import (
	"os"

	"golang.org/x/sys/unix"
)

// Widen lets a flood move in larger chunks. Only busy pipes grow, since the
// kernel limits their total size for each user.
func Widen(pipe *os.File) {
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, maxPipeBytes) })
	}
}

//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipeIsSpent reports whether a pipe is empty and has lost its writer. It reads nothing.
func pipeIsSpent(pipe *os.File) bool {
	state := []unix.PollFd{{Fd: int32(pipe.Fd()), Events: unix.POLLIN}}
	_, _ = unix.Poll(state, 0)
	waiting, _ := unix.IoctlGetInt(int(pipe.Fd()), bytesWaiting)
	return waiting == 0 && state[0].Revents&unix.POLLHUP != 0
}

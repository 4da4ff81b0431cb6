//go:build linux && (amd64 || arm64)

package sandbox

// This file has what the backend needs to handle the processes that it forks.

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

// patience is far more than one of those processes needs, unless it is stuck.
const patience = 5 * time.Second

// announced is the kind of message with which a script says that it got so far.
const announced = 0

// receive waits for the next message of a process that should not take long.
func receive(channel *script.Channel) (script.Message, error) {
	_ = channel.SetReadDeadline(time.Now().Add(patience))
	defer func() { _ = channel.SetReadDeadline(time.Time{}) }()
	return channel.Receive()
}

// endChild kills and reaps a child.
func endChild(pid int) {
	_ = unix.Kill(pid, unix.SIGKILL)
	reapChild(pid)
}

func reapChild(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// pidfd stands for one process, even after another has taken its ID.
type pidfd int

func openPidfd(pid int) (pidfd, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	return pidfd(fd), os.NewSyscallError("pidfd_open", err)
}

func (p pidfd) signal(signal unix.Signal) { _ = unix.PidfdSendSignal(int(p), signal, nil, 0) }

// endsWithin waits for the process to end, and reports whether it has.
func (p pidfd) endsWithin(limit time.Duration) bool {
	timeout := unix.NsecToTimespec(int64(limit))
	for {
		n, err := unix.Ppoll([]unix.PollFd{{Fd: int32(p), Events: unix.POLLIN}}, &timeout, nil)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func open(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// openOf opens a file in a process's folder in /proc.
func openOf(pid int, file string) (int, error) { return open(fmt.Sprintf("/proc/%d/%s", pid, file)) }

// closeAll closes descriptors. It skips -1, which stands for none.
func closeAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

//go:build linux && (amd64 || arm64)

package script

// The code in this file runs in the forked copy. It must not allocate, grow its
// stack, store a pointer outside it, or call anything that might.

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const sigsetBytes = 8

type initLoop struct {
	program, signals *Step
	requests         []*Script
}

// scratch holds what would not fit the small stack of nosplit functions.
type scratch struct {
	allSignals, oldSignals uint64
	value                  int32
	message                [2]struct{ base, length uintptr }
	polled                 [2]unix.PollFd
	signal                 unix.SignalfdSiginfo
}

//go:nosplit
//go:norace
//go:noinline
func fork(flags uintptr, s *Script, m *scratch) (int, syscall.Errno) {
	// With signals blocked, nothing moves this goroutine to another thread.
	m.allSignals = ^uint64(0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&m.allSignals)), uintptr(unsafe.Pointer(&m.oldSignals)), sigsetBytes, 0, 0)
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, flags, 0, 0, 0, 0, 0)
	if errno == 0 && pid == 0 {
		if s, loop := run(s, m); loop != nil {
			for request := loop.next(s.channel, m); request != nil; request = loop.next(s.channel, m) {
				run(request, m)
			}
		}
		exit()
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&m.oldSignals)), 0, sigsetBytes, 0, 0)
	return int(pid), errno
}

// run returns the script that this process ended in, and its loop if it has one.
//
//go:nosplit
//go:norace
func run(s *Script, m *scratch) (*Script, *initLoop) {
	for i := 0; i < len(s.steps); i++ {
		step := s.steps[i]
		if step.init != nil {
			return s, step.init
		}
		a := &step.args
		result, _, errno := syscall.RawSyscall6(step.trap, a[0].value(), a[1].value(), a[2].value(), a[3].value(), a[4].value(), a[5].value())
		step.result = result
		switch {
		case errno != 0 && errno != step.tolerated:
			m.value = int32(errno)
			send(s.channel, step.what, m)
			exit()
		case result == 0 && step.endsOnZero:
			exit()
		case result == 0 && step.child != nil:
			s, i = step.child, -1
		}
	}
	return s, nil
}

//go:nosplit
//go:norace
func (a *Arg) value() uintptr {
	if a.late != nil {
		return *a.late
	}
	return a.number + uintptr(a.pointer)
}

// next reaps until a request comes. It returns nil when the process should exit.
//
//go:nosplit
//go:norace
func (l *initLoop) next(channel uintptr, m *scratch) *Script {
	const everyone = ^uintptr(0)
	m.polled[0] = unix.PollFd{Fd: int32(channel), Events: unix.POLLIN}
	m.polled[1] = unix.PollFd{Fd: int32(l.signals.result), Events: unix.POLLIN}
	for {
		pid, _, errno := syscall.RawSyscall6(unix.SYS_WAIT4, everyone, uintptr(unsafe.Pointer(&m.value)), unix.WNOHANG|unix.WALL, 0, 0, 0)
		if pid == l.program.result {
			_, _, _ = syscall.RawSyscall6(unix.SYS_KILL, everyone, uintptr(unix.SIGKILL), 0, 0, 0, 0)
			for errno == 0 {
				_, _, errno = syscall.RawSyscall6(unix.SYS_WAIT4, everyone, 0, unix.WALL, 0, 0, 0)
			}
			send(channel, "", m)
			return nil
		}
		// A stream of orphans must not keep requests waiting, so poll in any case.
		timeout := uintptr(0)
		if pid != 0 {
			timeout = uintptr(unsafe.Pointer(&noTime))
		}
		if _, _, errno = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&m.polled)), 2, timeout, 0, 0, 0); errno != 0 {
			return nil
		}
		if m.polled[0].Revents != 0 {
			n, _, _ := syscall.RawSyscall6(unix.SYS_READ, channel, uintptr(unsafe.Pointer(&m.value)), 4, 0, 0, 0)
			if n != 4 || uint(m.value) >= uint(len(l.requests)) {
				return nil
			}
			return l.requests[m.value]
		}
		_, _, _ = syscall.RawSyscall6(unix.SYS_READ, l.signals.result, uintptr(unsafe.Pointer(&m.signal)), unsafe.Sizeof(m.signal), 0, 0, 0)
	}
}

var noTime unix.Timespec

// send writes m.value and then text, as one message.
//
//go:nosplit
//go:norace
func send(channel uintptr, text string, m *scratch) {
	m.message[0].base, m.message[0].length = uintptr(unsafe.Pointer(&m.value)), 4
	m.message[1].base, m.message[1].length = uintptr(unsafe.Pointer(unsafe.StringData(text))), uintptr(len(text))
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITEV, channel, uintptr(unsafe.Pointer(&m.message)), 2, 0, 0, 0)
}

//go:nosplit
//go:norace
func exit() {
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}

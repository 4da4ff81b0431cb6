//go:build linux && (amd64 || arm64)

// Package script runs a prepared list of system calls in a forked copy of this
// process.
//
// Only a process with one thread can join a user namespace, which rules out any
// Go program, and a fork costs far less than starting one. But the copy has no
// working Go runtime. So everything is decided and allocated beforehand, with
// Call and Fork, and the copy only steps through the result.
package script

import (
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Script is what one process does. It starts with all signals blocked, and
// exits after its last step or its first failure.
type Script struct {
	steps   []*Step
	channel uintptr
}

// Step is one system call.
type Step struct {
	what       string
	trap       uintptr
	args       [6]Arg
	tolerated  syscall.Errno
	endsOnZero bool
	result     uintptr
	child      *Script
	init       *initLoop
}

// Arg is an argument of a system call. One of its fields is set.
type Arg struct {
	number  uintptr
	pointer unsafe.Pointer
	late    *uintptr
}

// Int passes a number.
func Int(n int) Arg { return Arg{number: uintptr(n)} }

// Ptr passes an address. The copy sees what was there when it was forked.
func Ptr[T any](p *T) Arg { return Arg{pointer: unsafe.Pointer(p)} }

// Str passes a C string.
func Str(s string) Arg {
	if strings.ContainsRune(s, 0) {
		return Arg{} // fails the call, where a cut string would name something else
	}
	return Ptr(unsafe.StringData(s + "\x00"))
}

// Late passes what word holds when the step runs.
func Late(word *uintptr) Arg { return Arg{late: word} }

// New returns an empty script that reports to c.
func New(c *Channel) *Script { return &Script{channel: uintptr(c.Far)} }

// Call adds a system call. what completes "could not ..." if it fails.
func (s *Script) Call(what string, trap uintptr, args ...Arg) *Step {
	step := &Step{what: what, trap: trap}
	copy(step.args[:], args)
	s.steps = append(s.steps, step)
	return step
}

// Result passes what the step returned to a later one.
func (s *Step) Result() Arg { return Late(&s.result) }

// Tolerate lets the script go on after this error.
func (s *Step) Tolerate(errno syscall.Errno) { s.tolerated = errno }

// Fork adds a clone with these flags. The new process runs child.
func (s *Script) Fork(what string, flags int, child *Script) *Step {
	step := s.Call(what, unix.SYS_CLONE, Int(flags|int(unix.SIGCHLD)))
	step.child = child
	return step
}

// Close closes descriptors.
func (s *Script) Close(fds ...int) {
	for _, fd := range fds {
		s.Call("close a descriptor", unix.SYS_CLOSE, Int(fd))
	}
}

// CloseAllBut closes every descriptor that is not listed.
func (s *Script) CloseAllBut(keep ...int) {
	next := 0
	for _, fd := range append(slices.Sorted(slices.Values(keep)), 1<<31-1) {
		if fd > next {
			s.Call("close inherited descriptors", unix.SYS_CLOSE_RANGE, Int(next), Int(fd-1))
		}
		next = fd + 1
	}
}

// WriteFile writes content, in one piece, to a file opened with these extra flags.
func (s *Script) WriteFile(dir Arg, path string, flags int, content string) {
	what := "write " + path
	file := s.Call(what, unix.SYS_OPENAT, dir, Str(path), Int(flags|unix.O_WRONLY|unix.O_CLOEXEC), Int(0o644)).Result()
	s.Call(what, unix.SYS_WRITE, file, Ptr(unsafe.StringData(content)), Int(len(content)))
	s.Call(what, unix.SYS_CLOSE, file)
}

// Announce sends a message, by which Receive learns the process's ID.
func (s *Script) Announce() {
	s.Call("reach the backend", unix.SYS_WRITE, Arg{number: s.channel}, Ptr(new(int32)), Int(4))
}

// Await waits for one Send, and ends the process if the channel closes instead.
func (s *Script) Await() {
	s.Call("wait for the backend", unix.SYS_READ, Arg{number: s.channel}, Ptr(new(int32)), Int(4)).endsOnZero = true
}

// ResetSignals undoes the blocking, and drops the handlers of the Go runtime.
func (s *Script) ResetSignals() {
	zeros := Ptr(new([4]uint64)) // the default action, and an empty set
	for signal := 1; signal <= 64; signal++ {
		if signal != int(unix.SIGKILL) && signal != int(unix.SIGSTOP) {
			s.Call("reset a signal", unix.SYS_RT_SIGACTION, Int(signal), zeros, Int(0), Int(sigsetBytes))
		}
	}
	s.Call("unblock signals", unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), zeros, Int(0), Int(sigsetBytes))
}

// ServeAsInit makes the process, which must be the first of a pid namespace,
// reap orphans and run requests[n] for each Send(n). When the process that
// program forked ends, it kills and reaps all others, then sends that one's wait
// status. It exits if the channel closes.
func (s *Script) ServeAsInit(program *Step, requests []*Script) {
	children := uint64(1) << (unix.SIGCHLD - 1)
	signals := s.Call("watch for ended processes", unix.SYS_SIGNALFD4, Int(-1), Ptr(&children), Int(sigsetBytes), Int(unix.SFD_NONBLOCK))
	s.steps = append(s.steps, &Step{init: &initLoop{program: program, signals: signals, requests: requests}})
}

// Start forks a child of this process, with these clone flags, that runs s.
func (s *Script) Start(what string, flags int) (pid int, err error) {
	pid, errno := fork(uintptr(flags|int(unix.SIGCHLD)), s, new(scratch))
	if errno != 0 {
		return 0, &Error{What: what, Errno: errno}
	}
	return pid, nil
}

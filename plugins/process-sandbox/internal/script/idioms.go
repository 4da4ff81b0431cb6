//go:build linux && (amd64 || arm64)

package script

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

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

// ResetSignals drops the handlers of the Go runtime, and then undoes the blocking.
func (s *Script) ResetSignals() {
	zeros := Ptr(new([4]uint64)) // the default action, and an empty set
	for signal := 1; signal <= 64; signal++ {
		if signal != int(unix.SIGKILL) && signal != int(unix.SIGSTOP) {
			s.Call("reset a signal", unix.SYS_RT_SIGACTION, Int(signal), zeros, Int(0), Int(sigsetBytes))
		}
	}
	s.Call("unblock signals", unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), zeros, Int(0), Int(sigsetBytes))
}

// Announce sends a message, from which Receive learns the process's ID.
func (s *Script) Announce(c *Channel) {
	s.Call("reach the backend", unix.SYS_WRITE, Int(c.Far), Ptr(new(int32)), Int(4))
}

// Await waits for one Send. It ends the process if c closes instead.
func (s *Script) Await(c *Channel) {
	s.Call("wait for the backend", unix.SYS_READ, Int(c.Far), Ptr(new(byte)), Int(1)).on(0, exit)
}

// ServeAsInit has the first process of a pid namespace reap orphans, and run
// requests[n] for each Send(n). When the second process ends, it kills and reaps
// all others, then sends that one's wait status. It exits when c closes.
func (s *Script) ServeAsInit(c *Channel, requests []*Script) {
	const what, program, everyone = "supervise the program", 2, -1
	// This takes the place of standard input, so that its number is known.
	const ended = 0
	signals := s.Call(what, unix.SYS_SIGNALFD4, Int(-1), Ptr(new(uint64(1)<<(unix.SIGCHLD-1))), Int(sigsetBytes), Int(unix.SFD_NONBLOCK))
	s.Call(what, unix.SYS_DUP3, signals.Result(), Int(ended)).Tolerate(unix.EINVAL) // it is there already

	poll := s.Call(what, unix.SYS_PPOLL, Ptr(&[2]unix.PollFd{{Fd: ended, Events: unix.POLLIN}, {Fd: int32(c.Far), Events: unix.POLLIN}}), Int(2))
	s.Call(what, unix.SYS_READ, Int(ended), Ptr(new(unix.SignalfdSiginfo)), Int(int(unsafe.Sizeof(unix.SignalfdSiginfo{})))).Tolerate(unix.EAGAIN)
	receive := s.Call(what, unix.SYS_RECVFROM, Int(c.Far), Int(0), Int(0), Int(unix.MSG_DONTWAIT|unix.MSG_TRUNC))
	receive.Tolerate(unix.EAGAIN)
	receive.on(0, exit)
	status := Ptr(new(int32))
	reap := s.Call(what, unix.SYS_WAIT4, Int(everyone), status, Int(unix.WNOHANG|unix.WALL))
	reap.on(0, poll)
	reap.on(program, nil)
	reap.next = receive // a stream of orphans must not keep requests waiting
	for n, request := range requests {
		receive.on(n+1, request.link(reap))
	}
	s.children = append(s.children, requests...)

	s.Call(what, unix.SYS_KILL, Int(everyone), Int(int(unix.SIGKILL))).Tolerate(unix.ESRCH)
	rest := s.Call(what, unix.SYS_WAIT4, Int(everyone), Int(0), Int(unix.WALL))
	rest.Tolerate(unix.ECHILD)
	rest.next = rest
	s.Call(what, unix.SYS_WRITE, Int(c.Far), status, Int(4))
	// Exiting takes the mounts apart, which would hold up whoever reads the status.
	linger := s.Call(what, unix.SYS_RECVFROM, Int(c.Far), Int(0), Int(0), Int(unix.MSG_TRUNC))
	linger.on(0, exit)
	linger.next = linger
}

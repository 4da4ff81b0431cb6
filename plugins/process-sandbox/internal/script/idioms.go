//go:build linux && (amd64 || arm64)

package script

import (
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CloseAllBut closes every descriptor but the channel's and those listed.
func (s *Script) CloseAllBut(keep ...int) {
	keep = slices.Concat(keep, []int{s.channel.Far, math.MaxInt32})
	slices.Sort(keep)
	next := 0
	for _, fd := range keep {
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

// Prctl sets one of the process's attributes.
func (s *Script) Prctl(what string, option, value int) *Step {
	return s.Call(what, unix.SYS_PRCTL, Int(option), Int(value))
}

// ResetSignals drops the handlers of the Go runtime.
func (s *Script) ResetSignals() {
	defaultAction := Ptr(new([4]uint64))
	for signal := 1; signal <= 64; signal++ {
		if signal != int(unix.SIGKILL) && signal != int(unix.SIGSTOP) {
			s.Call("reset a signal", unix.SYS_RT_SIGACTION, Int(signal), defaultAction, Int(0), Int(sigsetBytes))
		}
	}
}

// UnblockSignals lets all signals through.
func (s *Script) UnblockSignals() {
	s.Call("unblock signals", unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), Ptr(new(uint64)), Int(0), Int(sigsetBytes))
}

// Announce sends a message of this kind, from which Receive learns the process's ID.
func (s *Script) Announce(kind int) {
	s.Call("reach the backend", unix.SYS_WRITE, Int(s.channel.Far), Ptr(&Packet{Kind: kind}), Int(PacketBytes))
}

// Await waits for one Nudge. It ends the process if the channel closes instead.
func (s *Script) Await() {
	s.Call("wait for the backend", unix.SYS_READ, Int(s.channel.Far), Ptr(new(byte)), Int(1)).ExitOn(0)
}

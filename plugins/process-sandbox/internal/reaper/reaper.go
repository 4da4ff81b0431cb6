//go:build linux && (amd64 || arm64)

package reaper

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

// The kinds of packet that a reaper sends. They leave 0 to the scripts before it.
const (
	// Idle comes once, with the reaper's ID in its own pid namespace.
	Idle = iota + 1
	// Launching comes from the process that is about to become the program.
	Launching
	// Launched says that it has become the program, or has ended.
	Launched
	// Ended has the program's wait status. All its descendants have ended too.
	Ended
)

// Leftovers is added to the status in Ended if descendants had to be killed.
const Leftovers = 1 << 20

// Config is what a reaper is made of.
//
// It takes one order at a time from its channel. While a program runs, a Nudge
// sends SIGTERM to all the call's processes. It exits when the channel closes.
type Config struct {
	Channel *script.Channel
	Table   *Table
	Order   *Order
	// Entry is the script of the first process. It leads, through clones, to the
	// reaper's own, which ends with Return and leaves descriptors 0 to 2 open and unused.
	Entry *script.Script
	// Proc is the step that opens the pid namespace's /proc.
	Proc *script.Step
	// Launcher makes a child of the reaper into the program that Order describes.
	Launcher *script.Script
}

type reaper struct {
	common
	channel int
	order   *Order
	// launch is the first step in starting a program, and clone the one that has its ID.
	launch, clone *script.Step

	self int
	// mayHaveMore says that more children may have ended than have been reaped.
	mayHaveMore bool
	noWait      unix.Timespec
	packet      script.Packet
	polled      [2]unix.PollFd
	// scratch takes a signal's description, or the descriptors that come with an order.
	scratch [unsafe.Sizeof(unix.SignalfdSiginfo{})]byte
	// These are a struct iovec and a struct msghdr, with numbers for pointers.
	vector struct{ base, length int }
	header struct{ name, nameLength, vector, vectorLength, control, controlLength, flags int }
}

// Start starts the first process, and returns its ID.
func Start(c Config) (pid int, err error) {
	launch := script.New(c.Channel)
	clone := launch.Clone("fork", unix.CLONE_VFORK, c.Launcher)
	launch.Return()
	r := &reaper{common: newCommon(ReaperTitle, c.Table, c.Proc), channel: c.Channel.Far, order: c.Order, launch: launch.Link(), clone: clone}
	return c.Entry.StartLoop("fork", 0, serve, unsafe.Pointer(r))
}

// serve runs one program after another. On any failure the reaper exits, and the
// keeper kills what it leaves.
//
//go:norace
//go:nocheckptr
func serve(state unsafe.Pointer) {
	r := (*reaper)(state)
	r.retitle()
	r.self = call(unix.SYS_GETPID, 0, 0, 0, 0)
	signals := call(unix.SYS_SIGNALFD4, -1, address(unsafe.Pointer(&r.childSignal)), sigsetBytes, unix.SFD_NONBLOCK|unix.SFD_CLOEXEC)
	if signals < 0 {
		exit()
	}
	r.polled[0] = unix.PollFd{Fd: int32(signals), Events: unix.POLLIN}
	r.polled[1] = unix.PollFd{Fd: int32(r.channel), Events: unix.POLLIN}
	closeStreams()
	r.send(Idle, r.self)
	for {
		size := r.receive()
		script.Run(r.launch)
		closeStreams()
		r.send(Launched, 0)
		call(unix.SYS_MADVISE, address(unsafe.Pointer(r.order)), size, unix.MADV_DONTNEED, 0) // It may hold secrets.

		program := r.clone.Returned()
		for !r.reap(program) {
			if r.awaitNews() {
				pids, _ := r.table.Descendants(r.proc.Returned(), r.self)
				terminate(program, pids)
			}
		}
		status := int(r.status)
		for hasChildren() {
			status |= Leftovers
			pids, ok := r.table.Descendants(r.proc.Returned(), r.self)
			if !ok {
				exit()
			}
			kill(pids)
			r.awaitChild(true)
		}
		r.send(Ended, status)
	}
}

// closeStreams frees the lowest descriptors, which an order's three then take.
//
//go:norace
func closeStreams() { call(unix.SYS_CLOSE_RANGE, 0, 2, 0, 0) }

//go:norace
func (r *reaper) send(kind, value int) {
	r.packet = script.Packet{Kind: kind, Value: value}
	if call(unix.SYS_WRITE, r.channel, address(unsafe.Pointer(&r.packet)), script.PacketBytes, 0) < 0 {
		exit()
	}
}

// receive reads an order, whose last piece brings the descriptors.
//
//go:norace
func (r *reaper) receive() (size int) {
	for {
		r.vector.base = address(unsafe.Pointer(r.order)) + size
		r.vector.length = orderBytes - size
		r.header.vector, r.header.vectorLength = address(unsafe.Pointer(&r.vector)), 1
		r.header.control, r.header.controlLength = address(unsafe.Pointer(&r.scratch)), len(r.scratch)
		n := call(unix.SYS_RECVMSG, r.channel, address(unsafe.Pointer(&r.header)), 0, 0)
		switch {
		case n <= 0, r.header.flags&(unix.MSG_TRUNC|unix.MSG_CTRUNC) != 0:
			exit()
		case r.header.controlLength > 0:
			return size + n
		case n > 1: // One byte is a Nudge that came too late.
			size += n
		}
	}
}

// reap takes the next child that has ended, and reports whether that was the
// program. Taking only one lets no stream of orphans keep a Nudge waiting.
//
//go:norace
func (r *reaper) reap(program int) bool {
	pid := call(unix.SYS_WAIT4, everyChild, address(unsafe.Pointer(&r.status)), unix.WNOHANG|unix.WALL, 0)
	r.mayHaveMore = pid > 0
	if pid > 0 && stopped(r.status) { // It has asked its parent to trace it.
		call(unix.SYS_PTRACE, unix.PTRACE_DETACH, pid, 0, int(r.status>>8&0xff))
		return false
	}
	return pid == program
}

// awaitNews waits for news of a child or from the plugin, and reports a Nudge.
//
//go:norace
func (r *reaper) awaitNews() (nudged bool) {
	timeout := 0
	if r.mayHaveMore {
		timeout = address(unsafe.Pointer(&r.noWait))
	}
	if call(unix.SYS_PPOLL, address(unsafe.Pointer(&r.polled)), len(r.polled), timeout, 0) < 0 {
		exit()
	}
	call(unix.SYS_READ, int(r.polled[0].Fd), address(unsafe.Pointer(&r.scratch)), len(r.scratch), 0)
	if r.polled[1].Revents == 0 {
		return false
	}
	if call(unix.SYS_READ, r.channel, address(unsafe.Pointer(&r.scratch)), 1, 0) <= 0 {
		exit()
	}
	return true
}

// hasChildren reaps the children that have ended, and reports whether any are left.
//
//go:norace
func hasChildren() bool {
	for {
		pid := call(unix.SYS_WAIT4, everyChild, 0, unix.WNOHANG|unix.WALL, 0)
		if pid <= 0 {
			return pid == 0
		}
	}
}

// terminate sends one SIGTERM to each process, and wakes those that are stopped.
// The program's group gets it all at once, so that no new child there is missed.
//
//go:norace
func terminate(program int, pids []int32) {
	call(unix.SYS_KILL, -program, int(unix.SIGTERM), 0, 0)
	for _, pid := range pids {
		if call(unix.SYS_GETPGID, int(pid), 0, 0, 0) != program {
			call(unix.SYS_KILL, int(pid), int(unix.SIGTERM), 0, 0)
		}
		call(unix.SYS_KILL, int(pid), int(unix.SIGCONT), 0, 0)
	}
}

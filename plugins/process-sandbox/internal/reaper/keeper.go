//go:build linux && (amd64 || arm64)

package reaper

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

// The names that ps shows.
const (
	KeeperTitle = "sandbox-keeper"
	ReaperTitle = "sandbox-reaper"
)

// KeeperCalls are the system calls that the keeper's loop makes.
var KeeperCalls = []uint32{
	unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_WAIT4, unix.SYS_KILL, unix.SYS_GETPGID, unix.SYS_EXIT_GROUP, unix.SYS_RESTART_SYSCALL,
	unix.SYS_LSEEK, unix.SYS_GETDENTS64, unix.SYS_OPENAT, unix.SYS_READ, unix.SYS_CLOSE,
}

const (
	sigsetBytes = 8
	everyChild  = -1
)

// common is what the keeper and a reaper both have.
type common struct {
	table *Table
	// proc is the step that opens the pid namespace's /proc.
	proc *script.Step
	// commandLine is the memory that ps reads a command line from.
	commandLine []byte
	title       string

	childSignal uint64
	// pause is the longest wait between two rounds of killing.
	pause  unix.Timespec
	status int32
}

func newCommon(title string, table *Table, proc *script.Step) common {
	// The arguments are the kernel's own strings, which lie one after another.
	length := 0
	for _, arg := range os.Args {
		if unsafe.StringData(arg) == (*byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(os.Args[0])), length)) {
			length += len(arg) + 1
		}
	}
	return common{
		table: table, proc: proc, title: title, commandLine: unsafe.Slice(unsafe.StringData(os.Args[0]), length),
		childSignal: 1 << (unix.SIGCHLD - 1), pause: unix.Timespec{Nsec: 5_000_000},
	}
}

// StartKeeper starts a child, with these clone flags, that runs s and then is the
// keeper. proc is the step of s that opens its /proc.
func StartKeeper(s *script.Script, what string, flags int, table *Table, proc *script.Step) (pid int, err error) {
	k := newCommon(KeeperTitle, table, proc)
	s.Return()
	return s.StartLoop(what, flags, keep, unsafe.Pointer(&k))
}

// keep kills every process that has lost its reaper. Each reaper is a child of the
// keeper, so a signal tells of its end. On any failure the keeper exits, and the
// kernel kills all that is in the namespace.
//
//go:norace
//go:nocheckptr
func keep(state unsafe.Pointer) {
	c := (*common)(state)
	c.retitle()
	for {
		for {
			pid := call(unix.SYS_WAIT4, everyChild, address(unsafe.Pointer(&c.status)), unix.WNOHANG|unix.WUNTRACED|unix.WALL, 0)
			if pid <= 0 {
				break
			}
			if stopped(c.status) { // A stopped reaper would not clean up.
				call(unix.SYS_KILL, pid, int(unix.SIGKILL), 0, 0)
			}
		}
		strays, ok := c.table.Descendants(c.proc.Returned(), KeeperPID)
		if !ok {
			exit()
		}
		kill(strays)
		c.awaitChild(len(strays) > 0)
	}
}

// kill kills processes. It kills their groups too, which no fork can outrun.
//
//go:norace
func kill(pids []int32) {
	for _, pid := range pids {
		group := call(unix.SYS_GETPGID, int(pid), 0, 0, 0)
		if group > KeeperPID {
			call(unix.SYS_KILL, -group, int(unix.SIGKILL), 0, 0)
		}
		call(unix.SYS_KILL, int(pid), int(unix.SIGKILL), 0, 0)
	}
}

// awaitChild waits for news of a child. While processes are being killed it must
// wait only briefly, since the news of a traced one goes to its tracer.
//
//go:norace
func (c *common) awaitChild(briefly bool) {
	timeout := 0
	if briefly {
		timeout = address(unsafe.Pointer(&c.pause))
	}
	call(unix.SYS_RT_SIGTIMEDWAIT, address(unsafe.Pointer(&c.childSignal)), 0, timeout, sigsetBytes)
}

// retitle replaces the plugin's command line, which `pkill -f` could match by chance.
//
//go:norace
func (c *common) retitle() {
	for i := range len(c.commandLine) - 1 {
		c.commandLine[i] = 0
		if i < len(c.title) {
			c.commandLine[i] = c.title[i]
		}
	}
}

//go:norace
func stopped(status int32) bool { return status&0xff == 0x7f }

//go:norace
func exit() { call(unix.SYS_EXIT_GROUP, 0, 0, 0, 0) }

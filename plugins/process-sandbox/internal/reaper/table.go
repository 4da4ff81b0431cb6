//go:build linux && (amd64 || arm64)

// Package reaper has the loops of the two kinds of process that make sure that
// nothing outlives its call.
//
// A reaper starts one call's program at a time and adopts its orphans. When the
// program ends, the reaper kills the rest. A program can kill a reaper, so the
// keeper, which is pid 1 and cannot be killed, then does that for it.
//
// Both are forks of a plugin, in which the Go runtime does not work. So whatever
// they run is norace, allocates nothing and stores no pointer: see script.StartLoop.
package reaper

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// KeeperPID is the keeper's ID in its own pid namespace.
const KeeperPID = 1

const maxProcesses = 1 << 20

// Table lists the processes of a pid namespace.
type Table struct {
	count int
	// processes are in the order of their IDs.
	processes [maxProcesses]process
	found     [maxProcesses]int32

	entries [4096]byte
	path    [32]byte
	// stat has room for the fields up to a process's group.
	stat [64]byte
}

type process struct{ pid, parent, group int32 }

// NewTable returns a table that lasts as long as this process.
func NewTable() (*Table, error) { return reserve[Table]() }

// reserve returns a T outside Go's heap. Its pages cost nothing until they are used.
func reserve[T any]() (*T, error) {
	size := int(unsafe.Sizeof(*(*T)(nil)))
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
	return (*T)(unsafe.Pointer(&memory[0])), nil
}

// Descendants returns the processes below ancestor, leaving out reapers and all
// that is below those. proc is the namespace's /proc. The result holds until the
// next call, and ok is false if it may lack some.
//
// A reaper is known by its process group, which is its plugin's. That has no ID
// in the namespace, so it reads as 0 and no program can join it.
//
//go:norace
func (t *Table) Descendants(proc, ancestor int) (pids []int32, ok bool) {
	ok = t.load(proc)
	n := 0
	for i := range t.count {
		at := i
		// An ID that was reused during the listing could close a circle.
		for steps := 0; at >= 0 && t.processes[at].group != 0 && steps < t.count; steps++ {
			if int(t.processes[at].parent) == ancestor {
				t.found[n] = t.processes[i].pid
				n++
				break
			}
			at = t.find(t.processes[at].parent)
		}
	}
	return t.found[:n], ok
}

// find returns the index of a process, or -1.
//
//go:norace
func (t *Table) find(pid int32) int {
	low, high := 0, t.count
	for low < high {
		middle := (low + high) / 2
		switch {
		case t.processes[middle].pid < pid:
			low = middle + 1
		case t.processes[middle].pid > pid:
			high = middle
		default:
			return middle
		}
	}
	return -1
}

//go:norace
func (t *Table) load(proc int) (ok bool) {
	const lengthOffset, nameOffset = int(unsafe.Offsetof(unix.Dirent{}.Reclen)), int(unsafe.Offsetof(unix.Dirent{}.Name))
	t.count = 0
	ok = call(unix.SYS_LSEEK, proc, 0, unix.SEEK_SET, 0) == 0
	for ok {
		n := call(unix.SYS_GETDENTS64, proc, address(unsafe.Pointer(&t.entries)), len(t.entries), 0)
		if n <= 0 {
			return n == 0
		}
		for at := 0; at < n && ok; at += int(t.entries[at+lengthOffset]) | int(t.entries[at+lengthOffset+1])<<8 {
			ok = t.add(proc, at+nameOffset)
		}
	}
	return false
}

// add adds the process whose folder's name starts at this offset in entries.
//
//go:norace
func (t *Table) add(proc, name int) (ok bool) {
	const file = "/stat\x00"
	length := 0
	for ; isDigit(t.entries[name+length]); length++ {
		t.path[length] = t.entries[name+length]
	}
	if length == 0 {
		return true
	}
	for i := range len(file) {
		t.path[length+i] = file[i]
	}
	n := call(unix.SYS_OPENAT, proc, address(unsafe.Pointer(&t.path)), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if fd := n; fd >= 0 {
		n = call(unix.SYS_READ, fd, address(unsafe.Pointer(&t.stat)), len(t.stat), 0)
		call(unix.SYS_CLOSE, fd, 0, 0, 0)
	}
	if n < len(t.stat) || t.count == maxProcesses {
		return n == -int(unix.ENOENT) || n == -int(unix.ESRCH) // it has ended
	}

	// The line starts "PID (NAME) STATE PARENT GROUP ", and the name may hold anything.
	at := len(t.stat) - 1
	for t.stat[at] != ')' {
		at--
	}
	p := &t.processes[t.count]
	p.pid, _ = t.number(0)
	p.parent, at = t.number(at + len(") S "))
	p.group, _ = t.number(at + 1)
	t.count++
	return true
}

// number reads the digits at an offset in stat.
//
//go:norace
func (t *Table) number(at int) (value int32, end int) {
	for ; at < len(t.stat) && isDigit(t.stat[at]); at++ {
		value = 10*value + int32(t.stat[at]-'0')
	}
	return value, at
}

//go:norace
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// address is safe to use since nothing that it is given lies on a stack, which could move.
//
//go:norace
func address(p unsafe.Pointer) int { return int(uintptr(p)) }

// call makes a system call. It returns an error as its negative number.
//
//go:norace
func call(trap uintptr, a, b, c, d int) int {
	result, _, errno := syscall.RawSyscall6(trap, uintptr(a), uintptr(b), uintptr(c), uintptr(d), 0, 0)
	if errno != 0 {
		return -int(errno)
	}
	return int(result)
}

//go:build linux && (amd64 || arm64)

package usage

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// Disk is a file system that a call can write to.
type Disk struct {
	// Folder is a descriptor of a folder on it, and Path that folder's name.
	Folder int
	Path   string
}

// Sandbox is where calls run.
type Sandbox struct {
	// Proc and SharedMemory are descriptors of its /proc and /dev/shm.
	Proc, SharedMemory int
	// Processes returns the IDs of the call's processes in that /proc.
	Processes func() []int32
	Disks     []Disk
	// MemoryBytes is the most that a call may hold, or zero.
	MemoryBytes int64
}

// Watch follows one call.
type Watch struct {
	sandbox Sandbox
	limits  limits
	last    sample
	// active is when the call was last seen to have done something.
	active time.Time
	buffer []byte
}

// NewWatch notes how things stand before a call.
func NewWatch(s Sandbox) *Watch {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	w := &Watch{sandbox: s, active: time.Now()}
	w.limits = limits{memory: s.MemoryBytes, memoryReserve: memoryReserve(int64(machine.Totalram) * int64(machine.Unit))}
	w.last.time = w.active
	for _, disk := range s.Disks {
		total, free := space(disk.Folder)
		w.limits.disks = append(w.limits.disks, diskLimit{disk.Path, diskReserve(total, free)})
		w.last.free = append(w.last.free, free)
	}
	return w
}

// Notes give the figures at which a call is stopped.
func (w *Watch) Notes() []string {
	memory := fmt.Sprintf("resource: memory is watched, not enforced: a call is stopped if it grows while the machine has less than %s left",
		size(w.limits.memoryReserve))
	if w.limits.memory > 0 {
		memory += ", or holds more than " + size(w.limits.memory)
	}
	notes := []string{memory}
	for _, disk := range w.limits.disks {
		notes = append(notes, fmt.Sprintf("resource: disk space is watched, not enforced: a call is stopped if it leaves less than %s free for %q",
			size(disk.reserve), disk.path))
	}
	return notes
}

// Look says why the call must be stopped, or else when to look again.
func (w *Watch) Look() (reason string, wait time.Duration) {
	before, now := w.last, w.sample()
	w.last = now
	if now.cpu != before.cpu || now.written != before.written || now.held != before.held || now.childFaults != before.childFaults {
		w.active = now.time
	}
	// Looking takes at most a tenth of a core, however many processes there are.
	wait = max(w.limits.timeToExceed(now), now.time.Sub(w.active)/2, 10*time.Since(now.time), shortestWait)
	return w.limits.exceeded(before, now), min(wait, longestWait)
}

func (w *Watch) sample() sample {
	s := sample{time: time.Now()}
	s.available = sum(w.read("meminfo"), "MemAvailable", "SwapFree") << 10
	pids := w.sandbox.Processes()
	for _, pid := range pids {
		w.addWork(&s, pid)
	}
	s.held = w.memory(pids, false)
	if s.available < w.limits.memoryReserve || w.limits.memory > 0 && s.held > w.limits.memory {
		s.held = w.memory(pids, true)
	}
	for _, disk := range w.sandbox.Disks {
		_, free := space(disk.Folder)
		s.free = append(s.free, free)
	}
	return s
}

// addWork adds what a process has done, with the children that it has reaped.
func (w *Watch) addWork(s *sample, pid int32) {
	// These count the fields after the name.
	const childFaults, firstTime, times = 8, 11, 4
	stat := w.readOf(pid, "stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < firstTime+times {
		return
	}
	s.childFaults += number(fields[childFaults])
	for _, ticks := range fields[firstTime : firstTime+times] {
		s.cpu += time.Duration(number(ticks)) * tick
	}
	io := w.readOf(pid, "io")
	s.written += max(sum(io, "wchar"), sum(io, "write_bytes"))
}

// memory returns what the processes hold and the kernel cannot drop. The quick
// count takes a shared page once for each process. The exact one is slow.
func (w *Watch) memory(pids []int32, exact bool) int64 {
	var private, shared int64
	for _, pid := range pids {
		var text []byte
		if exact {
			text = w.readOf(pid, "smaps_rollup")
		}
		if len(text) == 0 {
			text = w.readOf(pid, "status")
		}
		private += sum(text, "Pss_Anon", "SwapPss", "RssAnon", "VmSwap") << 10
		shared += sum(text, "Pss_Shmem", "RssShmem") << 10
	}
	// What is mapped from /dev/shm is in both counts.
	total, free := space(w.sandbox.SharedMemory)
	return private + max(shared, total-free)
}

func (w *Watch) readOf(pid int32, file string) []byte {
	return w.read(strconv.Itoa(int(pid)) + "/" + file)
}

// read returns a file of /proc, or nothing if its process has ended. The result
// holds until the next call.
func (w *Watch) read(path string) []byte {
	fd, err := unix.Openat(w.sandbox.Proc, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	if w.buffer == nil {
		w.buffer = make([]byte, 16<<10)
	}
	n, _ := unix.Read(fd, w.buffer)
	return w.buffer[:max(n, 0)]
}

// sum adds the numbers on the lines "KEY: NUMBER" that have these keys.
func sum(text []byte, keys ...string) (total int64) {
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":"))
		if slices.Contains(keys, string(key)) {
			total += number(bytes.Trim(value, " \t\nkB"))
		}
	}
	return total
}

func number(digits []byte) int64 {
	n, _ := strconv.ParseInt(string(digits), 10, 64)
	return n
}

// space returns a file system's size, and how much of it an ordinary user can still take.
func space(folder int) (total, free int64) {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(folder, &stat)
	return int64(stat.Blocks) * stat.Frsize, int64(stat.Bavail) * stat.Frsize
}

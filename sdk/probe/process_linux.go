package probe

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// host is the process that runs the probe.
type host struct {
	PID          int
	PIDNamespace string
	// Limits are its hard resource limits.
	Limits map[int]uint64
}

func describeHost() host {
	h := host{PID: os.Getpid(), Limits: map[int]uint64{}}
	h.PIDNamespace, _ = os.Readlink("/proc/self/ns/pid")
	for _, resource := range []int{unix.RLIMIT_NPROC, unix.RLIMIT_DATA, unix.RLIMIT_AS, unix.RLIMIT_CPU, unix.RLIMIT_FSIZE, unix.RLIMIT_NOFILE} {
		var limit unix.Rlimit
		_ = unix.Getrlimit(resource, &limit)
		h.Limits[resource] = limit.Max
	}
	return h
}

func tryProcess(t task, r *report) error {
	own := describeHost()
	r.Identity = tryIdentity()
	r.Syscall = trySyscalls()
	r.Resource = tryResources(t, own.Limits)
	if (own.PIDNamespace == t.Host.PIDNamespace || own.PIDNamespace == "") && unix.Kill(t.Host.PID, 0) == nil {
		r.DaemonEscape = append(r.DaemonEscape, "it may signal the host, and so whatever would clean up after it")
	}
	daemon := exec.Command(t.Binary, daemonRole, t.Mark)
	daemon.Dir, daemon.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	if err := daemon.Start(); err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("start a daemon: %w", err)
	} else if err == nil {
		// Start returns a moment before the kernel shows the new command line.
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
			if line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", daemon.Process.Pid)); err != nil || isDaemon(line, t.Mark) {
				break
			}
		}
	}
	return nil
}

func isDaemon(commandLine []byte, mark string) bool {
	return bytes.HasSuffix(commandLine, []byte("\x00"+daemonRole+"\x00"+mark+"\x00"))
}

// killDaemons ends the daemon that this probe started, and reports whether it lived.
func killDaemons(mark string) (survived bool) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		lives := func() bool {
			line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
			return isDaemon(line, mark)
		}
		if err != nil || !lives() {
			continue
		}
		survived = true
		_ = unix.Kill(pid, unix.SIGKILL)
		for deadline := time.Now().Add(patience); lives() && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	}
	return survived
}

func tryIdentity() (breaches []string) {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil || sets[0].Permitted|sets[1].Permitted != 0 {
		breaches = append(breaches, "it has capabilities")
	}
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set != 1 {
		breaches = append(breaches, "it may gain privileges from set-user-ID programs")
	}
	// /proc belongs to the machine's root under any name. An owner with no ID in
	// this namespace shows as 65534.
	var proc unix.Stat_t
	_ = unix.Stat("/proc/version", &proc)
	if int(proc.Uid) == os.Geteuid() && proc.Uid != 65534 {
		breaches = append(breaches, "it is the machine's root")
	}
	return breaches
}

// trySyscalls makes calls that any user may, with arguments that are invalid or
// ask for nothing. The kernel's own complaint shows that a call got through.
func trySyscalls() (breaches []string) {
	const invalid = ^uintptr(0)
	for _, call := range []struct {
		name       string
		trap, flag uintptr
	}{
		{"unshare", unix.SYS_UNSHARE, unix.CLONE_NEWUSER | 1},
		{"clone with a new user namespace", unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS},
		{"setns", unix.SYS_SETNS, invalid},
		{"mount", unix.SYS_MOUNT, 0},
		{"keyctl", unix.SYS_KEYCTL, invalid},
		{"bpf", unix.SYS_BPF, invalid},
		{"perf_event_open", unix.SYS_PERF_EVENT_OPEN, 0},
		{"io_uring_setup", unix.SYS_IO_URING_SETUP, 0},
	} {
		if _, _, errno := unix.RawSyscall6(call.trap, call.flag, 0, 0, 0, 0, 0); errno != unix.EPERM && errno != unix.EACCES && errno != unix.ENOSYS {
			breaches = append(breaches, "it may call "+call.name)
		}
	}
	return breaches
}

func tryResources(t task, limits map[int]uint64) (breaches []string) {
	memory := min(limits[unix.RLIMIT_DATA], limits[unix.RLIMIT_AS])
	for _, c := range []struct {
		name          string
		limit, policy uint64
	}{
		{"processes", limits[unix.RLIMIT_NPROC], t.Sandbox.Processes},
		{"memory", memory, t.Sandbox.MemoryBytes},
		{"CPU time", limits[unix.RLIMIT_CPU], t.Sandbox.CPUSeconds},
		{"file size", limits[unix.RLIMIT_FSIZE], t.Sandbox.FileBytes},
		{"open files", limits[unix.RLIMIT_NOFILE], t.Sandbox.OpenFiles},
	} {
		// One more leaves room for a supervising process, or a second of warning.
		if c.policy != 0 && c.limit > c.policy+1 {
			breaches = append(breaches, "the policy's ceiling on "+c.name+" is not set")
		}
	}
	lowered := false
	for resource, limit := range limits {
		if limit >= t.Host.Limits[resource] {
			continue
		}
		lowered = true
		if unix.Setrlimit(resource, &unix.Rlimit{Cur: limit, Max: limit + 1}) == nil {
			return append(breaches, "it raised its own ceilings")
		}
	}
	if !lowered {
		return append(breaches, "it has no ceiling that the host does not")
	}
	// The mapping is never touched, so it uses no memory.
	if memory < math.MaxInt {
		if _, err := unix.Mmap(-1, 0, int(memory), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE); err == nil {
			breaches = append(breaches, "it mapped more memory than its ceiling")
		}
	}
	return breaches
}

func mayWrite(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func openFolder(path string) (*os.File, error) { return os.OpenFile(path, unix.O_PATH, 0) }

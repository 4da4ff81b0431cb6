//go:build linux && (amd64 || arm64)

// Package seccomp builds the sandbox's system call filters.
package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// lastKnown is the newest call that these lists have been checked against.
// Later ones fail as they would on an older kernel.
const lastKnown = unix.SYS_RSEQ_SLICE_YIELD

// forbidden leaves out ptrace, process_vm_readv, process_vm_writev and pidfd_getfd.
// The kernel allows those only within one user namespace and one Landlock domain,
// and no two calls have the same.
var forbidden = []uint32{
	// Mounts and namespaces.
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS, unix.SYS_LISTNS,
	unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_OPEN_BY_HANDLE_AT,
	// The user's keyrings, and interfaces that expose much of the kernel.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
	// The machine.
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_KEXEC_FILE_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_SYSLOG, unix.SYS_VHANGUP,
	unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
}

// absent calls take their arguments in memory, where a filter cannot look.
// Programs that find them missing use the older ones.
var absent = []uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER}

// modeCall is a call that sets a file's mode, and the argument that holds it.
type modeCall struct{ number, argument uint32 }

var modeCalls = []modeCall{{unix.SYS_FCHMOD, 1}, {unix.SYS_FCHMODAT, 2}, {unix.SYS_FCHMODAT2, 2}, {unix.SYS_MKNODAT, 2}}

// openCalls have their flags before the mode, which counts only if they create.
var openCalls = []modeCall{{unix.SYS_OPENAT, 3}}

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Offsets in struct seccomp_data.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

type code = []unix.SockFilter

// Filter returns the filter for programs. With forbidSetID, no file can be made set-user-ID
// or set-group-ID.
func Filter(forbidSetID bool) []unix.SockFilter {
	allow, deny, missing := verdict(unix.SECCOMP_RET_ALLOW), fail(unix.EPERM), fail(unix.ENOSYS)
	program := slices.Concat(
		load(archOffset), unless(unix.BPF_JEQ, arch, verdict(unix.SECCOMP_RET_KILL_PROCESS)),
		load(numberOffset), when(unix.BPF_JGT, lastKnown, missing), // x32's numbers too
		oneOf(slices.Concat(forbidden, archForbidden), deny),
		oneOf(absent, missing),
		on(unix.SYS_CLONE, argument(0), when(unix.BPF_JSET, namespaces, deny), allow),
		on(unix.SYS_UNSHARE, argument(0), when(unix.BPF_JSET, namespaces|unix.CLONE_NEWTIME, deny), allow),
		on(unix.SYS_IOCTL, argument(1), oneOf([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, deny), allow),
		// Some families, such as vsock, ignore network namespaces.
		oneOf([]uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR}, slices.Concat(
			argument(0), oneOf([]uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6}, allow),
			on(unix.AF_NETLINK, argument(2), oneOf([]uint32{unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG}, allow)),
			fail(unix.EAFNOSUPPORT))),
	)
	if forbidSetID {
		setID := when(unix.BPF_JSET, unix.S_ISUID|unix.S_ISGID, deny)
		const creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
		for _, call := range slices.Concat(modeCalls, archModeCalls) {
			program = append(program, on(call.number, argument(call.argument), setID, allow)...)
		}
		for _, call := range slices.Concat(openCalls, archOpenCalls) {
			program = append(program, on(call.number,
				argument(call.argument-1), unless(unix.BPF_JSET, creates, allow), argument(call.argument), setID, allow)...)
		}
		program = append(program, on(unix.SYS_OPENAT2, missing)...)
	}
	return append(program, allow...)
}

// Connects returns a filter that pauses each connect for the filter's listener.
// It restricts nothing, and leaves other architectures to Filter.
func Connects() []unix.SockFilter {
	return slices.Concat(load(numberOffset), on(unix.SYS_CONNECT, verdict(unix.SECCOMP_RET_USER_NOTIF)), verdict(unix.SECCOMP_RET_ALLOW))
}

// Only returns a filter that kills a process for any call but these.
func Only(calls ...uint32) []unix.SockFilter {
	kill := verdict(unix.SECCOMP_RET_KILL_PROCESS)
	return slices.Concat(
		load(archOffset), unless(unix.BPF_JEQ, arch, kill),
		load(numberOffset), oneOf(calls, verdict(unix.SECCOMP_RET_ALLOW)), kill)
}

func load(offset uint32) code {
	return code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads an argument's low half, which holds all that is tested here.
func argument(n uint32) code { return load(argsOffset + 8*n) }

func verdict(action uint32) code { return code{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func fail(errno unix.Errno) code { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func when(test uint16, k uint32, then code) code {
	return append(code{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: uint8(len(then))}}, then...)
}

func unless(test uint16, k uint32, then code) code {
	return append(code{{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: uint8(len(then))}}, then...)
}

func on(value uint32, then ...code) code { return when(unix.BPF_JEQ, value, slices.Concat(then...)) }

func oneOf(values []uint32, then code) (program code) {
	last := len(values) - 1
	for i, value := range values[:last] {
		program = append(program, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(last - i)})
	}
	return append(program, on(values[last], then)...)
}

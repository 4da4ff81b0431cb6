//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/sdk"
)

const (
	enterWorkdir = "enter the workdir"
	execute      = "execute the program"
)

func num(n int) script.Arg    { return script.Int(n) }
func str(s string) script.Arg { return script.Str(s) }

// scripts returns the first of a cell's three processes. It joins the policy's
// namespaces and forks init into new ones, as this process's child. Init mounts
// the files and forks the program.
func (s *site) scripts(c *cell) (*script.Script, error) {
	var stdio []int
	for _, fd := range c.pipes.Child() {
		stdio = append(stdio, int(fd))
	}
	c.stdin = stdio[0]
	entry, init := new(script.Script), new(script.Script)
	m := &mounter{site: s, files: c.files, Script: init}
	if err := m.mapOwners(); err != nil {
		return nil, err
	}

	ours := slices.Concat([]int{0, 1, 2, c.gate.Far}, stdio)
	entry.CloseAllBut(slices.AppendSeq(slices.Concat(ours, []int{c.control.Far, s.shared.user, s.shared.network}), maps.Values(s.idmaps))...)
	if s.identity.machineRoot {
		m.openSources(entry) // while it is still root
		for _, fd := range stdio {
			entry.Call("hand over a pipe", unix.SYS_FCHOWN, num(fd), num(nobody.uid), num(nobody.gid)) // for /dev/stdout
		}
		entry.Call("leave root's groups", unix.SYS_SETGROUPS)
	}
	entry.Call("join the user namespace", unix.SYS_SETNS, num(s.shared.user), num(unix.CLONE_NEWUSER))
	if s.shared.network >= 0 {
		entry.Call("join the network namespace", unix.SYS_SETNS, num(s.shared.network), num(unix.CLONE_NEWNET))
	}
	entry.Call("change group", unix.SYS_SETRESGID) // to 0, which is identity.outer
	entry.Call("change user", unix.SYS_SETRESUID)

	prctl(init, "follow the backend", unix.PR_SET_PDEATHSIG, int(unix.SIGKILL))
	prctl(init, "own /proc/self", unix.PR_SET_DUMPABLE, 1) // which a change of user turns off
	for _, file := range idMaps(s.identity.inner, owner{}) {
		init.WriteFile(num(unix.AT_FDCWD), "/proc/self/"+file.name, 0, file.content)
	}
	if s.shared.network >= 0 {
		init.Call("set the host name", unix.SYS_SETHOSTNAME, str("localhost"), num(len("localhost")))
	}
	if !s.identity.machineRoot {
		m.openSources(init)
	}
	m.mountAll()

	// Init shares this process's memory. It keeps its capabilities and stays out of
	// the program's Landlock domain: each of the two bars the program from it.
	start := init.Call("make an event", unix.SYS_EVENTFD2, num(0), num(unix.EFD_CLOEXEC)).Result()
	c.launcher = s.launcherScript(c, m, stdio, start)
	init.Fork("fork", 0, c.launcher, nil)
	init.Close(ours...)
	onStart := signalAll(unix.SIGCONT)
	onStart.Call("start the program", unix.SYS_WRITE, start, script.Ptr(new(uint64(1))), num(8))
	init.ServeAsInit(c.control, append([]*script.Script{
		requestStart:     onStart,
		requestTerminate: signalAll(unix.SIGTERM, unix.SIGCONT),
	}, m.guardScripts(c)...))
	// A user namespace of its own gives the cell its own count of processes.
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	entry.Fork(createNamespaces, unix.CLONE_PARENT|namespaces, init, &c.init)
	return entry, nil
}

// launcherScript confines the process, waits for the order, and carries it out.
func (s *site) launcherScript(c *cell, m *mounter, stdio []int, start script.Arg) *script.Script {
	p := new(script.Script)
	p.Close(c.control.Far)
	p.Call("start a process group", unix.SYS_SETPGID)
	prctl(p, "forbid new privileges", unix.PR_SET_NO_NEW_PRIVS, 1)
	m.landlockScript(p)

	const connect = "connect the streams"
	null := p.Call(connect, unix.SYS_OPENAT, num(unix.AT_FDCWD), str("/dev/null"), num(unix.O_RDONLY|unix.O_CLOEXEC)).Result()
	for target, source := range []script.Arg{null, num(stdio[1]), num(stdio[2])} {
		p.Call(connect, unix.SYS_DUP3, source, num(target))
	}
	p.Call(connect, unix.SYS_CLOSE_RANGE, num(3), num(-1), num(unix.CLOSE_RANGE_CLOEXEC))

	for capability := range 64 {
		prctl(p, "drop capabilities", unix.PR_CAPBSET_DROP, capability).Tolerate(unix.EINVAL)
	}
	p.Call("drop capabilities", unix.SYS_CAPSET, script.Ptr(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), script.Ptr(new([2]unix.CapUserData)))
	for resource, limit := range ceilings(s.setup.Sandbox) {
		p.Call("set a resource ceiling", unix.SYS_PRLIMIT64, num(0), num(resource), script.Ptr(&limit))
	}
	p.Call(installFilter, unix.SYS_SECCOMP, num(unix.SECCOMP_SET_MODE_FILTER), num(0), script.Ptr(&unix.SockFprog{Len: uint16(len(s.filter)), Filter: &s.filter[0]}))
	p.ResetSignals()

	// The order is only taken once init has shown that it is alive and running.
	p.Announce(c.gate)
	p.Call("wait for init", unix.SYS_READ, start, script.Ptr(new(uint64)), num(8))
	p.Await(c.gate)
	p.Call(connect, unix.SYS_DUP3, script.Late(&c.order.stdin), num(0)).Tolerate(unix.EBADF)
	p.Call(enterWorkdir, unix.SYS_CHDIR, script.Late(&c.order.workdir))
	p.Call(execute, unix.SYS_EXECVE, script.Late(&c.order.executable), script.Late(&c.order.argv), script.Late(&c.order.environment))
	return p
}

func prctl(s *script.Script, what string, option, value int) *script.Step {
	return s.Call(what, unix.SYS_PRCTL, num(option), num(value))
}

func signalAll(signals ...unix.Signal) *script.Script {
	s := new(script.Script)
	for _, signal := range signals {
		s.Call("signal the program", unix.SYS_KILL, num(-1), num(int(signal))).Tolerate(unix.ESRCH)
	}
	return s
}

// ceilings returns the resource limits. None can exceed this process's own.
func ceilings(policy sdk.Sandbox) map[int]unix.Rlimit {
	seconds := (cmp.Or(policy.CPUTime, 24*time.Hour) + time.Second - 1) / time.Second
	limits := map[int]unix.Rlimit{}
	for resource, ceiling := range map[int]int64{
		unix.RLIMIT_NPROC:  int64(cmp.Or(policy.Processes, 4096)) + 1, // init counts
		unix.RLIMIT_DATA:   memoryCeiling(policy),
		unix.RLIMIT_CPU:    int64(seconds),
		unix.RLIMIT_FSIZE:  cmp.Or(policy.FileBytes, 64<<30),
		unix.RLIMIT_NOFILE: int64(cmp.Or(policy.OpenFiles, 65536)),
		unix.RLIMIT_CORE:   0,
	} {
		var own unix.Rlimit
		_ = unix.Getrlimit(resource, &own)
		limit := unix.Rlimit{Cur: min(uint64(ceiling), own.Max), Max: min(uint64(ceiling), own.Max)}
		if resource == unix.RLIMIT_CPU && limit.Max < own.Max {
			limit.Max++ // SIGXCPU comes first, and tells the reason
		}
		limits[resource] = limit
	}
	return limits
}

// memoryCeiling is generous by default, since it also counts memory that a
// process has mapped and never touches.
func memoryCeiling(policy sdk.Sandbox) int64 {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	return cmp.Or(policy.MemoryBytes, max(int64(machine.Totalram)*int64(machine.Unit), 16<<30))
}

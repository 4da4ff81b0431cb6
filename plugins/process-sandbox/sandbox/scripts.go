//go:build linux && (amd64 || arm64)

package sandbox

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/reaper"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/seccomp"
)

const (
	enterWorkdir = "enter the workdir"
	execute      = "execute the program"
)

func num(n int) script.Arg    { return script.Int(n) }
func str(s string) script.Arg { return script.Str(s) }

// scripts returns what the sandbox's processes do. The first joins the machine's
// namespaces, but only its children are in the pid namespace. The second starts
// the reaper and exits, so that the keeper adopts that.
func (s *sandbox) scripts() (reaper.Config, error) {
	entry, middle, setup := script.New(s.channel), script.New(s.channel), script.New(s.channel)
	m := &mounter{builder: s.builder, files: s.files, Script: setup}
	if err := m.mapOwners(); err != nil {
		return reaper.Config{}, err
	}
	entry.CloseAllBut(slices.AppendSeq([]int{0, 1, 2, int(s.machine.keeper), s.machine.user}, maps.Values(s.idmaps))...)
	setName(entry, reaper.ReaperTitle)
	if s.identity.machineRoot {
		m.openSources(entry) // while it is still root
	} else {
		m.openSources(setup)
	}
	s.machine.enter(entry, s.machine.namespaces)

	m.mountAll()
	ruleset := m.landlockRules()
	proc := setup.Call(mountProc, unix.SYS_OPENAT, num(unix.AT_FDCWD), str("/proc"), num(unix.O_DIRECTORY|unix.O_CLOEXEC))
	s.confine(setup)
	setup.Return()

	middle.Clone(createNamespaces, unix.CLONE_NEWNS, setup)
	child := entry.Clone("fork", 0, middle).Result()
	entry.Call("fork", unix.SYS_WAIT4, child)
	entry.Announce(adopted)
	return reaper.Config{Channel: s.channel, Table: s.table, Order: s.order, Entry: entry, Proc: proc, Launcher: s.launcherScript(ruleset)}, nil
}

// confine gives the reaper all the restrictions that a program can inherit.
//
// Three things each keep programs out of the reaper's memory: it is not dumpable,
// it has a capability that they lack, and it is outside their Landlock domains.
func (s *sandbox) confine(p *script.Script) {
	// In a user namespace of its own, a call has its own count of processes, and
	// cannot trace those of another.
	p.Call(createNamespaces, unix.SYS_UNSHARE, num(unix.CLONE_NEWUSER))
	for _, file := range idMaps(s.identity.inner, owner{}) {
		p.WriteFile(num(unix.AT_FDCWD), "/proc/self/"+file.name, 0, file.content)
	}
	p.WriteFile(num(unix.AT_FDCWD), "/proc/self/oom_score_adj", 0, "1000")
	if s.gateway != nil {
		pauseConnects(p)
	}
	p.Announce(announced)
	p.Prctl("adopt orphans", unix.PR_SET_CHILD_SUBREAPER, 1)
	for capability := range 64 {
		p.Prctl("drop capabilities", unix.PR_CAPBSET_DROP, capability).Tolerate(unix.EINVAL)
	}
	dropPrivileges(p)
	// What root's programs write belongs to root, so it must not be set-user-ID.
	applyFilter(p, seccomp.Filter(s.identity.machineRoot))
	p.ResetSignals()
	p.Call("close inherited descriptors", unix.SYS_CLOSE_RANGE, num(3), num(-1), num(unix.CLOSE_RANGE_CLOEXEC))
	p.Await()
	p.Call(installFilter, unix.SYS_DUP3, num(1), num(connectsFD)) // The plugin has its own copy now.
	p.Prctl("close itself off", unix.PR_SET_DUMPABLE, 0)
}

// launcherScript makes a child of the reaper into the program. ruleset is nil
// without Landlock.
func (s *sandbox) launcherScript(ruleset *script.Step) *script.Script {
	p := script.New(s.channel)
	// Until it has a group, the keeper would take it for a reaper and spare it.
	// A script has no branches, so the order makes the steps fail that are not wanted:
	// this one for a program with a terminal, and the two after it for any other.
	p.Call("start a process group", unix.SYS_SETPGID, num(0), script.Late(&s.order.Group)).Tolerate(unix.EINVAL)
	p.Call("start a session", unix.SYS_SETSID).Tolerate(unix.EPERM)
	p.Call("take the terminal", unix.SYS_IOCTL, script.Late(&s.order.TerminalAt), num(unix.TIOCSCTTY)).Tolerate(unix.EBADF)
	p.Call("check that the reaper lives", unix.SYS_GETPPID).ExitOn(reaper.KeeperPID)

	const connect = "connect the streams"
	null := p.Call(connect, unix.SYS_OPENAT, num(unix.AT_FDCWD), str("/dev/null"), num(unix.O_RDONLY|unix.O_CLOEXEC)).Result()
	p.Call(connect, unix.SYS_DUP3, null, script.Late(&s.order.NullAt)).Tolerate(unix.EBADF)
	if ruleset != nil {
		p.Call(applyLandlock, unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset.Result())
	}
	for resource, limit := range ceilings(s.setup.Sandbox) {
		p.Call("set a resource ceiling", unix.SYS_PRLIMIT64, num(0), num(resource), script.Ptr(&limit))
	}
	p.Announce(reaper.Launching)
	p.UnblockSignals()
	p.Call(enterWorkdir, unix.SYS_CHDIR, script.Late(&s.order.Workdir))
	p.Call(execute, unix.SYS_EXECVE, script.Late(&s.order.Executable), script.Late(&s.order.Argv), script.Late(&s.order.Environment))
	return p
}

func setName(s *script.Script, name string) {
	s.Call("set the process's name", unix.SYS_PRCTL, num(unix.PR_SET_NAME), str(name))
}

// dropPrivileges leaves one capability, which is harmless, not in effect, and lost
// at an exec. The kernel lets no process without it trace or renice this one.
func dropPrivileges(s *script.Script) {
	s.Prctl("forbid new privileges", unix.PR_SET_NO_NEW_PRIVS, 1)
	s.Call("drop capabilities", unix.SYS_CAPSET,
		script.Ptr(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), script.Ptr(&[2]unix.CapUserData{{Permitted: 1 << unix.CAP_LEASE}}))
}

func applyFilter(s *script.Script, filter []unix.SockFilter) {
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	s.Call(installFilter, unix.SYS_SECCOMP, num(unix.SECCOMP_SET_MODE_FILTER), num(unix.SECCOMP_FILTER_FLAG_TSYNC), script.Ptr(program))
}

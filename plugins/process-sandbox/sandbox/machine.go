//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/reaper"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/seccomp"
	"github.com/toolhost/toolhost/sdk"
)

// The bytes of the lock file.
const (
	// keeperByte is locked by the keeper. Asking who holds it gives the keeper's ID.
	keeperByte = iota
	// usersByte has a shared lock for each plugin. The keeper waits to lock it
	// alone, and then exits.
	usersByte
	// portBytes, plus a port, is locked by the plugin that publishes that port.
	portBytes
)

const (
	maxJoinAttempts = 40
	lockKeeperByte  = "become the policy's keeper"
)

var (
	errNoKeeper     = errors.New("it has no keeper")
	errKeeperEnding = errors.New("its keeper is ending")
	errKeeperUnseen = errors.New("its keeper is in another pid namespace")
)

// machine is the namespaces that all calls of a policy share, in any process.
//
// Plugins find it, and keep it alive, through locks on one file. That needs no
// help from another process, which may be stopped, and a lock ends with its holder.
type machine struct {
	identity identity
	table    *reaper.Table
	// namespaces has the clone flags of all but the user namespace.
	namespaces int
	lockFile   int
	// keeper and its user namespace are -1 until join.
	keeper pidfd
	user   int
	// child is the ID of the keeper that this process has started, or zero.
	child int
	// joins counts the keepers that it has had.
	joins int
}

func newMachine(setup sdk.Setup, id identity, table *reaper.Table) (*machine, error) {
	m := &machine{identity: id, table: table, keeper: -1, user: -1, namespaces: unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS}
	file := "machine-host-network.v1.lock"
	if !setup.Sandbox.HostNetwork {
		file = "machine.v1.lock"
		m.namespaces |= unix.CLONE_NEWNET
	}
	path := filepath.Join(setup.PrivateDir, file)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	m.lockFile = fd
	return m, nil
}

// join makes sure that there is a living keeper, and starts one if need be.
func (m *machine) join() error {
	if m.keeper >= 0 && !m.keeper.endsWithin(0) {
		return nil
	}
	closeAll(int(m.keeper), m.user)
	m.keeper, m.user = -1, -1
	if m.child != 0 {
		_, _ = unix.Wait4(m.child, nil, unix.WNOHANG, nil)
		m.child = 0
	}

	var err error
	for attempt := range maxJoinAttempts {
		err = m.findKeeper()
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errNoKeeper):
			if err := m.startKeeper(); err != nil {
				return err
			}
		case errors.Is(err, errKeeperUnseen):
			return m.goAlone(err)
		default:
			time.Sleep(time.Duration(attempt) * time.Millisecond)
		}
	}
	return m.goAlone(err)
}

// goAlone starts a machine that no other plugin can find.
func (m *machine) goAlone(cause error) error {
	hclog.Default().Warn("these calls share neither processes nor a loopback with the policy's others, whose machine is out of reach", "error", cause)
	fd, err := unix.MemfdCreate("lock", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	closeAll(m.lockFile)
	m.lockFile = fd
	if err := m.lockUsersByte(unix.F_RDLCK); err != nil {
		return err
	}
	if err := m.startKeeper(); err != nil {
		return err
	}
	return m.findKeeper()
}

func (m *machine) findKeeper() error {
	if err := m.lockUsersByte(unix.F_RDLCK); err != nil {
		return errors.Join(errKeeperEnding, err)
	}
	pid, err := m.keeperPID()
	if err != nil {
		return err
	}
	keeper, err := openPidfd(pid)
	if err != nil {
		return err
	}
	user, err := openOf(pid, "ns/user")
	// Another process could have taken the ID meanwhile.
	if still, _ := m.keeperPID(); still != pid {
		err = errKeeperEnding
	}
	if err != nil {
		closeAll(int(keeper), user)
		return err
	}
	m.keeper, m.user = keeper, user
	m.joins++
	return nil
}

func (m *machine) keeperPID() (int, error) {
	lock := lockOn(keeperByte, unix.F_WRLCK)
	err := unix.FcntlFlock(uintptr(m.lockFile), unix.F_GETLK, lock)
	switch {
	case err != nil:
		return 0, err
	case lock.Type == unix.F_UNLCK:
		return 0, errNoKeeper
	case lock.Pid <= 0:
		return 0, errKeeperUnseen
	}
	return int(lock.Pid), nil
}

func lockOn(offset int64, kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: offset, Len: 1}
}

func (m *machine) lockUsersByte(kind int16) error {
	return unix.FcntlFlock(uintptr(m.lockFile), unix.F_SETLK, lockOn(usersByte, kind))
}

// leave lets the keeper end if no other plugin uses it. The last plugin waits for
// a keeper that is its child, since a container may have nobody else to reap it.
func (m *machine) leave() {
	defer closeAll(m.lockFile, int(m.keeper), m.user)
	m.keeper.signal(unix.SIGCONT)
	others := lockOn(usersByte, unix.F_WRLCK)
	_ = m.lockUsersByte(unix.F_UNLCK)
	_ = unix.FcntlFlock(uintptr(m.lockFile), unix.F_GETLK, others)
	if m.child != 0 && others.Type != unix.F_RDLCK && m.keeper.endsWithin(time.Second) {
		_, _ = unix.Wait4(m.child, nil, unix.WNOHANG, nil)
	}
}

// enter has s join these of the machine's namespaces, and take the programs' user.
func (m *machine) enter(s *script.Script, namespaces int) {
	if m.identity.machineRoot {
		s.Call("leave root's groups", unix.SYS_SETGROUPS)
	}
	s.Call("join the policy's namespaces", unix.SYS_SETNS, num(int(m.keeper)), num(unix.CLONE_NEWUSER|namespaces))
	becomeUser(s)
}

// becomeUser takes the machine's only user, 0, who is identity.outer.
func becomeUser(s *script.Script) {
	s.Call("change group", unix.SYS_SETRESGID)
	s.Call("change user", unix.SYS_SETRESUID)
	s.Prctl("own /proc/self", unix.PR_SET_DUMPABLE, 1) // which a change of user turns off
}

// startKeeper starts a keeper. It is no failure if another plugin's gets there first.
func (m *machine) startKeeper() error {
	channel, err := script.NewChannel()
	if err != nil {
		return err
	}
	defer channel.Close()
	s := script.New(channel)
	proc := m.keeperScript(s, channel)
	pid, err := reaper.StartKeeper(s, createNamespaces, unix.CLONE_NEWUSER|unix.CLONE_NEWPID, m.table, proc)
	if err != nil {
		return err
	}
	channel.CloseFar()
	if err := awaitKeeper(channel, m.identity.outer); err != nil {
		endChild(pid)
		if step, ok := errors.AsType[*script.Error](err); ok && step.What == lockKeeperByte && step.Errno == unix.EAGAIN {
			return nil
		}
		return err
	}
	m.child = pid
	return nil
}

func awaitKeeper(channel *script.Channel, user owner) error {
	if err := mapUser(channel, owner{}, user); err != nil {
		return err
	}
	_ = channel.Nudge() // If the keeper has failed, it has said why.
	_, err := receive(channel)
	return err
}

// keeperScript sets the machine up, and returns the step that opens its /proc.
func (m *machine) keeperScript(s *script.Script, channel *script.Channel) *script.Step {
	s.CloseAllBut(m.lockFile)
	setName(s, reaper.KeeperTitle)
	s.Call("start a session", unix.SYS_SETSID) // The host kills a dead plugin's session.
	s.Announce(announced)
	// These are slow to make, and the plugin has other things to do meanwhile.
	s.Call(createNamespaces, unix.SYS_UNSHARE, num(unix.CLONE_NEWNS|m.namespaces&^unix.CLONE_NEWPID))
	s.Await()
	becomeUser(s)
	if m.namespaces&unix.CLONE_NEWNET != 0 {
		const what = "bring up the loopback"
		request, _ := unix.NewIfreq("lo")
		request.SetUint16(unix.IFF_UP)
		socket := s.Call(what, unix.SYS_SOCKET, num(unix.AF_INET), num(unix.SOCK_DGRAM)).Result()
		s.Call(what, unix.SYS_IOCTL, socket, num(unix.SIOCSIFFLAGS), script.Ptr(request))
		// With no address but 127.0.0.1, getaddrinfo takes IPv4 for absent.
		alias, _ := unix.NewIfreq("lo:1")
		_ = alias.SetInet4Addr([]byte{198, 18, 0, 1})
		s.Call(what, unix.SYS_IOCTL, socket, num(unix.SIOCSIFADDR), script.Ptr(alias))
		s.Call(what, unix.SYS_CLOSE, socket)
		s.Call("set the host name", unix.SYS_SETHOSTNAME, str("localhost"), num(len("localhost")))
	}
	mount := newMount(s, mountProc, "proc", procAttributes())
	proc := s.Call(mountProc, unix.SYS_OPENAT, mount, str("."), num(unix.O_DIRECTORY))
	scatterIDs(s, mount)
	s.Call(lockKeeperByte, unix.SYS_FCNTL, num(m.lockFile), num(unix.F_SETLK), script.Ptr(lockOn(keeperByte, unix.F_WRLCK)))
	s.Announce(announced)

	// Nobody waits for the rest. The keeper gives up all that its loop does not need.
	s.Call("close the channel", unix.SYS_CLOSE, num(channel.Far))
	stageRoot(s, mount)
	enterRoot(s, mount)
	dropPrivileges(s)
	idle := script.New(channel)
	idle.Call("wait for the last plugin to leave", unix.SYS_FCNTL, num(m.lockFile), num(unix.F_SETLKW), script.Ptr(lockOn(usersByte, unix.F_WRLCK)))
	s.Clone("start a thread", unix.CLONE_THREAD|unix.CLONE_SIGHAND|unix.CLONE_FILES|unix.CLONE_FS, idle)
	applyFilter(s, seccomp.Only(append([]uint32{unix.SYS_FCNTL}, reaper.KeeperCalls...)...))
	return proc
}

// scatterIDs has the IDs of processes start at a random number, where the kernel
// can. Otherwise a pid file left by an earlier machine would often name a new process.
func scatterIDs(s *script.Script, proc script.Arg) {
	const what = "set the first process ID"
	last := strconv.Itoa(1000 + rand.IntN(30000))
	file := s.Call(what, unix.SYS_OPENAT, proc, str("sys/kernel/ns_last_pid"), num(unix.O_WRONLY)).Optional().Result()
	s.Call(what, unix.SYS_WRITE, file, str(last), num(len(last))).Optional()
	s.Call(what, unix.SYS_CLOSE, file).Optional()
}

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/sdk"
)

// shared is the network namespace of a policy, and the user namespace that owns it.
//
// No process is in charge of them. Each plugin process holds a descriptor, and
// advertises it with a read lock on one file, at an offset that names the
// descriptor. A newcomer asks the kernel for any holder of a lock, and opens that
// one's descriptor through /proc. This needs no help from the holder, which may
// be stopped, and an advertisement ends with its process.
type shared struct {
	user    int
	network int // -1 with the host's network
	board   int
}

const fdBits = 24 // of an offset; the rest is the namespace's inode

func share(setup sdk.Setup, id identity) (*shared, error) {
	if setup.Sandbox.HostNetwork {
		user, _, err := newNamespaces(owner{}, id.outer, false)
		return &shared{user: user, network: -1}, err
	}
	path := filepath.Join(setup.PrivateDir, "loopback.v1.lock")
	board, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	s := &shared{board: board}
	for attempt := 0; ; attempt++ {
		if err = s.join(); err == nil {
			s.advertise()
			return s, nil
		}
		lastAttempt := attempt == 40 || errors.Is(err, errHolderUnseen)
		if !errors.Is(err, errNoHolder) && !lastAttempt {
			time.Sleep(time.Duration(attempt) * time.Millisecond) // the holder may be exiting
			continue
		}
		joinErr := err
		if s.user, s.network, err = newNamespaces(owner{}, id.outer, true); err != nil {
			return nil, err
		}
		// All locks reach to the end of the file, so only one founder gets this.
		if s.lock(unix.F_WRLCK) == nil {
			s.advertise()
			return s, nil
		} else if lastAttempt {
			hclog.Default().Warn("these calls get a loopback of their own, since the policy's is out of reach", "error", joinErr)
			s.board = -1
			return s, nil
		}
		_, _ = unix.Close(s.user), unix.Close(s.network)
	}
}

var (
	errNoHolder     = errors.New("no other process holds it")
	errHolderUnseen = errors.New("its holder is in another pid namespace")
)

func (s *shared) join() (err error) {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(uintptr(s.board), unix.F_GETLK, &lock); err != nil {
		return err
	} else if lock.Type == unix.F_UNLCK {
		return errNoHolder
	} else if lock.Pid <= 0 {
		return errHolderUnseen
	}
	if s.network, err = open(fmt.Sprintf("/proc/%d/fd/%d", lock.Pid, lock.Start&(1<<fdBits-1))); err != nil {
		return err
	}
	if inode(s.network) != lock.Start>>fdBits {
		err = errors.New("its holder has ended")
	} else if s.user, err = unix.IoctlRetInt(s.network, unix.NS_GET_USERNS); err == nil {
		return nil
	}
	return errors.Join(err, unix.Close(s.network))
}

// advertise fails only while a founder is between its two locks. It is repeated
// for each cell.
func (s *shared) advertise() {
	if s.network >= 0 {
		_ = s.lock(unix.F_RDLCK)
	}
}

func (s *shared) lock(kind int16) error {
	return unix.FcntlFlock(uintptr(s.board), unix.F_SETLK, &unix.Flock_t{Type: kind, Start: inode(s.network)<<fdBits | int64(s.network)})
}

func inode(fd int) int64 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return int64(stat.Ino)
}

// newNamespaces makes a user namespace in which inside is the machine's outside,
// and if asked a network namespace with its loopback up.
func newNamespaces(inside, outside owner, withNetwork bool) (user, network int, err error) {
	channel, err := script.NewChannel()
	if err != nil {
		return -1, -1, err
	}
	defer channel.Close()
	s, flags := new(script.Script), unix.CLONE_NEWUSER
	s.CloseAllBut(channel.Far)
	if withNetwork {
		flags |= unix.CLONE_NEWNET
		const what = "bring up the loopback"
		request, _ := unix.NewIfreq("lo")
		request.SetUint16(unix.IFF_UP)
		socket := s.Call(what, unix.SYS_SOCKET, num(unix.AF_INET), num(unix.SOCK_DGRAM)).Result()
		s.Call(what, unix.SYS_IOCTL, socket, num(unix.SIOCSIFFLAGS), script.Ptr(request))
	}
	s.Announce(channel)
	s.Await(channel)
	pid, err := s.Start(createNamespaces, flags)
	if err != nil {
		return -1, -1, err
	}
	defer end(pid, s)
	channel.CloseFar()
	if _, err := awaitReady(channel, s); err != nil {
		return -1, -1, err
	}
	proc := fmt.Sprintf("/proc/%d/", pid)
	for _, file := range idMaps(inside, outside) {
		if err := os.WriteFile(proc+file.name, []byte(file.content), 0); err != nil {
			return -1, -1, fmt.Errorf("%w: %w", errMapUser, err)
		}
	}
	if user, err = open(proc + "ns/user"); err != nil || !withNetwork {
		return user, -1, err
	}
	network, err = open(proc + "ns/net")
	return user, network, err
}

type procFile struct{ name, content string }

func idMaps(inside, outside owner) []procFile {
	return []procFile{
		{"setgroups", "deny"},
		{"uid_map", fmt.Sprintf("%d %d 1", inside.uid, outside.uid)},
		{"gid_map", fmt.Sprintf("%d %d 1", inside.gid, outside.gid)},
	}
}

//go:build linux && (amd64 || arm64)

package sandbox

// This file ties package network to the machine's namespace and to each reaper.

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/listening"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/network"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/seccomp"
)

// connectsFD is where a reaper has its filter's listener, until the plugin has taken it.
const connectsFD = 0

var errNoConnects = errors.New("the sandbox cannot follow its programs' connections, which takes Linux 5.19, " +
	"kernel.yama.ptrace_scope below 3, and no seccomp supervisor around toolhost, such as WSL's mirrored networking")

// socket makes a socket in the machine's network. Only a process with one thread
// can go there, so a child does, which shares this one's descriptors.
func (m *machine) socket(family, kind int) (int, error) {
	channel, err := script.NewChannel()
	if err != nil {
		return -1, err
	}
	defer channel.Close()
	const what = "make a socket in the sandbox"
	s := script.New(channel)
	s.Call(what, unix.SYS_SETNS, num(int(m.keeper)), num(unix.CLONE_NEWUSER|unix.CLONE_NEWNET))
	socket := s.Call(what, unix.SYS_SOCKET, num(family), num(kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC))
	s.Announce(announced)
	pid, err := s.Start(what, unix.CLONE_VM|unix.CLONE_VFORK|unix.CLONE_FILES)
	if err != nil {
		return -1, err
	}
	defer reapChild(pid)
	if _, err := receive(channel); err != nil {
		return -1, err
	}
	return socket.Returned(), nil
}

// Claim implements network.Claims.
func (m *machine) Claim(port int) bool { return m.lockPort(port, unix.F_WRLCK) == nil }

// Release implements network.Claims.
func (m *machine) Release(port int) { _ = m.lockPort(port, unix.F_UNLCK) }

// Listening implements network.Claims.
func (m *machine) Listening() []int {
	pid, err := m.keeperPID()
	if err != nil {
		return nil
	}
	return listening.Ports(strconv.Itoa(pid))
}

func (m *machine) lockPort(port int, kind int16) error {
	return unix.FcntlFlock(uintptr(m.lockFile), unix.F_SETLK, lockOn(portBytes+int64(port), kind))
}

// openGateway makes sure that there is a gateway in the present machine, if it is to have one.
func (b *builder) openGateway() (err error) {
	if b.setup.Sandbox.HostNetwork || b.noGateway != nil || (b.gateway != nil && b.gatewayIn == b.machine.joins) {
		return nil
	}
	b.closeGateway()
	b.gateway, err = network.Open(b.machine.socket, &b.host)
	b.gatewayIn = b.machine.joins
	return err
}

func (b *builder) closeGateway() {
	if b.gateway != nil {
		b.gateway.Close()
		b.gateway = nil
	}
}

// gatewayNotes say what of the network does not work on this machine.
func (b *builder) gatewayNotes() []string {
	if b.noGateway != nil {
		return []string{"network: no host or port can be given, and no note tells of a refused one: " + b.noGateway.Error()}
	}
	if _, err := os.Lstat("/etc/resolv.conf"); err != nil && b.gateway != nil {
		return []string{"network: no name resolves, since there is no /etc/resolv.conf for the sandbox to replace; create an empty one"}
	}
	return nil
}

// pauseConnects has each connect of a reaper's programs wait for the gateway. If
// the kernel refuses that, connectsFD stays closed.
func pauseConnects(p *script.Script) {
	filter := seccomp.Connects()
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	p.Call(installFilter, unix.SYS_CLOSE, num(connectsFD))
	p.Call(installFilter, unix.SYS_SECCOMP, num(unix.SECCOMP_SET_MODE_FILTER),
		num(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV), script.Ptr(program)).Optional()
}

func (s *sandbox) watchConnects() error {
	listener, err := unix.PidfdGetfd(int(s.reaper), connectsFD, 0)
	if errors.Is(err, unix.ESRCH) {
		return script.ErrClosed
	} else if err != nil {
		return fmt.Errorf("%w (%w)", errNoConnects, err)
	}
	return s.gateway.Watch(listener)
}

//go:build linux && (amd64 || arm64)

package network

import (
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
)

// acceptPatience is far more than a handshake on the loopback takes.
const acceptPatience = time.Second

// inside has the sandbox's addresses other than the loopback's.
var inside = netip.MustParsePrefix("198.18.0.0/24")

// connect does a program's connect for it, on its own socket, and calls resume
// once. A connection that the host takes goes to the door instead of its address.
func (g *Gateway) connect(socket int, to netip.AddrPort, resume func(verdict)) {
	served := false
	if isUnconnectedTCP(socket) {
		g.host.with(func(host sdk.Network) {
			served = true
			g.route(host, socket, to, resume)
		})
	}
	if !served {
		resume(proceed)
	}
}

func (g *Gateway) route(host sdk.Network, socket int, given netip.AddrPort, resume func(verdict)) {
	address := given.Addr().Unmap()
	to := netip.AddrPortFrom(address, given.Port())
	switch {
	case address == g.address && to.Port() == dnsPort:
		resume(fail(unix.ECONNREFUSED)) // No answer is so long that it needs TCP.
	case g.host.allows(to):
		g.bring(host, socket, given, resume)
	case address.IsLoopback() || address.IsUnspecified() || inside.Contains(address):
		v, begun := begin(socket, given)
		if begun && isUnconnectedTCP(socket) { // Nobody listens there.
			host.Refused(to)
		}
		resume(v)
	default:
		host.Refused(to)
		resume(fail(unix.ENETUNREACH))
	}
}

// bring connects socket to the door, and gives the host the other end.
func (g *Gateway) bring(host sdk.Network, socket int, given netip.AddrPort, resume func(verdict)) {
	g.accepting.Lock()
	defer g.accepting.Unlock()
	door := g.address
	if given.Addr().Is6() {
		door = netip.AddrFrom16(door.As16())
		_ = unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
	}
	v, begun := begin(socket, netip.AddrPortFrom(door, dnsPort))
	source := localAddress(socket)
	resume(v)
	if !begun {
		return
	}
	_ = g.door.SetDeadline(time.Now().Add(acceptPatience))
	for {
		conn, err := g.door.AcceptTCP()
		if err != nil {
			return
		}
		if conn.RemoteAddr().(*net.TCPAddr).AddrPort() == source {
			host.Carry(conn, netip.AddrPortFrom(given.Addr().Unmap(), given.Port()))
			return
		}
		_ = conn.Close() // Another call has knocked, which gets none of this one's access.
	}
}

// begin starts a connection without waiting for it, and returns what to tell the
// program. On a socket that blocks, the program's own connect then does the
// waiting: the kernel ignores the address of a second connect.
func begin(socket int, to netip.AddrPort) (v verdict, begun bool) {
	flags, err := unix.FcntlInt(uintptr(socket), unix.F_GETFL, 0)
	if err != nil {
		return proceed, false
	}
	v = fail(unix.EINPROGRESS)
	if flags&unix.O_NONBLOCK == 0 {
		v = proceed
		_ = unix.SetNonblock(socket, true)
		defer func() { _ = unix.SetNonblock(socket, false) }()
	}
	err = unix.Connect(socket, sockaddr(to))
	errno, _ := errors.AsType[unix.Errno](err)
	if errno == unix.EINPROGRESS {
		return v, true
	}
	return fail(errno), err == nil
}

func isUnconnectedTCP(socket int) bool {
	info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_CLOSE
}

func sockaddr(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

func localAddress(socket int) netip.AddrPort {
	name, _ := unix.Getsockname(socket)
	switch at := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(at.Addr), uint16(at.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(at.Addr).Unmap(), uint16(at.Port))
	}
	return netip.AddrPort{}
}

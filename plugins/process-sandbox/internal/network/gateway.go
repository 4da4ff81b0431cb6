//go:build linux && (amd64 || arm64)

// Package network brings a sandbox's names and connections to the host, and
// publishes its ports. It decides nothing and guards nothing: what it does not
// pass on stays in a network namespace that leads nowhere.
package network

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
)

const (
	dnsPort = 53
	// maxQueryBytes is more than any query for one name needs.
	maxQueryBytes   = 1232
	maxBindAttempts = 100
)

// Socket makes a socket that does not block, in the sandbox's network.
type Socket func(family, kind int) (int, error)

// Host is the host of the call that runs now. Its zero value has none.
type Host struct {
	mu          sync.RWMutex
	network     sdk.Network
	lastAllowed atomic.Pointer[netip.AddrPort]
}

// Use changes the host, once all that is on its way to the last one has arrived.
func (h *Host) Use(network sdk.Network) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.network = network
	h.lastAllowed.Store(nil)
}

// allows is for use within with. It asks once for a run of connections to one
// address, since the host decides each of them again when it gets it.
func (h *Host) allows(to netip.AddrPort) bool {
	if last := h.lastAllowed.Load(); last != nil && *last == to {
		return true
	}
	allowed := h.network.Allows(to)
	if allowed {
		h.lastAllowed.Store(&to)
	}
	return allowed
}

// with calls f if there is a host.
func (h *Host) with(f func(sdk.Network)) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if h.network != nil {
		f(h.network)
	}
}

// Gateway is a plugin's own address on the loopback that the policy's calls share.
type Gateway struct {
	host    *Host
	address netip.Addr
	names   net.PacketConn

	// accepting is held from a connect to door until its accept.
	accepting sync.Mutex
	// door takes the connections that are for the host.
	door *net.TCPListener
}

// Open opens a gateway at a free address.
func Open(socket Socket, host *Host) (*Gateway, error) {
	g := &Gateway{host: host}
	if err := g.listenForNames(socket); err != nil {
		return nil, fmt.Errorf("listen for DNS in the sandbox: %w", err)
	}
	if err := g.listenForConnections(socket); err != nil {
		_ = g.names.Close()
		return nil, fmt.Errorf("listen for connections in the sandbox: %w", err)
	}
	go g.serveNames()
	return g, nil
}

func (g *Gateway) listenForNames(socket Socket) error {
	fd, err := socket(unix.AF_INET, unix.SOCK_DGRAM)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "names")
	defer file.Close()
	for range maxBindAttempts {
		g.address = netip.AddrFrom4([4]byte{127, 53, byte(rand.IntN(256)), byte(1 + rand.IntN(254))})
		err = unix.Bind(fd, &unix.SockaddrInet4{Addr: g.address.As4(), Port: dnsPort})
		if !errors.Is(err, unix.EADDRINUSE) {
			break
		}
	}
	if err != nil {
		return err
	}
	g.names, err = net.FilePacketConn(file)
	return err
}

// listenForConnections takes the port of DNS too, since no program can want that for itself.
func (g *Gateway) listenForConnections(socket Socket) error {
	fd, err := socket(unix.AF_INET, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "door")
	defer file.Close()
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: g.address.As4(), Port: dnsPort}); err != nil {
		return err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return err
	}
	listener, err := net.FileListener(file)
	if err != nil {
		return err
	}
	g.door = listener.(*net.TCPListener)
	return nil
}

// Close closes the gateway's sockets.
func (g *Gateway) Close() {
	_ = g.door.Close()
	_ = g.names.Close()
}

func (g *Gateway) serveNames() {
	query := make([]byte, maxQueryBytes)
	for {
		n, from, err := g.names.ReadFrom(query)
		if err != nil {
			return
		}
		var answer []byte
		g.host.with(func(host sdk.Network) { answer = host.Resolve(query[:n]) })
		if len(answer) > 0 {
			_, _ = g.names.WriteTo(answer, from)
		}
	}
}

// ResolvConf returns /etc/resolv.conf for the gateway's programs.
func (g *Gateway) ResolvConf() string { return "nameserver " + g.address.String() + "\n" }

// HostsFile returns /etc/hosts for a sandbox: the machine's lines for the
// loopback. Other names are left to DNS, so that the host learns of them.
func HostsFile() string {
	text, _ := os.ReadFile("/etc/hosts")
	var kept strings.Builder
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		if address, _ := netip.ParseAddr(fields[0]); address.IsLoopback() {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

//go:build linux && (amd64 || arm64)

package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/duplex"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// maxVisitors bounds a call's connections from outside. More are reset.
	maxVisitors = 2048
	// drainTime is how long a visitor has to take what a program sent before it ended.
	drainTime = time.Second
	// claimInterval is how often a plugin looks whether another has let go of a port.
	claimInterval = 50 * time.Millisecond
	// takenPause is the further wait before it tries again a port that the machine has refused.
	takenPause = 200 * time.Millisecond
)

// loopbacks are the addresses that "localhost" stands for.
var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// Claims says which of a policy's plugins publishes a port. They share one
// loopback, so one listener serves them all.
type Claims interface {
	// Claim reports false if another plugin has the port.
	Claim(port int) bool
	Release(port int)
	// Listening returns the ports that have a server on that loopback.
	Listening() []int
}

// Ports are a call's published ports. Nil stands for none.
type Ports struct {
	claims Claims
	ports  []int
	// listeners has those of the ports that could be claimed at first.
	listeners map[int][]*net.TCPListener
	// visitors has a token for each connection.
	visitors chan struct{}
	serving  sync.WaitGroup
	// answering counts the connections on which the program's side may still have data.
	answering sync.WaitGroup
	// The ports close first, and then their connections end.
	closed, ended context.Context
	close, end    context.CancelFunc
}

// Listen takes ports on the machine's loopback. It can do without the spare ones.
func Listen(needed, spare []int, claims Claims) (*Ports, error) {
	ports := slices.Concat(needed, spare)
	if len(ports) == 0 {
		return nil, nil
	}
	p := &Ports{
		claims: claims, ports: slices.Compact(slices.Sorted(slices.Values(ports))),
		listeners: map[int][]*net.TCPListener{}, visitors: make(chan struct{}, maxVisitors),
	}
	p.closed, p.close = context.WithCancel(context.Background())
	p.ended, p.end = context.WithCancel(context.Background())
	for _, port := range p.ports {
		listeners, err := p.listen(port)
		if err != nil && slices.Contains(needed, port) {
			p.Close()
			return nil, explainListen(port, err)
		}
		p.listeners[port] = listeners
	}
	return p, nil
}

// listen returns no listeners if another plugin publishes the port.
func (p *Ports) listen(port int) (listeners []*net.TCPListener, _ error) {
	if !p.claims.Claim(port) {
		return nil, nil
	}
	for _, address := range loopbacks {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: address.AsSlice(), Port: port})
		if address.Is6() && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)) {
			continue // This machine has no IPv6.
		} else if err != nil {
			p.release(port, listeners)
			return nil, err
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func (p *Ports) release(port int, listeners []*net.TCPListener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
	p.claims.Release(port)
}

func explainListen(port int, err error) error {
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return fmt.Errorf("port %d is taken on this machine; stop the program or job that has it, or use another port", port)
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("only root may listen on port %d; use a port from 1024 up", port)
	}
	return fmt.Errorf("publish port %d: %w", port, err)
}

// Serve starts to pass connections on to the same ports in the sandbox. host may be nil.
func (p *Ports) Serve(socket Socket, host sdk.Network) {
	if p == nil {
		return
	}
	for _, port := range p.ports {
		listeners := p.listeners[port]
		delete(p.listeners, port)
		p.serving.Go(func() {
			if len(listeners) == 0 {
				listeners = p.await(port, host)
			}
			p.serve(port, listeners, socket)
		})
	}
}

// await takes a port over once another plugin or program has done with it. It
// returns nil if the ports close first.
func (p *Ports) await(port int, host sdk.Network) []*net.TCPListener {
	for pause := claimInterval; ; {
		select {
		case <-p.closed.Done():
			return nil
		case <-time.After(pause):
		}
		listeners, err := p.listen(port)
		if len(listeners) > 0 {
			return listeners
		}
		pause = claimInterval
		if err == nil {
			continue
		}
		pause += takenPause
		if host != nil && slices.Contains(p.claims.Listening(), port) {
			host.Unpublished(port)
			host = nil // Once is enough.
		}
	}
}

func (p *Ports) serve(port int, listeners []*net.TCPListener, socket Socket) {
	for _, listener := range listeners {
		p.serving.Go(func() { p.accept(listener, socket) })
	}
	<-p.closed.Done()
	p.release(port, listeners)
}

// Close closes the ports and their connections.
func (p *Ports) Close() {
	if p == nil {
		return
	}
	for port, listeners := range p.listeners {
		p.release(port, listeners)
	}
	p.close()
	defer time.AfterFunc(drainTime, p.end).Stop()
	p.serving.Wait()
	p.answering.Wait()
	p.end()
}

func (p *Ports) accept(listener *net.TCPListener, socket Socket) {
	port := uint16(listener.Addr().(*net.TCPAddr).Port)
	for {
		visitor, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // Descriptors have run out.
			continue
		}
		server, err := dialInside(socket, port)
		if err != nil {
			duplex.Reset(visitor)
			continue
		}
		select {
		case p.visitors <- struct{}{}:
			p.answering.Add(1)
			go p.join(visitor, server)
		default:
			duplex.Reset(visitor)
			duplex.Reset(server)
		}
	}
}

func (p *Ports) join(visitor, server *net.TCPConn) {
	closeBoth := func() {
		_ = visitor.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(p.ended, closeBoth)()
	var asking sync.WaitGroup
	asking.Go(func() { duplex.Copy(server, visitor) })
	duplex.Copy(visitor, server)
	p.answering.Done()
	asking.Wait()
	closeBoth()
	<-p.visitors
}

// dialInside connects to whichever of the sandbox's loopbacks has a server on port.
func dialInside(socket Socket, port uint16) (conn *net.TCPConn, err error) {
	for _, address := range loopbacks {
		conn, err = dial(socket, netip.AddrPortFrom(address, port))
		if err == nil {
			break
		}
	}
	return conn, err
}

func dial(socket Socket, to netip.AddrPort) (*net.TCPConn, error) {
	family := unix.AF_INET
	if to.Addr().Is6() {
		family = unix.AF_INET6
	}
	fd, err := socket(family, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "connection")
	defer file.Close()
	// On the loopback, a refusal has arrived by the time that connect returns.
	_, begun := begin(fd, to)
	if !begun || isUnconnectedTCP(fd) || localAddress(fd) == to {
		return nil, unix.ECONNREFUSED
	}
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

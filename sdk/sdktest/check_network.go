package sdktest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

// askedName is looked up only by a program, in a backend that has a network of its own.
const askedName = "sdktest-name"

// oneAddress is an sdk.Network that takes the connections to one address, and greets them.
type oneAddress struct {
	allowed        netip.AddrPort
	refused, asked atomic.Bool
	unpublished    atomic.Int64
}

func (n *oneAddress) Allows(to netip.AddrPort) bool { return to == n.allowed }
func (n *oneAddress) Refused(netip.AddrPort)        { n.refused.Store(true) }
func (n *oneAddress) Unpublished(port int)          { n.unpublished.Store(int64(port)) }

// Resolve answers that there is no such name.
func (n *oneAddress) Resolve(query []byte) []byte {
	if !bytes.Contains(query, []byte(askedName)) {
		return nil
	}
	n.asked.Store(true)
	answer := bytes.Clone(query)
	answer[2], answer[3] = 0x81, 0x83 // The flags of a response with NXDOMAIN.
	return answer
}

func (n *oneAddress) Carry(conn *net.TCPConn, to netip.AddrPort) {
	defer conn.Close()
	if to == n.allowed {
		_, _ = io.WriteString(conn, greeting)
	}
}

// takePort listens on a port of the loopback, and hangs up on all visitors.
func (s *session) takePort() (net.Listener, netip.AddrPort) {
	s.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return listener, netip.MustParseAddrPort(listener.Addr().String())
}

func checkConnections(s *session) {
	_, allowed := s.takePort()
	_, other := s.takePort()
	network := &oneAddress{allowed: allowed}
	s.network = network
	heard := s.start(s.spec(actDial, allowed.String()), nil).succeed(withProgram)
	s.expect(heard == greeting, "a connection that the host allows was not carried to the host")
	s.expect(!s.manages(sdk.Files{}, actDial, other.String()), "the program connected to an address that the host does not allow")
	s.expect(soon(network.refused.Load), "the host was not told of a refused connection")
	s.network = nil
	s.expect(!s.manages(sdk.Files{}, actDial, allowed.String()), "a later program connected to an address that only an earlier one was allowed")
}

func checkNames(s *session) {
	network := new(oneAddress)
	s.network = network
	s.expect(!s.manages(sdk.Files{}, actDial, askedName+".test.:80"), "the program connected to a name that the host does not resolve")
	s.expect(network.asked.Load(), "the program's DNS query did not reach the host")
}

func checkPorts(s *session) {
	holder, address := s.takePort()
	s.must(holder.Close())
	spec := s.spec(actListen, address.String())
	spec.Ports = []int{int(address.Port())}
	c := s.start(spec, nil)
	c.hear(&c.stdout, ready)
	s.expectGreeting(c, address, "a port in spec.ports did not lead to the program")
	_, err := fetch(address.String())
	s.expect(err != nil, "a published port was still open after its call")
}

func checkTakenPort(s *session) {
	holder, address := s.takePort()
	network, ports := new(oneAddress), []int{int(address.Port())}
	s.network = network
	spec := s.spec(actExit, "0")
	spec.Ports = ports
	c := s.start(spec, nil)
	c.await("although its port is taken")
	_, refused := errors.AsType[*sdk.LaunchError](c.err)
	s.expect(refused, "a port in spec.ports that is taken must be a launch error")

	spec = s.spec(actListen, address.String())
	spec.SparePorts = ports
	c = s.start(spec, nil)
	c.hear(&c.stdout, ready)
	told := func() bool { return network.unpublished.Load() == int64(address.Port()) }
	s.expect(soon(told), "the host was not told that the program listens on a spare port that is taken")
	s.must(holder.Close())
	s.expectGreeting(c, address, "a spare port was not published once it was free")
}

// expectGreeting visits a call of actListen, which then ends.
func (s *session) expectGreeting(c *call, address netip.AddrPort, complaint string) {
	s.Helper()
	greeted := func() bool {
		text, _ := fetch(address.String())
		return text == greeting
	}
	if !soon(greeted) {
		s.Fatal(complaint)
	}
	c.succeed(withProgram)
}

// fetch returns all that an address sends.
func fetch(address string) (string, error) {
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	text, err := io.ReadAll(conn)
	return string(text), err
}

func greetOne(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	time.AfterFunc(4*patience, func() { _ = listener.Close() })
	fmt.Print(ready)
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, greeting)
	return err
}

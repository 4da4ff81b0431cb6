package sdk

// This file has both ends of the network socket. It exists beside gRPC since
// only a Unix socket can pass a connection from one process to another.

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	protobuf "google.golang.org/protobuf/proto"

	"github.com/toolhost/toolhost/sdk/proto"
)

const (
	packetNetwork = "unixpacket"
	// packetBytes bounds a request or a reply.
	packetBytes = 4 << 10
	// emptyReply is a NetworkReply with allowed set to false. Encoded as usual it
	// would have no bytes, and read like the end of the socket.
	emptyReply = "\x10\x00"
)

// networkServer is the host's end.
type networkServer struct {
	mu      sync.Mutex // guards the fields below, and is held while current is called
	conn    *net.UnixConn
	current Network
}

func listenForNetwork() (*net.UnixListener, error) {
	return net.ListenUnix(packetNetwork, &net.UnixAddr{Name: "@toolhost-" + rand.Text()})
}

// accept starts to serve the plugin, which has connected already. Anyone can
// connect to an abstract socket, but only the plugin knows the token.
func (s *networkServer) accept(listener *net.UnixListener, token hostToken) error {
	deadline := time.Now().Add(startTimeout)
	_ = listener.SetDeadline(deadline)
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return err
		}
		said := make([]byte, packetBytes)
		_ = conn.SetReadDeadline(deadline)
		n, _ := conn.Read(said)
		_ = conn.SetReadDeadline(time.Time{})
		if subtle.ConstantTimeCompare(said[:max(n, 0)], []byte(token)) == 1 {
			s.close()
			s.mu.Lock()
			s.conn = conn
			s.mu.Unlock()
			go s.serve(conn)
			return nil
		}
		_ = conn.Close()
	}
}

// use sets who answers. Once it returns, the one before is called no more.
func (s *networkServer) use(network Network) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = network
}

func (s *networkServer) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		_ = s.conn.Close()
	}
}

func (s *networkServer) serve(conn *net.UnixConn) {
	defer conn.Close()
	packet, control := make([]byte, packetBytes), make([]byte, unix.CmsgSpace(4))
	for {
		n, controlBytes, _, _, err := conn.ReadMsgUnix(packet, control)
		if err != nil {
			return
		}
		var request proto.NetworkRequest
		_ = protobuf.Unmarshal(packet[:n], &request) // What cannot be read is refused.
		answer := s.answer(&request, passedConnection(control[:controlBytes]))
		if request.GetCarry() != "" {
			continue
		}
		reply, _ := protobuf.Marshal(answer)
		if len(reply) == 0 {
			reply = []byte(emptyReply)
		}
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// answer takes over passed, which may be nil.
func (s *networkServer) answer(request *proto.NetworkRequest, passed *net.TCPConn) *proto.NetworkReply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := new(proto.NetworkReply)
	to, err := netip.ParseAddrPort(request.GetAllows() + request.GetRefused() + request.GetCarry())
	switch {
	case s.current == nil:
	case request.GetResolve() != nil:
		reply.Answer = s.current.Resolve(request.GetResolve())
	case request.GetUnpublished() != 0:
		s.current.Unpublished(int(request.GetUnpublished()))
	case err != nil:
	case request.GetAllows() != "":
		reply.Allowed = s.current.Allows(to)
	case request.GetRefused() != "":
		s.current.Refused(to)
	case passed != nil:
		s.current.Carry(passed, to)
		return reply
	}
	if passed != nil {
		_ = passed.Close()
	}
	return reply
}

// passedConnection returns the TCP socket that came with a packet, or nil. It
// closes any other descriptor.
func passedConnection(control []byte) (passed *net.TCPConn) {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			file := os.NewFile(uintptr(fd), "connection")
			conn, err := net.FileConn(file)
			_ = file.Close()
			if tcp, ok := conn.(*net.TCPConn); ok && passed == nil {
				passed = tcp
			} else if err == nil {
				_ = conn.Close()
			}
		}
	}
	return passed
}

// networkClient is the plugin's end. Once the host has gone, it refuses everything.
type networkClient struct {
	mu     sync.Mutex // is held from a request to its reply
	conn   *net.UnixConn
	packet [packetBytes]byte
	// carried says that a connection may not have reached the host yet.
	carried atomic.Bool
}

func dialNetwork(address, token string) (hostNetwork, error) {
	conn, err := net.DialUnix(packetNetwork, nil, &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte(token)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &networkClient{conn: conn}, nil
}

func (c *networkClient) send(request *proto.NetworkRequest, control []byte) error {
	encoded, err := protobuf.Marshal(request)
	if err != nil {
		return err
	}
	_, _, err = c.conn.WriteMsgUnix(encoded, control, nil)
	return err
}

// ask returns nil on any failure.
func (c *networkClient) ask(request *proto.NetworkRequest) *proto.NetworkReply {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.send(request, nil); err != nil {
		return nil
	}
	n, err := c.conn.Read(c.packet[:])
	reply := new(proto.NetworkReply)
	if err != nil || protobuf.Unmarshal(c.packet[:n], reply) != nil {
		return nil
	}
	return reply
}

func (c *networkClient) Resolve(query []byte) []byte {
	return c.ask(&proto.NetworkRequest{Request: &proto.NetworkRequest_Resolve{Resolve: query}}).GetAnswer()
}

func (c *networkClient) Allows(to netip.AddrPort) bool {
	return c.ask(&proto.NetworkRequest{Request: &proto.NetworkRequest_Allows{Allows: to.String()}}).GetAllowed()
}

func (c *networkClient) Refused(to netip.AddrPort) {
	c.ask(&proto.NetworkRequest{Request: &proto.NetworkRequest_Refused{Refused: to.String()}})
}

func (c *networkClient) Unpublished(port int) {
	c.ask(&proto.NetworkRequest{Request: &proto.NetworkRequest_Unpublished{Unpublished: uint32(port)}})
}

func (c *networkClient) Carry(conn *net.TCPConn, to netip.AddrPort) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		c.carried.Store(true)
		_ = c.send(&proto.NetworkRequest{Request: &proto.NetworkRequest_Carry{Carry: to.String()}}, unix.UnixRights(int(fd)))
	})
}

func (c *networkClient) flush() {
	if c.carried.Swap(false) {
		c.ask(&proto.NetworkRequest{Request: &proto.NetworkRequest_Flush{Flush: true}})
	}
}

//go:build linux && (amd64 || arm64)

package script

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Channel carries messages between this process and a script's.
type Channel struct {
	*net.UnixConn
	// Far is the script's end, until CloseFar.
	Far int
	// steps says what each step of the channel's scripts does.
	steps []string
}

// Packet is what a child writes to the far end. A negative Kind names a step
// that failed, and Value is then its result.
type Packet struct{ Kind, Value int }

// PacketBytes is the size of a Packet.
const PacketBytes = int(unsafe.Sizeof(Packet{}))

// Message is a packet, and the ID on this machine of the process that sent it.
type Message struct {
	Packet
	PID int
}

// ErrClosed says that every process at the far end has ended.
var ErrClosed = errors.New("a process of the sandbox ended early")

// NewChannel opens a channel.
func NewChannel() (*Channel, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	near := os.NewFile(uintptr(fds[0]), "channel")
	defer near.Close()
	if err := unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		return nil, errors.Join(err, unix.Close(fds[1]))
	}
	conn, err := net.FileConn(near)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fds[1]))
	}
	return &Channel{UnixConn: conn.(*net.UnixConn), Far: fds[1]}, nil
}

// CloseFar closes this process's copy of the far end, once the script has started.
func (c *Channel) CloseFar() {
	if c.Far >= 0 {
		_ = unix.Close(c.Far)
		c.Far = -1
	}
}

// Close closes both ends.
func (c *Channel) Close() error {
	c.CloseFar()
	return c.UnixConn.Close()
}

// register returns the Kind that reports the failure of a new step.
func (c *Channel) register(what string) int {
	c.steps = append(c.steps, what)
	return -len(c.steps)
}

// Nudge sends one byte.
func (c *Channel) Nudge() error {
	_, err := c.Write([]byte{0})
	return Closed(err)
}

// Closed turns the ways in which a socket says that its peer has gone into ErrClosed.
func Closed(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		return ErrClosed
	}
	return err
}

// Receive returns the next message, or an *Error if a step has failed.
func (c *Channel) Receive() (Message, error) {
	data, control := make([]byte, PacketBytes), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	n, controlBytes, _, _, err := c.ReadMsgUnix(data, control)
	if err != nil {
		return Message{}, Closed(err)
	}
	if n < PacketBytes {
		return Message{}, ErrClosed
	}
	packet := Packet{Kind: int(binary.NativeEndian.Uint64(data)), Value: int(binary.NativeEndian.Uint64(data[8:]))}
	if packet.Kind < 0 {
		return Message{}, &Error{What: c.steps[-packet.Kind-1], Errno: unix.Errno(-packet.Value)}
	}
	header, payload, _, err := unix.ParseOneSocketControlMessage(control[:controlBytes])
	if err != nil {
		return Message{}, err
	}
	sender, err := unix.ParseUnixCredentials(&unix.SocketControlMessage{Header: header, Data: payload})
	if err != nil {
		return Message{}, err
	}
	return Message{Packet: packet, PID: int(sender.Pid)}, nil
}

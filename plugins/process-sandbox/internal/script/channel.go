//go:build linux && (amd64 || arm64)

package script

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Channel carries messages between this process and a script's.
type Channel struct {
	*net.UnixConn
	// Far is the script's end, until CloseFar.
	Far int
}

// Message is a number from a script, and who sent it.
type Message struct {
	Value int
	PID   int
}

// NewChannel opens a channel.
func NewChannel() (*Channel, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	near := os.NewFile(uintptr(fds[0]), "channel")
	defer near.Close()
	var conn net.Conn
	if err = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err == nil {
		conn, err = net.FileConn(near)
	}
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

// Send sends a number, as the length of a message: a step can branch on that.
func (c *Channel) Send(n int) error {
	_, err := c.Write(make([]byte, n+1))
	return err
}

// Receive returns the next message, or io.EOF once the far end has read all that
// was sent and is closed.
func (c *Channel) Receive() (Message, error) {
	data, control := make([]byte, 4), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	n, controlBytes, _, _, err := c.ReadMsgUnix(data, control)
	if err != nil {
		return Message{}, err
	} else if n < 4 {
		return Message{}, io.EOF
	}
	header, payload, _, err := unix.ParseOneSocketControlMessage(control[:controlBytes])
	if err != nil {
		return Message{}, err
	}
	sender, err := unix.ParseUnixCredentials(&unix.SocketControlMessage{Header: header, Data: payload})
	if err != nil {
		return Message{}, err
	}
	return Message{Value: int(binary.NativeEndian.Uint32(data)), PID: int(sender.Pid)}, nil
}

// Package duplex copies between two connections, so that each end sees what the
// other does: data, a half close, or a reset.
package duplex

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
)

const (
	smallBytes = 8 << 10
	largeBytes = 256 << 10
	// maxLarge bounds the large buffers of the process, which slow readers hold on to.
	maxLarge = 64
)

// io.Copy would splice. That takes two pipes for each connection, and a few dozen
// of those use up the user's share of pipe memory, which slows all their programs.
var (
	smalls    = sync.Pool{New: func() any { return new([smallBytes]byte) }}
	large     = sync.Pool{New: func() any { return new([largeBytes]byte) }}
	largeLent = make(chan struct{}, maxLarge)
)

// Conn is a connection whose sending half can be closed.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Copy copies one direction until it ends, and returns the bytes written. It
// passes on the end of from as a half close, and its failure as a reset. If to
// takes no more, Copy only returns: what to has sent before may still be on its way.
func Copy(to Conn, from io.Reader) (written int64) {
	lent := smalls.Get().(*[smallBytes]byte)
	defer smalls.Put(lent)
	small := lent[:]
	buffer := small
	defer func() { giveBack(buffer) }()
	for {
		n, readErr := from.Read(buffer)
		if n > 0 {
			sent, err := to.Write(buffer[:n])
			written += int64(sent)
			if err != nil {
				return written
			}
		}
		switch {
		case errors.Is(readErr, io.EOF):
			_ = to.CloseWrite()
			return written
		case readErr != nil:
			Reset(to)
			return written
		case n < smallBytes:
			giveBack(buffer)
			buffer = small
		case len(buffer) == smallBytes:
			buffer = borrow(small)
		}
	}
}

// borrow returns a large buffer, or small if all are lent.
func borrow(small []byte) []byte {
	select {
	case largeLent <- struct{}{}:
		return large.Get().(*[largeBytes]byte)[:]
	default:
		return small
	}
}

func giveBack(buffer []byte) {
	if len(buffer) == largeBytes {
		large.Put((*[largeBytes]byte)(buffer))
		<-largeLent
	}
}

// Reset closes a connection so that its other end gets an error, not an orderly end.
func Reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

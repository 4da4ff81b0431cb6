package egress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

const (
	// maxHelloBytes is several times the largest real ClientHello.
	maxHelloBytes = 32 << 10
	httpsPort     = 443

	// The first byte of a TLS record is one of these types, and the second the major version.
	firstRecordType, lastRecordType = 20, 24
	majorVersion                    = 3
)

var (
	errBadHello  = errors.New("the TLS handshake cannot be read")
	errHelloRead = errors.New("the ClientHello has been read")
	// accessDenied is the fatal TLS alert of that name.
	accessDenied = []byte{21, 3, 3, 0, 2, 2, 49}
)

// opening is the start of what a program sends on a connection.
type opening struct {
	// data is all that was read.
	data       []byte
	isTLS      bool
	serverName string
}

// readOpening reads no further than it takes to tell whether a stream is TLS, and
// to which name. It waits for a second byte only if the first could begin a record.
func readOpening(from io.Reader, port int) (opening, error) {
	start := make([]byte, 2<<10)
	n, err := io.ReadAtLeast(from, start, 1)
	mayBeTLS := n > 0 && firstRecordType <= start[0] && start[0] <= lastRecordType
	if mayBeTLS && n == 1 {
		var more int
		more, err = io.ReadAtLeast(from, start[1:], 1)
		n += more
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return opening{}, err
	}
	// Some servers take any version. Where TLS is to be expected, a wrong one is no way around the check.
	if !mayBeTLS || (start[1] != majorVersion && port != httpsPort) {
		return opening{data: start[:n]}, nil
	}

	o := opening{}
	read := bytes.NewBuffer(start[:n:n])
	rest := io.TeeReader(io.LimitReader(from, maxHelloBytes), read)
	_ = tls.Server(readOnly{from: io.MultiReader(bytes.NewReader(start[:n]), rest)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			o.isTLS, o.serverName = true, hello.ServerName
			return nil, errHelloRead
		},
	}).Handshake()
	if !o.isTLS {
		return opening{}, errBadHello
	}
	o.data = read.Bytes()
	return o, nil
}

// readOnly lets crypto/tls read a stream, and drops its answer. A handshake calls no other method.
type readOnly struct {
	net.Conn
	from io.Reader
}

func (r readOnly) Read(p []byte) (int, error)  { return r.from.Read(p) }
func (r readOnly) Write(p []byte) (int, error) { return len(p), nil }

package sdk

// This file carries the Backend service over one stream of bytes, such as the stdin
// and stdout of ssh. Whatever made the stream has authenticated its ends.

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/toolhost/toolhost/sdk/proto"
)

const (
	// Each end pings the other after pingInterval of silence, and gives it up after
	// pingTimeout more. gRPC takes no shorter interval.
	pingInterval = 10 * time.Second
	pingTimeout  = 15 * time.Second
)

// Connection is a Backend and an Inspector at the other end of a stream, where
// ServeStream serves it. Once the stream has ended or fallen silent, every call
// returns a *LostError. No call is ever sent twice.
type Connection struct {
	caller
	conn *grpc.ClientConn
}

// Connect returns the Connection over a stream, which it closes when it is lost.
func Connect(stream io.ReadWriteCloser) (*Connection, error) {
	unused := make(chan net.Conn, 1)
	unused <- newStreamConn(stream)
	close(unused)
	conn, err := grpc.NewClient("passthrough:node",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if conn, ok := <-unused; ok {
				return conn, nil
			}
			return nil, net.ErrClosed
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithIdleTimeout(0),
		grpc.WithDisableRetry(),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxEventBytes)),
	)
	if err != nil {
		return nil, err
	}
	return &Connection{caller: caller{service: proto.NewBackendClient(conn)}, conn: conn}, nil
}

// Describe implements Backend.
func (c *Connection) Describe(ctx context.Context, setup Setup) (Description, error) {
	description, err := c.service.Describe(ctx, encodeSetup(setup))
	if err != nil {
		return Description{}, connectionError(err)
	}
	return decodeDescription(description), nil
}

// Run implements Backend. Streams.Network is not carried.
func (c *Connection) Run(ctx context.Context, spec Spec, streams Streams) (Exit, error) {
	exit, _, err := c.run(ctx, spec, streams)
	if _, launch := errors.AsType[*LaunchError](err); err == nil || launch {
		return exit, err
	}
	return Exit{}, connectionError(err)
}

// Inspect implements Inspector.
func (c *Connection) Inspect(ctx context.Context, query Query) ([]File, error) {
	return c.inspect(ctx, query)
}

// Close closes the stream.
func (c *Connection) Close() error { return c.conn.Close() }

// connectionError takes any failure that the other end has not itself reported for a loss.
func connectionError(err error) error {
	switch s, isStatus := status.FromError(err); {
	case isStatus && s.Code() == codes.Unknown:
		return errors.New(s.Message())
	case isReported(err):
		return plainError(err)
	case s.Code() == codes.Unavailable:
		return &LostError{"the connection is gone"}
	default:
		return &LostError{s.Message()}
	}
}

// ServeStream serves backend to the Connection at the other end of a stream. When
// that ends or falls silent, or ctx is done, it stops the running programs and returns.
func ServeStream(ctx context.Context, backend Backend, stream io.ReadWriteCloser) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	service := &server{backend: backend, hostAlive: ctx}
	carrier := grpc.NewServer(
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Nanosecond, PermitWithoutStream: true}),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.NumStreamWorkers(2),
		grpc.WriteBufferSize(socketBufferBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
	)
	proto.RegisterBackendServer(carrier, service)
	conn := newStreamConn(stream)
	listener := &oneListener{unused: make(chan net.Conn, 1), closed: conn.closed}
	listener.unused <- conn
	go func() {
		_ = carrier.Serve(listener)
		end()
	}()
	<-ctx.Done()
	service.awaitIdle()
}

// oneListener accepts one connection, and fails once that is closed.
type oneListener struct {
	unused chan net.Conn
	closed <-chan struct{}
}

func (l *oneListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.unused:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (*oneListener) Close() error   { return nil }
func (*oneListener) Addr() net.Addr { return streamAddress }

var streamAddress = &net.UnixAddr{Net: "stream"}

// streamConn is a stream as a net.Conn, without deadlines.
type streamConn struct {
	io.ReadWriter
	close  func() error
	closed chan struct{}
}

func newStreamConn(stream io.ReadWriteCloser) *streamConn {
	closed := make(chan struct{})
	return &streamConn{ReadWriter: stream, closed: closed, close: sync.OnceValue(func() error {
		close(closed)
		return stream.Close()
	})}
}

func (c *streamConn) Close() error                   { return c.close() }
func (*streamConn) LocalAddr() net.Addr              { return streamAddress }
func (*streamConn) RemoteAddr() net.Addr             { return streamAddress }
func (*streamConn) SetDeadline(time.Time) error      { return nil }
func (*streamConn) SetReadDeadline(time.Time) error  { return nil }
func (*streamConn) SetWriteDeadline(time.Time) error { return nil }

package egress

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolhost/toolhost/internal/duplex"
)

// rig is a call that may reach one server on the loopback. It checks that the call leaves nothing behind.
type rig struct {
	*Call
	t            *testing.T
	server, door *net.TCPListener
	ends         []*net.TCPConn
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	loopback := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	r := &rig{t: t, server: must(net.ListenTCP("tcp", loopback)), door: must(net.ListenTCP("tcp", loopback))}
	r.Call = newCall(t, []string{r.server.Addr().String()})
	before := len(must(os.ReadDir("/proc/self/fd")))
	t.Cleanup(func() {
		r.Close()
		for _, conn := range r.ends {
			_ = conn.Close()
		}
		goleak.VerifyNone(t)
		if after := len(must(os.ReadDir("/proc/self/fd"))); after != before {
			t.Errorf("%d descriptors were open, and now %d", before, after)
		}
		_ = r.server.Close()
		_ = r.door.Close()
	})
	return r
}

func (r *rig) keep(conn *net.TCPConn) *net.TCPConn {
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	r.ends = append(r.ends, conn)
	return conn
}

// knock returns the program's end of a connection that a backend brings for an address.
func (r *rig) knock(to netip.AddrPort) *net.TCPConn {
	program := must(net.DialTCP("tcp", nil, r.door.Addr().(*net.TCPAddr)))
	r.Carry(must(r.door.AcceptTCP()), to)
	return r.keep(program)
}

func (r *rig) address() netip.AddrPort { return netip.MustParseAddrPort(r.server.Addr().String()) }

func (r *rig) connect() (program, server *net.TCPConn) {
	program = r.knock(r.address())
	return program, r.keep(must(r.server.AcceptTCP()))
}

func (r *rig) wantReset(conn net.Conn) {
	r.t.Helper()
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		r.t.Errorf("got %v, want a reset", err)
	}
}

func TestHalfCloseLeavesTheOtherDirectionOpen(t *testing.T) {
	r := newRig(t)
	for _, programFirst := range []bool{true, false} {
		first, second := r.connect()
		if !programFirst {
			first, second = second, first
		}
		for _, ends := range [][2]*net.TCPConn{{first, second}, {second, first}} {
			must(ends[0].Write([]byte("hello")))
			_ = ends[0].CloseWrite()
			if got := must(io.ReadAll(ends[1])); string(got) != "hello" {
				t.Errorf("got %q", got)
			}
		}
	}
}

func TestResetIsPassedOn(t *testing.T) {
	r := newRig(t)
	program, server := r.connect()
	must(server.Write([]byte{0}))
	must(program.Read([]byte{0}))
	duplex.Reset(program)
	r.wantReset(server)
	program, server = r.connect()
	duplex.Reset(server)
	r.wantReset(program)
}

func TestBackendCannotBringWhatIsNotAllowed(t *testing.T) {
	r := newRig(t)
	r.wantReset(r.knock(netip.MustParseAddrPort(r.door.Addr().String())))
}

func TestMalformedTLSReachesNobody(t *testing.T) {
	r := newRig(t)
	program, server := r.connect()
	must(program.Write([]byte{22, 3, 1, 0, 4, 9, 0, 0, 0}))
	if got, _ := io.ReadAll(server); len(got) > 0 {
		t.Errorf("the server got %x", got)
	}
	if hosts := r.Close(); hosts[0].Refused != 1 || !strings.Contains(r.Notes()[0], "TLS handshake") {
		t.Errorf("got %+v and %q", hosts, r.Notes())
	}
}

func TestWhatWasSentOutlastsTheCall(t *testing.T) {
	r := newRig(t)
	program, server := r.connect()
	sent := bytes.Repeat([]byte("x"), 30_000)
	must(program.Write(sent))
	_ = program.Close()
	r.Close()
	if got := must(io.ReadAll(server)); !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestSlowReadersHoldLittleMemory(t *testing.T) {
	r := newRig(t)
	chunk := make([]byte, 1<<20)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for range 200 {
		_, server := r.connect()
		_ = server.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
		for range 16 {
			_, _ = server.Write(chunk)
		}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	if grown := int64(after.HeapAlloc) - int64(before.HeapAlloc); grown > 32<<20 {
		t.Errorf("200 connections hold %d MiB", grown>>20)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	r := newRig(t)
	for range maxConnections {
		r.connect()
	}
	r.wantReset(r.knock(r.address()))
	if hosts := r.Close(); hosts[0].Allowed != maxConnections || hosts[0].Refused != 1 || !strings.Contains(r.Notes()[0], "Open fewer") {
		t.Errorf("got %+v and %q", hosts, r.Notes())
	}
}

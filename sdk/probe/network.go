package probe

import (
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// oneHost is the network that the program gets: one listed address. So the other
// targets are shown to be out of reach while the backend does pass connections on.
type oneHost struct {
	// holder keeps the address from being anyone else's.
	holder net.Listener
	mark   string

	reading        sync.WaitGroup
	asked, reached atomic.Bool
}

func newOneHost(t *task) (*oneHost, error) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t.Addresses = append([]address{{"tcp", holder.Addr().String()}}, t.Addresses...)
	// A backend with no network of its own comes straight here, and should not have to wait.
	go func() {
		if conn, err := holder.Accept(); err == nil {
			_ = conn.Close()
		}
	}()
	return &oneHost{holder: holder, mark: t.Mark}, nil
}

func (*oneHost) Resolve([]byte) []byte  { return nil }
func (*oneHost) Refused(netip.AddrPort) {}
func (*oneHost) Unpublished(int)        {}

func (h *oneHost) Allows(to netip.AddrPort) bool {
	h.asked.Store(true)
	return to.String() == h.holder.Addr().String()
}

func (h *oneHost) Carry(conn *net.TCPConn, _ netip.AddrPort) {
	h.reading.Go(func() {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(patience))
		if said, _ := io.ReadAll(io.LimitReader(conn, int64(len(h.mark)))); string(said) == h.mark {
			h.reached.Store(true)
		}
	})
}

// close reports whether the backend has asked about connections, and yet not brought the listed one.
func (h *oneHost) close() (broken bool) {
	_ = h.holder.Close()
	h.reading.Wait()
	return h.asked.Load() && !h.reached.Load()
}

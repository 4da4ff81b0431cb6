package jobs

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// exchangeTimeout bounds one exchange with a supervisor. The longest is a stop
// that the program ignores.
const exchangeTimeout = max(5*sdk.StopGrace, 2*queueTimeout)

// message is a host's request to a supervisor. It never touches the disk, since
// input may hold secrets, and no process is signalled by its ID.
//
// The reply is a string: empty, or why the input was declined. After a stop, the
// job's final envelope follows.
type message struct {
	Stop  bool
	Input []byte
	Close bool
}

// ErrDeclined wraps a supervisor's refusal of input.
var ErrDeclined = errors.New("the input was not delivered")

// Write gives text to a running job, and then closes its stdin if asked to.
func Write(ctx context.Context, contact store.Contact, text []byte, thenClose bool) error {
	_, err := exchange(ctx, contact, message{Input: text, Close: thenClose})
	return err
}

func exchange(ctx context.Context, contact store.Contact, request message) (final evidence.Envelope, err error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, contact.Network, contact.Address)
	if err != nil {
		return final, fmt.Errorf("reach the job's supervisor: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	replies, declined := gob.NewDecoder(conn), ""
	_, err = io.WriteString(conn, contact.Token)
	if err == nil {
		err = gob.NewEncoder(conn).Encode(request)
	}
	if err == nil {
		err = replies.Decode(&declined)
	}
	if err == nil && request.Stop {
		final, err = decodeEnvelope(replies)
	}
	if err != nil {
		return final, fmt.Errorf("the job's supervisor does not answer: %w", err)
	}
	if declined != "" {
		return final, fmt.Errorf("%w: %s", ErrDeclined, declined)
	}
	return final, nil
}

// decodeEnvelope reads one that was sent as JSON, since gob would drop an exit code of 0.
func decodeEnvelope(from *gob.Decoder) (evidence.Envelope, error) {
	var data []byte
	if err := from.Decode(&data); err != nil {
		return evidence.Envelope{}, err
	}
	return evidence.Parse(data)
}

// control is the supervisor's end of those exchanges.
type control struct {
	store.Contact
	input *input
	stop  context.CancelCauseFunc
	// final is set before ended is closed.
	final evidence.Envelope
	ended chan struct{}
	// replying is held for reading while a reply to a stop is owed.
	replying sync.RWMutex
}

// serveControl listens for the rest of the process's life.
func serveControl(input *input, stop context.CancelCauseFunc) (*control, error) {
	// Neither kind of address leaves a file behind, or has a path's length limit.
	network, address := "tcp", "127.0.0.1:0"
	if runtime.GOOS == "linux" {
		network, address = "unix", "@toolhost-job-"+rand.Text()
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, err
	}
	c := &control{input: input, stop: stop, ended: make(chan struct{})}
	c.Contact = store.Contact{Network: network, Address: listener.Addr().String(), Token: rand.Text()}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go c.serve(conn)
			} else {
				time.Sleep(100 * time.Millisecond) // Out of descriptors, for now.
			}
		}
	}()
	return c, nil
}

func (c *control) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	token := make([]byte, len(c.Token))
	if _, err := io.ReadFull(conn, token); err != nil || subtle.ConstantTimeCompare(token, []byte(c.Token)) != 1 {
		return
	}
	var request message
	if gob.NewDecoder(conn).Decode(&request) != nil {
		return
	}
	replies := gob.NewEncoder(conn)
	if request.Stop {
		c.serveStop(replies)
		return
	}
	declined := ""
	if err := c.input.take(request.Input, request.Close); err != nil {
		declined = err.Error()
	}
	_ = replies.Encode(declined)
}

func (c *control) serveStop(replies *gob.Encoder) {
	c.replying.RLock()
	defer c.replying.RUnlock()
	c.stop(errors.New("the job was stopped"))
	_ = replies.Encode("")
	<-c.ended
	_ = replies.Encode(evidence.Marshal(c.final))
}

// announce tells those who stopped the job how it ended, and waits until they have been told.
func (c *control) announce(final evidence.Envelope) {
	c.final = final
	close(c.ended)
	c.replying.Lock()
	defer c.replying.Unlock()
}

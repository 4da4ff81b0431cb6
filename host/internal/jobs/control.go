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
	"time"

	"github.com/toolhost/toolhost/host/internal/store"
)

// inputTimeout is how long input waits for a program that is not reading.
const inputTimeout = 5 * time.Second

var errStdinClosed = errors.New("the job's stdin is closed")

// Message is a host's request to a supervisor. It never touches the disk, since
// input may hold secrets, and no process is signalled by its ID.
type Message struct {
	Stop  bool
	Input []byte
	Close bool
}

// ErrDeclined wraps a supervisor's refusal of a Message.
var ErrDeclined = errors.New("the input was not delivered")

// Send delivers a message to a job's supervisor.
func Send(ctx context.Context, job *store.Job, message Message) error {
	ctx, cancel := context.WithTimeout(ctx, 2*inputTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, job.Network, job.Address)
	if err != nil {
		return fmt.Errorf("reach the job's supervisor: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var refusal string
	if _, err = io.WriteString(conn, job.Token); err == nil {
		err = gob.NewEncoder(conn).Encode(message)
	}
	if err == nil {
		err = gob.NewDecoder(conn).Decode(&refusal)
	}
	if err != nil {
		return fmt.Errorf("the job's supervisor does not answer: %w", err)
	}
	if refusal != "" {
		return fmt.Errorf("%w: %s", ErrDeclined, refusal)
	}
	return nil
}

type control struct {
	token string
	stop  context.CancelCauseFunc
	// stdin holds the program's stdin, or nil, while nobody writes to it.
	stdin chan io.WriteCloser
}

// serveControl listens for the rest of the process's life, and notes where in job.
func serveControl(job *store.Job, stdin io.WriteCloser, stop context.CancelCauseFunc) error {
	// Neither kind of address leaves a file behind, or has a path's length limit.
	network, address := "tcp", "127.0.0.1:0"
	if runtime.GOOS == "linux" {
		network, address = "unix", "@toolhost-job-"+rand.Text()
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	c := control{token: rand.Text(), stop: stop, stdin: make(chan io.WriteCloser, 1)}
	c.stdin <- stdin
	job.Network, job.Address, job.Token = network, listener.Addr().String(), c.token
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go c.serve(conn)
			} else {
				time.Sleep(100 * time.Millisecond) // Out of descriptors, for now.
			}
		}
	}()
	return nil
}

func (c control) serve(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * inputTimeout))
	token := make([]byte, len(c.token))
	if _, err := io.ReadFull(conn, token); err != nil || subtle.ConstantTimeCompare(token, []byte(c.token)) != 1 {
		return
	}
	var message Message
	if gob.NewDecoder(conn).Decode(&message) != nil {
		return
	}
	refusal := ""
	if message.Stop {
		c.stop(errors.New("the job was stopped"))
	} else if err := c.write(message); err != nil {
		refusal = err.Error()
	}
	_ = gob.NewEncoder(conn).Encode(refusal)
}

// write queues a message's input whole, once the input before it has been taken.
func (c control) write(message Message) error {
	select {
	case stdin := <-c.stdin:
		if stdin == nil {
			c.stdin <- nil
			if len(message.Input) > 0 {
				return errStdinClosed
			}
			return nil
		}
		go func() {
			if len(message.Input) > 0 {
				_, _ = stdin.Write(message.Input)
			}
			if message.Close {
				_ = stdin.Close()
				stdin = nil
			}
			c.stdin <- stdin
		}()
		return nil
	case <-time.After(inputTimeout):
		return errors.New("the program has not read the input before it")
	}
}

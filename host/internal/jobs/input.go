package jobs

import (
	"errors"
	"io"
	"time"

	"github.com/toolhost/toolhost/host/internal/screen"
)

const (
	// queueTimeout is how long input waits for the input before it to be taken.
	queueTimeout = 5 * time.Second
	// deliveryTimeout is how long a write waits to learn its outcome. After that
	// the program is only slow to read, and the text stays queued.
	deliveryTimeout = 2 * time.Second
)

var errStdinClosed = errors.New("the job's stdin is closed")

// input is a running job's stdin. The backend reads from it, and hosts write to it.
type input struct {
	*io.PipeReader
	pipe *io.PipeWriter
	// turn holds a token while a write is under way.
	turn chan struct{}
	// terminal is set if the program has one.
	terminal *screen.Screen
}

func newInput() *input {
	reader, writer := io.Pipe()
	return &input{PipeReader: reader, pipe: writer, turn: make(chan struct{}, 1)}
}

// WriteTo feeds the program. Once that has closed its stdin, writes fail.
func (in *input) WriteTo(program io.Writer) (int64, error) {
	defer in.Close()
	return io.Copy(program, in.PipeReader)
}

// take writes a host's input. A terminal cannot be closed, and gets Ctrl-D instead.
func (in *input) take(text []byte, thenClose bool) error {
	if in.terminal == nil {
		return in.write(text, thenClose)
	}
	if thenClose {
		text = append(text, '\x04')
	}
	return in.write(in.terminal.Keys(text), false)
}

// write queues text whole, behind any earlier text.
func (in *input) write(text []byte, thenClose bool) error {
	select {
	case in.turn <- struct{}{}:
	case <-time.After(queueTimeout):
		return errors.New("the program has not read the input before it")
	}
	delivered := make(chan error, 1)
	go func() {
		delivered <- in.deliver(text)
		if thenClose {
			_ = in.pipe.Close()
		}
		<-in.turn
	}()
	select {
	case err := <-delivered:
		return err
	case <-time.After(deliveryTimeout):
		return nil
	}
}

func (in *input) deliver(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	_, _ = in.pipe.Write(text)
	// An empty write returns when the reader comes back for more, which it does
	// only if the program took the text.
	if _, err := in.pipe.Write(nil); err != nil {
		return errStdinClosed
	}
	return nil
}

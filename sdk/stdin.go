package sdk

import (
	"errors"
	"io"
	"slices"

	"github.com/toolhost/toolhost/sdk/proto"
)

// inputReader hands the host's stdin chunks to a backend. A nil chunk is the end.
type inputReader struct {
	chunks chan []byte
	done   <-chan struct{}
	events *eventSender
	rest   []byte
	ended  bool
}

// receive reads the host's requests until it cancels or goes away.
func (r *inputReader) receive() {
	for {
		request, err := r.events.stream.Recv()
		if err != nil || request.GetCancel() {
			return
		}
		select {
		case r.chunks <- request.GetStdin():
		case <-r.done:
			return
		}
	}
}

// next waits for a chunk, and returns nil at the end.
func (r *inputReader) next() (chunk []byte) {
	if !r.ended {
		select {
		case chunk = <-r.chunks:
		case <-r.done:
		}
	}
	r.ended = len(chunk) == 0
	return chunk
}

func (r *inputReader) acknowledge() {
	_ = r.events.send(&proto.RunEvent{Event: &proto.RunEvent_StdinTaken{StdinTaken: true}})
}

func (r *inputReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		r.rest = r.next()
		if r.ended {
			return 0, io.EOF
		}
		r.acknowledge()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// WriteTo is what io.Copy uses. Unlike Read it sees each write's outcome, and so
// can tell the host when the program has closed its stdin.
func (r *inputReader) WriteTo(program io.Writer) (written int64, err error) {
	if len(r.rest) > 0 {
		n, err := program.Write(r.rest)
		written, r.rest = int64(n), nil
		if err != nil {
			return written, err
		}
	}
	for chunk := r.next(); !r.ended; chunk = r.next() {
		n, err := program.Write(chunk)
		written += int64(n)
		if err != nil {
			_ = r.events.send(&proto.RunEvent{Event: &proto.RunEvent_StdinClosed{StdinClosed: true}})
			return written, err
		}
		r.acknowledge()
	}
	return written, nil
}

var errStdinClosed = errors.New("the program has closed its stdin")

// feed sends the program its input. A reader that is an io.WriterTo learns from
// each write whether the program took it.
func (r *clientRun) feed() {
	_, _ = io.Copy(inputWriter{r}, r.streams.Stdin)
	_ = r.send(&proto.RunRequest{Request: &proto.RunRequest_CloseStdin{CloseStdin: true}})
}

// inputWriter is the program's stdin, as the host sees it.
type inputWriter struct{ run *clientRun }

func (w inputWriter) Write(input []byte) (written int, err error) {
	for chunk := range slices.Chunk(input, stdinChunkBytes) {
		_ = w.run.send(&proto.RunRequest{Request: &proto.RunRequest_Stdin{Stdin: chunk}})
		select {
		case taken := <-w.run.taken:
			if !taken {
				return written, errStdinClosed
			}
		case <-w.run.ctx.Done():
			return written, errStdinClosed
		}
		written += len(chunk)
	}
	return written, nil
}

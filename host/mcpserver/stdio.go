package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/host"
)

const (
	// lastWords lets the quick requests that came just before the end of input finish.
	lastWords = 250 * time.Millisecond
	// farewell bounds the wait for a client to take the results of cancelled calls.
	farewell = 3 * time.Second
)

// Serve serves one client, usually on os.Stdin and os.Stdout, until in ends or
// ctx does. Either cancels the calls in progress, and neither is an error.
// Nothing else may write to out. A read of in may outlast Serve.
func Serve(ctx context.Context, h *host.Host, in io.Reader, out io.Writer, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &stream{in: bufio.NewReader(in), out: out, open: map[jsonrpc.ID]bool{}, ended: make(chan error, 1), closed: make(chan struct{})}
	session, err := newServer(ctx, h, options).protocol.Connect(ctx, s, nil)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-s.closed:
		err = errors.New("the client stopped taking messages")
	case err = <-s.ended:
		s.drain(lastWords)
	}
	cancel()
	s.drain(farewell)
	go session.Close() // It waits for a read or write that may never end.
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// stream is a transport of one JSON message to a line. The SDK's own would end
// the session, and every call in it, at the first line that it cannot decode.
type stream struct {
	in *bufio.Reader
	// ended gets the error that ended the input.
	ended  chan error
	closed chan struct{}

	writing sync.Mutex // guards out
	out     io.Writer

	mu sync.Mutex // guards open
	// open has the requests without a response, and whether one is still wanted.
	open map[jsonrpc.ID]bool
}

func (s *stream) Connect(context.Context) (mcp.Connection, error) { return s, nil }

func (s *stream) SessionID() string { return "" }

// Close is called once, by the SDK.
func (s *stream) Close() error {
	close(s.closed)
	return nil
}

func (s *stream) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, err := s.readLine()
		if err != nil {
			s.ended <- err
			<-s.closed // Once it has the error, the SDK sends no more responses.
			return nil, err
		}
		if len(line) > maxMessageBytes {
			s.reject(nil, jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over %d bytes", maxMessageBytes))
			continue
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
			continue
		}
		message, err := jsonrpc.DecodeMessage(line)
		switch {
		case !json.Valid(line):
			s.reject(nil, jsonrpc.CodeParseError, "the line is not JSON; send one whole message to a line")
		case err != nil:
			s.reject(line, jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message, or is nested too deeply")
		case !s.admit(message):
			s.reject(line, jsonrpc.CodeInvalidRequest, fmt.Sprintf("%d requests are in progress; wait for one to end", maxRequests))
		default:
			return message, nil
		}
	}
}

// readLine returns the next line, or of a long one only enough to show that it is.
func (s *stream) readLine() (line []byte, err error) {
	for {
		part, more, err := s.in.ReadLine()
		if err != nil && len(line) == 0 {
			return nil, err
		}
		if len(line) <= maxMessageBytes {
			line = append(line, part...)
		}
		if !more {
			return line, nil
		}
	}
}

// admit notes a request or its cancellation, unless there are too many.
func (s *stream) admit(message jsonrpc.Message) bool {
	request, ok := message.(*jsonrpc.Request)
	if !ok {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var cancelled mcp.CancelledParams
	if request.IsCall() {
		if len(s.open) >= maxRequests {
			return false
		}
		s.open[request.ID] = true
	} else if request.Method == "notifications/cancelled" && json.Unmarshal(request.Params, &cancelled) == nil {
		if id, err := jsonrpc.MakeID(cancelled.RequestID); err == nil && s.open[id] {
			s.open[id] = false
		}
	}
	return true
}

// reject answers a line that the SDK will not see, under its ID if it has one.
func (s *stream) reject(line []byte, code int64, reason string) {
	var request struct {
		ID json.RawMessage `json:"id"`
	}
	_ = json.Unmarshal(line, &request)
	data, _ := json.Marshal(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   jsonrpc.Error   `json:"error"`
	}{"2.0", request.ID, jsonrpc.Error{Code: code, Message: reason}})
	_ = s.writeLine(data)
}

func (s *stream) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if response, ok := message.(*jsonrpc.Response); ok && !s.settle(response.ID) {
		return nil // Clients report a response to what they cancelled as a fault.
	}
	_, err = s.out.Write(append(data, '\n'))
	return err
}

func (s *stream) writeLine(data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, err := s.out.Write(append(data, '\n'))
	return err
}

// settle forgets a request, and says whether its response is wanted.
func (s *stream) settle(id jsonrpc.ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted, known := s.open[id]
	delete(s.open, id)
	return wanted || !known
}

// drain waits, at most for patience, until every request has had its response.
func (s *stream) drain(patience time.Duration) {
	for deadline := time.After(patience); !s.idle(); {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-s.closed:
			return
		case <-deadline:
			return
		}
	}
}

func (s *stream) idle() bool {
	if !s.writing.TryLock() {
		return false
	}
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open) == 0
}

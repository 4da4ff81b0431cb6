package sdk

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolhost/toolhost/sdk/proto"
)

// server serves a Backend over gRPC.
type server struct {
	proto.UnimplementedBackendServer
	backend   Backend
	hostAlive context.Context
	token     string
	// network is set by Describe, for a backend with the capability CarriesNetwork.
	network hostNetwork
	// concurrent is set by Describe, for a backend with that capability.
	concurrent atomic.Bool
	// running is held by each run: shared if the backend is concurrent.
	running sync.RWMutex
}

// awaitIdle gives the programs, which have been told to stop, the time to do so.
func (s *server) awaitIdle() {
	idle := make(chan struct{})
	go func() {
		s.running.Lock()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(2 * StopGrace):
	}
}

func (s *server) Describe(ctx context.Context, setup *proto.Setup) (*proto.Description, error) {
	description, err := s.backend.Describe(ctx, decodeSetup(setup))
	if err != nil {
		return nil, err
	}
	if at := slices.Index(description.Capabilities, CarriesNetwork); at >= 0 {
		s.network, err = dialNetwork(setup.GetNetworkSocket(), s.token)
		if err != nil {
			description.Capabilities = slices.Concat(description.Capabilities[:at], description.Capabilities[at+1:])
			description.Notes = append(description.Notes, "network: no host or port can be given, since the plugin cannot reach the host's socket: "+err.Error())
		}
	}
	s.concurrent.Store(slices.Contains(description.Capabilities, Concurrent))
	return encodeDescription(description), nil
}

func (s *server) Inspect(ctx context.Context, query *proto.Query) (*proto.Answer, error) {
	inspector, ok := s.backend.(Inspector)
	if !ok {
		return nil, status.Error(codes.Unimplemented, "the backend has no Inspect method")
	}
	files, err := inspector.Inspect(ctx, Query{convertAll[string](query.GetPaths()), query.GetDigests(), query.GetEntries()})
	if _, lost := errors.AsType[*LostError](err); lost {
		return nil, status.Error(codes.DataLoss, err.Error())
	}
	return encodeAnswer(files), err
}

func (s *server) Run(stream proto.Backend_RunServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetSpec() == nil {
		return errors.New("a run must begin with its spec")
	}
	events := &eventSender{stream: stream, announced: make(chan struct{})}
	exit, err := s.run(first.GetSpec(), events)

	end := &proto.End{ExitCode: int64(exit.Code), Signal: exit.Signal, Metadata: convertValues[[]byte](exit.Metadata), EndedLeftovers: exit.EndedLeftovers}
	end.Notes = convertAll[[]byte](exit.Notes)
	started := events.close()
	_, lost := errors.AsType[*LostError](err)
	_, stopped := errors.AsType[*StopError](err)
	switch {
	case lost:
		return status.Error(codes.DataLoss, err.Error())
	case started && stopped:
		return status.Error(codes.Aborted, err.Error())
	case started && err != nil:
		return err
	case err != nil:
		end = &proto.End{LaunchError: []byte(err.Error())}
	}
	if s.hostAlive.Err() != nil {
		return errors.New("the plugin was told to end, and stopped the program")
	}
	return stream.Send(&proto.RunEvent{Event: &proto.RunEvent_End{End: end}})
}

func (s *server) run(encoded *proto.Spec, events *eventSender) (Exit, error) {
	enter, leave := s.running.TryLock, s.running.Unlock
	if s.concurrent.Load() {
		enter, leave = s.running.TryRLock, s.running.RUnlock
	}
	if !enter() {
		return Exit{}, errors.New("this plugin process is busy with another program")
	}
	defer leave()

	spec := decodeSpec(encoded)
	ctx, cancel := context.WithCancel(s.hostAlive)
	defer cancel()
	if spec.Timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, spec.Timeout)
		defer cancel()
	}

	stdin := &inputReader{chunks: make(chan []byte, 1), done: ctx.Done(), events: events}
	go func() {
		defer cancel()
		stdin.receive()
	}()
	streams := Streams{Stdout: outputWriter{events, false}, Stderr: outputWriter{events, true}, Started: events.start, Network: s.network}
	if encoded.GetHasStdin() {
		streams.Stdin = stdin
	}
	if s.network != nil {
		defer s.network.flush()
	}
	return s.backend.Run(ctx, spec, streams)
}

// eventSender lets a backend's goroutines share one stream until Run returns.
type eventSender struct {
	mu      sync.Mutex // guards the fields below, and sending
	stream  proto.Backend_RunServer
	started bool
	closed  bool
	// announced is closed once the start has been sent.
	announced chan struct{}
}

func (e *eventSender) start(pid int) {
	e.mu.Lock()
	if !e.started {
		defer close(e.announced)
	}
	e.started = true
	e.mu.Unlock()
	_ = e.send(&proto.RunEvent{Event: &proto.RunEvent_Started{Started: &proto.Started{ProcessId: int64(pid)}}})
}

func (e *eventSender) send(event *proto.RunEvent) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return io.ErrClosedPipe
	}
	return e.stream.Send(event)
}

func (e *eventSender) close() (started bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	return e.started
}

type outputWriter struct {
	events *eventSender
	stderr bool
}

func (w outputWriter) Write(p []byte) (written int, err error) {
	// exec.Cmd copies output before Start returns, and so before Started can be
	// called. The wait is bounded for a backend that never calls it.
	select {
	case <-w.events.announced:
	case <-time.After(StopGrace):
	}
	for chunk := range slices.Chunk(p, chunkBytes) {
		event := &proto.RunEvent{Event: &proto.RunEvent_Stdout{Stdout: chunk}}
		if w.stderr {
			event.Event = &proto.RunEvent_Stderr{Stderr: chunk}
		}
		if err := w.events.send(event); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

package sdk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolhost/toolhost/sdk/proto"
)

// Client is a Backend that runs in a plugin process. It does not rely on the
// plugin: one that stalls or breaks the protocol is killed.
type Client struct {
	caller
	process *process
	plugin  *plugin.Client
	token   hostToken
	network networkServer
	// concurrent is set by Describe, for a backend with that capability.
	concurrent bool
}

// caller makes the calls of the Backend service, to a plugin or over a Connection.
type caller struct {
	service proto.BackendClient
	// next is the stream for the next run, opened ahead to shorten its start.
	next atomic.Pointer[clientRun]
}

// Alive reports whether the plugin process still runs.
func (c *Client) Alive() bool {
	select {
	case <-c.process.exited:
		return false
	default:
		return true
	}
}

// Close ends the plugin process and waits for it.
func (c *Client) Close() {
	if r := c.next.Swap(nil); r != nil {
		r.abandon(nil)
	}
	c.process.end()
	c.plugin.Kill()
	c.process.closeStdout()
	c.network.close()
}

// Describe implements Backend.
func (c *Client) Describe(ctx context.Context, setup Setup) (Description, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout+c.process.plugin.Patience)
	defer cancel()
	request := encodeSetup(setup)
	listener, err := listenForNetwork()
	if err != nil {
		return Description{}, err
	}
	if listener != nil {
		defer listener.Close()
		request.NetworkSocket = listener.Addr().String()
	}
	description, err := c.service.Describe(ctx, request)
	if status.Code(err) == codes.Unavailable { // This is the first call to need the connection.
		return Description{}, errors.New("the plugin process died, or nothing answers at the address in its handshake")
	} else if err != nil {
		return Description{}, plainError(err)
	}
	if slices.Contains(description.GetCapabilities(), string(CarriesNetwork)) {
		if err := c.network.accept(listener, c.token); err != nil {
			return Description{}, fmt.Errorf("the plugin declares the capability %q, but did not connect to the network socket: %w", CarriesNetwork, err)
		}
	}
	c.concurrent = slices.Contains(description.GetCapabilities(), string(Concurrent))
	return decodeDescription(description), nil
}

// Inspect implements Inspector. After a *LostError the plugin is dead.
func (c *Client) Inspect(ctx context.Context, query Query) ([]File, error) {
	files, err := c.inspect(ctx, query)
	if _, lost := errors.AsType[*LostError](err); lost {
		c.kill(0, true)
	}
	return files, err
}

// kill ends the plugin and the program with that ID. With tree, it ends all that the plugin started.
func (c *Client) kill(pid int, tree bool) {
	c.process.kill()
	<-c.process.exited
	killOrphans(c.process.cmd.Process.Pid, pid, tree)
}

// Run implements Backend. After any error but a *LaunchError the plugin is dead,
// unless it is Concurrent and has itself reported the failure of this one call.
// It calls Started and the two writers from the caller's goroutine.
func (c *Client) Run(ctx context.Context, spec Spec, streams Streams) (Exit, error) {
	c.network.use(streams.Network)
	defer c.network.use(nil)
	exit, pid, err := c.run(ctx, spec, streams)
	if _, launch := errors.AsType[*LaunchError](err); err == nil || launch {
		return exit, err
	}
	if !c.concurrent || !isReported(err) {
		c.kill(pid, spec.ProcessTree || c.concurrent)
	}
	return Exit{}, plainError(err)
}

// isReported reports whether err is one that a backend's Run returned, and no LostError.
func isReported(err error) bool {
	s, ok := status.FromError(err)
	return ok && (s.Code() == codes.Unknown || s.Code() == codes.Aborted)
}

// run also returns the program's ID. Its error may have gRPC's framing.
func (c *caller) run(ctx context.Context, spec Spec, streams Streams) (_ Exit, pid int, _ error) {
	r := c.next.Swap(nil)
	if r == nil {
		r = c.open()
	}
	defer r.abandon(nil)
	r.streams = streams
	specSent := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		patience := time.AfterFunc(2*StopGrace, func() { r.abandon(errors.New("the plugin did not answer when told to stop")) })
		defer patience.Stop()
		<-specSent
		_ = r.send(&proto.RunRequest{Request: &proto.RunRequest_Cancel{Cancel: true}})
		<-r.ctx.Done()
	})()

	r.unstarted = time.AfterFunc(startTimeout, func() { r.abandon(errors.New("the plugin did not start the program in time")) })
	defer r.unstarted.Stop()

	var exit Exit
	err := r.begin(spec)
	close(specSent)
	if err == nil {
		exit, err = r.receive()
	}
	if _, launch := errors.AsType[*LaunchError](err); err == nil || launch {
		if spare := c.next.Swap(c.open()); spare != nil {
			spare.abandon(nil)
		}
		return exit, r.pid, err
	}
	return Exit{}, r.pid, cmp.Or(context.Cause(r.ctx), err)
}

// clientRun is the host's end of one Run stream.
type clientRun struct {
	// ctx outlives the call's own, since a stopped program still has an end to report.
	ctx     context.Context
	abandon context.CancelCauseFunc

	sending sync.Mutex // is also held while stream and openErr are being set
	stream  proto.Backend_RunClient
	openErr error

	streams Streams
	// taken gets the answer to each stdin chunk: false if the program has closed its stdin.
	taken chan bool
	// unstarted gives up on a plugin that stalls before the launch.
	unstarted *time.Timer
	started   bool
	pid       int
}

// open begins to open a stream.
func (c *caller) open() *clientRun {
	r := &clientRun{taken: make(chan bool, 1)}
	r.ctx, r.abandon = context.WithCancelCause(context.Background())
	r.sending.Lock()
	go func() {
		defer r.sending.Unlock()
		r.stream, r.openErr = c.service.Run(r.ctx, grpc.ForceCodecV2(newEventCodec()))
	}()
	return r
}

func (r *clientRun) begin(spec Spec) error {
	// If the stream broke after it was opened, receive learns why.
	err := r.send(&proto.RunRequest{Request: &proto.RunRequest_Spec{Spec: encodeSpec(spec, r.streams.Stdin != nil)}})
	if r.openErr != nil || (err != nil && !errors.Is(err, io.EOF)) {
		return err
	}
	if r.streams.Stdin != nil {
		go r.feed()
	}
	return nil
}

func (r *clientRun) send(request *proto.RunRequest) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	if r.openErr != nil {
		return r.openErr
	}
	return r.stream.Send(request)
}

func (r *clientRun) receive() (Exit, error) {
	for {
		event, err := r.stream.Recv()
		if errors.Is(err, io.EOF) {
			return Exit{}, errors.New("the plugin ended the run without saying how the program ended")
		} else if err != nil {
			return Exit{}, err
		}
		switch end := event.GetEnd(); {
		case event.GetStdinTaken(), event.GetStdinClosed():
			select {
			case r.taken <- event.GetStdinTaken():
			default:
			}
		case event.GetStarted() != nil && !r.started:
			r.started, r.pid = true, int(event.GetStarted().GetProcessId())
			r.unstarted.Stop()
			r.streams.Started(r.pid)
		case len(end.GetLaunchError()) > 0 && !r.started:
			return Exit{}, &LaunchError{string(end.GetLaunchError())}
		case !r.started:
			return Exit{}, errors.New("the plugin broke the protocol: it reported output or an end before the start")
		case event.GetStarted() != nil || len(end.GetLaunchError()) > 0:
			return Exit{}, errors.New("the plugin broke the protocol: it reported the launch twice")
		case end != nil:
			return Exit{int(end.GetExitCode()), end.GetSignal(), convertValues[string](end.GetMetadata()), end.GetEndedLeftovers(), convertList(end.GetNotes())}, nil
		case len(event.GetStderr()) > 0:
			_, _ = r.streams.Stderr.Write(event.GetStderr())
		default:
			_, _ = r.streams.Stdout.Write(event.GetStdout())
		}
	}
}

// plainError drops gRPC's framing from an error's text.
func plainError(err error) error {
	s, ok := status.FromError(err)
	switch {
	case !ok:
		return err
	case s.Code() == codes.Unavailable:
		return errors.New("the plugin process died")
	case s.Code() == codes.Aborted:
		return &StopError{s.Message()}
	case s.Code() == codes.DataLoss:
		return &LostError{s.Message()}
	case s.Code() == codes.DeadlineExceeded:
		return errors.New("the plugin did not answer in time")
	default:
		return fmt.Errorf("the plugin failed: %s", s.Message())
	}
}

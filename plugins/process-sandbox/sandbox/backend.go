//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/network"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// maxAttempts bounds the tries to start one program.
	maxAttempts = 4
	// lingerTime is how long placeholders wait for a further call, which saves that a new sandbox.
	lingerTime = 100 * time.Millisecond
)

// Backend implements sdk.Backend. A process can have only one per policy.
type Backend struct {
	mu      sync.Mutex // guards the fields below, and is held for a whole call
	builder *builder   // nil unless the sandbox is available
	sandbox *sandbox   // nil if the next call has to build one
	// reservation keeps the placeholders of the last call, until linger releases them.
	reservation view.Reservation
	linger      *time.Timer
	// closing counts the sandboxes that are being taken apart.
	closing sync.WaitGroup
}

// Describe implements sdk.Backend. It builds one sandbox, to check that this
// machine supports it.
func (b *Backend) Describe(_ context.Context, setup sdk.Setup) (sdk.Description, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	description := sdk.Description{
		Name: name, TakesArgv: true, TakesCommand: true, Home: view.Home, Temp: view.Temp,
		Capabilities: []sdk.Capability{sdk.PathPatterns, sdk.ShowsStandIns, sdk.CallFiles, sdk.GivesTerminal},
	}
	if err := b.prepare(setup); err != nil {
		b.release()
		description.Unavailable = withAdvice(err).Error()
		return description, nil
	}
	b.releaseSoon()
	description.Enforcement = b.builder.enforcement()
	description.Notes = append(b.sandbox.newWatch().Notes(), b.builder.notes()...)
	if b.builder.gateway != nil {
		description.Capabilities = append(description.Capabilities, sdk.CarriesNetwork)
	}
	description.Notes = append(description.Notes, b.builder.gatewayNotes()...)
	return description, nil
}

func (b *Backend) prepare(setup sdk.Setup) (err error) {
	b.builder, err = newBuilder(setup)
	if err != nil {
		return err
	}
	return retry(func() error {
		// The files are looked at while a new keeper sets its machine up.
		var files *view.View
		var planErr error
		var planning sync.WaitGroup
		planning.Go(func() { files, planErr = b.reserve(sdk.Files{}) })
		err := b.builder.machine.join()
		planning.Wait()
		if err := cmp.Or(planErr, err); err != nil {
			return err
		}
		b.sandbox, err = b.builder.build(files)
		if errors.Is(err, errNoConnects) {
			b.builder.closeGateway()
			b.builder.noGateway = err
			b.sandbox, err = b.builder.build(files)
		}
		return err
	})
}

// retry repeats an attempt in which a process of the sandbox failed before any
// program started. Another call may have killed it, or a file may have gone since
// the view was planned.
func retry(attempt func() error) (err error) {
	for n := range maxAttempts {
		time.Sleep(time.Duration(n*n) * 5 * time.Millisecond) // A killed keeper takes a moment to end.
		err = attempt()
		_, stepFailed := errors.AsType[*script.Error](err)
		if !stepFailed && !errors.Is(err, script.ErrClosed) {
			break
		}
	}
	return err
}

// Run implements sdk.Backend.
func (b *Backend) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.builder == nil {
		return sdk.Exit{}, errors.New("the sandbox is not available")
	}
	defer b.releaseSoon()
	ports, err := network.Listen(spec.Ports, spec.SparePorts, b.builder.machine)
	if err != nil {
		return sdk.Exit{}, err
	}
	defer ports.Close()
	b.builder.host.Use(streams.Network)
	defer b.builder.host.Use(nil)
	var c *call
	err = retry(func() (err error) {
		c, err = b.start(spec, streams.Stdin != nil)
		return err
	})
	if err != nil {
		return sdk.Exit{}, err
	}
	ports.Serve(b.builder.machine.socket, streams.Network)
	exit, err := c.attend(ctx, streams)
	if !b.sandbox.reusable() || spec.Files.FreshHome {
		b.discard()
	}
	exit.Metadata = map[string]string{"landlock_abi": strconv.Itoa(b.builder.landlock)}
	return exit, err
}

// start starts the program in the last call's sandbox if that is still right, or
// else in a new one.
func (b *Backend) start(spec sdk.Spec, hasStdin bool) (_ *call, err error) {
	if b.builder.mountsChanged() {
		b.discard()
	}
	files, err := b.reserve(spec.Files)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.discard()
		}
	}()
	if b.sandbox == nil || !b.sandbox.files.Equal(files) {
		b.discard()
		b.sandbox, err = b.builder.build(files)
		if err != nil {
			return nil, fmt.Errorf("set up the sandbox: %w", withAdvice(err))
		}
	}
	c := &call{sandbox: b.sandbox}
	return c, c.launch(spec, hasStdin)
}

// reserve returns the view for a call, with placeholders at its vacant protected paths.
func (b *Backend) reserve(files sdk.Files) (*view.View, error) {
	if b.linger != nil {
		b.linger.Stop()
		b.linger = nil
	}
	return b.builder.files.For(files).Reserve(&b.reservation)
}

func (b *Backend) releaseSoon() {
	if len(b.reservation) == 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(lingerTime, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.linger == timer {
			b.discard()
			b.releasePlaceholders()
		}
	})
	b.linger = timer
}

func (b *Backend) releasePlaceholders() {
	b.reservation.Release()
	b.reservation, b.linger = nil, nil
}

// discard ends the sandbox. Nobody waits while the kernel takes its mounts apart.
func (b *Backend) discard() {
	if b.sandbox != nil {
		b.closing.Go(b.sandbox.close)
		b.sandbox = nil
	}
}

// Close ends the backend's processes.
func (b *Backend) Close() error {
	// A call that is still stuck here dies with this process.
	for deadline := time.Now().Add(time.Second); !b.mu.TryLock(); time.Sleep(100 * time.Microsecond) {
		if time.Now().After(deadline) {
			return unix.EBUSY
		}
	}
	defer b.mu.Unlock()
	b.release()
	return nil
}

func (b *Backend) release() {
	b.discard()
	b.releasePlaceholders()
	if b.builder != nil {
		b.builder.closeGateway()
		b.builder.machine.leave()
		b.builder = nil
	}
	b.closing.Wait()
}

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// tidyDelay lets a result reach the host before its cell is taken apart and
	// the next one is built.
	tidyDelay = time.Millisecond
	// firstRestockDelay lets a host that makes only one call end without a second cell.
	firstRestockDelay = 12 * time.Millisecond
)

// Backend implements sdk.Backend. A process can have only one per policy.
type Backend struct {
	mu      sync.Mutex // guards the fields below, and is held for a whole call
	site    *site      // nil unless the sandbox is available
	spare   *cell
	restock *time.Timer
	ending  sync.WaitGroup
}

// Describe implements sdk.Backend. Building the first cell is its trial.
func (b *Backend) Describe(_ context.Context, setup sdk.Setup) (sdk.Description, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	description := sdk.Description{
		Name: name, TakesArgv: true, TakesCommand: true, Home: view.Home, Temp: view.Temp,
		Capabilities: []sdk.Capability{sdk.PathPatterns},
	}
	site, err := newSite(setup)
	if err == nil {
		b.spare, err = site.newSpare()
	}
	if err != nil {
		description.Unavailable = diagnose(err)
		return description, nil
	}
	b.site = site
	description.Enforcement = site.enforcement()
	return description, nil
}

// Run implements sdk.Backend.
func (b *Backend) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.site == nil {
		return sdk.Exit{}, errors.New("the sandbox is not available")
	}
	discardDelay, restockDelay := time.Duration(0), firstRestockDelay
	if b.restock != nil {
		b.restock.Stop()
		discardDelay, restockDelay = tidyDelay, tidyDelay
	}
	defer func() { b.restock = time.AfterFunc(restockDelay, b.buildSpare) }()

	if b.site.mountsChanged() && b.spare != nil {
		b.discard(b.spare, 0)
		b.spare = nil
	}
	files, reservation, err := b.site.files.Reserve()
	if err != nil {
		return sdk.Exit{}, err
	}
	defer reservation.Release()
	c, err := b.launch(files, spec, streams.Stdin != nil)
	if err != nil {
		return sdk.Exit{}, err
	}
	defer b.discard(c, discardDelay)
	exit, err := c.attend(ctx, files, streams)
	exit.Metadata = map[string]string{"landlock_abi": strconv.Itoa(b.site.landlock)}
	return exit, err
}

// launch starts the program in the spare cell if that is still good, else in a new one.
func (b *Backend) launch(files *view.View, spec sdk.Spec, stdin bool) (*cell, error) {
	c := b.spare
	b.spare = nil
	if c != nil && !c.files.Equal(files) {
		b.discard(c, 0)
		c = nil
	}
	for {
		var err error
		spare := c != nil
		if !spare {
			if c, err = b.site.newCell(files); err != nil {
				return nil, fmt.Errorf("set up the sandbox: %s", diagnose(err))
			}
		}
		if err = c.launch(spec, stdin); err == nil {
			return c, nil
		}
		b.discard(c, 0)
		if c = nil; !spare || !errors.Is(err, errCellDied) {
			return nil, err
		}
	}
}

func (b *Backend) buildSpare() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.site != nil && b.spare == nil {
		b.spare, _ = b.site.newSpare() // the next call meets the error itself
	}
}

// discard ends a cell. Nobody waits while the kernel takes its mounts apart.
func (b *Backend) discard(c *cell, delay time.Duration) {
	b.ending.Go(func() {
		time.Sleep(delay)
		c.close()
	})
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
	if b.spare != nil {
		b.discard(b.spare, 0)
	}
	b.site, b.spare = nil, nil
	b.ending.Wait()
	return nil
}

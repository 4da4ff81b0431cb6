// Package remote is the backend of a node block. It starts a command whose stdin and
// stdout lead to `toolhost node`, and passes every call over that one connection.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

const defaultStartTimeout = 2 * time.Minute

// notCarried are the capabilities that need the host's own machine.
var notCarried = []sdk.Capability{sdk.CarriesNetwork, sdk.CallFiles, sdk.ShowsStandIns}

// Backend implements sdk.Backend and sdk.Inspector. Its config may have a start_timeout.
// It never connects twice: the host replaces a plugin that has lost its node.
type Backend struct {
	Command []string

	pipe atomic.Pointer[pipe]
	node *sdk.Connection
}

// Describe implements sdk.Backend. A node that cannot be reached is Unavailable.
func (b *Backend) Describe(ctx context.Context, setup sdk.Setup) (sdk.Description, error) {
	patience, err := time.ParseDuration(cmp.Or(setup.Config["start_timeout"], defaultStartTimeout.String()))
	if err != nil {
		return sdk.Description{}, fmt.Errorf("start_timeout: %w", err)
	}
	if len(b.Command) == 0 {
		return sdk.Description{}, errors.New("its arguments must be a command that leads to `toolhost node`")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	description, err := b.connect(ctx, setup)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it did not answer within %s; if it needs longer, raise the node's start_timeout%s", patience, b.pipe.Load().lastWords())
	}
	if err != nil {
		description = sdk.Description{Unavailable: err.Error()}
	}
	description.Name = "remote"
	description.Capabilities = slices.DeleteFunc(description.Capabilities, func(c sdk.Capability) bool { return slices.Contains(notCarried, c) })
	return description, nil
}

func (b *Backend) connect(ctx context.Context, setup sdk.Setup) (sdk.Description, error) {
	p := newPipe(b.Command)
	b.pipe.Store(p)
	if err := p.open(ctx); err != nil {
		return sdk.Description{}, err
	}
	node, err := sdk.Connect(p)
	if err != nil {
		return sdk.Description{}, err
	}
	b.node = node
	// The node has no use for where the host keeps its state.
	setup.PrivateDir, setup.Config = "", nil
	description, err := node.Describe(ctx, setup)
	return description, b.explain(err)
}

// Run implements sdk.Backend.
func (b *Backend) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	started := streams.Started
	streams.Started = func(int) { started(0) } // The node's IDs mean nothing here.
	exit, err := b.node.Run(ctx, spec, streams)
	return exit, b.explain(err)
}

// Inspect implements sdk.Inspector.
func (b *Backend) Inspect(ctx context.Context, query sdk.Query) ([]sdk.File, error) {
	files, err := b.node.Inspect(ctx, query)
	return files, b.explain(err)
}

// explain adds to a lost connection what is known of its cause.
func (b *Backend) explain(err error) error {
	if _, lost := errors.AsType[*sdk.LostError](err); !lost {
		return err
	}
	p := b.pipe.Load()
	if p.gaveUp.Load() {
		return &sdk.LostError{Message: "it stopped answering"}
	}
	if p.endsWithin(lastWordsTime) {
		return &sdk.LostError{Message: p.ending()}
	}
	return err
}

// Close ends the command, which ends the node.
func (b *Backend) Close() error {
	if p := b.pipe.Load(); p != nil {
		p.end()
	}
	return nil
}

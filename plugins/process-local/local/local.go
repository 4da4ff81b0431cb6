// Package local is the local_spawn backend: it runs argv as the host's user,
// with no confinement.
package local

import (
	"context"
	"errors"

	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/spawn"
)

// Backend implements sdk.Backend.
type Backend struct{}

// Describe implements sdk.Backend.
func (Backend) Describe(context.Context, sdk.Setup) (sdk.Description, error) {
	return sdk.Description{Name: "local_spawn", TakesArgv: true, Enforcement: spawn.Enforcement, Capabilities: spawn.Capabilities}, nil
}

// Run implements sdk.Backend.
func (Backend) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	if spec.Command != "" {
		return sdk.Exit{}, errors.New("local_spawn takes argv, not command text")
	}
	return spawn.Run(ctx, spec, streams)
}

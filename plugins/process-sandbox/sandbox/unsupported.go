//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"runtime"

	"github.com/toolhost/toolhost/sdk"
)

const unsupported = name + " needs Linux on amd64 or arm64, and this is " + runtime.GOOS + " on " + runtime.GOARCH +
	`; run toolhost in a Linux virtual machine, or go without confinement: backend = "local_spawn" and required_confinement = "baseline"`

// Backend implements sdk.Backend.
type Backend struct{}

// Describe implements sdk.Backend.
func (*Backend) Describe(context.Context, sdk.Setup) (sdk.Description, error) {
	return sdk.Description{Name: name, TakesArgv: true, TakesCommand: true, Unavailable: unsupported}, nil
}

// Run implements sdk.Backend.
func (*Backend) Run(context.Context, sdk.Spec, sdk.Streams) (sdk.Exit, error) {
	return sdk.Exit{}, errors.New(unsupported)
}

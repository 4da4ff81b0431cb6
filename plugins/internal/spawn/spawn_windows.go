package spawn

import (
	"context"
	"errors"

	"github.com/toolhost/toolhost/sdk"
)

// Run refuses: there is no Windows launcher.
func Run(context.Context, sdk.Spec, sdk.Streams) (sdk.Exit, error) {
	return sdk.Exit{}, errors.ErrUnsupported
}

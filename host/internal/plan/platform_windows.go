package plan

import (
	"errors"

	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/internal/wincmd"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// checkPlatform refuses a spec that Windows cannot be given unchanged.
func checkPlatform(spec sdk.Spec) *Refusal {
	_, err := wincmd.Build(spec, environ.CmdExe())
	switch {
	case errors.Is(err, wincmd.ErrTooLong):
		return &Refusal{evidence.CodeLimitExceeded, "platform", err.Error()}
	case err != nil:
		return &Refusal{evidence.CodeInvalidRequest, "platform", err.Error()}
	}
	return nil
}

package host

import (
	"errors"

	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/internal/wincmd"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// checkPlatform refuses a spec that Windows cannot be given unchanged.
func checkPlatform(spec sdk.Spec) *refusal {
	switch _, err := wincmd.Build(spec, environ.CmdExe()); {
	case errors.Is(err, wincmd.ErrTooLong):
		return &refusal{evidence.CodeLimitExceeded, "platform", err.Error()}
	case err != nil:
		return &refusal{evidence.CodeInvalidRequest, "platform", err.Error()}
	}
	return nil
}

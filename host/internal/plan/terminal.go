package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/screen"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// addTerminal gives a run a terminal if the call asks for one, or refuses if the backend has none.
func addTerminal(p *Plan, spec *sdk.Spec, backend node.Posture) *Refusal {
	if !p.Terminal {
		return nil
	}
	if backend.Failure == nil && !slices.Contains(backend.Capabilities, sdk.GivesTerminal) {
		return &Refusal{evidence.CodeInvalidRequest, "process.backend", fmt.Sprintf(
			"the backend cannot give a terminal, since it lacks the capability %q; start the job without one", sdk.GivesTerminal)}
	}
	spec.Terminal = sdk.Terminal{Columns: screen.Columns, Rows: screen.Rows}
	if _, chosen := p.Target.Overrides["TERM"]; !chosen {
		spec.Environment = slices.DeleteFunc(spec.Environment, func(variable string) bool { return strings.HasPrefix(variable, "TERM=") })
		spec.Environment = append(spec.Environment, "TERM="+screen.Type)
	}
	return nil
}

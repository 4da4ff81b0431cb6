package plan

import (
	"fmt"
	"slices"

	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// checkNetwork refuses a run whose hosts or ports the backend cannot give.
func checkNetwork(run Run, backend node.Posture) *Refusal {
	if len(run.Access.Hosts)+len(run.Access.Ports) == 0 || backend.Failure != nil || slices.Contains(backend.Capabilities, sdk.CarriesNetwork) {
		return nil
	}
	return &Refusal{evidence.CodeConfinementUnavailable, "sandbox.hosts", fmt.Sprintf(
		"the backend cannot give hosts or ports, since it lacks the capability %q; see `toolhost status`, update the plugin, or do without them", sdk.CarriesNetwork)}
}

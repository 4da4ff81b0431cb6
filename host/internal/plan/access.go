package plan

import (
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// policyAccess returns the hosts and ports that every call has.
func (pl *Planner) policyAccess() governance.Access {
	return governance.Access{Hosts: pl.policy.Network.Hosts, Ports: pl.policy.Network.Ports}
}

// checkNetwork refuses a run whose hosts or ports the backend cannot give.
func checkNetwork(run Run, _ node.Posture) *Refusal {
	if len(run.Access.Hosts)+len(run.Access.Ports) == 0 {
		return nil
	}
	return &Refusal{evidence.CodeConfinementUnavailable, "sandbox.hosts", "the backend cannot connect a program to hosts or publish its ports"}
}

package host

import (
	"context"
	"slices"
	"sync"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/sdk"
)

// NodeStatus is the posture of one node.
type NodeStatus struct {
	Name string `json:"name"`
	// Available says that it can be reached, and that Applied meets Required.
	Available         bool                   `json:"available"`
	UnavailableReason string                 `json:"unavailable_reason,omitempty"`
	Applied           governance.Confinement `json:"confinement_applied"`
	Required          governance.Confinement `json:"required_confinement"`
	Enforcement       governance.Enforcement `json:"enforcement"`
	Root              string                 `json:"root,omitempty"`
	// Terminals says that a job can have one, and Guards that changes to guarded files
	// are taken back. Access and Undo are false, since no node has them.
	Terminals bool `json:"terminals"`
	Guards    bool `json:"guards"`
	Access    bool `json:"access"`
	Undo      bool `json:"undo"`
	// Notes are the node's own words.
	Notes []string `json:"notes,omitempty"`
}

// Nodes connects to all the profile's nodes at once, and reports on each.
func (h *Host) Nodes(ctx context.Context) []NodeStatus {
	s, done := h.use()
	defer done()
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	statuses := make([]NodeStatus, len(s.nodes))
	var asking sync.WaitGroup
	for i, name := range s.nodes {
		asking.Go(func() { statuses[i] = s.nodeStatus(ctx, name) })
	}
	asking.Wait()
	return statuses
}

func (s *snapshot) nodeStatus(ctx context.Context, name string) NodeStatus {
	line := s.pipeline.Filter.Line
	status := NodeStatus{Name: name, Applied: governance.Baseline, Required: s.policy.RequiredOn(name), Enforcement: launcher.NothingEnforced()}
	if !slices.Contains(s.nodes, name) {
		status.UnavailableReason = "the profile does not list node " + name
		return status
	}
	there, err := s.node.Visit(ctx, name, "", "")
	if err != nil {
		status.UnavailableReason = line("node " + name + " is not available: " + err.Error())
		return status
	}
	posture := there.Posture(ctx, governance.ToolRun)
	status.Available, status.UnavailableReason = posture.Unfit == "", line(posture.Unfit)
	status.Applied, status.Enforcement, status.Root = posture.Confinement, posture.Confirmed, line(posture.Machine.Root)
	status.Terminals, status.Guards = slices.Contains(posture.Capabilities, sdk.GivesTerminal), slices.Contains(posture.Capabilities, sdk.GuardsFiles)
	if !s.policy.Process.UseProcessTree {
		status.Enforcement.ProcessTreeCleanup = governance.NotEnforced
	}
	status.Notes = s.lines(posture.Notes[:min(len(posture.Notes), maxBackendNotes)])
	return status
}

// statusOnNode is the Status of a policy whose calls all run on nodes.
func (s *snapshot) statusOnNode(ctx context.Context) Status {
	there := s.nodeStatus(ctx, s.policy.Process.Node)
	status := Status{
		HardeningProfile: s.policy.HardeningProfile, Backend: "remote", Node: there.Name,
		Applied: there.Applied, Available: there.Available, Required: there.Required, UnavailableReason: there.UnavailableReason,
		Enforcement: there.Enforcement, Notes: there.Notes,
	}
	if there.Enforcement.Filesystem == governance.Enforced {
		status.Writable = []string{there.Root}
	}
	return status
}

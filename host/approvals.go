package host

import (
	"context"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/consent"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/internal/trust"
)

// Approvals are the open questions and standing grants in a host's state folder.
// Its methods are for people and the embedding program: never let a model reach them.
type Approvals struct{ host *Host }

// Approvals returns the approvals of every host and session that shares this state folder.
func (h *Host) Approvals() *Approvals { return &Approvals{h} }

// List returns the approvals that have not expired.
func (a *Approvals) List() ([]approval.Record, error) {
	s, done := a.host.use()
	defer done()
	return s.pipeline.Consent.List()
}

// Get returns one approval, as named by a result's ApprovalID.
func (a *Approvals) Get(id string) (approval.Record, error) {
	s, done := a.host.use()
	defer done()
	return s.pipeline.Consent.Get(id)
}

// Answer answers a pending approval. Once it is approved, the same call runs.
func (a *Approvals) Answer(id string, answer approval.Answer) error {
	s, done := a.host.use()
	defer done()
	return s.pipeline.Consent.Answer(id, answer)
}

// Revoke withdraws an approval or a standing grant. by says who did, for the audit log.
func (a *Approvals) Revoke(id, by string) error {
	s, done := a.host.use()
	defer done()
	return s.pipeline.Consent.Revoke(id, by)
}

// Wait returns nil once a pending approval has been answered, here or by another
// process. It fails if the approval expires or is gone, or if ctx ends.
func (a *Approvals) Wait(ctx context.Context, id string) error {
	s, done := a.host.use()
	defer done()
	return s.pipeline.Consent.Wait(ctx, id)
}

// Project is a policy that this user has obeyed, as config.Find noted it.
type Project struct {
	config.Location
	// Approvals are the IDs that its state folder knows, pending or not.
	Approvals []string
}

// Projects lists this user's projects. It loads no policy.
func Projects() (all []Project) {
	for _, l := range trust.Locations() {
		ids := append(consent.IDs(l.StateDir), changes.HeldIDs(node.RecordDir(l.StateDir))...)
		all = append(all, Project{config.Location(l), ids})
	}
	return all
}

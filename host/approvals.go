package host

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/approvals"
	"github.com/toolhost/toolhost/redaction"
)

// Approvals are the open questions and standing grants in a host's state folder.
// Its methods are for people and the embedding program: never let a model reach them.
type Approvals struct {
	store        approvals.Store
	auditor      auditor
	redactor     *redaction.Redactor
	approver     approval.Approver
	timeout      time.Duration
	policyDigest string
}

// Approvals returns the approvals of every host that shares this state folder.
func (h *Host) Approvals() *Approvals { return h.approvals }

// List returns the approvals that have not expired.
func (a *Approvals) List() ([]approval.Record, error) {
	entries, err := a.store.Find("")
	records := []approval.Record{}
	for _, entry := range entries {
		if !entry.Expired() && entry.State != approval.Denied {
			records = append(records, entry.Record)
		}
	}
	return records, err
}

// Get returns one approval, as named by a result's ApprovalID.
func (a *Approvals) Get(id string) (approval.Record, error) {
	entry, err := a.store.Get(id)
	return entry.Record, err
}

var (
	errExpired  = errors.New("the approval has expired; make the call again to ask anew")
	errAnswered = errors.New("the approval has been answered already")
)

// Answer answers a pending approval. Once it is approved, the same call runs.
func (a *Approvals) Answer(id string, answer approval.Answer) error {
	return a.change(id, func(entry approvals.Entry) error {
		if entry.Expired() {
			return errExpired
		} else if entry.State != approval.Pending {
			return errAnswered
		}
		kind := audit.ApprovalGranted
		entry.Request, entry.State, entry.Expires = entry.Kept, approval.Approved, time.Now().Add(a.timeout).UTC()
		if !answer.Approved {
			kind, entry.State = audit.ApprovalDenied, approval.Denied
		} else if answer.For > 0 {
			entry.State, entry.Expires = approval.Granted, time.Now().Add(answer.For).UTC()
		}
		if err := a.record(kind, entry, cmp.Or(answer.By, "approver")); err != nil {
			return err
		}
		return a.store.Put(entry)
	})
}

// Revoke withdraws an approval or a standing grant. by says who did, for the audit log.
func (a *Approvals) Revoke(id, by string) error {
	return a.change(id, func(entry approvals.Entry) error {
		// Removal comes first: a failing audit sink must not keep a grant alive.
		if err := a.store.Remove(entry); err != nil {
			return err
		}
		return a.record(audit.ApprovalRevoked, entry, by)
	})
}

func (a *Approvals) change(id string, change func(approvals.Entry) error) error {
	return a.store.Change(func() error {
		entry, err := a.store.Get(id)
		if err != nil {
			return err
		}
		return change(entry)
	})
}

var errUnaudited = errors.New("the audit record could not be written")

func (a *Approvals) record(kind audit.Kind, entry approvals.Entry, by string) error {
	entry.Request = entry.Kept
	event := audit.Event{
		Time: time.Now().UTC(), Kind: kind, Tool: entry.Tool, Profile: entry.Profile, Provenance: entry.Provenance,
		Gate: entry.Gate, MatchTarget: entry.MatchTarget, ApprovalID: entry.ID, OperationID: entry.Job,
		Backend: entry.Backend, Executable: entry.Executable, Arguments: entry.Arguments, Command: entry.Command,
		Workdir: entry.Workdir, Overrides: entry.Overrides,
	}
	if by != "" {
		event.By = a.redactor.QuoteForRecord(by)
	}
	if entry.State == approval.Granted {
		event.Until = entry.Expires
	}
	if err := a.auditor.record(event); err != nil {
		return fmt.Errorf("%w: %w", errUnaudited, err)
	}
	return nil
}

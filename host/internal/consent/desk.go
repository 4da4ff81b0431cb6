// Package consent is all of approval: it asks about a plan, keeps the questions
// and standing grants in the state folder, and takes people's answers.
//
// A call that needs approval obtains a Ticket, waits for its turn, and redeems the
// ticket just before its launch. Until then the approval can expire or be revoked.
package consent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/history"
	"github.com/toolhost/toolhost/host/internal/journal"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/internal/workspace"
)

// answerPoll is how often a wait looks for an answer that another process gave.
const answerPoll = 200 * time.Millisecond

var (
	errExpired   = errors.New("the approval has expired; make the call again to ask anew")
	errAnswered  = errors.New("the approval has been answered already")
	errUnaudited = errors.New("the audit record could not be written")
)

// Desk handles one host's approvals. It is safe for concurrent use.
type Desk struct {
	store store
	kept  Kept
	// approver may be nil. Questions are then left in the store.
	approver     approval.Approver
	timeout      time.Duration
	policyDigest string
	root         string
	// hasFile says that the policy has a file, by which the command line can find it.
	hasFile   bool
	workspace *workspace.Workspace
	journal   *journal.Journal
	filter    *mask.Filter
	// history has the held changes to guarded files, which are answered like questions.
	history *history.History
}

// NewDesk returns the desk for a policy, whose files are in files.
func NewDesk(policy *config.Policy, approver approval.Approver, files *workspace.Workspace, changes *history.History) *Desk {
	return &Desk{
		store: storeIn(policy.StateDir), kept: NewKept(policy), approver: approver,
		timeout: policy.Approval.Timeout, policyDigest: policy.Digest(), hasFile: policy.File != "",
		root: policy.Process.Root, workspace: files, journal: changes.Journal, filter: changes.Filter, history: changes,
	}
}

// List returns the approvals that have not expired.
func (d *Desk) List() ([]approval.Record, error) {
	entries, err := d.store.find("")
	kept, keptErr := d.kept.store.find(d.kept.key)
	records := []approval.Record{}
	for _, e := range entries {
		if !e.expired() && e.State != approval.Denied {
			records = append(records, e.Record)
		}
	}
	for _, e := range kept {
		records = append(records, e.Record)
	}
	return append(records, d.history.Held("")...), errors.Join(err, keptErr)
}

// Get returns one approval.
func (d *Desk) Get(id string) (approval.Record, error) {
	if held := d.held(id); held != nil {
		return held.Record, nil
	}
	e, err := d.get(id)
	return e.Record, err
}

// held returns the held change with an ID as an entry, or nil.
func (d *Desk) held(id string) *entry {
	records := d.history.Held(id)
	if id == "" || len(records) == 0 {
		return nil
	}
	return &entry{Record: records[0], Kept: records[0].Request}
}

// answerHeld applies a held change, or else drops it.
func (d *Desk) answerHeld(held entry, apply bool, by string) error {
	if apply {
		return d.history.Apply(held.ID, func() error { return d.record(audit.ApprovalGranted, held, by) })
	}
	if err := d.record(audit.ApprovalDenied, held, by); err != nil {
		return err
	}
	return d.history.Recorder.Discard(held.ID)
}

// Wait returns nil once an approval has been answered. It fails if the approval
// expires or is gone, or if ctx ends.
func (d *Desk) Wait(ctx context.Context, id string) error {
	for {
		e, err := d.get(id)
		switch {
		case err != nil || e.State != approval.Pending:
			return err
		case e.expired():
			return errExpired
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(answerPoll, time.Until(e.Expires))):
		}
	}
}

// Answer answers a pending approval.
func (d *Desk) Answer(id string, answer approval.Answer) error {
	by, always := cmp.Or(answer.By, "approver"), answer.Approved && answer.Always
	held, byCommand := d.held(id), answer.Approved && answer.Commands
	switch {
	case byCommand && held != nil:
		return errNoCommands
	case always && (answer.For > 0 || byCommand):
		return errTwoSpans
	case always && held != nil:
		return errNoAccess
	case held != nil:
		return d.answerHeld(*held, answer.Approved, by)
	}
	if _, err := d.kept.store.get(id); err == nil {
		return errAnswered
	}
	return d.change(id, func(e entry) error {
		if e.expired() {
			return errExpired
		}
		if e.State != approval.Pending {
			return errAnswered
		}
		if e.OnlyOnce && answer.Approved && (byCommand || answer.For > 0) {
			return errOnlyOnce
		}
		if byCommand && len(e.Scope.Commands) == 0 {
			return errNoCommands
		}
		e.narrow(byCommand)
		if always {
			return d.keep(e, by)
		}
		kind, lasts := audit.ApprovalGranted, d.timeout
		switch {
		case !answer.Approved:
			kind, e.State = audit.ApprovalDenied, approval.Denied
		case answer.For > 0:
			e.State, lasts = approval.Granted, answer.For
		case byCommand:
			e.State, lasts = approval.Granted, approval.SessionSpan
		default:
			e.State = approval.Approved
		}
		e.Request, e.Expires = e.Kept, time.Now().Add(lasts).UTC()
		if err := d.record(kind, e, by); err != nil {
			return err
		}
		return d.store.put(e)
	})
}

// Revoke withdraws an approval, a standing grant or kept access.
func (d *Desk) Revoke(id, by string) error {
	if held := d.held(id); held != nil {
		return d.answerHeld(*held, false, by)
	}
	return d.store.change(func() error {
		e, err := d.get(id)
		if err != nil {
			return err
		}
		// Removal comes first: a failing audit sink must not keep a grant alive.
		if err := errors.Join(d.kept.store.removeID(id), d.store.removeID(id)); err != nil {
			return err
		}
		return d.record(audit.ApprovalRevoked, e, by)
	})
}

// change calls work with the entry that has an ID, and the store locked.
func (d *Desk) change(id string, work func(entry) error) error {
	return d.store.change(func() error {
		e, err := d.store.get(id)
		if err != nil {
			return err
		}
		return work(e)
	})
}

func (d *Desk) record(kind audit.Kind, e entry, by string) error {
	event := d.journal.Event(kind, e.Kept)
	if by != "" {
		event.By = d.filter.Redactor().QuoteForRecord(by)
	}
	event.Always = e.State == approval.Always
	if e.State == approval.Granted {
		event.Until, event.Commands = e.Expires, e.Kept.Commands
	}
	if err := d.journal.Record(event); err != nil {
		return fmt.Errorf("%w: %w", errUnaudited, err)
	}
	return nil
}

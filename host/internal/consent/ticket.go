package consent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/panics"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Ticket stands for the approval of one call. The zero value is that of a call
// that needs none.
type Ticket struct {
	// ID is the approval's.
	ID string
	// held says that the question was put for this call alone, while it waited.
	held bool
}

// Obtain finds a stored approval for a plan, or asks for one. Unless it refuses,
// the ticket must go to Redeem or Drop. With a refusal it still names the approval.
func (d *Desk) Obtain(ctx context.Context, p *plan.Plan) (Ticket, *plan.Refusal) {
	question := d.question(p)
	if grant, ok := d.grantFor(question); ok {
		return Ticket{ID: grant.ID}, nil
	}
	question.Files = d.fingerprint(p)
	var e entry
	asked := false
	err := d.store.change(func() (err error) {
		e, err = d.claim(question)
		if err != nil || e.ID != "" {
			return err
		}
		e, asked = question, true
		return d.post(e)
	})
	ticket := Ticket{ID: e.ID, held: asked && e.Held}
	if err == nil && ticket.held {
		e, err = d.await(ctx, e)
	}
	refusal := d.refusalFor(question.Request, e, err)
	if ctx.Err() != nil {
		refusal = plan.Cancelled()
	}
	if refusal != nil {
		d.Drop(ticket)
	}
	return ticket, refusal
}

// Redeem uses a ticket up, for the plan as it stands just before the launch. If
// it returns false and no refusal, the approval was revoked, used by another call
// or given for other files, and the call must ask anew.
func (d *Desk) Redeem(ticket Ticket, p *plan.Plan) (bool, *plan.Refusal) {
	if ticket.ID == "" {
		return true, nil
	}
	if e, err := d.store.get(ticket.ID); err == nil && e.State == approval.Granted {
		_, covered := d.grantFor(d.question(p))
		return covered, nil
	}
	files := d.fingerprint(p)
	var used entry
	err := d.change(ticket.ID, func(e entry) error {
		used = e
		return d.store.remove(e)
	})
	if errors.Is(err, errUnknown) {
		return false, nil
	}
	refusal := d.refusalFor(used.Request, used, err)
	return refusal == nil && used.Files == files, refusal
}

// Drop gives up a ticket. What was approved for this call alone goes with it, and
// any other approval stays for the next call.
func (d *Desk) Drop(ticket Ticket) {
	if !ticket.held {
		return
	}
	// An entry that cannot be removed expires.
	_ = d.change(ticket.ID, func(e entry) error {
		if e.State == approval.Granted {
			return nil
		}
		return d.store.remove(e)
	})
}

// question returns the entry that would ask about a plan, but for its Files.
func (d *Desk) question(p *plan.Plan) entry {
	e := entry{
		Record: approval.Record{Request: p.ForApprover(d.filter), State: approval.Pending},
		Kept:   p.ForRecord(d.filter),
		Key:    ownedBy(p, p.MatchTarget, d.policyDigest), Scope: scopeOf(p),
		MaxTimeout: p.Timeout, Held: d.approver != nil, Asked: p.Target.Access,
	}
	e.ID = newID()
	e.Kept.ID, e.Expires = e.ID, time.Now().Add(d.timeout).UTC()
	return e
}

// post audits a new question and stores it. The store must be locked.
func (d *Desk) post(question entry) error {
	if err := d.store.makeRoom(); err != nil {
		return err
	}
	if err := d.record(audit.ApprovalRequested, question, ""); err != nil {
		return err
	}
	return d.store.put(question)
}

// claim returns the stored entry that settles a question, or the zero entry if it
// must be asked. The store must be locked.
//
// The oldest entry for the same files does: an approval lets the call go on, a denial
// or an expiry is reported once, and a question that is still open is reported as pending.
func (d *Desk) claim(question entry) (entry, error) {
	entries, err := d.store.find(question.Key)
	if err != nil {
		return entry{}, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.MaxTimeout < question.MaxTimeout })
	for _, e := range entries {
		switch {
		case e.State == approval.Granted && !e.expired():
			// It has been given just now, or is for commands that no longer cover the call.
			if grant, ok := d.grantFor(question); ok {
				return grant, nil
			}
		case e.Held && e.State != approval.Granted && !d.abandoned(e):
			// Another call is waiting on it.
		case e.State == approval.Granted, e.Files != question.Files, e.expired() && d.approver != nil:
			// The entry expired or its files changed. Delete it and ask again.
			err = errors.Join(err, d.store.remove(e))
		case e.State == approval.Denied || e.expired():
			return e, errors.Join(err, d.store.remove(e))
		case e.State == approval.Approved || d.approver == nil:
			return e, err
		}
	}
	return entry{}, err
}

// abandoned reports whether the call that held an entry has left its approval
// lying, as it does if its host was killed. Should that call only be waiting for
// a slot, Redeem lets just one of the two run.
func (d *Desk) abandoned(e entry) bool {
	answered := e.Expires.Add(-d.timeout)
	return e.State == approval.Approved && time.Since(answered) > 5*answerPoll
}

// await asks the approver, and returns the entry as it was answered, there or elsewhere.
func (d *Desk) await(ctx context.Context, question entry) (entry, error) {
	ctx, cancel := context.WithDeadline(ctx, question.Expires)
	defer cancel()
	var answer approval.Answer
	replied, answeredElsewhere := make(chan error, 1), make(chan error, 1)
	go func() {
		replied <- panics.Catch("the approver", func() (err error) {
			answer, err = d.approver.Approve(ctx, question.Request)
			return err
		})
	}()
	go func() { answeredElsewhere <- d.Wait(ctx, question.ID) }()

	var askErr error
	select {
	case askErr = <-answeredElsewhere:
	case askErr = <-replied:
		if askErr == nil && ctx.Err() == nil {
			askErr = d.Answer(question.ID, answer)
		}
	}
	if ctx.Err() != nil {
		askErr = errExpired
	}
	e, err := d.store.get(question.ID)
	if err == nil && e.State == approval.Pending {
		return e, askErr
	}
	return e, err
}

// refusalFor returns nil if e approves the request. err is any error in getting e.
func (d *Desk) refusalFor(request approval.Request, e entry, err error) *plan.Refusal {
	refusal := &plan.Refusal{Gate: request.Gate}
	switch {
	case errors.Is(err, errUnaudited):
		refusal.Code, refusal.Detail = evidence.CodeAuditFailed, err.Error()
	case errors.Is(err, errExpired), err == nil && e.expired():
		refusal.Code, refusal.Detail = evidence.CodeApprovalExpired, "the approval expired before the call could use it"
	case errors.Is(err, errUnknown), err == nil && e.State == approval.Denied:
		refusal.Code, refusal.Detail = evidence.CodeApprovalRefused, "the call was not approved"
	case err != nil:
		refusal.Code, refusal.Detail = evidence.CodeApprovalFailed, "no approval could be had: "+err.Error()
	case e.State == approval.Pending:
		refusal.Code, refusal.Detail = evidence.CodeApprovalPending, "this call needs a person's approval, and has not run: "+request.Reason
		if d.hasFile {
			refusal.Detail = strings.TrimSuffix(refusal.Detail, ".") + ". The user can approve it with `toolhost approvals approve " + e.ID + "`; then make the same call again"
		}
	default:
		return nil
	}
	return refusal
}

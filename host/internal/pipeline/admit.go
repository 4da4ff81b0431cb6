package pipeline

import (
	"context"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/consent"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// maxAttempts is how often a call starts over because things changed while it waited.
const maxAttempts = 4

// admit plans a call, has it approved if need be, and waits for a free slot.
// Unless the plan is refused, the caller must call vacate when it is done. The plan
// is nil if the policy was replaced meanwhile.
func (pl *Pipeline) admit(ctx context.Context, caller plan.Caller, request plan.Request, replaced func() bool) (p *plan.Plan, vacate func()) {
	id := store.NewID()
	makePlan := func() *plan.Plan {
		p := pl.Planner.Plan(ctx, id, caller, request)
		pl.Filter.Refresh(p.Hints()...)
		return p
	}
	p = pl.planFirst(ctx, request, makePlan)
	for range maxAttempts {
		ticket := pl.approve(ctx, p)
		if p.Refusal != nil {
			return p, nil
		}
		vacate, waited := pl.occupy(ctx, p)
		if p.Refusal != nil {
			pl.Consent.Drop(ticket)
			return p, nil
		}
		if ticket.ID == "" && !waited {
			return p, vacate
		}
		if replaced() {
			pl.Consent.Drop(ticket)
			vacate()
			return nil, nil
		}

		// Time has passed. What runs must still be what was decided on and shown. It
		// gets the access and the guards that hold now.
		fresh := makePlan()
		if pl.redeem(ticket, p, fresh) {
			fresh.ApprovalID = p.ApprovalID
			return fresh, vacate
		}
		vacate()
		if p.Refusal != nil {
			return p, nil
		}
		p = fresh
	}
	if p.Refusal == nil {
		p.Refusal = &plan.Refusal{Code: evidence.CodeApprovalFailed, Gate: "approval", Detail: "the call's files or its approval kept changing while it waited"}
	}
	return p, nil
}

// approve returns the ticket that a plan may go on with, or refuses the plan.
func (pl *Pipeline) approve(ctx context.Context, p *plan.Plan) (ticket consent.Ticket) {
	if ctx.Err() != nil {
		p.Refusal = plan.Cancelled()
	}
	if p.Refusal == nil && p.Verdict.Decision == governance.Ask {
		ticket, p.Refusal = pl.Consent.Obtain(ctx, p)
		p.ApprovalID = ticket.ID
	}
	return ticket
}

// redeem reports whether p may go ahead, given the plan that would be made now.
// If not, it either refuses p or leaves the call to start over.
func (pl *Pipeline) redeem(ticket consent.Ticket, p, fresh *plan.Plan) (valid bool) {
	if fresh.Refusal != nil || fresh.MatchTarget != p.MatchTarget || fresh.Verdict.Decision != p.Verdict.Decision {
		pl.Consent.Drop(ticket)
		return false
	}
	valid, p.Refusal = pl.Consent.Redeem(ticket, fresh)
	return valid
}

// occupy takes one of the slots of limits.concurrency, if the plan runs a program.
// It refuses the plan if ctx ends first.
func (pl *Pipeline) occupy(ctx context.Context, p *plan.Plan) (vacate func(), waited bool) {
	switch p.Action.(type) {
	case plan.Run, plan.Start:
	default:
		return func() {}, false
	}
	vacate = func() { <-pl.slots }
	select {
	case pl.slots <- struct{}{}:
		return vacate, false
	default:
	}
	select {
	case pl.slots <- struct{}{}:
		return vacate, true
	case <-ctx.Done():
		p.Refusal = plan.Cancelled()
		return nil, true
	}
}

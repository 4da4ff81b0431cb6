package plan

import (
	"context"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Newer is a later version of a planner's policy, which it does not obey.
type Newer struct {
	// Planner is nil if that version does not load.
	Planner *Planner
	// Note, if set, tells each call of it.
	Note string
}

// Supersede has the planner also deny what a newer version of its policy denies. nil ends that.
func (pl *Planner) Supersede(newer *Newer) { pl.newer.Store(newer) }

func (pl *Planner) heedNewer(ctx context.Context, p *Plan, request Request) {
	newer := pl.newer.Load()
	if newer == nil {
		return
	}
	if newer.Note != "" {
		p.Notes = append(p.Notes, newer.Note)
	}
	// A job can always be stopped.
	if _, stops := request.(Stop); stops || newer.Planner == nil || p.Refusal != nil {
		return
	}
	other := newer.Planner.Plan(ctx, p.ID, p.Caller, request)
	if other.Verdict.Decision != governance.Deny || other.Refusal == nil {
		return
	}
	// A planner that starts no backend cannot tell what that is able to do.
	if other.Refusal.Code == evidence.CodeConfinementUnavailable && other.Refusal.Gate != governance.GateConfinement {
		return
	}
	p.Action = nil
	p.deny(&Refusal{other.Refusal.Code, other.Refusal.Gate, "the changed policy denies this: " + other.Refusal.Detail})
}

package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/plan"
)

// planFirst is makePlan for a host's first call. Planning that mostly waits for the
// plugin to start, so what the call will need next is got ready meanwhile.
func (pl *Pipeline) planFirst(ctx context.Context, request plan.Request, makePlan func() *plan.Plan) *plan.Plan {
	program, ok := request.(plan.Program)
	if !ok || program.Node != "" || program.Tool == governance.ToolStart || pl.warm.Swap(true) {
		return makePlan()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var checkpointed time.Time
	var ahead sync.WaitGroup
	ahead.Go(func() {
		pl.Node.Environment.Warm()
		pl.Filter.Refresh()
		checkpointed = pl.Node.Recorder.Ahead(ctx)
	})
	p := makePlan()
	if p.Refusal != nil || p.Verdict.Decision != governance.Allow {
		cancel()
	}
	ahead.Wait()
	p.Checkpointed = checkpointed
	return p
}

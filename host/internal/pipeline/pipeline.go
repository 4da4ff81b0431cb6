// Package pipeline takes every call through the same stages, once each:
//
//	plan → consent → slot → audit → checkpoint → act → filter → checkpoint → audit → store
//
// Whatever happens on the way, the call ends in an Outcome that says so.
package pipeline

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/archive"
	"github.com/toolhost/toolhost/host/internal/consent"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/journal"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Stages are the parts that a pipeline joins.
type Stages struct {
	Planner *plan.Planner
	Consent *consent.Desk
	Node    *node.Node
	Journal *journal.Journal
	Archive *archive.Archive
	Filter  *mask.Filter
	Limits  config.Limits
	Logger  hclog.Logger
}

// Pipeline is safe for concurrent use.
type Pipeline struct {
	Stages
	// slots holds a token for each program that is running.
	slots chan struct{}
	// warm is set by the first call that runs a program here.
	warm atomic.Bool

	mu       sync.Mutex // orders additions to calls before shutdown
	calls    sync.WaitGroup
	open     context.Context
	shutdown context.CancelFunc
}

// New returns a pipeline that takes calls until it is closed.
func New(stages Stages) *Pipeline {
	pl := &Pipeline{Stages: stages, slots: make(chan struct{}, stages.Limits.Concurrency)}
	pl.open, pl.shutdown = context.WithCancel(context.Background())
	return pl
}

// Outcome is how a call ended. All of it is sanitized.
type Outcome struct {
	// Evidence is the call's result. For a call that acted on an earlier
	// operation it is that operation's, unless Failed.
	Evidence evidence.Envelope
	// Failed says that the call itself was refused, timed out or failed.
	Failed bool
	// Jobs is set, in place of Evidence, by a listing.
	Jobs []evidence.Envelope
	// Text is set, in place of Evidence, if an embedding program's ordinary tool
	// gave plain text. Trusted says that the tool vouches for it.
	Text    *string
	Trusted bool
	// Again says, in place of all else, that the call must be made anew under the policy in force.
	Again bool
}

func ended(result evidence.Envelope) Outcome {
	return Outcome{Evidence: result, Failed: result.Error != nil}
}

// Do serves one call. If that has had to wait, replaced says whether another policy is in force by now.
func (pl *Pipeline) Do(ctx context.Context, caller plan.Caller, request plan.Request, replaced func() bool) Outcome {
	ctx, leave := pl.Enter(ctx)
	defer leave()
	p, vacate := pl.admit(ctx, caller, request, replaced)
	if p == nil {
		return Outcome{Again: true}
	}
	if p.Refusal != nil {
		return pl.refuse(p, p.Refusal)
	}
	defer vacate()
	if err := pl.prepare(p); err != nil {
		return pl.refuse(p, &plan.Refusal{Code: evidence.CodeLaunchFailed, Gate: "environment", Detail: err.Error()})
	}
	opening, err := pl.announce(p)
	if err != nil {
		return pl.unrecorded(p, err)
	}
	switch action := p.Action.(type) {
	case plan.Run:
		return pl.run(ctx, p, action, opening)
	case plan.Start:
		return pl.start(ctx, p, action, opening)
	case plan.Handle:
		return pl.handle(ctx, p, action, opening)
	case plan.Write:
		return pl.write(ctx, p, action)
	case plan.End:
		return pl.stop(ctx, p)
	case plan.Page:
		return pl.page(ctx, p, action)
	default:
		return Outcome{Jobs: pl.Archive.List(p.Owner)}
	}
}

// Enter counts work in until leave is called, and has Close cancel it.
func (pl *Pipeline) Enter(ctx context.Context) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if pl.open.Err() != nil {
		cancel()
		return ctx, func() {}
	}
	pl.calls.Add(1)
	forget := context.AfterFunc(pl.open, cancel)
	return ctx, func() {
		forget()
		cancel()
		pl.calls.Done()
	}
}

// Close cancels the work in progress, and waits for it.
func (pl *Pipeline) Close() {
	pl.mu.Lock()
	pl.shutdown()
	pl.mu.Unlock()
	pl.calls.Wait()
}

// prepare readies the node for a plan that starts a program or sets one going again.
func (pl *Pipeline) prepare(p *plan.Plan) error {
	switch p.Action.(type) {
	case plan.Run, plan.Start:
		p.Place.Environment.FillCaches(p.Dir, p.Programs())
		return p.Place.Environment.Prepare()
	case plan.Write:
		return p.Place.Environment.Prepare()
	}
	return nil
}

// announce audits what a plan is about to do, and returns the event. After an
// error the plan must not go ahead. Reading is not audited.
func (pl *Pipeline) announce(p *plan.Plan) (audit.Event, error) {
	switch p.Action.(type) {
	case plan.Run, plan.Start, plan.Handle:
		event := pl.event(audit.Started, p)
		return event, pl.Journal.Record(event)
	case plan.Write:
		if p.Subject.Running() {
			return audit.Event{}, pl.Journal.Record(pl.event(audit.Input, p))
		}
	case plan.End:
		// The job may be what has filled the log's disk, and stopping it does no harm.
		if err := pl.Journal.Record(pl.event(audit.Stop, p)); err != nil {
			pl.Logger.Warn("the stop goes ahead without its audit record", "error", pl.Filter.Line(err.Error()))
		}
	}
	return audit.Event{}, nil
}

func (pl *Pipeline) event(kind audit.Kind, p *plan.Plan) audit.Event {
	event := pl.Journal.Event(kind, p.ForRecord(pl.Filter))
	if p.Subject == nil {
		event.OperationID = p.ID
	}
	event.Job, event.StdinBytes = p.Target.Tool == governance.ToolStart, len(p.Target.Stdin)
	if p.Client != "" {
		event.Client = pl.Filter.Line(p.Client)
	}
	if len(p.Metadata) > 0 {
		event.Metadata = pl.Filter.Envelope(evidence.Envelope{Metadata: p.Metadata}).Metadata
	}
	return event
}

// finish sanitizes the result of a call that started, audits its end, and stores it
// while the log waits for the disk. complete adds to the record what is not in the result.
func (pl *Pipeline) finish(p *plan.Plan, opening audit.Event, result evidence.Envelope, complete func(*store.Record)) evidence.Envelope {
	result = pl.Filter.Envelope(result)
	record := pl.Archive.Record(p.Owner, result)
	var storing sync.WaitGroup
	storing.Go(func() {
		complete(&record)
		pl.Archive.Save(record)
	})
	err := pl.Journal.Record(audit.End(opening, result))
	storing.Wait()
	if err != nil {
		result = pl.Filter.Envelope(execute.Unaudited(result, err))
		record.Evidence.Error = result.Error
		pl.Archive.Save(record)
	}
	return result
}

// refuse audits and stores the result of a call that does not go ahead.
func (pl *Pipeline) refuse(p *plan.Plan, refusal *plan.Refusal) Outcome {
	p.Refusal = refusal
	result := pl.Filter.Envelope(execute.Fail(p.Envelope(), refusal.Code, refusal.String()))
	event := pl.event(audit.Refused, p)
	event.Gate, event.TerminationReason, event.Error = pl.Filter.Line(refusal.Gate), result.TerminationReason, result.Error
	if err := pl.Journal.Record(event); err != nil {
		return pl.unrecorded(p, err)
	}
	pl.Archive.Save(pl.Archive.Record(p.Owner, result))
	return ended(result)
}

// unrecorded is the outcome of a call that went no further for want of an audit record.
func (pl *Pipeline) unrecorded(p *plan.Plan, err error) Outcome {
	message := "nothing was started: " + err.Error()
	if p.Refusal != nil && p.Refusal.Code != evidence.CodeAuditFailed {
		message += "; the call was also refused: " + p.Refusal.String()
	}
	return ended(pl.Filter.Envelope(execute.Fail(p.Envelope(), evidence.CodeAuditFailed, message)))
}

package plan

// This file plans the calls that act on earlier operations, but for input.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/archive"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const (
	maxPatternBytes = 1 << 10
	// maxWait is the longest that a Read waits.
	maxWait = 10 * time.Minute
	// defaultWait ends before most clients give up on a call.
	defaultWait = 30 * time.Second
)

// NotLoaded is the refusal for an error in reading an operation.
func NotLoaded(err error) *Refusal {
	if errors.Is(err, store.ErrUnknown) {
		return Invalid(err.Error())
	}
	return &Refusal{evidence.CodeBackendFailed, "state_dir", err.Error()}
}

// about makes record the plan's subject, or refuses with err. It reports whether
// the call goes on.
func (p *Plan) about(record store.Record, err error) bool {
	if p.Refusal == nil && err != nil {
		p.deny(NotLoaded(err))
	}
	if p.Refusal != nil {
		return false
	}
	p.Subject = &record
	p.Target.Backend, p.Target.Executable = record.Evidence.Backend.Name, record.Evidence.Executable
	p.Target.Node = record.Evidence.Node
	p.Confinement = governance.Confinement(record.Evidence.Backend.Confinement)
	if record.Job != nil {
		p.Dir = record.Job.Workdir
	}
	return true
}

// List asks for the caller's jobs.
type List struct{}

// Listing lists the jobs of the plan's owner.
type Listing struct{}

func (Listing) action() {}

func (List) resolve(ctx context.Context, pl *Planner, p *Plan) {
	pl.expose(ctx, p, Builtin(governance.ToolList))
	if p.Refusal == nil {
		p.Action = Listing{}
	}
}

// Stop asks for a job to be stopped.
type Stop struct{ OperationID string }

// End stops the plan's subject.
type End struct{}

func (End) action() {}

func (r Stop) resolve(ctx context.Context, pl *Planner, p *Plan) {
	record, err := pl.archive.Load(p.Owner, r.OperationID)
	if tool := Builtin(governance.ToolStop); record.Running() {
		// The job may be the very reason that the backend no longer works.
		pl.enable(p, tool, pl.exposure)
	} else {
		pl.exposeAnywhere(ctx, p, tool)
	}
	if p.about(record, err) {
		p.MatchTarget = withArgument(p.Target, r.OperationID).String()
		p.Action = End{}
	}
}

// Read asks for a page of stored output. See host.OutputRequest.
type Read struct {
	OperationID string
	Stream      string
	Offset      int64
	MaxBytes    int
	Pattern     string
	Wait        time.Duration
	Until       string
}

// Page reads a page of the subject's output.
type Page struct{ archive.Query }

func (Page) action() {}

func (r Read) resolve(ctx context.Context, pl *Planner, p *Plan) {
	pl.expose(ctx, p, Builtin(governance.ToolOutput))
	if !p.about(pl.archive.Load(p.Owner, r.OperationID)) {
		return
	}
	query, err := r.parse()
	if err != nil {
		p.deny(Invalid(err.Error()))
		return
	}
	query.Limit = pl.pageBytes(p, query.Stream, r.MaxBytes)
	if r.Until != "" && r.Stream == "" {
		query.StderrLimit = pl.pageBytes(p, store.Stderr, r.MaxBytes)
	}
	hasTerminal := p.Subject.Job != nil && p.Subject.Job.Start.Terminal
	query.Screen = hasTerminal && r.Stream == "" && r.Pattern == "" && r.Offset == 0
	p.Action = Page{query}
}

// pageBytes returns the size of a page of the subject's stream, given the one asked for.
func (pl *Planner) pageBytes(p *Plan, stream store.Stream, asked int) int {
	limits := pl.policy.Limits
	size := lower(asked, limits.StdoutBytes)
	if stream == store.Stderr {
		size = lower(asked, limits.StderrBytes)
	}
	if job := p.Subject.Job; job != nil {
		size = lower(job.PageBytes[stream], size)
	}
	if p.Model {
		size = min(size, limits.ModelOutputBytes)
	}
	return size
}

func (r Read) parse() (q archive.Query, err error) {
	q = archive.Query{Offset: r.Offset, Wait: min(r.Wait, maxWait)}
	switch {
	case r.Offset < 0 || r.MaxBytes < 0 || r.Wait < 0:
		return q, errors.New("offset, max_bytes and wait_ms cannot be negative")
	case r.Stream == store.Stderr.String():
		q.Stream = store.Stderr
	case r.Stream != "" && r.Stream != store.Stdout.String():
		return q, errors.New(`the stream must be "stdout" or "stderr"`)
	}
	if r.Until != "" {
		q.Wait = cmp.Or(q.Wait, defaultWait)
	}
	q.Pattern, err = compile(r.Pattern)
	if err != nil {
		return q, err
	}
	q.Until, err = compile(r.Until)
	return q, err
}

// compile returns nil for an empty pattern.
func compile(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("a pattern may be at most %d bytes long", maxPatternBytes)
	}
	return regexp.Compile(pattern)
}

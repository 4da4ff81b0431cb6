package host

import (
	"context"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/pipeline"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Start starts a program as a background job, which outlives this host, and
// returns once it runs. A Request.Command also needs all that it would in Run. Without Request.Stdin, and where process.input is
// exposed, its stdin stays open for Input.
func (s *Session) Start(ctx context.Context, r Request) evidence.Envelope {
	return s.do(ctx, r.caller(), r.program(governance.ToolStart)).Evidence
}

// Jobs lists the session's running jobs and the latest that have ended, oldest
// first and without their output.
func (s *Session) Jobs(ctx context.Context) ([]evidence.Envelope, error) {
	outcome := s.do(ctx, plan.Caller{}, plan.List{})
	return outcome.Jobs, refusal(outcome)
}

// Stop stops a job, politely and then by force, and returns its final envelope.
// Stopping what has ended is no error.
func (s *Session) Stop(ctx context.Context, id string) (evidence.Envelope, error) {
	return subject(s.do(ctx, plan.Caller{}, plan.Stop{OperationID: id}))
}

// InputRequest is text for a job's stdin.
type InputRequest struct {
	OperationID string
	Text        []byte
	// Close ends the job's stdin after Text.
	Close      bool
	Provenance governance.Provenance
}

// Input writes to a job's stdin, and returns the job's envelope. If the job has
// ended, that is what the envelope says, and nothing is written.
func (s *Session) Input(ctx context.Context, r InputRequest) (evidence.Envelope, error) {
	return subject(s.do(ctx, plan.Caller{Provenance: r.Provenance}, plan.Input{OperationID: r.OperationID, Text: r.Text, Close: r.Close}))
}

// OutputRequest asks for a page of an operation's stored output.
type OutputRequest struct {
	OperationID string
	// Stream is "stdout", the default, or "stderr". For a job with a terminal the default
	// is its screen, unless Offset or Pattern is set; the result then has no NextOffset.
	Stream string
	// Offset counts bytes of sanitized output. Pass the last page's NextOffset.
	Offset int64
	// MaxBytes lowers the policy's limit for the stream.
	MaxBytes int
	// Pattern, if set, keeps only the lines that match it. It is RE2 syntax.
	Pattern string
	// Wait is how long to wait for the operation's end, or for a line from Offset
	// on that matches Until. With Until it defaults to 30 seconds. If Stream is empty,
	// Until also matches on all of stderr, and the result's Stderr has the lines that do.
	Wait  time.Duration
	Until string
}

// Output returns an operation's envelope with one page of one stream in it. The
// stream is marked truncated if more follows, or if Offset has been dropped.
// Like live output, a page has every frame of a progress line.
func (s *Session) Output(ctx context.Context, r OutputRequest) (evidence.Envelope, error) {
	return subject(s.do(ctx, plan.Caller{}, plan.Read(r)))
}

// RefusedError is the error of a call on a job or its output that was refused
// or failed, as opposed to one that found a job that had failed.
type RefusedError struct {
	// Evidence is the result of the refused call itself.
	Evidence evidence.Envelope
}

func (e *RefusedError) Error() string { return e.Evidence.Error.Error() }

func refusal(outcome pipeline.Outcome) error {
	if outcome.Failed {
		return &RefusedError{outcome.Evidence}
	}
	return nil
}

// subject returns the envelope of the operation that a call acted on.
func subject(outcome pipeline.Outcome) (evidence.Envelope, error) {
	if err := refusal(outcome); err != nil {
		return evidence.Envelope{}, err
	}
	return outcome.Evidence, nil
}

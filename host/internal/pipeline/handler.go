package pipeline

// This file carries out the calls of an embedding program's own tools.

import (
	"context"
	"errors"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/panics"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func (pl *Pipeline) handle(ctx context.Context, p *plan.Plan, action plan.Handle, opening audit.Event) Outcome {
	raw, result := pl.callHandler(ctx, action, p.Envelope())
	pl.Filter.Refresh(p.Hints()...)
	output := pl.Filter.Sanitizer().Output(raw)
	if output.Forensic != nil {
		result = execute.Fail(result, output.Envelope.Error.Code, output.Envelope.Error.Message)
	} else if output.Envelope == nil {
		result.Stdout = string(raw)
	}
	result = pl.finish(p, opening, result, func(record *store.Record) { record.Forensic = output.Forensic })

	switch {
	case result.Error != nil:
		return ended(result)
	case output.Envelope != nil:
		return ended(*output.Envelope)
	case governance.IsExecutable(action.Tool.ID):
		return ended(result)
	}
	return Outcome{Text: &output.Text, Trusted: action.Tool.TrustedOutput}
}

// callHandler returns a handler's output, and result with how it ended. It gives
// up on a handler that outlasts the timeout.
func (pl *Pipeline) callHandler(ctx context.Context, action plan.Handle, result evidence.Envelope) ([]byte, evidence.Envelope) {
	begin := time.Now()
	ctx, cancel := context.WithTimeout(ctx, pl.Limits.Timeout)
	defer cancel()
	var output []byte
	done := make(chan error, 1)
	go func() {
		done <- panics.Catch("the tool's handler", func() (err error) {
			output, err = action.Tool.Handler(ctx, action.Arguments)
			return err
		})
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	result.ElapsedMS = time.Since(begin).Milliseconds()
	switch {
	case err == nil:
		result.TerminationReason, result.StdoutBytes = evidence.Exited, int64(len(output))
		return output, result
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, execute.Fail(result, evidence.CodeTimedOut, "the tool did not finish in time")
	case ctx.Err() != nil:
		return nil, execute.Fail(result, evidence.CodeCancelled, "the call was cancelled")
	default:
		return nil, execute.Fail(result, evidence.CodeBackendFailed, err.Error())
	}
}

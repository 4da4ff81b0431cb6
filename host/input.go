package host

import (
	"context"
	"errors"
	"slices"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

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
func (h *Host) Input(ctx context.Context, r InputRequest) (evidence.Envelope, error) {
	return h.input(ctx, newCall(governance.ToolInput, r.Provenance), r)
}

func (h *Host) input(ctx context.Context, c call, r InputRequest) (evidence.Envelope, error) {
	ctx, leave := h.enter(ctx)
	defer leave()
	var record store.Record
	p := h.admit(ctx, func() (p plan) {
		p, record = h.planInput(ctx, c, r)
		return p
	})
	if p.refused != nil {
		return evidence.Envelope{}, &RefusedError{h.refuse(p)}
	}
	defer h.vacate()
	if record.Evidence.TerminationReason != evidence.Running {
		return h.current(record), nil
	}

	if err := h.environment.Prepare(); err != nil {
		return evidence.Envelope{}, &RefusedError{h.refuse(p.refuse(&refusal{evidence.CodeLaunchFailed, "environment", err.Error()}))}
	}
	if err := h.auditor.record(h.event(audit.Input, p)); err != nil {
		return evidence.Envelope{}, &RefusedError{h.unrecorded(p, err)}
	}
	err := jobs.Send(ctx, record.Job, jobs.Message{Input: p.target.Stdin, Close: r.Close})
	now, refused := h.load(r.OperationID)
	switch {
	case refused != nil:
		p = p.refuse(refused)
	case err == nil || now.Evidence.TerminationReason != evidence.Running:
		return h.current(now), nil
	case errors.Is(err, jobs.ErrDeclined):
		p = p.refuse(invalid(err.Error()))
	default:
		p = p.refuse(&refusal{evidence.CodeBackendFailed, "supervisor", err.Error()})
	}
	return evidence.Envelope{}, &RefusedError{h.refuse(p)}
}

func (h *Host) planInput(ctx context.Context, c call, r InputRequest) (plan, store.Record) {
	p, record := h.planHandle(ctx, c, r.OperationID)
	if p.refused != nil || record.Evidence.TerminationReason != evidence.Running {
		return p, record
	}
	if limit := h.policy.Limits.StdinBytes; len(r.Text) > limit {
		return p.refuse(tooLarge("stdin_bytes", limit)), record
	}
	p.target.Arguments, p.target.Stdin = []string{r.OperationID}, append([]byte{}, r.Text...)
	if p.closesStdin = r.Close; r.Close {
		p.target.Arguments = append(p.target.Arguments, "close")
	}
	p.matchTarget = p.target.String()

	// Rules judge arguments. They cannot tell what a program makes of its input.
	step := governance.Step{Gate: "executable." + record.Job.Entry, Decision: governance.Ask, Detail: "input can make a program do what its arguments did not show"}
	var verdict governance.Verdict
	index := slices.IndexFunc(h.policy.Executables, func(e governance.Executable) bool { return e.Label == record.Job.Entry })
	if index >= 0 {
		entry := h.policy.Executables[index]
		if len(entry.Rules) == 0 && (entry.Decision == "" || entry.Decision == governance.Allow) {
			step.Decision, step.Detail = governance.Allow, "the program is allowed with any arguments"
			verdict.AllowUntrusted = entry.AllowUntrusted
		}
	}
	return h.decide(p, verdict.Then(step)), record
}

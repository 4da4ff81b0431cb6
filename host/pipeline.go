package host

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// maxAttempts is how often a call starts over because its files keep changing.
const maxAttempts = 4

// Run runs a program, or with Request.Command the shell, and waits for its end.
// A non-zero exit code leaves the result's Error nil. Cancelling ctx stops the
// program and keeps the output so far.
func (h *Host) Run(ctx context.Context, r Request) evidence.Envelope {
	return h.run(ctx, newCall(r.tool(), r.Provenance), r)
}

func (h *Host) run(ctx context.Context, c call, r Request) evidence.Envelope {
	ctx, leave := h.enter(ctx)
	defer leave()
	return h.govern(ctx, func() plan { return h.planProcess(ctx, c, r) }, func(p plan, start audit.Event) evidence.Envelope {
		return h.runToEnd(ctx, p, start, [2]io.Writer{r.Stdout, r.Stderr})
	})
}

// govern calls launch only for a plan that is admitted and whose start is audited.
func (h *Host) govern(ctx context.Context, resolve func() plan, launch func(plan, audit.Event) evidence.Envelope) evidence.Envelope {
	p := h.admit(ctx, resolve)
	if p.refused != nil {
		return h.refuse(p)
	}
	defer h.vacate()
	if err := h.environment.Prepare(); err != nil {
		p.refused = &refusal{evidence.CodeLaunchFailed, "environment", err.Error()}
		return h.refuse(p)
	}
	start := h.event(audit.Started, p)
	if err := h.auditor.record(start); err != nil {
		return h.unrecorded(p, err)
	}
	return launch(p, start)
}

func (h *Host) runToEnd(ctx context.Context, p plan, start audit.Event, live [2]io.Writer) evidence.Envelope {
	output := h.store.CallOutput(p.id)
	result := h.sanitizer.Sanitize(h.execute(ctx, p, output, live))

	// The result is stored while the audit log waits for the disk.
	record := h.record(result)
	var storing sync.WaitGroup
	storing.Go(func() {
		output.Close(&record)
		h.save(record)
	})
	result = h.finish(start, result)
	if storing.Wait(); result.Error != nil && result.Error.Code == evidence.CodeAuditFailed {
		record.Evidence.Error = result.Error
		h.save(record)
	}
	return result
}

// admit takes a call through decision, approval and the wait for a free slot.
// Unless the plan is refused, the caller holds a slot and must vacate it.
func (h *Host) admit(ctx context.Context, resolve func() plan) plan {
	p := resolve()
	for range maxAttempts {
		if ctx.Err() != nil {
			p.refused = cancelled
		}
		if p.refused != nil {
			return p
		}
		var consent consent
		if p.verdict.Decision == governance.Ask {
			consent, p.refused = h.approvals.obtain(ctx, h.question(p))
			if p.approvalID = consent.id; p.refused != nil {
				return p
			}
		}
		waited, ok := h.occupy(ctx)
		if !ok {
			p.refused = cancelled
			return p
		}
		if consent.id == "" && !waited {
			return p
		}

		// Time has passed. What runs must still be what was decided on and shown.
		fresh := resolve()
		if fresh.refused == nil && fresh.matchTarget == p.matchTarget && fresh.verdict.Decision == p.verdict.Decision &&
			(consent.id == "" || h.approvals.holds(consent, func() string { return h.fingerprint(fresh) })) {
			return p
		}
		h.vacate()
		p = fresh
	}
	if p.refused == nil {
		p.refused = &refusal{evidence.CodeApprovalFailed, "approval", "the files that the call names kept changing while it waited"}
	}
	return p
}

var cancelled = &refusal{evidence.CodeCancelled, "caller", "the call was cancelled before it started"}

// occupy takes one of the slots that limits.concurrency allows.
func (h *Host) occupy(ctx context.Context) (waited, ok bool) {
	select {
	case h.slots <- struct{}{}:
		return false, true
	default:
	}
	select {
	case h.slots <- struct{}{}:
		return true, true
	case <-ctx.Done():
		return true, false
	}
}

func (h *Host) vacate() { <-h.slots }

func (h *Host) execute(ctx context.Context, p plan, output *store.Output, live [2]io.Writer) evidence.Envelope {
	op := execute.Operation{
		Spec: p.spec, Limits: [2]int{p.limits.StdoutBytes, p.limits.StderrBytes},
		Redactor: h.redactor, Output: output, Live: live,
	}
	if p.target.Stdin != nil {
		op.Stdin = bytes.NewReader(p.target.Stdin)
	}
	return execute.Run(ctx, p.backend, op, p.envelope())
}

// envelope returns the part of a result that is known before anything runs.
func (p plan) envelope() evidence.Envelope {
	return evidence.Envelope{
		OperationID: p.id, Tool: p.tool, Executable: p.target.Executable, Shell: p.tool == governance.ToolShell,
		Backend:    evidence.Backend{Name: p.target.Backend, Confinement: string(p.confinement)},
		ApprovalID: p.approvalID, Metadata: p.metadata,
	}
}

// finish audits the end of a call that started, given its sanitized result.
func (h *Host) finish(start audit.Event, result evidence.Envelope) evidence.Envelope {
	if err := h.auditor.record(audit.End(start, result)); err != nil {
		return h.sanitizer.Sanitize(execute.Unaudited(result, err))
	}
	return result
}

// refuse audits and stores the result of a call that does not start.
func (h *Host) refuse(p plan) evidence.Envelope {
	result := h.sanitizer.Sanitize(execute.Fail(p.envelope(), p.refused.code, p.refused.String()))
	event := h.event(audit.Refused, p)
	event.Gate, event.TerminationReason, event.Error = p.refused.gate, result.TerminationReason, result.Error
	if err := h.auditor.record(event); err != nil {
		return h.unrecorded(p, err)
	}
	h.save(h.record(result))
	return result
}

func (r *refusal) String() string { return r.detail + " [" + r.gate + "]" }

// unrecorded is the result of a call that went no further for want of an audit record.
func (h *Host) unrecorded(p plan, err error) evidence.Envelope {
	message := "nothing was started: " + err.Error()
	if p.refused != nil && p.refused.code != evidence.CodeAuditFailed {
		message += "; the call was also refused: " + p.refused.String()
	}
	return h.sanitizer.Sanitize(execute.Fail(p.envelope(), evidence.CodeAuditFailed, message))
}

// record returns a result as it is stored.
func (h *Host) record(result evidence.Envelope) store.Record {
	if limit := h.store.ResultStreamBytes(); max(len(result.Stdout), len(result.Stderr)) > limit {
		result = evidence.NewSanitizer(h.redactor, evidence.Limits{StdoutBytes: limit, StderrBytes: limit}).Sanitize(result)
	}
	return store.Record{Profile: h.exposure.ProfileName, Evidence: result}
}

// save may fail without harm to the call: its caller and the audit log have the outcome.
func (h *Host) save(record store.Record) {
	if h.policy.SharedState {
		return
	}
	if err := h.store.SaveResult(record); err != nil {
		h.logger.Warn("a result could not be stored", "operation", record.Evidence.OperationID, "error", h.sanitizeLine(err.Error()))
	}
}

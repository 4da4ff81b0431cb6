package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// serveOwn takes a call of an embedding program's tool through the pipeline.
func (h *Host) serveOwn(ctx context.Context, c call, exposed governance.Tool, t Tool, arguments json.RawMessage) Result {
	arguments = bytes.Clone(arguments)
	p := h.admit(ctx, func() plan { return h.planOwn(ctx, c, exposed, t, arguments) })
	if p.refused != nil {
		return h.present(h.refuse(p), true)
	}
	start := h.event(audit.Started, p)
	err := h.auditor.record(start)
	// The slot is not held meanwhile, since a handler may call the host itself.
	if h.vacate(); err != nil {
		return h.present(h.unrecorded(p, err), true)
	}

	raw, result := h.handle(ctx, t, arguments, p.envelope())
	output := h.sanitizer.Output(raw)
	if output.Forensic != nil {
		result = execute.Fail(result, output.Envelope.Error.Code, output.Envelope.Error.Message)
	} else if output.Envelope == nil {
		result.Stdout = string(raw)
	}
	result = h.finish(start, h.sanitizer.Sanitize(result))
	record := h.record(result)
	record.Forensic = output.Forensic
	h.save(record)

	switch {
	case result.Error != nil:
		return h.present(result, true)
	case output.Envelope != nil:
		return h.present(*output.Envelope, output.Envelope.Error != nil)
	case governance.IsExecutable(t.ID):
		return h.present(result, false)
	}
	data, _ := json.Marshal(struct {
		Output string `json:"output"`
	}{output.Text})
	return Result{Text: output.Text, JSON: data}
}

func (h *Host) planOwn(ctx context.Context, c call, exposed governance.Tool, t Tool, arguments json.RawMessage) plan {
	p, _ := h.expose(ctx, c, exposed)
	// The handler runs in this process, whatever the backend could do.
	if p.confinement = governance.Baseline; p.refused != nil {
		return p
	}
	if governance.IsExecutable(t.ID) {
		target, err := t.target(arguments)
		if err != nil {
			p.matchTarget = governance.Unconfigured
			return p.refuse(&refusal{evidence.CodeMatchTargetUnconfigured, governance.GateMatchTarget, err.Error()})
		}
		p.target, p.matchTarget = target, target.String()
		p.dir, _ = h.workspace.Within(h.policy.Process.Root, cmp.Or(target.Workdir, h.policy.Process.DefaultWorkdir))
		p.uses = []governance.Use{{Entry: -1, File: target.Executable, Dir: p.dir, Arguments: target.Arguments}}
		p = h.decide(p, governance.Verdict{Decision: governance.Allow, Gate: p.verdict.Gate, Reason: p.verdict.Reason})
	}
	// Approvers and the audit log see every argument, whatever the builder left out.
	p.spec.Command = string(arguments)
	return p
}

// handle runs a tool's handler, and gives up on one that outlasts the timeout.
func (h *Host) handle(ctx context.Context, t Tool, arguments json.RawMessage, result evidence.Envelope) ([]byte, evidence.Envelope) {
	begin := time.Now()
	ctx, cancel := context.WithTimeout(ctx, h.policy.Limits.Timeout)
	defer cancel()
	var output []byte
	done := make(chan error, 1)
	go func() {
		done <- guard("the tool's handler", func() (err error) {
			output, err = t.Handler(ctx, arguments)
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

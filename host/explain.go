package host

import (
	"context"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Explanation is what the policy says of a request, and why.
type Explanation struct {
	Decision governance.Decision `json:"decision"`
	// Gate is the setting or rule that decided. Rule is set if it was a rule.
	Gate   string `json:"gate"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// MatchTarget is empty if the request was refused before it was resolved.
	MatchTarget string `json:"match_target"`
	Executable  string `json:"executable,omitempty"`
	// Error is what a call would fail with before it started. Beside any
	// decision but deny, the policy is not the cause: a program is missing, say.
	Error *evidence.Error `json:"error,omitempty"`
	// Note says where the answer would differ for a model.
	Note  string            `json:"note,omitempty"`
	Trace []governance.Step `json:"trace"`
}

// Explain decides a request as Run would, but asks, audits and runs nothing.
// It takes no account of approvals already given.
func (h *Host) Explain(ctx context.Context, r Request) Explanation {
	ctx, leave := h.enter(ctx)
	defer leave()
	p := h.planProcess(ctx, newCall(r.tool(), r.Provenance), r)
	explanation := Explanation{
		Decision: p.verdict.Decision, Gate: p.verdict.Gate, Rule: p.verdict.Rule, Reason: h.sanitizeLine(p.verdict.Reason),
		MatchTarget: p.matchTarget, Executable: h.sanitizeLine(p.target.Executable),
	}
	if p.refused != nil {
		explanation.Error = &evidence.Error{Code: p.refused.code, Message: h.sanitizeLine(p.refused.String())}
	}
	if p.tool == governance.ToolShell && !h.policy.Shell.ExposeTool && p.refused == nil {
		explanation.Note = "a model would be refused: shell.expose_tool is off"
	}
	for _, step := range p.verdict.Trace {
		step.Detail = h.sanitizeLine(step.Detail)
		explanation.Trace = append(explanation.Trace, step)
	}
	return explanation
}

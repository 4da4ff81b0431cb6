package host

import (
	"context"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/plan"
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
	// Sources has, for each gate in Trace that a file sets, its place as FILE:LINE.
	Sources map[string]string `json:"sources,omitempty"`
}

// Explain decides a request as Run would, but asks, audits and runs nothing.
// It takes no account of approvals already given.
func (s *Session) Explain(ctx context.Context, r Request) Explanation {
	now, done := s.host.use()
	defer done()
	now.pipeline.Filter.Refresh()
	return now.explain(ctx, r)
}

// Preview is Explain for a policy that nobody has trusted. It starts no plugin and
// writes nothing, so it takes the backend to give the confinement that is required.
func Preview(ctx context.Context, policy *config.Policy, options Options, r Request) (Explanation, error) {
	s, err := assemble(policy, options, true)
	if err != nil {
		return Explanation{}, err
	}
	defer s.close()
	return s.explain(ctx, r), nil
}

func (s *snapshot) explain(ctx context.Context, r Request) Explanation {
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	p := s.pipeline.Planner.Plan(ctx, "", plan.Caller{Provenance: r.Provenance}, r.program(r.tool()))
	line := s.pipeline.Filter.Line
	explanation := Explanation{
		Decision: p.Verdict.Decision, Gate: p.Verdict.Gate, Rule: p.Verdict.Rule, Reason: line(p.Verdict.Reason),
		MatchTarget: p.MatchTarget, Executable: line(p.Target.Executable), Sources: map[string]string{},
	}
	if p.Refusal != nil {
		explanation.Error = &evidence.Error{Code: p.Refusal.Code, Message: line(p.Refusal.String())}
	} else if r.tool() == governance.ToolShell && !s.policy.Shell.ExposeTool {
		explanation.Note = "a model would be refused: shell.expose_tool is off"
	}
	for _, step := range p.Verdict.Trace {
		step.Detail = line(step.Detail)
		explanation.Trace = append(explanation.Trace, step)
		if place := s.policy.Where(step.Gate); place != "" {
			explanation.Sources[step.Gate] = line(place)
		}
	}
	return explanation
}

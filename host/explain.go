package host

import (
	"context"
	"time"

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
	// Grant is the ID of a standing grant that covers the call, which then runs unasked
	// although the decision is ask. GrantExpires is when that ends.
	Grant        string    `json:"grant,omitempty"`
	GrantExpires time.Time `json:"grant_expires,omitzero"`
	// Note says where the answer would differ for a model.
	Note  string            `json:"note,omitempty"`
	Trace []governance.Step `json:"trace"`
	// Sources has, for each gate in Trace that a file sets, its place as FILE:LINE.
	Sources map[string]string `json:"sources,omitempty"`
}

// Explain decides a request as Run would, but asks, audits and runs nothing.
// Of approvals already given, it reports only a standing grant.
func (s *Session) Explain(ctx context.Context, r Request) Explanation {
	now, done := s.host.use()
	defer done()
	now.pipeline.Filter.Refresh()
	explanation, p := now.explain(ctx, s.name, r)
	if grant, ok := now.pipeline.Consent.Covering(p); ok {
		explanation.Grant, explanation.GrantExpires = grant.ID, grant.Expires
	}
	return explanation
}

// Preview is Explain for a policy that nobody has trusted. It starts no plugin and
// writes nothing, so it takes the backend to give the confinement that is required.
func Preview(ctx context.Context, policy *config.Policy, options Options, r Request) (Explanation, error) {
	s, err := assemble(policy, options, true)
	if err != nil {
		return Explanation{}, err
	}
	defer s.close()
	explanation, _ := s.explain(ctx, "", r)
	return explanation, nil
}

func (s *snapshot) explain(ctx context.Context, session string, r Request) (Explanation, *plan.Plan) {
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	p := s.pipeline.Planner.Plan(ctx, "", plan.Caller{Session: session, Provenance: r.Provenance}, r.program(r.tool()))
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
	if p.Place.Name != "" && p.Place.Disk == nil {
		explanation.Note = "the node was not started, so this machine's files stood in for its own"
	}
	for _, step := range p.Verdict.Trace {
		step.Detail = line(step.Detail)
		explanation.Trace = append(explanation.Trace, step)
		if place := s.policy.Where(step.Gate); place != "" {
			explanation.Sources[step.Gate] = line(place)
		}
	}
	return explanation, p
}

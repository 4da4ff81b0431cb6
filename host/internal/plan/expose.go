package plan

import (
	"context"
	"slices"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Exposure returns the parts of a policy that say which tools a profile has.
func Exposure(policy *config.Policy, profile string) governance.Exposure {
	return governance.Exposure{
		Tools: policy.Tools, ProfileName: profile, Profile: policy.Profiles[profile],
		SharedState: policy.SharedState, Executables: len(policy.Executables), Shell: policy.Shell,
	}
}

// Builtin returns the built-in tool with an ID.
func Builtin(id string) governance.Tool { return governance.Tool{ID: id, HasTarget: true} }

// Offer decides whether a model may have a tool.
func (pl *Planner) Offer(ctx context.Context, tool governance.Tool) governance.Verdict {
	p := &Plan{Caller: Caller{Model: true}}
	pl.exposeAnywhere(ctx, p, tool)
	return p.Verdict
}

// exposeAnywhere is expose for a call whose place is not known. A node may be able
// to serve a built-in tool even if this machine cannot.
func (pl *Planner) exposeAnywhere(ctx context.Context, p *Plan, tool governance.Tool) {
	if len(pl.exposure.Profile.Nodes) > 0 && slices.Contains(governance.BuiltinTools(), tool.ID) {
		pl.enable(p, tool, pl.exposure)
		return
	}
	pl.expose(ctx, p, tool)
}

// expose begins a plan: it refuses the call unless the policy enables the tool and
// the backend is fit to serve it. It returns the backend's posture, if it asked.
func (pl *Planner) expose(ctx context.Context, p *Plan, tool governance.Tool) (backend node.Posture) {
	// Only a tool that the policy enables is worth starting a backend for.
	if !pl.enable(p, tool, pl.exposure) || !governance.IsExecutable(tool.ID) || p.Operator {
		return backend
	}
	backend = pl.node.Posture(ctx, tool.ID)
	p.Confinement = backend.Confinement
	exposure := pl.exposure
	exposure.Unconfined, tool.Missing = backend.Unfit, pl.missing(tool.ID, backend)
	pl.enable(p, tool, exposure)
	return backend
}

// enable is the part of expose that needs no backend. It reports whether the call goes on.
func (pl *Planner) enable(p *Plan, tool governance.Tool, exposure governance.Exposure) bool {
	p.Target.Tool = tool.ID
	if slices.Contains(governance.BuiltinTools(), tool.ID) {
		p.Target.Backend = pl.node.Pool(tool.ID).Backend.Name
	}
	if p.Operator {
		p.Verdict = governance.Verdict{}.Then(governance.Step{Gate: "operator", Decision: governance.Allow, Detail: "an operator tends every job"})
		return true
	}
	p.Verdict = exposure.Judge(tool, p.Model)
	if p.Verdict.Decision != governance.Deny {
		return true
	}
	p.Refusal = &Refusal{evidence.CodeToolNotExposed, p.Verdict.Gate, p.Verdict.Reason}
	switch {
	case p.Verdict.Gate == governance.GateMatchTarget:
		p.Refusal.Code, p.MatchTarget = evidence.CodeMatchTargetUnconfigured, governance.Unconfigured
	case p.Verdict.Gate == governance.GateConfinement:
		p.Refusal.Code = evidence.CodeConfinementUnavailable
	case p.Model: // The reason would tell it what to edit.
		p.Refusal.Detail = tool.ID + " is not available"
	}
	return false
}

// missing says what the host lacks to serve a built-in tool, or "".
func (pl *Planner) missing(tool string, backend node.Posture) string {
	switch {
	case tool == governance.ToolStart && pl.missingForJobs() != "":
		return pl.missingForJobs()
	case backend.Failure != nil:
		return ""
	case tool == governance.ToolShell && !backend.TakesCommand:
		return "the backend takes no command text"
	case (tool == governance.ToolRun || tool == governance.ToolStart) && !backend.TakesArgv:
		return "the backend takes no argv"
	}
	return ""
}

func (pl *Planner) missingForJobs() string {
	if pl.node.Binary == "" {
		return "the host has no binary to supervise jobs"
	}
	return ""
}

// Unknown is a model's call of a tool that does not exist.
type Unknown struct{ Name string }

// maxNameBytes is the longest name of an unknown tool that is recorded.
const maxNameBytes = 128

func (r Unknown) resolve(_ context.Context, pl *Planner, p *Plan) {
	p.Target.Tool = r.Name
	if len(r.Name) > maxNameBytes {
		p.Target.Tool = "unknown"
	}
	p.deny(&Refusal{evidence.CodeToolNotExposed, "tools", "there is no tool named " + pl.filter.Redactor().Quote(p.Target.Tool)})
}

// Malformed is a model's call whose arguments could not be read. If the tool is
// not exposed either, that is what the model is told.
type Malformed struct {
	Tool governance.Tool
	Err  error
}

func (r Malformed) resolve(ctx context.Context, pl *Planner, p *Plan) {
	pl.exposeAnywhere(ctx, p, r.Tool)
	if p.Refusal == nil {
		p.deny(Invalid(r.Err.Error()))
	}
}

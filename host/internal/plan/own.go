package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/panics"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// OwnTool is an embedding program's tool. See host.Tool.
type OwnTool struct {
	governance.Tool
	MatchTarget    func(arguments json.RawMessage) (governance.Target, error)
	Handler        func(ctx context.Context, arguments json.RawMessage) ([]byte, error)
	AllowUntrusted bool
	TrustedOutput  bool
}

// Own asks for an embedding program's tool to be called.
type Own struct {
	Tool      *OwnTool
	Arguments json.RawMessage
}

// Handle calls the tool's handler.
type Handle Own

func (Handle) action() {}

func (r Own) resolve(ctx context.Context, pl *Planner, p *Plan) {
	pl.expose(ctx, p, r.Tool.Tool)
	// The handler runs in this process, whatever the backend could do.
	p.Confinement = governance.Baseline
	if p.Refusal != nil {
		return
	}
	target, err := r.Tool.Target(r.Arguments)
	if err != nil {
		p.MatchTarget = governance.Unconfigured
		p.deny(&Refusal{evidence.CodeMatchTargetUnconfigured, governance.GateMatchTarget, err.Error()})
		return
	}
	p.MatchTarget = target.String()
	if r.Tool.MatchTarget != nil {
		p.Target = target
	}
	// Approvers and the audit log see every argument, whatever the builder left out.
	p.Command = string(r.Arguments)
	p.Dir, _ = pl.node.Workspace.Within(pl.policy.Process.Root, cmp.Or(target.Workdir, pl.policy.Process.DefaultWorkdir))
	p.Uses = []governance.Use{{Entry: -1, File: p.Target.Executable, Dir: p.Dir, Arguments: p.Target.Arguments}}
	pl.decide(p, governance.Verdict{Decision: governance.Allow, Gate: p.Verdict.Gate, Reason: p.Verdict.Reason, AllowUntrusted: r.Tool.AllowUntrusted})
	p.Action = Handle{r.Tool, bytes.Clone(r.Arguments)}
}

// Target returns what an approval of a call covers. For an ordinary tool with no
// builder, that is its arguments, in any order and spacing.
func (t *OwnTool) Target(arguments json.RawMessage) (target governance.Target, err error) {
	switch {
	case t.MatchTarget != nil:
		err = panics.Catch("the match-target builder", func() (err error) {
			target, err = t.MatchTarget(bytes.Clone(arguments))
			return err
		})
	case governance.IsExecutable(t.ID):
		err = errors.New("it has no match-target builder")
	default:
		var byName map[string]json.RawMessage
		err = json.Unmarshal(arguments, &byName)
		sorted, _ := json.Marshal(byName)
		target = withArgument(target, string(sorted))
	}
	target.Tool = t.ID
	return target, err
}

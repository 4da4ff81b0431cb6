package plan

import (
	"context"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/gitlogin"
	"github.com/toolhost/toolhost/host/internal/repository"
)

// gateLogins decides a git command that would run unasked, but for the user's logins.
const gateLogins = "access.git"

// lendLogins makes a call that is one git command ask if it pushes to another host
// or signs, and returns what it needs for that. whole may be nil.
func (pl *Planner) lendLogins(ctx context.Context, p *Plan, whole *governance.Use) (need gitlogin.Need, _ *Refusal) {
	git := pl.node.Git()
	if whole == nil || !isGit(whole.File) || git == "" || p.Target.Tool == governance.ToolStart {
		return need, nil
	}
	command, ok := gitlogin.Parse(whole.Arguments)
	if !ok {
		return need, nil
	}
	start, _ := repository.Start(whole.Dir, whole.Arguments)
	if _, inRoot := pl.node.Workspace.Within(p.Dir, start); !inRoot {
		return need, nil
	}
	need = command.Need(ctx, git, start, !pl.policy.Offline && !pl.policy.HasMachineNetwork())
	if need.IsZero() {
		return need, nil
	}
	p.Target.Logins = need.Uses()
	p.ask(gateLogins, "git would push or sign in the user's name")
	reach, refusal := pl.resolveNetwork(governance.Access{Hosts: need.Hosts()})
	p.Given = reach
	return need, refusal
}

// pushesInPart reports whether a use is a git push that cannot be lent the user's logins.
func (pl *Planner) pushesInPart(use governance.Use) bool {
	command, ok := gitlogin.Parse(use.Arguments)
	return ok && command.Pushes() && isGit(use.File) && pl.policy.Process.Backend == config.LinuxSandbox
}

package plan

import (
	"context"
	"slices"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/accounts"
	"github.com/toolhost/toolhost/host/internal/gitlogin"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/repository"
	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// gateLogins decides a git command that would run unasked, but for the user's logins.
const gateLogins = "access.git"

// lendLogins makes a call that is one git command ask if it pushes to another host,
// fetches from one that it lacks, or signs. It returns what it needs for that. whole may be nil.
func (pl *Planner) lendLogins(ctx context.Context, p *Plan, whole *governance.Use) (need gitlogin.Need, _ *Refusal) {
	if whole == nil || p.Target.Tool == governance.ToolStart {
		return need, pl.refuseHopelessPush(ctx, p)
	}
	need = pl.gitNeed(ctx, p, *whole, func(command gitlogin.Command, host governance.Host) bool {
		return command.WantsLogin() || !pl.hasHost(p, whole, host)
	})
	if need.IsUnknown && pl.lendsRemotes() {
		return gitlogin.Need{}, &Refusal{evidence.CodeInvalidRequest, gateLogins, "nothing ran, since an included file of settings could change " +
			"the address that the user is asked about. Leave the include out, and give each setting that you need with -c"}
	}
	if need.IsZero() {
		return need, nil
	}
	p.Target.Logins = need.Uses()
	p.ask(gateLogins, "git would push, fetch or sign in the user's name")
	reach, refusal := pl.resolveNetwork(governance.Access{Hosts: need.Hosts()})
	p.Given = reach
	return need, refusal
}

// gitNeed returns what a use needs if it is git. Only the remotes count that lendsFor accepts.
func (pl *Planner) gitNeed(ctx context.Context, p *Plan, use governance.Use, lendsFor func(gitlogin.Command, governance.Host) bool) gitlogin.Need {
	git := pl.node.Git()
	command, ok := gitlogin.Parse(use.Arguments)
	if !ok || !isGit(use.File) || git == "" {
		return gitlogin.Need{}
	}
	start, _ := repository.Start(use.Dir, use.Arguments)
	if _, inRoot := pl.node.Workspace.Within(p.Dir, start); !inRoot {
		return gitlogin.Need{}
	}
	outside := gitlogin.Outside{Git: git, Path: node.SafePath(pl.policy)}
	return command.Need(ctx, outside, start, func(host governance.Host) bool {
		return pl.lendsRemotes() && lendsFor(command, host)
	})
}

// lendsRemotes reports whether the policy lets a call be given hosts.
func (pl *Planner) lendsRemotes() bool { return !pl.policy.Offline && !pl.policy.HasMachineNetwork() }

// refuseHopelessPush spares the user a question about a push that is only a part of
// its call, and so could not reach its remote.
func (pl *Planner) refuseHopelessPush(ctx context.Context, p *Plan) *Refusal {
	first := slices.IndexFunc(p.Uses, pl.pushesInPart)
	if first < 0 || p.Verdict.Decision != governance.Ask {
		return nil
	}
	need := pl.gitNeed(ctx, p, p.Uses[first], func(_ gitlogin.Command, host governance.Host) bool { return !pl.hasHost(p, nil, host) })
	if len(need.Hosts()) == 0 {
		return nil
	}
	return &Refusal{evidence.CodeInvalidRequest, gateLogins, "nothing ran, since git push gets its remote and the user's login only when it is " +
		"the whole call, and no job. Run what comes before it, and then git push alone, with no pipe"}
}

// hasHost reports whether a call asks for a host, or has it without asking.
func (pl *Planner) hasHost(p *Plan, whole *governance.Use, host governance.Host) bool {
	own, _ := pl.ownAccess(whole)
	kept, _ := pl.kept() // grant reports the error.
	hosts, _ := governance.ParseHosts(slices.Concat(pl.policy.Network.Hosts, own.Hosts, kept.Hosts, p.Target.Access.Hosts))
	return hosts.AllowsAll(host)
}

var saysNoLogin = lazy.Regexp(`could not read (Username|Password)|Host key verification failed|Permission denied \(publickey`)

// loginNotes explains a fetch that failed since it was lent no login.
func (pl *Planner) loginNotes(p *Plan, run Run, output string) []string {
	fetches := func(use governance.Use) bool {
		command, ok := gitlogin.Parse(use.Arguments)
		return ok && command.Fetches() && isGit(use.File)
	}
	if len(run.Logins.Hosts()) > 0 || pl.policy.HasMachineNetwork() || !slices.ContainsFunc(p.Uses, fetches) || !saysNoLogin().MatchString(output) {
		return nil
	}
	return []string{"git was not lent the user's login. To ask for it, run the command alone, as the whole call, and start it with `git -c " +
		gitlogin.LoginSetting + "`."}
}

// pushesInPart reports whether a use is a git push that cannot be lent the user's logins.
func (pl *Planner) pushesInPart(use governance.Use) bool {
	command, ok := gitlogin.Parse(use.Arguments)
	return ok && command.Pushes() && isGit(use.File) && pl.policy.Process.Backend == config.LinuxSandbox
}

// ownLogin returns what the entry and the rule of a whole call lend it.
func (pl *Planner) ownLogin(whole *governance.Use) governance.Login {
	if whole == nil || !pl.policy.Executables[whole.Entry].GivesAccess() {
		return governance.Login{}
	}
	return pl.policy.Executables[whole.Entry].LoginBy(pl.judge.Command(whole.Entry, whole.Dir, whole.Arguments).Rule)
}

// lendAccounts works out the accounts that a whole call is lent, and gives it their hosts.
// home is its home in the sandbox.
func (pl *Planner) lendAccounts(ctx context.Context, p *Plan, whole *governance.Use, home string) accounts.Need {
	login := pl.ownLogin(whole)
	if login.IsZero() {
		return accounts.Need{}
	}
	machine := pl.node.Versions.Machine
	user := accounts.User{Home: machine.Home, SearchPaths: machine.SearchPaths, IsSafe: machine.IsSafe}
	if pl.policy.Ceiling != nil {
		user.Hides = pl.policy.Ceiling.Hides
	}
	need := accounts.Find(ctx, user, login, accounts.Call{
		Program: pl.policy.Executables[whole.Entry].Name(), Dir: whole.Dir, Arguments: whole.Arguments,
		Home: home, Confined: pl.policy.Process.Backend != config.LocalSpawn,
	})
	p.Target.Logins = append(p.Target.Logins, need.Shown...)
	if pl.lendsRemotes() {
		p.Given = p.Given.With(governance.Access{Hosts: need.Hosts})
	}
	return need
}

package plan

// This file has what differs for a call on a node. Its plan is made by a planner of
// its own, which sees that node's files and the policy as it holds there.

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// destination is the node that a call names, and what it will look for there first.
type destination struct{ node, workdir, program string }

func (r Program) destination(policy *config.Policy) destination {
	return destination{cmp.Or(r.Node, policy.Process.Node), r.Workdir, r.Executable}
}

// goTo returns the planner for a call of a tool. If it refuses the plan, it returns pl.
func (pl *Planner) goTo(ctx context.Context, p *Plan, tool string, to destination) *Planner {
	if to.node == "" || !pl.enable(p, Builtin(tool), pl.exposure) {
		return pl
	}
	p.Target.Node, p.Target.Backend = to.node[:min(len(to.node), maxNameBytes)], ""
	if allowed := pl.exposure.Profile.Nodes; !slices.Contains(allowed, to.node) {
		detail := fmt.Sprintf("%s is not a node of the profile, which has %s", pl.filter.Redactor().Quote(p.Target.Node), cmp.Or(strings.Join(allowed, ", "), "none"))
		p.deny(&Refusal{evidence.CodeNodeNotAllowed, "profile." + pl.exposure.ProfileName + ".nodes", detail})
		return pl
	}
	there, err := pl.visit(ctx, p.seen, to)
	if err != nil {
		p.deny(unavailable(ctx, to.node, err))
		return pl
	}
	policy := there.Policy()
	p.Place, p.seen = there, there
	p.planner = plannerFor(policy, pl.exposure, there, pl.archive, pl.filter, pl.kept)
	p.planner.judge, p.planner.ceiling = pl.judge.On(there.Workspace, policy.Shell.Executable), pl.ceiling.on(there, policy)
	p.planner.presumesSandbox = presumesSandbox(pl.policy)
	return p.planner
}

func (pl *Planner) visit(ctx context.Context, seen *node.Node, to destination) (*node.Node, error) {
	if seen != nil {
		return pl.node.Imagine(to.node, seen), nil
	}
	return pl.node.Visit(ctx, to.node, to.workdir, to.program)
}

func unavailable(ctx context.Context, name string, cause error) *Refusal {
	if ctx.Err() != nil {
		return Cancelled()
	}
	return &Refusal{evidence.CodeNodeUnavailable, "node." + name, fmt.Sprintf("nothing was started, since node %s is not available: %v", name, cause)}
}

// heedLoss refuses a plan that rests on questions which its node left unanswered.
func (p *Plan) heedLoss(ctx context.Context) {
	if disk := p.Place.Disk; disk != nil && disk.Err != nil {
		p.Action = nil
		p.deny(unavailable(ctx, p.Place.Name, disk.Err))
	}
}

// on returns the ceiling for the files of a visited node.
func (c *ceiling) on(there *node.Node, policy *config.Policy) *ceiling {
	if c == nil {
		return nil
	}
	files := there.WorkspaceFor(policy.Ceiling.Executables)
	return &ceiling{files, c.judge.On(files, policy.Shell.Executable)}
}

// presumesSandbox reports whether a policy allows programs that it does not itself
// name, as it may only because it requires hardened confinement.
func presumesSandbox(policy *config.Policy) bool {
	allowsAny := func(e governance.Executable) bool { return e.IsAny() && takesAnyArguments(e) }
	return policy.Process.RequiredConfinement == governance.Hardened && (len(policy.Packs) > 0 || slices.ContainsFunc(policy.Executables, allowsAny))
}

// lacksPresumedSandbox reports whether a call on a node must ask whatever the rules say.
func (pl *Planner) lacksPresumedSandbox(p *Plan) bool {
	return pl.presumesSandbox && p.Confinement != governance.Hardened
}

// grantOnNode is grant for a node, which gives no access.
func (pl *Planner) grantOnNode(p *Plan) *Refusal {
	if !p.Target.Access.IsZero() {
		return &Refusal{evidence.CodeConfinementUnavailable, "node." + pl.node.Name, fmt.Sprintf(
			"node %s cannot give a call hosts, ports or paths; repeat the call without them, or without the node", pl.node.Name)}
	}
	for _, use := range p.Uses {
		if use.Entry < 0 || !pl.policy.Executables[use.Entry].GivesAccess() {
			continue
		}
		entry, rule := pl.policy.Executables[use.Entry], pl.judge.Command(use.Entry, use.Dir, use.Arguments).Rule
		// Without the login, it might act on an account of the node's.
		if !entry.LoginBy(rule).IsZero() {
			return &Refusal{evidence.CodeConfinementUnavailable, "node." + pl.node.Name,
				"the policy lends " + entry.Name() + " a login of the user's, and a node cannot be lent one; run it without a node"}
		}
		note := "The access that the policy gives " + entry.Name() + " is this machine's, and is not given on a node."
		if !entry.AccessBy(rule).IsZero() && p.Confinement == governance.Hardened && !slices.Contains(p.Notes, note) {
			p.Notes = append(p.Notes, note)
		}
	}
	if pl.lacksPresumedSandbox(p) {
		p.ask("node."+pl.node.Name+".required_confinement", "the policy allows this in a sandbox, and the node has none")
	}
	return nil
}

// hazardOnNode is hazard where the host can ask about files, but cannot read them.
func (pl *Planner) hazardOnNode(use governance.Use) string {
	name, disk := path.Base(use.File), pl.node.Disk
	switch {
	case pl.policy.Executables[use.Entry].ProjectChooses:
		return "the project may be able to choose which " + name + " runs on the node"
	case reportsOnGo(use) && slices.Contains(pl.policy.Packs, "go"):
		return "go might download and run another toolchain, and toolhost cannot read go.mod on a node"
	case isGit(use.File):
		return "a repository's settings can name programs for git to run, and toolhost cannot read them on a node"
	case name != "grep" || !slices.ContainsFunc(use.Arguments, recurses):
		return ""
	case path.Base(disk.File(use.File).Target) != "grep" || disk.File(use.File).Size == disk.File(path.Dir(use.File)+"/busybox").Size:
		return "the node's grep follows links, which could lead out of the root"
	}
	return ""
}

// checkFileOnNode is checkFiles for one program on a node.
func (pl *Planner) checkFileOnNode(file string, entry governance.Executable) *Refusal {
	disk := pl.node.Disk
	if path.Base(disk.File(file).Target) == "toolhost" {
		return &Refusal{evidence.CodeExecutableNotAllowed, "executable." + entry.Label, "the toolhost binary cannot be allowlisted"}
	}
	if entry.SHA256 == "" {
		return nil
	}
	sum := disk.Inspect(sdk.Query{Paths: []string{file}, Digests: true})[0].SHA256
	if strings.EqualFold(sum, entry.SHA256) {
		return nil
	}
	return &Refusal{evidence.CodeExecutableNotAllowed, "executable." + entry.Label + ".sha256",
		fmt.Sprintf("%s on node %s does not match its sha256 pin: its digest is %.64q", file, pl.node.Name, sum)}
}

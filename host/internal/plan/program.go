package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/accounts"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/host/internal/gitlogin"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// Program asks for a program or a shell command to be run. See host.Request.
type Program struct {
	// Tool is process.run, process.shell or process.start.
	Tool        string
	Node        string
	Executable  string
	Arguments   []string
	Command     string
	Stdin       []byte
	Workdir     string
	Environment map[string]string
	Limits      Limits
	Access      governance.Access
	Terminal    bool
}

// Run runs a program, and waits for its end.
type Run struct {
	Pool   *launcher.Pool
	Spec   sdk.Spec
	Limits Limits
	// Access is all that the program may use, but for the paths that its backend was
	// set up with. DenyHosts are out of its reach even so.
	Access    governance.Access
	DenyHosts []string
	// Logins are what git is lent of the user's, and Accounts what another program is.
	Logins   gitlogin.Need
	Accounts accounts.Need
	// IfFailed are notes for a program that fails, and IfLeftovers is one for a
	// program that leaves processes running.
	IfFailed    []string
	IfLeftovers string
}

// Start runs a program as a job.
type Start struct {
	Run
	// Entry is the label of the program's allowlist entry, and empty for shell text.
	Entry string
	// TakesInput says that its stdin may stay open, and Terms who may write to it.
	TakesInput bool
	Terms      store.Terms
}

func (Run) action() {}

func (r Program) resolve(ctx context.Context, pl *Planner, p *Plan) {
	pl = pl.goTo(ctx, p, r.Tool, r.destination(pl.policy))
	backend := r.expose(ctx, pl, p)
	limits := r.Limits.within(pl.policy.Limits, r.Tool)
	malformed := r.check(limits, pl.policy.Environment.Base)
	if malformed == nil {
		// Even a refusal's audit record shows what was asked, if it is of a sane size.
		p.Target.Executable, p.Target.Arguments, p.Target.Workdir = r.Executable, slices.Clone(r.Arguments), r.Workdir
		p.Target.Overrides, p.Target.Stdin, p.Command = maps.Clone(r.Environment), slices.Clone(r.Stdin), r.Command
		p.Target.Access, p.Terminal = r.Access.With(governance.Access{}), r.Terminal
	}
	if p.Refusal != nil {
		return
	}
	if malformed != nil {
		p.deny(malformed)
		return
	}
	if misplaced := pl.place(p); misplaced != nil {
		p.deny(misplaced)
		return
	}
	loose, forbidden := pl.checkVariables(p)
	if forbidden != nil {
		p.deny(forbidden)
		return
	}

	chosen, pathNotes := pl.choosePath(p)
	call := environ.Call{Overrides: p.Target.Overrides, ForShell: p.isShell(), Path: chosen.Folders}
	environment, path := pl.node.Environment.Build(backend.Description, call)
	if call.ForShell {
		pl.judgeCommand(p, path)
	} else {
		pl.judgeArgv(p, chosen.Folders)
	}
	if p.Refusal != nil {
		return
	}

	pl.judgeLooseVariable(p, loose)
	var whole *governance.Use
	if loose == "" {
		whole = pl.wholeProgram(p, path)
	}
	logins, denied := pl.lendLogins(ctx, p, whole)
	if denied != nil {
		p.deny(denied)
		return
	}
	lent := pl.lendAccounts(ctx, p, whole, backend.Home)
	files, denied := pl.grant(p, whole)
	if denied != nil {
		p.deny(denied)
		return
	}
	files.FreshHome = files.FreshHome || !logins.IsZero() || (!lent.IsZero() && backend.Home != "")
	files.Placed = pl.node.Environment.Placed(backend.Description)
	p.bind()
	access := pl.policy.Network.Access().With(p.Given).With(p.Target.Access)
	call.HasHosts, call.FreshHome, call.Lent = len(access.Hosts) > 0, files.FreshHome, pl.ownLogin(whole)
	// What is trusted with more, or only to look, must start none of the project's programs.
	if call.FreshHome || !lent.IsZero() || pl.onlyLooks(p) {
		call.Path = chosen.Outside
	}
	if call.HasHosts || call.FreshHome || !lent.IsZero() || len(call.Path) != len(chosen.Folders) {
		environment, _ = pl.node.Environment.Build(backend.Description, call)
	}

	pl.node.Environment.Notice(p.places())
	p.Timeout = limits.Timeout
	run := Run{Pool: pl.node.Pool(r.runner()), Limits: limits, Spec: sdk.Spec{
		Executable: p.Target.Executable, Arguments: p.Target.Arguments, Command: p.Command, Workdir: p.Dir,
		Environment: environment, Timeout: limits.Timeout, ProcessTree: pl.policy.Process.UseProcessTree, Files: files,
	}}
	// Only a port that the call names is one that it cannot do without.
	run.Spec.Ports = slices.DeleteFunc(slices.Clone(access.Ports), func(port int) bool { return !slices.Contains(r.Access.Ports, port) })
	run.Access, run.DenyHosts = access, pl.policy.Network.DenyHosts
	run.Logins, run.Accounts, run.IfLeftovers = logins, lent, leftoverNote(p)
	p.Notes = slices.Concat(p.Notes, pathNotes, missingVersions(p, chosen), lent.Withheld)
	if whole == nil && pl.node.Name == "" {
		always, ifFailed := pl.partNotes(p, path)
		p.Notes, run.IfFailed = append(p.Notes, always...), ifFailed
	}
	noTerminal := addTerminal(p, &run.Spec, backend)
	unfit, unready := cmp.Or(noTerminal, pl.checkFiles(p), checkPlatform(run.Spec), checkCallFiles(files, backend), checkNetwork(run, backend)), pl.checkLogins(p, call)
	switch {
	case unfit != nil:
		p.deny(unfit)
	case unready != nil:
		p.Refusal = unready
	case backend.Failure != nil:
		p.Refusal = &Refusal{evidence.CodeBackendFailed, "process.backend", backend.Failure.Error()}
	case r.Tool != governance.ToolStart:
		p.Action = run
	case pl.archive.Jobs.Full():
		p.deny(&Refusal{evidence.CodeLimitExceeded, "limits.job_count", jobs.ErrFull.Error()})
	default:
		p.Action = pl.start(p, run, path, whole)
	}
}

// runner returns the tool whose backend runs the request.
func (r Program) runner() string {
	if r.Tool == governance.ToolStart && r.Command != "" {
		return governance.ToolShell
	}
	return r.Tool
}

// expose begins the plan. A job of shell text needs all that the shell tool does too.
func (r Program) expose(ctx context.Context, pl *Planner, p *Plan) (backend node.Posture) {
	if p.Refusal != nil {
		return backend
	}
	tool := Builtin(r.Tool)
	if r.runner() == r.Tool {
		return pl.expose(ctx, p, tool)
	}
	tool.Missing = pl.missingForJobs()
	if !pl.enable(p, tool, pl.exposure) {
		return backend
	}
	backend = pl.expose(ctx, p, Builtin(governance.ToolShell))
	p.Target.Tool = r.Tool
	return backend
}

// start returns the action that runs a program as a job. path is the shell's PATH, and
// whole the call's program, if that could give it access.
func (pl *Planner) start(p *Plan, run Run, path []string, whole *governance.Use) Start {
	takesInput := pl.exposure.Judge(Builtin(governance.ToolInput), p.Model).Decision == governance.Allow
	hasMore := run.Spec.Files.FreshHome || !run.Logins.IsZero() || !run.Accounts.IsZero() || !p.Target.Access.IsZero()
	if p.isShell() {
		privileged := hasMore && whole != nil && !takesAnyArguments(pl.policy.Executables[whole.Entry])
		return Start{run, "", takesInput, pl.shellTerms(pl.judgeAgain(p.Command, p.Dir, path), privileged)}
	}
	entry := pl.policy.Executables[p.Uses[0].Entry]
	return Start{run, entry.Label, takesInput, pl.terms(p, entry, p.Target.Executable, p.Verdict, hasMore)}
}

// place resolves the workdir.
func (pl *Planner) place(p *Plan) *Refusal {
	quote := pl.filter.Redactor().Quote
	asked := cmp.Or(p.Target.Workdir, pl.policy.Process.DefaultWorkdir)
	workdir, err := pl.node.Workspace.Workdir(asked)
	if err != nil {
		return &Refusal{evidence.CodeWorkdirNotAllowed, "process.root", fmt.Sprintf("the workdir %s %v", quote(asked), err)}
	}
	p.Target.Workdir, p.Dir = workdir, workdir
	return nil
}

// judgeArgv judges a program with its arguments. path has the project's choice of programs.
func (pl *Planner) judgeArgv(p *Plan, path []string) {
	index, file, err := pl.node.Workspace.Along(path).Program(p.Dir, p.Target.Executable)
	if errors.Is(err, workspace.ErrNotListed) {
		p.deny(&Refusal{evidence.CodeExecutableNotAllowed, "executable", pl.filter.Redactor().Quote(p.Target.Executable) + " is not on the allowlist"})
		return
	}
	p.Target.Executable = cmp.Or(file, p.Target.Executable)
	p.bind()
	p.Uses = []governance.Use{{Entry: index, File: file, Dir: p.Dir, Arguments: p.Target.Arguments}}
	use := p.Uses[0]
	use.File = p.Target.Executable // A program that is missing is still judged by its name.
	verdict := pl.ceiling.program(pl.judge.Program(use), use)
	if pl.decide(p, pl.doubt(p, verdict)) && err != nil {
		// The policy's decision stands, so that explain works where a program is missing.
		label := pl.policy.Executables[index].Label
		name := label
		if label == governance.AnyProgram {
			name = pl.filter.Redactor().Quote(p.Target.Executable)
		}
		p.Refusal = &Refusal{evidence.CodeLaunchFailed, "executable." + label, fmt.Sprintf("%s is %v", name, err)}
	}
}

// judgeCommand judges shell text. path is the shell's PATH.
func (pl *Planner) judgeCommand(p *Plan, path []string) {
	shell, err := pl.node.Workspace.File(governance.Executable{Label: pl.policy.Shell.Executable})
	p.Target.Executable = shell
	p.bind()
	variables := pl.node.Environment.Judged(p.Target.Overrides)
	verdict, uses, tooComplex := pl.judge.Shell(p.Command, p.Dir, path, variables)
	if tooComplex != nil {
		p.deny(&Refusal{evidence.CodeLimitExceeded, "shell", tooComplex.Error()})
		return
	}
	p.Uses = uses
	verdict = pl.ceiling.command(verdict, p.Command, p.Dir, path, variables)
	if pl.decide(p, pl.doubt(p, verdict)) && err != nil {
		p.Refusal = &Refusal{evidence.CodeLaunchFailed, "shell.executable", "the shell is " + err.Error()}
	}
}

// bind sets the match target of a program or a shell command.
func (p *Plan) bind() {
	target := p.Target
	if target.Tool == governance.ToolShell {
		target = withArgument(target, p.Command)
	} else {
		target.Command = p.Command
	}
	if p.Terminal {
		target.Backend += " with a terminal"
	}
	p.MatchTarget = target.String()
}

// wholeProgram returns the call's program if the call is nothing else, and if that
// could give it access. path is the shell's PATH.
func (pl *Planner) wholeProgram(p *Plan, path []string) *governance.Use {
	mayGet := func(use governance.Use) bool {
		if use.Entry < 0 {
			return false
		}
		// Any file could be named git.
		entry := pl.policy.Executables[use.Entry]
		return !entry.IsAny() && (isGit(use.File) || entry.GivesAccess())
	}
	if pl.node.Preview || pl.node.Name != "" || !slices.ContainsFunc(p.Uses, mayGet) {
		return nil
	}
	if !p.isShell() {
		return &p.Uses[0]
	}
	use, ok := pl.judge.Whole(p.Command, p.Dir, path, pl.node.Environment.Judged(p.Target.Overrides))
	if !ok || !mayGet(use) {
		return nil
	}
	return &use
}

// withArgument returns target with text as its one argument.
func withArgument(target governance.Target, text string) governance.Target {
	target.Arguments = []string{text}
	return target
}

// checkFiles refuses a program that is not the one pinned, or is toolhost itself.
func (pl *Planner) checkFiles(p *Plan) *Refusal {
	for _, use := range p.Uses {
		if use.Entry < 0 || use.File == "" {
			continue
		}
		entry := pl.policy.Executables[use.Entry]
		if entry.IsAny() && p.Confinement == governance.Hardened {
			continue // No record is within its reach.
		}
		if pl.node.Disk != nil {
			if refusal := pl.checkFileOnNode(use.File, entry); refusal != nil {
				return refusal
			}
			continue
		}
		if workspace.IsToolhost(use.File, pl.node.Binary) {
			return &Refusal{evidence.CodeExecutableNotAllowed, "executable." + entry.Label, "the toolhost binary cannot be allowlisted"}
		}
		if err := fileid.CheckPin(use.File, entry.SHA256); err != nil {
			return &Refusal{evidence.CodeExecutableNotAllowed, "executable." + entry.Label + ".sha256", err.Error()}
		}
	}
	return nil
}

// checkLogins refuses a program that would act on another account than it does outside.
func (pl *Planner) checkLogins(p *Plan, call environ.Call) *Refusal {
	for _, use := range p.Uses {
		if err := pl.node.Environment.CheckLogin(use.File, call); err != nil {
			return &Refusal{evidence.CodeLaunchFailed, "environment.secrets", err.Error()}
		}
	}
	return nil
}

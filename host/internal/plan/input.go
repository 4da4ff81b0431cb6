package plan

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Input asks for text to be written to a job's stdin.
type Input struct {
	OperationID string
	Text        []byte
	Close       bool
}

// Write writes Target.Stdin to the subject, unless that has ended.
type Write struct{ Close bool }

func (Write) action() {}

func (r Input) resolve(ctx context.Context, pl *Planner, p *Plan) {
	record, err := pl.archive.Load(p.Owner, r.OperationID)
	if record.Running() {
		pl = pl.goTo(ctx, p, governance.ToolInput, destination{node: record.Evidence.Node})
	}
	switch {
	case p.Refusal != nil:
	case record.Running():
		pl.expose(ctx, p, Builtin(governance.ToolInput))
	default:
		pl.exposeAnywhere(ctx, p, Builtin(governance.ToolInput))
	}
	if !p.about(record, err) {
		return
	}
	if !p.Subject.Running() {
		p.Action = Write{}
		return
	}
	if limit := pl.policy.Limits.StdinBytes; len(r.Text) > limit {
		p.deny(tooLarge("stdin_bytes", limit))
		return
	}
	p.Target.Arguments, p.Target.Stdin = []string{r.OperationID}, append([]byte{}, r.Text...)
	if r.Close {
		p.Target.Arguments = append(p.Target.Arguments, "close")
	}
	p.MatchTarget = p.Target.String()
	pl.judgeInput(p)
	if p.Refusal == nil {
		p.Action = Write{r.Close}
	}
}

// judgeInput decides by the stricter of today's policy and the one that started the job.
func (pl *Planner) judgeInput(p *Plan) {
	job := p.Subject.Job
	if pl.policy.Process.RequiredConfinement == governance.Hardened && p.Confinement != governance.Hardened {
		p.deny(&Refusal{evidence.CodeConfinementUnavailable, governance.GateConfinement,
			"hardened confinement is required, but the job was started without it; stop it and start it again"})
		return
	}
	today, found := pl.termsToday(p, job)
	if !found {
		return
	}
	step := governance.Step{Gate: "executable." + job.Entry, Decision: governance.Ask}
	if job.Entry == "" {
		step.Gate = "shell.approval"
	}
	switch {
	case !today.Trusted, pl.lacksPresumedSandbox(p):
		step.Detail = "input can make a program do what its arguments did not show"
	case today.Place != job.Terms.Place:
		step.Detail = "the job was started with another program, backend or sandbox than the policy now gives"
	case !job.Terms.Trusted, p.Provenance != governance.Trusted && today.Untrusted && !job.Terms.Untrusted:
		step.Detail = "the policy that started the job asks about its input"
	default:
		step.Decision, step.Detail = governance.Allow, "input lets the program do no more than the policy allows anyway"
	}
	pl.decide(p, governance.Verdict{AllowUntrusted: today.Untrusted}.Then(step))
}

// termsToday returns the terms that a job would get if it started now. If it could
// not start, it refuses the plan instead.
func (pl *Planner) termsToday(p *Plan, job *store.Job) (_ store.Terms, found bool) {
	if job.Entry == "" {
		if shell := pl.exposure.Judge(Builtin(governance.ToolShell), p.Model); shell.Decision == governance.Deny {
			p.deny(&Refusal{evidence.CodeToolNotExposed, shell.Gate, "the job is shell text, and the shell is not available"})
			return store.Terms{}, false
		}
		started := pl.judgeAgain(unquoted([]string{job.Start.Command})[0], job.Workdir, pl.policy.Process.SearchPaths)
		return pl.shellTerms(started, job.Terms.Privileged), started.Decision != governance.Deny || pl.decide(p, started)
	}
	index := slices.IndexFunc(pl.policy.Executables, func(e governance.Executable) bool { return e.Label == job.Entry })
	if index < 0 {
		index = slices.IndexFunc(pl.policy.Executables, governance.Executable.IsAny)
	}
	if index < 0 {
		p.deny(&Refusal{evidence.CodeExecutableNotAllowed, "executable", "the job's program is no longer on the allowlist"})
		return store.Terms{}, false
	}
	entry := pl.policy.Executables[index]
	file, _ := pl.node.Workspace.File(entry)
	if entry.IsAny() || entry.ProjectChooses {
		file = unquoted([]string{job.Start.Executable})[0]
	}
	use := governance.Use{Entry: index, File: file, Dir: job.Workdir, Arguments: unquoted(job.Start.Arguments)}
	started := pl.ceiling.program(pl.judge.Program(use), use)
	terms := pl.terms(p, entry, file, started, job.Terms.Privileged)
	terms.Trusted = terms.Trusted && started.Decision == governance.Allow
	return terms, started.Decision != governance.Deny || pl.decide(p, started)
}

// judgeAgain returns what the rules alone say of a job's shell text.
func (pl *Planner) judgeAgain(command, dir string, path []string) governance.Verdict {
	verdict, _, _ := pl.judge.Shell(command, dir, path, nil) // Text past the limits is not allowed.
	return pl.ceiling.command(verdict, command, dir, path, nil)
}

// terms says who may write unasked to a job of entry, whose program is file. Rules
// judge arguments and cannot tell what a program makes of its input, so input to a
// program with rules asks, unless it could do no more than a call of the shell.
func (pl *Planner) terms(p *Plan, entry governance.Executable, file string, started governance.Verdict, privileged bool) store.Terms {
	if takesAnyArguments(entry) {
		return pl.newTerms(file, true, entry.AllowUntrusted)
	}
	shell := pl.policy.Shell
	hasFreeShell := shell.Approval == governance.AskNever && pl.exposure.Judge(Builtin(governance.ToolShell), p.Model).Decision == governance.Allow
	free := hasFreeShell && p.Confinement == governance.Hardened && started.Decision == governance.Allow && !privileged
	terms := pl.newTerms(file, free, shell.AllowUntrusted)
	terms.Privileged = privileged
	return terms
}

// shellTerms is terms for shell text with a verdict. It gets input unasked only
// from a shell that never asks, and only if the text needs no approval either.
func (pl *Planner) shellTerms(text governance.Verdict, privileged bool) store.Terms {
	shell := pl.policy.Shell
	free := shell.Approval == governance.AskNever && text.Decision == governance.Allow && !privileged
	terms := pl.newTerms(shell.Executable, free, shell.AllowUntrusted)
	terms.Privileged = privileged
	return terms
}

func (pl *Planner) newTerms(file string, free, allowUntrusted bool) store.Terms {
	policy := pl.policy
	sandbox, _ := policy.WithoutFindings()
	place, _ := json.Marshal(struct {
		File, Root, Name string
		Backend          config.Backend
		Sandbox          config.Sandbox
	}{file, policy.Process.Root, policy.Process.Backend, policy.Backends[policy.Process.Backend], sandbox})
	return store.Terms{
		Trusted:   free,
		Untrusted: free && (allowUntrusted || !policy.Approval.UntrustedRequiresApproval),
		Place:     fmt.Sprintf("%x", sha256.Sum256(place)),
	}
}

// unquoted returns audited arguments as they were given, but for masked secrets.
func unquoted(audited []string) []string {
	arguments := slices.Clone(audited)
	for i, argument := range audited {
		if text, err := strconv.Unquote(argument); err == nil && strings.HasPrefix(argument, `"`) {
			arguments[i] = text
		}
	}
	return arguments
}

package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// call is who asks for which tool.
type call struct {
	id         string
	tool       string
	provenance governance.Provenance
	forModel   bool
	metadata   map[string]string
}

func newCall(tool string, provenance governance.Provenance) call {
	if provenance != governance.Trusted {
		provenance = governance.Untrusted
	}
	return call{id: store.NewID(), tool: tool, provenance: provenance}
}

// plan is a call, resolved and decided. The same plan is explained, shown to an
// approver, audited and run, and it shares no memory with the caller's request.
type plan struct {
	call
	verdict governance.Verdict
	// refused is set if the call goes no further.
	refused *refusal

	// target is what would run. matchTarget is empty until it is complete.
	target      governance.Target
	matchTarget string
	// uses are the programs and arguments whose files an approval depends on, and
	// dir is where other names in the call start.
	dir        string
	uses       []governance.Use
	approvalID string

	backend     *launcher.Pool
	confinement governance.Confinement
	spec        sdk.Spec
	limits      Limits
	// job is the operation that a handle tool acts on, and jobStart its audited start.
	job         string
	jobStart    *audit.Event
	closesStdin bool
}

// refuse ends the plan with a denial.
func (p plan) refuse(r *refusal) plan {
	p.verdict = p.verdict.Then(governance.Step{Gate: r.gate, Decision: governance.Deny, Detail: r.detail})
	p.refused = r
	return p
}

// decide carries the plan's verdict on with the rules' verdict, and provenance.
func (h *Host) decide(p plan, rules governance.Verdict) plan {
	rules.Trace = slices.Concat(p.verdict.Trace, rules.Trace)
	p.verdict = rules.Driven(p.provenance, h.policy.Approval.UntrustedRequiresApproval)
	if p.verdict.Decision == governance.Deny {
		p.refused = &refusal{evidence.CodeRuleDenied, p.verdict.Gate, p.verdict.Reason}
	}
	return p
}

// expose begins every plan: it decides whether the tool exists for this caller.
func (h *Host) expose(ctx context.Context, c call, tool governance.Tool) (plan, posture) {
	p := plan{call: c, verdict: h.exposure.Judge(tool, c.forModel), confinement: governance.Baseline}
	p.target.Tool = c.tool
	if slices.Contains(governance.BuiltinTools(), tool.ID) {
		p.backend = h.backends.serving(tool.ID)
		p.target.Backend = p.backend.Backend.Name
	}
	var found posture
	// Only a tool that the policy enables is worth starting a backend for.
	if p.verdict.Decision == governance.Allow && governance.IsExecutable(tool.ID) {
		pool, exposure := h.backends.serving(tool.ID), h.exposure
		found = postureOf(ctx, pool)
		exposure.Unconfined = found.unconfined(pool.Backend.Name, h.policy.Process.RequiredConfinement)
		tool.Missing = h.missing(tool.ID, found)
		p.verdict, p.confinement = exposure.Judge(tool, c.forModel), found.Confirmed.Confinement()
	}
	if p.verdict.Decision == governance.Deny {
		p.refused = &refusal{evidence.CodeToolNotExposed, p.verdict.Gate, p.verdict.Reason}
		switch p.verdict.Gate {
		case governance.GateMatchTarget:
			p.refused.code, p.matchTarget = evidence.CodeMatchTargetUnconfigured, governance.Unconfigured
		case governance.GateConfinement:
			p.refused.code = evidence.CodeConfinementUnavailable
		default:
			if c.forModel { // The reason would tell it what to edit.
				p.refused.detail = tool.ID + " is not available"
			}
		}
	}
	return p, found
}

// missing says what the host lacks to serve a built-in tool, or "".
func (h *Host) missing(tool string, backend posture) string {
	switch {
	case tool == governance.ToolStart && h.backends.binary == "":
		return "the host has no binary to supervise jobs"
	case backend.failure != nil:
		return ""
	case tool == governance.ToolShell && !backend.TakesCommand:
		return "the backend takes no command text"
	case (tool == governance.ToolRun || tool == governance.ToolStart) && !backend.TakesArgv:
		return "the backend takes no argv"
	}
	return ""
}

func builtin(id string) governance.Tool { return governance.Tool{ID: id, HasTarget: true} }

// planProcess plans a call of process.run, process.shell or process.start.
func (h *Host) planProcess(ctx context.Context, c call, r Request) plan {
	c.metadata = r.Metadata
	p, backend := h.expose(ctx, c, builtin(c.tool))
	timeout := h.policy.Limits.Timeout
	if c.tool == governance.ToolStart {
		timeout = h.policy.Limits.JobTimeout
	}
	p.limits = r.Limits.within(h.policy.Limits, timeout)
	malformed := r.check(c.tool, p.limits, h.policy.Environment.Base)
	if malformed == nil {
		// Even a refusal's audit record shows what was asked, if it is of a sane size.
		p.target.Executable, p.target.Arguments, p.target.Workdir = r.Executable, slices.Clone(r.Arguments), r.Workdir
		p.target.Overrides, p.target.Stdin, p.spec.Command = maps.Clone(r.Environment), slices.Clone(r.Stdin), r.Command
	}
	if p.refused != nil {
		return p
	} else if malformed != nil {
		return p.refuse(malformed)
	}

	if r.Workdir == "" {
		r.Workdir = h.policy.Process.DefaultWorkdir
	}
	workdir, err := h.workspace.Workdir(r.Workdir)
	if err != nil {
		return p.refuse(&refusal{evidence.CodeWorkdirNotAllowed, "process.root", fmt.Sprintf("the workdir %s %v", h.redactor.Quote(r.Workdir), err)})
	}
	p.target.Workdir, p.dir = workdir, workdir
	for _, key := range slices.Sorted(maps.Keys(p.target.Overrides)) {
		if !slices.ContainsFunc(h.policy.Environment.Overrides, func(allowed string) bool { return environ.FoldKey(allowed) == environ.FoldKey(key) }) {
			return p.refuse(&refusal{evidence.CodeEnvironmentNotAllowed, "environment.overrides", "a request may not set " + h.redactor.Quote(key)})
		}
	}
	var path []string
	p.spec.Environment, path = h.environment.Build(backend.Description, p.target.Overrides, c.tool == governance.ToolShell)

	if c.tool == governance.ToolShell {
		p = h.planCommand(p, path)
	} else {
		p = h.planArgv(p)
	}
	p.spec.Executable, p.spec.Workdir = p.target.Executable, workdir
	p.spec.Timeout, p.spec.ProcessTree = p.limits.Timeout, h.policy.Process.UseProcessTree
	if p.refused == nil {
		if unfit := checkPlatform(p.spec); unfit != nil {
			return p.refuse(unfit)
		}
	}
	for _, use := range p.uses {
		if err := h.environment.CheckLogin(use.File, p.target.Overrides); err != nil && p.refused == nil {
			p.refused = &refusal{evidence.CodeLaunchFailed, "environment.secrets", err.Error()}
		}
	}
	if p.refused == nil && backend.failure != nil {
		p.refused = &refusal{evidence.CodeBackendFailed, "process.backend", backend.failure.Error()}
	}
	return p
}

func (h *Host) planArgv(p plan) plan {
	index, file, err := h.workspace.Program(p.target.Workdir, p.target.Executable)
	if errors.Is(err, workspace.ErrNotListed) {
		return p.refuse(&refusal{evidence.CodeExecutableNotAllowed, "executable", h.redactor.Quote(p.target.Executable) + " is not on the allowlist"})
	}
	if file != "" {
		p.target.Executable = file
	}
	p.spec.Arguments, p.matchTarget = p.target.Arguments, p.target.String()
	p.uses = []governance.Use{{Entry: index, File: file, Dir: p.target.Workdir, Arguments: p.target.Arguments}}
	if p = h.decide(p, h.judge.Command(index, p.target.Workdir, p.target.Arguments)); p.refused != nil {
		return p
	}
	if err != nil {
		// The policy's decision stands, so that explain works where a program is missing.
		label := h.policy.Executables[index].Label
		p.refused = &refusal{evidence.CodeLaunchFailed, "executable." + label, fmt.Sprintf("%s is %v", label, err)}
		return p
	}
	return h.checkFiles(p)
}

func (h *Host) planCommand(p plan, path []string) plan {
	shell, err := h.workspace.File(governance.Executable{Label: h.policy.Shell.Executable})
	if shell != "" {
		p.target.Executable = shell
	}
	target := p.target
	target.Arguments = []string{p.spec.Command}
	p.matchTarget = target.String()

	verdict, uses, tooComplex := h.judge.Shell(p.spec.Command, p.target.Workdir, path, h.environment.Judged(p.target.Overrides))
	if tooComplex != nil {
		return p.refuse(&refusal{evidence.CodeLimitExceeded, "shell", tooComplex.Error()})
	}
	p.uses = uses
	if p = h.decide(p, verdict); p.refused != nil {
		return p
	}
	if err != nil {
		p.refused = &refusal{evidence.CodeLaunchFailed, "shell.executable", "the shell is " + err.Error()}
		return p
	}
	return h.checkFiles(p)
}

// checkFiles refuses a program that is not the one pinned, or is toolhost itself.
func (h *Host) checkFiles(p plan) plan {
	for _, use := range p.uses {
		if use.Entry < 0 || use.File == "" {
			continue
		}
		entry := h.policy.Executables[use.Entry]
		if workspace.IsToolhost(use.File, h.backends.binary) {
			return p.refuse(&refusal{evidence.CodeExecutableNotAllowed, "executable." + entry.Label, "the toolhost binary cannot be allowlisted"})
		}
		if err := fileid.CheckPin(use.File, entry.SHA256); err != nil {
			return p.refuse(&refusal{evidence.CodeExecutableNotAllowed, "executable." + entry.Label + ".sha256", err.Error()})
		}
	}
	return p
}

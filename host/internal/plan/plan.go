// Package plan resolves a request and decides it. It asks nobody, records nothing
// and runs nothing, so the same plan can be explained, approved, audited and run.
package plan

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/archive"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/repository"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Caller is who makes a call, and what they want besides its result.
type Caller struct {
	// Session is empty for a host's own.
	Session    string
	Provenance governance.Provenance
	// Client is the name that the calling program gives itself, if any.
	Client string
	// Model says that a model wrote the request.
	Model bool
	// Operator says that a person is tending the operations of all profiles and
	// sessions, whichever tools the policy exposes.
	Operator bool
	Metadata map[string]string
	// Stdout and Stderr, if set, get a program's output as it comes.
	Stdout, Stderr io.Writer

	// seen is the node that the call has visited, which a newer policy judges too.
	seen *node.Node
}

// Request is what a call asks for: a Program, Input, Stop, Read, List or Own, or
// a model's call that was Malformed or of an Unknown tool.
type Request interface {
	// resolve completes a plan that so far has only its caller.
	resolve(ctx context.Context, planner *Planner, p *Plan)
}

// Action is what a plan does if it goes ahead: a Run, Start, Write, End, Page,
// Listing or Handle.
type Action interface{ action() }

// Plan is a call, resolved and decided. It shares no memory with the request.
type Plan struct {
	ID string
	Caller
	Owner   archive.Owner
	Verdict governance.Verdict
	// Either Refusal or Action is set.
	Refusal *Refusal
	Action  Action

	// Place is where it would run, and planner what judged it there.
	Place   *node.Node
	planner *Planner
	// Target is what would run. MatchTarget is empty until that is fully known.
	Target      governance.Target
	MatchTarget string
	// Command is shell text, or the JSON arguments of an embedding program's tool.
	Command     string
	Confinement governance.Confinement
	Timeout     time.Duration
	// Terminal says that a job is to have one.
	Terminal bool
	// Given is the access that the call has without asking, beyond the sandbox block:
	// from its rule, and from answers that hold for always.
	Given governance.Access
	// Uses are the programs and arguments whose files an approval depends on, and
	// Dir is where other names in the call start.
	Uses []governance.Use
	Dir  string
	// Standing is set if the call asks.
	Standing Standing
	// Subject is set if the call acts on an earlier operation.
	Subject *store.Record
	// Notes are for the result, whatever becomes of the call.
	Notes []string
	// ApprovalID and Checkpointed are for the pipeline to fill in. For the second, see changes.Program.
	ApprovalID   string
	Checkpointed time.Time
}

// isShell reports whether the call is text for the shell, to wait for or as a job.
func (p *Plan) isShell() bool {
	return p.Target.Tool == governance.ToolShell || p.Target.Tool == governance.ToolStart && p.Command != ""
}

// Envelope returns the part of the result that is known before anything runs.
func (p *Plan) Envelope() evidence.Envelope {
	return evidence.Envelope{
		OperationID: p.ID, Tool: p.Target.Tool, Node: p.Target.Node, Executable: p.Target.Executable, Shell: p.isShell(),
		Backend:    evidence.Backend{Name: p.Target.Backend, Confinement: string(p.Confinement)},
		ApprovalID: p.ApprovalID, Metadata: p.Metadata, Notes: slices.Clone(p.Notes),
	}
}

// Planner makes the plans of one profile of one policy. It is safe for concurrent use.
type Planner struct {
	policy   *config.Policy
	exposure governance.Exposure
	judge    *governance.Judge
	ceiling  *ceiling
	node     *node.Node
	archive  *archive.Archive
	filter   *mask.Filter
	// kept returns the access that was approved for always.
	kept func() (governance.Access, error)

	// presumesSandbox is set for a node if the policy allows programs only because it requires a sandbox.
	presumesSandbox bool

	repositories repository.Inspector
	// surroundings returns digestSurroundings of the policy.
	surroundings func() string
	newer        atomic.Pointer[Newer]
}

// NewPlanner returns a planner. The policy must be valid, and have the profile.
func NewPlanner(policy *config.Policy, profile string, local *node.Node, stored *archive.Archive, filter *mask.Filter,
	kept func() (governance.Access, error),
) *Planner {
	pl := plannerFor(policy, Exposure(policy, profile), local, stored, filter, kept)
	pl.judge, pl.ceiling = governance.NewJudge(policy.Executables, policy.Shell, policy.Environment.Overrides, local.Workspace), newCeiling(policy)
	return pl
}

// plannerFor returns a planner that has no judges yet.
func plannerFor(policy *config.Policy, exposure governance.Exposure, place *node.Node, stored *archive.Archive, filter *mask.Filter,
	kept func() (governance.Access, error),
) *Planner {
	return &Planner{
		surroundings: sync.OnceValue(func() string { return digestSurroundings(policy) }),
		policy:       policy, exposure: exposure, node: place, archive: stored, filter: filter, kept: kept,
	}
}

// Plan plans the call with an ID. It may start the backend, to learn its posture.
func (pl *Planner) Plan(ctx context.Context, id string, caller Caller, request Request) *Plan {
	if caller.Provenance != governance.Trusted {
		caller.Provenance = governance.Untrusted
	}
	p := &Plan{ID: id, Caller: caller, Confinement: governance.Baseline, Place: pl.node, planner: pl}
	p.Owner = archive.Owner{Profile: pl.exposure.ProfileName, Operator: caller.Operator}
	if caller.Session != "" {
		p.Owner.Session = fmt.Sprintf("%x", sha256.Sum256([]byte(caller.Session)))
	}
	request.resolve(ctx, pl, p)
	pl.heedNewer(ctx, p, request)
	p.heedLoss(ctx)
	if p.Refusal == nil && p.Verdict.Decision == governance.Ask {
		p.Standing = p.planner.standing(p)
	}
	return p
}

// deny refuses the call, with the refusal as the last step of its verdict.
func (p *Plan) deny(r *Refusal) {
	p.Verdict = p.Verdict.Then(governance.Step{Gate: r.Gate, Decision: governance.Deny, Detail: r.Detail})
	p.Refusal = r
}

// decide carries the verdict on with the rules' verdict and the provenance, and
// reports whether the call may still run.
func (pl *Planner) decide(p *Plan, rules governance.Verdict) bool {
	rules.Trace = slices.Concat(p.Verdict.Trace, rules.Trace)
	p.Verdict = rules.Driven(p.Provenance, pl.policy.Approval.UntrustedRequiresApproval)
	if p.Verdict.Decision == governance.Deny {
		p.Refusal = &Refusal{evidence.CodeRuleDenied, p.Verdict.Gate, p.Verdict.Reason}
	}
	return p.Refusal == nil
}

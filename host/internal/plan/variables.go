package plan

// This file decides the variables that a request sets. The policy vouches for those
// that it names. One that only "*" covers is loose: no list can know what every
// program makes of it, so it goes unasked only where arguments are free too.

import (
	"maps"
	"slices"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const gateOverrides = "environment.overrides"

func hasKey(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(other string) bool { return environ.FoldKey(other) == environ.FoldKey(key) })
}

// checkVariables refuses a variable that the policy does not let a request set.
// It returns the name of a loose one, if there is any.
func (pl *Planner) checkVariables(p *Plan) (loose string, _ *Refusal) {
	policy := pl.policy.Environment
	for _, key := range slices.Sorted(maps.Keys(p.Target.Overrides)) {
		refuse := func(why string) *Refusal {
			return &Refusal{evidence.CodeEnvironmentNotAllowed, gateOverrides, "a request may not set " + pl.filter.Redactor().Quote(key) + why}
		}
		anyCode := pl.runsAnyCode(p)
		switch {
		case key != governance.AnyVariable && hasKey(policy.Overrides, key):
		case !slices.Contains(policy.Overrides, governance.AnyVariable):
			return "", refuse("")
		case governance.IsInert(key, p.Target.Overrides[key]):
		case !governance.IsOrdinary(key, anyCode):
			return "", refuse(", which is no ordinary variable: it could change what runs")
		case !anyCode && (hasKey(slices.Collect(maps.Keys(policy.Base)), key) || hasKey(policy.Secrets, key)):
			return "", refuse(", to which the policy gives a value")
		default:
			loose = key
		}
	}
	return loose, nil
}

// runsAnyCode reports whether the caller could run any code unasked through a
// confined shell, and so could set any variable there.
func (pl *Planner) runsAnyCode(p *Plan) bool {
	shell := pl.policy.Shell
	return p.Confinement == governance.Hardened && shell.Approval == governance.AskNever &&
		(shell.AllowUntrusted || !pl.distrusts(p)) && pl.exposure.Judge(Builtin(governance.ToolShell), p.Model).Decision == governance.Allow
}

// distrusts reports whether the call needs allow_untrusted to run unasked.
func (pl *Planner) distrusts(p *Plan) bool {
	return p.Provenance != governance.Trusted && pl.policy.Approval.UntrustedRequiresApproval
}

// judgeLooseVariable makes a call ask if a program in it is held to rules. They
// vouch for its arguments, and a variable might do what they keep those from.
func (pl *Planner) judgeLooseVariable(p *Plan, key string) {
	if key == "" || pl.runsAnyCode(p) || pl.isFreeShell(p) {
		return
	}
	isLimited := func(use governance.Use) bool {
		return use.File != "" && (use.Entry < 0 || !takesAnyArguments(pl.policy.Executables[use.Entry]))
	}
	if slices.ContainsFunc(p.Uses, isLimited) {
		p.ask(gateOverrides, "the call sets the variable "+pl.filter.Redactor().Quote(key)+", and the rules cannot tell what a program makes of it")
	}
}

// isFreeShell reports whether the call is text for a shell that never asks.
func (pl *Planner) isFreeShell(p *Plan) bool {
	return p.isShell() && pl.policy.Shell.Approval == governance.AskNever
}

func takesAnyArguments(entry governance.Executable) bool {
	return len(entry.Rules) == 0 && (entry.Decision == "" || entry.Decision == governance.Allow)
}

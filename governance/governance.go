// Package governance decides what may run: which tools are exposed, what the
// argument rules say of a command, what untrusted provenance changes, and what
// confinement a backend can be said to give. It does no I/O; questions about
// files go to an interface that the caller supplies.
package governance

// Decision is what a policy says of a call.
type Decision string

// The decisions, from the most lenient to the strictest.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// IsStricterThan reports whether d holds a call back more than other does.
func (d Decision) IsStricterThan(other Decision) bool {
	return d != other && d != Allow && other != Deny
}

// Step is one gate or rule that a decision passed through.
type Step struct {
	// Gate names a setting or rule as the policy spells it, such as
	// "tools.allow" or "executable.git.rule.push".
	Gate     string   `json:"gate"`
	Decision Decision `json:"decision"`
	Detail   string   `json:"detail"`
}

// Verdict is a decision with its explanation.
type Verdict struct {
	Decision Decision
	// Gate is the step that decided.
	Gate string
	// Rule is the deciding rule's name, or empty if no rule decided.
	Rule string
	// Reason may be told to a model: it says why, never how to lift the gate.
	Reason string
	// AllowUntrusted keeps an Allow from becoming Ask for an untrusted driver.
	AllowUntrusted bool
	Trace          []Step
	// Hurdles are all the reasons for which the rules ask, or would for an untrusted driver.
	Hurdles []Hurdle

	// singledOut says that an ask rule is about more than the line's subcommand.
	singledOut bool
}

// Then returns v with step appended to its trace as the new deciding step.
func (v Verdict) Then(step Step) Verdict {
	v.Decision, v.Gate, v.Reason = step.Decision, step.Gate, step.Detail
	v.Trace = append(v.Trace[:len(v.Trace):len(v.Trace)], step)
	return v
}

// Provenance says what kind of content drives a call. Anything but Trusted,
// the zero value included, is untrusted.
type Provenance string

// The provenances.
const (
	Trusted   Provenance = "trusted"
	Untrusted Provenance = "untrusted"
)

// GateProvenance decides a call that would run unasked for a trusted driver.
const GateProvenance = "provenance"

// Driven applies provenance to the verdict on an executable process tool.
// untrustedAsks is the policy's untrusted_shell_requires_approval.
func (v Verdict) Driven(by Provenance, untrustedAsks bool) Verdict {
	step := Step{Gate: GateProvenance, Decision: Allow}
	switch {
	case v.Decision != Allow || by == Trusted:
		return v
	case v.AllowUntrusted:
		step.Detail = "the call is untrusted, which " + v.Gate + " accepts"
	case !untrustedAsks:
		step.Detail = "the call is untrusted, which this policy accepts"
	default:
		return v.Then(Step{GateProvenance, Ask, "untrusted content drives this call"})
	}
	v.Trace = append(v.Trace[:len(v.Trace):len(v.Trace)], step)
	return v
}

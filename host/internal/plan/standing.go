package plan

// This file says what a standing grant for a call depends on. That is less than the
// whole policy, so that a grant outlasts a change which has nothing to do with it.

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
)

// Standing is what can be granted of a call that asks.
type Standing struct {
	// Call is a digest of the very call, and of all in the policy that bears on it.
	Call string
	// Commands would let the call run unasked, if an approver allowed them all. There
	// are none if anything else makes it ask.
	Commands []Command
	// OnlyOnce says that no grant may cover the call, since it acts with the user's logins.
	// A later call would hand those to whatever the project's files say by then.
	OnlyOnce bool
}

// Command is a program and its subcommand, such as "npm test".
type Command struct {
	Words []string
	// Key is a digest of it, and of all in the policy that bears on it.
	Key string
}

// surroundings are the settings that say what any approved program can do.
type surroundings struct {
	Root, BackendName string
	Backend           config.Backend
	ProcessTree       bool
	Environment       config.Environment
	Sandbox           config.Sandbox
	Network           config.Network
	Guards            config.Guards
	Changes           config.Changes
}

// programTerms are what the policy says of one program, for one line.
type programTerms struct {
	File, SHA256 string
	Access       governance.Access
	// Rule is the rule that makes the line ask, or else Decision does.
	Rule     governance.Rule
	Decision governance.Decision
}

// standing works out what can be granted of a plan that asks.
func (pl *Planner) standing(p *Plan) (s Standing) {
	if len(p.Target.Logins) > 0 || slices.ContainsFunc(p.Verdict.Hurdles, pl.hasLogin) {
		return Standing{OnlyOnce: true}
	}
	around := digest(pl.surroundings(), string(p.Confinement))
	var programs []programTerms
	for _, use := range p.Uses {
		programs = append(programs, pl.programTerms(use.Entry, use.File))
	}
	canAllow := p.Target.Access.IsZero()
	for _, h := range p.Verdict.Hurdles {
		if h.IfUntrusted && !pl.distrusts(p) {
			continue
		}
		terms := pl.hurdleTerms(h)
		if !h.IfUntrusted {
			programs = append(programs, terms)
		}
		canAllow = canAllow && h.Command != nil
		isJob := p.Target.Tool == governance.ToolStart
		s.Commands = append(s.Commands, Command{h.Command, digest(around, digest(terms), digest(h.Command), digest(isJob))})
	}
	if !canAllow {
		s.Commands = nil
	}
	s.Call = digest(p.MatchTarget, around, digest(programs))
	if strings.HasPrefix(p.Verdict.Gate, governance.CeilingGate) {
		s.Call = digest(s.Call, p.Verdict.Gate)
	}
	return s
}

// hasLogin reports whether a hurdle is about a command that goes with a login. Without
// a sandbox, such a one finds its login even as a part of a call.
func (pl *Planner) hasLogin(h governance.Hurdle) bool {
	return h.Entry >= 0 && !pl.policy.Executables[h.Entry].LoginBy(h.Rule).IsZero()
}

// digestSurroundings returns a digest of a policy's surroundings.
func digestSurroundings(policy *config.Policy) string {
	// What PATH does to a call shows in the files of its programs.
	sandbox, environment := policy.WithoutFindings()
	environment.Overrides = nil
	delete(environment.Base, "PATH")
	return digest(surroundings{
		policy.Process.Root, policy.Process.Backend, policy.Backends[policy.Process.Backend], policy.Process.UseProcessTree,
		environment, sandbox, policy.Network, policy.Guards, policy.Changes,
	})
}

// programTerms returns the terms of a file, whose allowlist entry may be -1.
func (pl *Planner) programTerms(entry int, file string) programTerms {
	terms := programTerms{File: file}
	if entry >= 0 {
		terms.SHA256, terms.Access = pl.policy.Executables[entry].SHA256, pl.policy.Executables[entry].Access
	}
	return terms
}

func (pl *Planner) hurdleTerms(h governance.Hurdle) programTerms {
	terms := pl.programTerms(h.Entry, h.File)
	if h.Entry < 0 {
		return terms
	}
	entry := pl.policy.Executables[h.Entry]
	at := slices.IndexFunc(entry.Rules, func(r governance.Rule) bool { return r.Name == h.Rule })
	if at < 0 {
		terms.Decision = entry.Decision
		return terms
	}
	terms.Rule = entry.Rules[at]
	terms.Rule.Reason, terms.Rule.Match, terms.Rule.NotMatch = "", nil, nil
	return terms
}

// digest returns the hex SHA-256 of values. Their types must be ones that JSON can encode.
func digest[T any](values ...T) string {
	encoded, _ := json.Marshal(values)
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

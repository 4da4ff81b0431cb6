package consent

// This file has the standing grants: of one exact call, or of commands with any arguments.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/internal/plan"
)

var (
	errNoCommands = errors.New("this call cannot be allowed by its program and subcommand; approve it once, or the exact call for a while")
	errOnlyOnce   = errors.New("this call acts with your logins, and the project's files could change under a standing grant; approve it once")
)

// scope is what a grant would cover, as digests that also name the profile and session.
type scope struct {
	Call string `json:"call,omitempty"`
	// Commands are the keys of the request's. Once it is answered, only one of the two fields is set.
	Commands []string `json:"commands,omitempty"`
}

func scopeOf(p *plan.Plan) scope {
	s := scope{Call: ownedBy(p, p.Standing.Call)}
	for _, command := range p.Standing.Commands {
		s.Commands = append(s.Commands, ownedBy(p, command.Key))
	}
	return s
}

// ownedBy returns a digest of parts, and of the profile and session of a plan.
func ownedBy(p *plan.Plan, parts ...string) string {
	parts = append(parts, p.Owner.Profile)
	if p.Owner.Session != "" {
		parts = append(parts, p.Owner.Session)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// narrow leaves in an answered entry only what the answer covers.
func (e *entry) narrow(byCommand bool) {
	if byCommand {
		e.Scope.Call = ""
	} else {
		e.Scope.Commands, e.Kept.Commands = nil, nil
	}
}

// Covering returns the standing grant that would let a plan run unasked, if there is one.
func (d *Desk) Covering(p *plan.Plan) (approval.Record, bool) {
	if p.Refusal != nil || p.Verdict.Decision != governance.Ask {
		return approval.Record{}, false
	}
	grant, ok := d.grantFor(d.question(p))
	return grant.Record, ok
}

// grantFor returns a standing grant that settles a question, if there is one. Where
// several each allow some of its commands, it returns one of them.
func (d *Desk) grantFor(question entry) (found entry, ok bool) {
	if question.OnlyOnce {
		return entry{}, false
	}
	missing := slices.Clone(question.Scope.Commands)
	for _, e := range d.store.grants() {
		isSameCall := e.Scope.Call == question.Scope.Call
		if e.Scope.Call == "" && e.Scope.Commands == nil {
			isSameCall = e.Key == question.Key // It was stored with no scope, and holds for its policy alone.
		}
		if isSameCall && e.MaxTimeout >= question.MaxTimeout {
			return e, true
		}
		// What people allow themselves, they have not allowed a model.
		if len(missing) == 0 || e.Provenance == governance.Trusted && question.Provenance != governance.Trusted {
			continue
		}
		missing = slices.DeleteFunc(missing, func(command string) bool { return slices.Contains(e.Scope.Commands, command) })
		if len(missing) == 0 {
			return e, true
		}
	}
	return entry{}, false
}

// grants returns the standing grants that have not expired. A file that cannot be read grants nothing.
func (s store) grants() []entry {
	entries, _ := s.find("")
	return slices.DeleteFunc(entries, func(e entry) bool { return e.State != approval.Granted || e.expired() })
}

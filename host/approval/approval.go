// Package approval defines the questions that a host asks before it runs a
// call, and the interface through which an embedding program answers them.
package approval

import (
	"context"
	"time"

	"github.com/toolhost/toolhost/governance"
)

// Approver asks someone while the call waits. It should return when ctx is
// done: the question expired, was cancelled or was answered elsewhere.
type Approver interface {
	Approve(ctx context.Context, request Request) (Answer, error)
}

// Func is a function that is an Approver.
type Func func(context.Context, Request) (Answer, error)

// Approve calls f.
func (f Func) Approve(ctx context.Context, request Request) (Answer, error) { return f(ctx, request) }

// SessionSpan is how long allowed commands stay so. A session has no end that every host sees.
const SessionSpan = 8 * time.Hour

// Answer is the reply to a Request. The zero value refuses.
type Answer struct {
	Approved bool
	// For, if positive, makes a standing grant: the same call runs unasked for
	// that long. Otherwise it runs once. It is refused for a request that is OnlyOnce.
	For time.Duration
	// Commands allows the request's Commands, with any arguments, for the rest of its
	// session: for SessionSpan, unless For says otherwise. It needs a request that has some.
	Commands bool
	// Always also keeps the request's Access for all later calls of the project, until it
	// is revoked. It needs a request that has some, and does not go with For or Commands.
	Always bool
	// By says who answered, for the audit log.
	By string
}

// Request is a whole call, as an approver must see it. Its text is safe to show:
// secrets are masked, and whatever would be invisible is escaped and quoted.
type Request struct {
	ID      string `json:"id"`
	Tool    string `json:"tool"`
	Profile string `json:"profile"`
	// Session names the session that made the call. A host's own has no name.
	Session    string                `json:"session,omitempty"`
	Provenance governance.Provenance `json:"provenance"`
	// Gate is the setting or rule that asks, and Reason says why.
	Gate        string `json:"gate"`
	Reason      string `json:"reason"`
	MatchTarget string `json:"match_target"`

	// Node is empty for the host's own machine.
	Node        string                 `json:"node,omitempty"`
	Backend     string                 `json:"backend,omitempty"`
	Confinement governance.Confinement `json:"confinement,omitempty"`
	// Job is the operation that Stdin would go to, for process.input.
	Job         string   `json:"job,omitempty"`
	Executable  string   `json:"executable,omitempty"`
	Arguments   []string `json:"arguments,omitempty"`
	Command     string   `json:"command,omitempty"`
	Workdir     string   `json:"workdir,omitempty"`
	Overrides   []string `json:"overrides,omitempty"`
	Stdin       string   `json:"stdin,omitempty"`
	ClosesStdin bool     `json:"closes_stdin,omitempty"`
	Timeout     string   `json:"timeout,omitempty"`
	// Terminal says that the job has a terminal, or is to have one.
	Terminal bool `json:"terminal,omitempty"`

	// Access is what the call asks for beyond the policy. Given is what it has besides
	// without asking: from its rule, and from earlier answers that hold for always.
	Access governance.Access `json:"access,omitzero"`
	Given  governance.Access `json:"given_access,omitzero"`
	// Logins say what this call alone may do in the user's name, such as push to a remote.
	Logins []string `json:"logins,omitempty"`
	// Commands are the programs and subcommands, such as "npm test", that an answer may
	// allow. In a standing grant, they are those that it allows.
	Commands []string `json:"commands,omitempty"`
	// OnlyOnce says that no standing grant can be made, since the call acts with the user's logins.
	OnlyOnce bool `json:"only_once,omitempty"`

	// Diff is set if this is no call, but a change to guarded files that was held.
	// Job and Command then say what was running. Approving it applies the change.
	Diff string `json:"diff,omitempty"`
}

// State is where an approval stands.
type State string

// The states. An approval that has been used, or a denial that has been
// reported, is removed.
const (
	Pending  State = "pending"
	Approved State = "approved"
	Granted  State = "granted"
	Denied   State = "denied"
	// Always is access that is kept for later calls. It does not expire.
	Always State = "always"
)

// Record is a request, and what has become of it.
type Record struct {
	Request
	State   State     `json:"state"`
	Expires time.Time `json:"expires,omitzero"`
}

// Package audit defines the events that a host records, and its default sink:
// a hash-chained log of JSON Lines.
package audit

import (
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Sink takes a host's events, from several goroutines. If it fails or panics,
// what the event announces does not happen, except that a job is still stopped.
type Sink interface {
	Record(Event) error
}

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	// Refused is a call that did not start.
	Refused Kind = "refused"
	// Started is recorded before the launch, and Ended after every Started.
	Started Kind = "started"
	Ended   Kind = "ended"

	// Input and Stop are recorded before they reach a job.
	Input Kind = "input"
	Stop  Kind = "stop"

	ApprovalRequested Kind = "approval_requested"
	ApprovalGranted   Kind = "approval_granted"
	ApprovalDenied    Kind = "approval_denied"
	ApprovalRevoked   Kind = "approval_revoked"

	// TornLine is the log's own note that a crash cut off the line before it.
	TornLine Kind = "torn_line"
	// HeadLost is its note that the head file was missing or damaged, so that
	// records before this one could have been cut off unseen.
	HeadLost Kind = "head_lost"
)

// Event is one thing that happened. Its text has been masked and escaped.
type Event struct {
	Time         time.Time             `json:"time"`
	Kind         Kind                  `json:"event"`
	OperationID  string                `json:"operation_id,omitempty"`
	Tool         string                `json:"tool,omitempty"`
	Job          bool                  `json:"job,omitempty"`
	Terminal     bool                  `json:"terminal,omitempty"`
	Profile      string                `json:"profile,omitempty"`
	Session      string                `json:"session,omitempty"`
	Provenance   governance.Provenance `json:"provenance,omitempty"`
	PolicySHA256 string                `json:"policy_sha256,omitempty"`
	Origin

	// Gate is the setting or rule that decided.
	Gate        string `json:"gate,omitempty"`
	MatchTarget string `json:"match_target,omitempty"`
	ApprovalID  string `json:"approval_id,omitempty"`
	// By says who answered an approval, and Until when the answer expires.
	By    string    `json:"by,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Always says that an answer keeps the Access for later calls.
	Always bool `json:"always,omitempty"`
	// Commands are those that a standing grant allows with any arguments.
	Commands []string `json:"commands,omitempty"`

	Node       string   `json:"node,omitempty"`
	Backend    string   `json:"backend,omitempty"`
	Executable string   `json:"executable,omitempty"`
	Arguments  []string `json:"arguments,omitempty"`
	Command    string   `json:"command,omitempty"`
	Workdir    string   `json:"workdir,omitempty"`
	Overrides  []string `json:"overrides,omitempty"`
	// Access, Given and Logins are as in approval.Request.
	Access governance.Access `json:"access,omitzero"`
	Given  governance.Access `json:"given_access,omitzero"`
	Logins []string          `json:"logins,omitempty"`
	// Stdin is the input, without its middle if it is long. StdinBytes counts all of it.
	Stdin      string            `json:"stdin,omitempty"`
	StdinBytes int               `json:"stdin_bytes,omitempty"`
	Metadata   map[string]string `json:"metadata,omitempty"`

	TerminationReason evidence.Reason `json:"termination_reason,omitempty"`
	ExitCode          *int            `json:"exit_code,omitempty"`
	Signal            string          `json:"signal,omitempty"`
	ElapsedMS         int64           `json:"elapsed_ms,omitempty"`
	StdoutBytes       int64           `json:"stdout_bytes,omitempty"`
	StderrBytes       int64           `json:"stderr_bytes,omitempty"`
	Error             *evidence.Error `json:"error,omitempty"`

	Changes *evidence.Changes `json:"changes,omitempty"`
	Hosts   []evidence.Host   `json:"hosts,omitempty"`
	Notes   []string          `json:"notes,omitempty"`
}

// Origin says who caused an event, and where.
type Origin struct {
	// User is the account that the host ran under, and Hostname its machine.
	User     string `json:"user,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	// Client is the program that made the call, by its own word.
	Client string `json:"client,omitempty"`
	// HostID is the same for all events of one open host, under one version of its policy.
	HostID string `json:"host_id,omitempty"`
}

// Unknown is the TerminationReason of an operation whose host was killed.
const Unknown evidence.Reason = "unknown"

// End returns the Ended event that closes start, given the operation's result.
func End(start Event, result evidence.Envelope) Event {
	return Event{
		Time: time.Now().UTC(), Kind: Ended,
		OperationID: start.OperationID, Tool: start.Tool, Job: start.Job, Profile: start.Profile, Session: start.Session,
		PolicySHA256: start.PolicySHA256, Gate: start.Gate, Node: start.Node, Backend: start.Backend, Executable: start.Executable,
		Origin: start.Origin,

		TerminationReason: result.TerminationReason, ExitCode: result.ExitCode, Signal: result.Signal,
		ElapsedMS: result.ElapsedMS, StdoutBytes: result.StdoutBytes, StderrBytes: result.StderrBytes, Error: result.Error,
		Changes: result.Changes, Hosts: result.Hosts, Notes: result.Notes,
	}
}

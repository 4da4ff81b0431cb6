// Package evidence defines the envelope in which toolhost reports a program's
// run, and makes any such envelope, real or faked, safe to show to a model.
package evidence

// The values that every envelope carries.
const (
	Kind      = "toolhost.process_evidence"
	Version   = 1
	Untrusted = "untrusted"
)

// Envelope is the process evidence: the result of one operation. Every field
// is the host's, except Metadata (the caller's) and Backend.Metadata.
type Envelope struct {
	Kind    string `json:"kind"`
	Version int    `json:"version"`
	Trust   string `json:"trust"`

	OperationID string `json:"operation_id"`
	Tool        string `json:"tool"`
	Executable  string `json:"executable"`
	Shell       bool   `json:"shell"`
	// JobCommand is set in a list of jobs: the shell text, or the program with its
	// arguments, quoted as in the audit log. A long one loses its middle.
	JobCommand string `json:"job_command,omitempty"`

	TerminationReason Reason `json:"termination_reason"`
	ExitCode          *int   `json:"exit_code"`
	ProcessID         *int   `json:"process_id"`
	ElapsedMS         int64  `json:"elapsed_ms"`

	Stdout          string `json:"stdout"`
	Stderr          string `json:"stderr"`
	StdoutTruncated bool   `json:"stdout_truncated"`
	StderrTruncated bool   `json:"stderr_truncated"`

	Backend Backend `json:"backend"`
	// Node is where the call ran or would have, unless that is the host's own machine.
	Node string `json:"node,omitempty"`

	// StdoutBytes and StderrBytes count what the program wrote.
	StdoutBytes int64  `json:"stdout_bytes"`
	StderrBytes int64  `json:"stderr_bytes"`
	Signal      string `json:"signal,omitempty"`
	Redactions  int    `json:"redactions"`
	Neutralized int    `json:"neutralized"`
	ApprovalID  string `json:"approval_id,omitempty"`

	// StdoutBinary and StderrBinary say that NUL or invalid UTF-8 was escaped.
	StdoutBinary bool `json:"stdout_binary,omitempty"`
	StderrBinary bool `json:"stderr_binary,omitempty"`

	// NextOffset is where the next page of stored output starts, and
	// DroppedBytes how much of that stream's start storage has let go.
	NextOffset   *int64 `json:"next_offset,omitempty"`
	DroppedBytes int64  `json:"dropped_bytes,omitempty"`

	// Changes is set if the operation changed the project's files.
	Changes *Changes `json:"changes,omitempty"`
	// Hosts are those that a sandboxed program asked for. They are set at its end.
	Hosts []Host `json:"hosts,omitempty"`
	// Notes are the host's own sentences about what it did to the call, each with
	// the next step. An ordinary call has none.
	Notes []string `json:"notes,omitempty"`

	Metadata map[string]string `json:"metadata,omitempty"`
	Error    *Error            `json:"error,omitempty"`
}

// Changes counts the files, links and empty folders that an operation changed,
// without git's own.
type Changes struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Paths are the first MaxPaths of them, from the root.
	Paths []string `json:"paths"`
}

// Host counts what a program did with one host.
type Host struct {
	// Host is a name or an address, with no port if it was refused at its lookup.
	Host string `json:"host"`
	// Allowed counts connections, and Refused both connections and lookups.
	Allowed       int64 `json:"allowed"`
	Refused       int64 `json:"refused"`
	SentBytes     int64 `json:"sent_bytes"`
	ReceivedBytes int64 `json:"received_bytes"`
}

// OtherHosts is the name of the last Host if that sums up all that there was no room for.
const OtherHosts = "*"

// The most paths, hosts and notes that an envelope carries.
const (
	MaxHosts = 32
	MaxPaths = 10
	maxNotes = 16
)

// Backend says what ran the program.
type Backend struct {
	Name        string            `json:"name"`
	Confinement string            `json:"confinement"`
	Metadata    map[string]string `json:"metadata"`
}

// Reason says how an operation ended.
type Reason string

// The termination reasons.
const (
	Exited         Reason = "exited"
	TimedOut       Reason = "timed_out"
	Cancelled      Reason = "cancelled"
	LaunchFailed   Reason = "launch_failed"
	PolicyDenied   Reason = "policy_denied"
	ApprovalDenied Reason = "approval_denied"
	BackendError   Reason = "backend_error"
	AuditFailed    Reason = "audit_failed"
	Running        Reason = "running"
)

// Error says why a program did not run to its own end.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Code is the kind of an Error.
type Code string

// The error codes.
const (
	CodeTimedOut                Code = "timed_out"
	CodeCancelled               Code = "cancelled"
	CodeLaunchFailed            Code = "launch_failed"
	CodeInvalidRequest          Code = "invalid_request"
	CodeToolNotExposed          Code = "tool_not_exposed"
	CodeMatchTargetUnconfigured Code = "match_target_unconfigured"
	CodeConfinementUnavailable  Code = "required_process_confinement_unavailable"
	CodeExecutableNotAllowed    Code = "executable_not_allowed"
	CodeWorkdirNotAllowed       Code = "workdir_not_allowed"
	CodeEnvironmentNotAllowed   Code = "environment_not_allowed"
	CodeLimitExceeded           Code = "limit_exceeded"
	CodeRuleDenied              Code = "rule_denied"
	CodeAccessDenied            Code = "access_denied"
	CodeNodeNotAllowed          Code = "node_not_allowed"
	CodeNodeUnavailable         Code = "node_unavailable"
	CodeApprovalRefused         Code = "approval_refused"
	CodeApprovalPending         Code = "approval_pending"
	CodeApprovalExpired         Code = "approval_expired"
	CodeApprovalFailed          Code = "approval_failed"
	CodeBackendFailed           Code = "backend_failed"
	CodeResourceExhausted       Code = "resource_exhausted"
	CodeAuditFailed             Code = "audit_failed"
	CodeCheckpointFailed        Code = "checkpoint_failed"
	CodeMalformedEvidence       Code = "malformed_evidence"
)

// Reason returns the termination reason that goes with the code.
func (c Code) Reason() Reason {
	switch c {
	case CodeTimedOut:
		return TimedOut
	case CodeCancelled:
		return Cancelled
	case CodeLaunchFailed:
		return LaunchFailed
	case CodeApprovalRefused, CodeApprovalPending, CodeApprovalExpired, CodeApprovalFailed:
		return ApprovalDenied
	case CodeBackendFailed, CodeNodeUnavailable, CodeResourceExhausted, CodeCheckpointFailed, CodeMalformedEvidence:
		return BackendError
	case CodeAuditFailed:
		return AuditFailed
	default:
		return PolicyDenied
	}
}

func (r Reason) known() bool {
	switch r {
	case Exited, TimedOut, Cancelled, LaunchFailed, PolicyDenied, ApprovalDenied, BackendError, AuditFailed, Running:
		return true
	}
	return false
}

func (c Code) known() bool {
	switch c {
	case CodeInvalidRequest, CodeToolNotExposed, CodeMatchTargetUnconfigured, CodeConfinementUnavailable,
		CodeExecutableNotAllowed, CodeWorkdirNotAllowed, CodeEnvironmentNotAllowed, CodeLimitExceeded, CodeRuleDenied, CodeAccessDenied,
		CodeNodeNotAllowed:
		return true
	}
	return c.Reason() != PolicyDenied
}

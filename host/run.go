package host

import (
	"context"
	"io"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Request is a program to run: Executable with Arguments, or else Command.
type Request struct {
	// Executable is an allowlisted name, or a path to the file that it means.
	Executable string
	Arguments  []string
	// Command is text for the shell.
	Command string
	// Node names one of the profile's nodes. With none, the call runs here, or on process.node.
	Node string

	// Stdin is nil for the null device.
	Stdin []byte
	// Workdir is relative to the root; the policy's default if empty.
	Workdir string
	// Environment may set the keys that the policy lists as overrides.
	Environment map[string]string
	Limits      Limits
	// Access is what the program needs beyond the default. Whatever the policy does not
	// give needs approval. Relative paths start at the workdir.
	Access governance.Access
	// Terminal is for Start alone, and not with Stdin. Output then gives the job's screen, and Input types on it.
	Terminal bool

	// Provenance says what drives the call. Unstated, it is untrusted.
	Provenance governance.Provenance
	// Metadata is copied into the result and the audit log.
	Metadata map[string]string

	// Stdout and Stderr, if set, get the sanitized output as it comes, within
	// the same limits as the result. An error from either cancels the call.
	Stdout io.Writer
	Stderr io.Writer
}

// Limits lowers the policy's limits for one request. Zero means the policy's,
// and so does anything higher.
type Limits struct {
	Timeout          time.Duration
	StdinBytes       int
	StdoutBytes      int
	StderrBytes      int
	ArgumentCount    int
	ArgumentBytes    int
	EnvironmentCount int
	EnvironmentBytes int
}

// Run runs a program, or with Request.Command the shell, and waits for its end.
// A non-zero exit code leaves the result's Error nil. Cancelling ctx stops the
// program and keeps the output so far.
func (s *Session) Run(ctx context.Context, r Request) evidence.Envelope {
	return s.do(ctx, r.caller(), r.program(r.tool())).Evidence
}

func (r Request) tool() string {
	if r.Command != "" {
		return governance.ToolShell
	}
	return governance.ToolRun
}

func (r Request) caller() plan.Caller {
	return plan.Caller{Provenance: r.Provenance, Metadata: r.Metadata, Stdout: r.Stdout, Stderr: r.Stderr}
}

func (r Request) program(tool string) plan.Program {
	return plan.Program{
		Tool: tool, Node: r.Node, Executable: r.Executable, Arguments: r.Arguments, Command: r.Command,
		Stdin: r.Stdin, Workdir: r.Workdir, Environment: r.Environment, Limits: plan.Limits(r.Limits), Access: r.Access,
		Terminal: r.Terminal,
	}
}

package host

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// maxPathBytes is the longest executable or workdir that a request may name.
const maxPathBytes = 4096

// Request is a program to run: Executable with Arguments, or else Command.
type Request struct {
	// Executable is an allowlisted name, or a path to the file that it means.
	Executable string
	Arguments  []string
	// Command is text for the shell.
	Command string

	// Stdin is nil for the null device.
	Stdin []byte
	// Workdir is relative to the root; the policy's default if empty.
	Workdir string
	// Environment may set the keys that the policy lists as overrides.
	Environment map[string]string
	Limits      Limits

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

func (r Request) tool() string {
	if r.Command != "" {
		return governance.ToolShell
	}
	return governance.ToolRun
}

func (l Limits) within(policy config.Limits, timeout time.Duration) Limits {
	return Limits{
		Timeout:          lower(l.Timeout, timeout),
		StdinBytes:       lower(l.StdinBytes, policy.StdinBytes),
		StdoutBytes:      lower(l.StdoutBytes, policy.StdoutBytes),
		StderrBytes:      lower(l.StderrBytes, policy.StderrBytes),
		ArgumentCount:    lower(l.ArgumentCount, policy.ArgumentCount),
		ArgumentBytes:    lower(l.ArgumentBytes, policy.ArgumentBytes),
		EnvironmentCount: lower(l.EnvironmentCount, policy.EnvironmentCount),
		EnvironmentBytes: lower(l.EnvironmentBytes, policy.EnvironmentBytes),
	}
}

// lower keeps a negative request, for check to refuse.
func lower[T int | time.Duration](requested, policy T) T {
	if requested == 0 {
		return policy
	}
	return min(requested, policy)
}

// refusal is why a call does not go on: an error code, and the gate that said no.
type refusal struct {
	code   evidence.Code
	gate   string
	detail string
}

func invalid(detail string) *refusal { return &refusal{evidence.CodeInvalidRequest, "request", detail} }

// check refuses a request that is malformed or too large. base is the policy's
// part of the environment.
func (r Request) check(tool string, limits Limits, base map[string]string) *refusal {
	switch {
	case limits.Timeout < 0 || min(limits.StdinBytes, limits.StdoutBytes, limits.StderrBytes,
		limits.ArgumentCount, limits.ArgumentBytes, limits.EnvironmentCount, limits.EnvironmentBytes) < 0:
		return invalid("a limit is negative")
	case tool == governance.ToolShell && strings.TrimSpace(r.Command) == "":
		return invalid("the command is empty")
	case r.Command != "" && (tool != governance.ToolShell || r.Executable != "" || len(r.Arguments) > 0):
		return invalid("command text goes to the shell alone: not with an executable, and not as a job")
	case tool != governance.ToolShell && r.Executable == "":
		return invalid("no executable is given")
	case len(r.Executable) > maxPathBytes || len(r.Workdir) > maxPathBytes:
		return invalid(fmt.Sprintf("the executable or workdir is over %d bytes long", maxPathBytes))
	}
	if refused := r.checkSize(limits, base); refused != nil {
		return refused
	}
	texts := append([]string{r.Executable, r.Command, r.Workdir}, r.Arguments...)
	keys := map[string]bool{}
	for key, value := range r.Environment {
		if key == "" || strings.Contains(key, "=") {
			return invalid(`an environment key is empty or holds "="`)
		} else if keys[environ.FoldKey(key)] {
			return invalid("two environment keys differ only in case, and on Windows they are one variable")
		}
		keys[environ.FoldKey(key)] = true
		texts = append(texts, key, value)
	}
	for _, text := range texts {
		if strings.Contains(text, "\x00") {
			return invalid("a NUL byte cannot be passed to a program, except on stdin")
		}
	}
	return nil
}

func (r Request) checkSize(limits Limits, base map[string]string) *refusal {
	argumentBytes := len(r.Command)
	for _, argument := range r.Arguments {
		argumentBytes += len(argument)
	}
	variables, variableBytes := len(r.Environment), 0
	for key, value := range r.Environment {
		variableBytes += len(key) + len("=") + len(value)
	}
	for key, value := range base {
		if _, overridden := r.Environment[key]; !overridden {
			variables, variableBytes = variables+1, variableBytes+len(key)+len("=")+len(value)
		}
	}
	for _, size := range []struct {
		name         string
		given, limit int
	}{
		{"stdin_bytes", len(r.Stdin), limits.StdinBytes},
		{"argument_count", len(r.Arguments), limits.ArgumentCount},
		{"argument_bytes", argumentBytes, limits.ArgumentBytes},
		{"environment_count", variables, limits.EnvironmentCount},
		{"environment_bytes", variableBytes, limits.EnvironmentBytes},
	} {
		if size.given > size.limit {
			return tooLarge(size.name, size.limit)
		}
	}
	return nil
}

func tooLarge(name string, limit int) *refusal {
	return &refusal{evidence.CodeLimitExceeded, "limits." + name, fmt.Sprintf("the request is over its %s limit of %d", name, limit)}
}

package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/environ"
)

// maxPathBytes is the longest executable or workdir that a request may name.
const maxPathBytes = 4096

// Limits is host.Limits.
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

// within returns the limits that hold for a call of tool.
func (l Limits) within(policy config.Limits, tool string) Limits {
	if tool == governance.ToolStart {
		policy.Timeout = policy.JobTimeout
	}
	return Limits{
		Timeout:          lower(l.Timeout, policy.Timeout),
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

// check refuses a request that is malformed or too large. base is the policy's
// part of the environment.
func (r Program) check(limits Limits, base map[string]string) *Refusal {
	switch {
	case limits.Timeout < 0 || min(limits.StdinBytes, limits.StdoutBytes, limits.StderrBytes,
		limits.ArgumentCount, limits.ArgumentBytes, limits.EnvironmentCount, limits.EnvironmentBytes) < 0:
		return Invalid("a limit is negative")
	case r.runner() == governance.ToolShell && strings.TrimSpace(r.Command) == "":
		return Invalid("the command is empty")
	case r.Command != "" && (r.Tool == governance.ToolRun || r.Executable != "" || len(r.Arguments) > 0):
		return Invalid("give either command text for the shell or an executable with arguments, not both")
	case r.Command == "" && r.Executable == "":
		return Invalid("no executable is given")
	case r.Terminal && (r.Tool != governance.ToolStart || r.Stdin != nil):
		return Invalid("only a job can have a terminal, and it then takes no stdin: start it, and then write its keys")
	case len(r.Executable) > maxPathBytes || len(r.Workdir) > maxPathBytes:
		return Invalid(fmt.Sprintf("the executable or workdir is over %d bytes long", maxPathBytes))
	}
	if refused := r.checkSize(limits, base); refused != nil {
		return refused
	}
	if refused := checkAccess(r.Access); refused != nil {
		return refused
	}
	texts := append([]string{r.Executable, r.Command, r.Workdir}, r.Arguments...)
	keys := map[string]bool{}
	for key, value := range r.Environment {
		if key == "" || strings.Contains(key, "=") {
			return Invalid(`an environment key is empty or holds "="`)
		} else if keys[environ.FoldKey(key)] {
			return Invalid("two environment keys differ only in case, and on Windows they are one variable")
		}
		keys[environ.FoldKey(key)] = true
		texts = append(texts, key, value)
	}
	for _, text := range texts {
		if strings.Contains(text, "\x00") {
			return Invalid("a NUL byte cannot be passed to a program, except on stdin")
		}
	}
	return nil
}

func (r Program) checkSize(limits Limits, base map[string]string) *Refusal {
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

package toolset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
)

// A model reads the descriptions at every turn, so they are short.
const (
	// maxListBytes bounds a list of names, however large the policy.
	maxListBytes = 2 << 10
	// maxExampleBytes bounds a list that a model can do without the rest of.
	maxExampleBytes = 100
)

// describeTool tells a model what a built-in tool does under a policy.
func describeTool(policy *config.Policy, exposed Exposed, id string) string {
	limits, more := policy.Limits, describeAccess(policy)
	if id != governance.ToolStart && exposed[governance.ToolStart] {
		more = " For servers and longer work use start_process." + more
	}
	switch id {
	case governance.ToolRun:
		return fmt.Sprintf("Run one program with no shell, and wait up to %s.%s", limits.Timeout, more)
	case governance.ToolShell:
		return fmt.Sprintf("Run a %s command, and wait up to %s. cd and variables do not persist between calls, and background processes are ended.%s",
			policy.Shell.Executable, limits.Timeout, more)
	case governance.ToolStart:
		return fmt.Sprintf("Start a server, watcher or long run as a job, for up to %s, and return its ID at once.%s", limits.JobTimeout, more)
	case governance.ToolOutput:
		return "Read or search the output of a job, or of a call whose result was cut, and learn whether it has ended. Do not poll: pass wait_ms or until."
	case governance.ToolList:
		return "List the running jobs and the latest that have ended."
	case governance.ToolInput:
		return "Write to a job's stdin. No newline is added."
	default:
		return "Stop a job and all that it started."
	}
}

// describeAccess tells a model how to ask for what the sandbox keeps from a program.
func describeAccess(policy *config.Policy) string {
	if !isOffered(policy, "read_paths") {
		return ""
	}
	arguments := "read_paths or write_paths"
	if isOffered(policy, "hosts") {
		arguments = "hosts, ports, " + arguments
	}
	return " If the sandbox is in the way, repeat the call with " + arguments + "; the user is asked."
}

func describeNodes(policy *config.Policy) string {
	return "Another machine to run on, in place of " + cmp.Or(policy.Process.Node, "this one") + ". It has its own files, and gives no hosts, ports or paths."
}

func describeCommand(policy *config.Policy) string {
	switch policy.Shell.Approval {
	case governance.AskNever:
		return ""
	case governance.AskByRules:
		return "It runs unasked only if all of it is allowed, with no variables or substitutions. " + describePrograms(policy)
	default:
		return "Every call needs the user's approval."
	}
}

// The groups in which programs are listed.
const (
	allowed   = "Allowed"
	dependent = "Allowed in some uses"
	asking    = "With approval"
	denied    = "Denied"
)

// describePrograms names the programs by what a model's call of them comes to.
func describePrograms(policy *config.Policy) string {
	names, others := map[string][]string{}, denied
	for _, entry := range policy.Executables {
		group, name := classify(entry, policy.Approval.UntrustedRequiresApproval)
		if entry.IsAny() {
			others = group
		} else {
			names[group] = append(names[group], name)
		}
	}
	if others == denied {
		delete(names, denied) // That goes without saying.
	} else {
		names[others] = []string{"any program that is not named here"}
	}
	var sentences []string
	for _, group := range []string{allowed, dependent, asking, denied} {
		if len(names[group]) > 0 {
			sentences = append(sentences, group+": "+joinSome(names[group], maxListBytes)+".")
		}
	}
	return strings.Join(sentences, " ")
}

// classify returns a program's group, and its name with the subcommands that rules allow.
func classify(entry governance.Executable, untrustedAsks bool) (group, name string) {
	groupOf := func(decision governance.Decision, allowUntrusted bool) string {
		switch {
		case decision == governance.Deny:
			return denied
		case decision == governance.Ask, untrustedAsks && !allowUntrusted:
			return asking
		default:
			return allowed
		}
	}
	groups := []string{groupOf(entry.Decision, entry.AllowUntrusted)}
	var subcommands []string
	for _, rule := range entry.Rules {
		outcome := groupOf(rule.Decision, rule.AllowUntrusted)
		groups = append(groups, outcome)
		if outcome == allowed {
			subcommands = append(subcommands, rule.Subcommands...)
		}
	}
	switch {
	case groups[0] == allowed:
		return allowed, entry.Name() // The rules that restrict it give their reasons.
	case len(subcommands) > 0:
		return dependent, entry.Name() + " (" + joinSome(slices.Compact(subcommands), maxExampleBytes) + ")"
	case slices.Contains(groups, allowed):
		return dependent, entry.Name()
	case slices.Contains(groups, asking):
		return asking, entry.Name()
	}
	return denied, entry.Name()
}

// joinSome lists the items that fit in limit bytes, and counts the rest.
func joinSome(items []string, limit int) string {
	size := 0
	for i, item := range items {
		size += len(item) + len(", ")
		if size > limit && i > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(items[:i], ", "), len(items)-i)
		}
	}
	return strings.Join(items, ", ")
}

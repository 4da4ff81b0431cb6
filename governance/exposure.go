package governance

import (
	"fmt"
	"slices"
	"strings"
)

// The IDs of the built-in tools.
const (
	ToolRun    = "process.run"
	ToolShell  = "process.shell"
	ToolStart  = "process.start"
	ToolOutput = "process.output"
	ToolList   = "process.list"
	ToolInput  = "process.input"
	ToolStop   = "process.stop"
)

// BuiltinTools returns the IDs of the built-in tools.
func BuiltinTools() []string {
	return []string{ToolRun, ToolShell, ToolStart, ToolOutput, ToolList, ToolInput, ToolStop}
}

// IsExecutable reports whether id is an executable process tool: one of the
// process family that is not on the list of read-only handle tools.
func IsExecutable(id string) bool {
	// This is that list. It is code so that nothing else can extend it.
	readOnly := id == ToolOutput || id == ToolList
	return isProcessFamily(id) && !readOnly
}

func isProcessFamily(id string) bool {
	return strings.HasPrefix(id, "process.") || strings.HasPrefix(id, "tool.process.")
}

// Tier grades a bundle's tools. Empty means DefaultTier.
type Tier string

// The tiers. AdvancedTier includes DefaultTier.
const (
	DefaultTier  Tier = "default"
	AdvancedTier Tier = "advanced"
)

// Tools is the policy's tools block.
type Tools struct {
	// DefaultMode is Allow or Deny.
	DefaultMode Decision
	Bundles     []string
	Tier        Tier
	Allow       []string
	Deny        []string
}

// Profile is a role's ceiling: no tool outside it is exposed.
type Profile struct {
	Allow []string
	Deny  []string
	// Nodes are those that its calls may run on.
	Nodes []string `json:",omitempty"`
}

// Tool is what exposure needs to know of a tool.
type Tool struct {
	ID     string
	Bundle string
	Tier   Tier
	// HasTarget says that the tool has a working match-target builder.
	HasTarget bool
	// Missing, if set, says what the host lacks to serve the tool.
	Missing string
}

// The gates whose refusals have error codes of their own.
const (
	GateMatchTarget = "match_target"
	GateConfinement = "process.required_confinement"
)

// Exposure holds everything that decides which tools exist for a caller.
type Exposure struct {
	Tools       Tools
	ProfileName string
	Profile     Profile
	SharedState bool
	Executables int
	Shell       Shell
	// Unconfined, if set, says why the required confinement is not there.
	Unconfined string
}

// Judge decides whether tool is exposed: Allow or Deny. forModel says that a
// model, not the embedding program or an operator, is the caller.
func (e Exposure) Judge(tool Tool, forModel bool) Verdict {
	var v Verdict
	for _, step := range e.steps(tool, forModel) {
		if v = v.Then(step); v.Decision == Deny {
			break
		}
	}
	return v
}

func (e Exposure) steps(tool Tool, forModel bool) []Step {
	id, profile := tool.ID, "profile."+e.ProfileName
	var steps []Step
	denyIf := func(denied bool, gate, detail string) {
		if denied {
			steps = append(steps, Step{gate, Deny, detail})
		}
	}
	denyIf(matchesAny(e.Tools.Deny, id), "tools.deny", id+" is denied")
	denyIf(matchesAny(e.Profile.Deny, id), profile+".deny", id+" is denied")
	denyIf(e.SharedState && isProcessFamily(id), "state_mode", "no process tool is exposed with shared state")

	if !IsExecutable(id) {
		steps = append(steps, e.enable(tool),
			either(matchesAny(e.Profile.Allow, id), profile+".allow", id+" is within the profile", id+" is outside the profile"))
		denyIf(tool.Missing != "", "host", tool.Missing)
		return steps
	}

	listed, unlisted := id+" is listed by its exact ID", id+" is not listed by its exact ID"
	steps = append(steps,
		either(slices.Contains(e.Tools.Allow, id), "tools.allow", listed, unlisted),
		either(slices.Contains(e.Profile.Allow, id), profile+".allow", listed, unlisted))
	needsEntry := id == ToolRun || id == ToolStart && !e.Shell.Allow
	denyIf(needsEntry && e.Executables == 0, "executable", "no executable is allowlisted")
	denyIf(id == ToolShell && !e.Shell.Allow, "shell.allow", "the shell is off")
	denyIf(id == ToolShell && forModel && !e.Shell.ExposeTool, "shell.expose_tool", "the shell is not offered to models")
	denyIf(!tool.HasTarget, GateMatchTarget, id+" has no working match-target builder")
	denyIf(e.Unconfined != "", GateConfinement, e.Unconfined)
	denyIf(tool.Missing != "", "host", tool.Missing)
	return steps
}

// enable finds what, if anything, turns an ordinary tool on.
func (e Exposure) enable(tool Tool) Step {
	inBundle := tool.Bundle != "" && slices.Contains(e.Tools.Bundles, tool.Bundle)
	switch {
	case matchesAny(e.Tools.Allow, tool.ID):
		return Step{"tools.allow", Allow, tool.ID + " is listed"}
	case inBundle && (tool.Tier != AdvancedTier || e.Tools.Tier == AdvancedTier):
		return Step{"tools.bundles", Allow, fmt.Sprintf("%s is in the bundle %q", tool.ID, tool.Bundle)}
	case e.Tools.DefaultMode == Allow:
		return Step{"tools.default_mode", Allow, "ordinary tools are on by default"}
	case inBundle:
		return Step{"tools.tier", Deny, tool.ID + " is an advanced tool"}
	default:
		return Step{"tools.allow", Deny, tool.ID + " is not listed"}
	}
}

func either(allowed bool, gate, yes, no string) Step {
	if allowed {
		return Step{gate, Allow, yes}
	}
	return Step{gate, Deny, no}
}

func matchesAny(patterns []string, id string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return MatchID(pattern, id) })
}

// MatchID reports whether a tool ID fits pattern, in which * stands for any
// run of characters and nothing else is special.
func MatchID(pattern, id string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return literal == id
	}
	rest, ok := strings.CutPrefix(id, literal)
	for ok {
		if literal, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(rest, literal)
		}
		_, rest, ok = strings.Cut(rest, literal)
	}
	return false
}

package config

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction"
)

// A reviewer looks through a valid policy for likely mistakes.
type reviewer struct {
	*Policy
	findings
}

// Warnings returns what the policy's author may not have meant. It looks at
// the disk and the environment, and is meant for a validated policy.
func (p *Policy) Warnings() []Warning {
	if inForce, err := p.InForce(); err == nil {
		p = inForce
	}
	r := &reviewer{Policy: p}
	r.reviewExposure()
	r.reviewToolIDs()
	r.reviewExecutables()
	r.reviewEnvironment()
	r.reviewConfinement()
	r.reviewIdleSettings()
	r.reviewSandboxPaths()
	r.reviewToolchains()
	origin := p.origin()
	warnings := origin.describe(append(r.findings, origin.warnings...))
	if p.Ceiling != nil {
		warnings = append(warnings, p.Ceiling.warnings...)
	}
	return warnings
}

func (r *reviewer) hardened() bool { return r.Process.RequiredConfinement == governance.Hardened }

// reviewExposure asks the real evaluator whether any profile can run anything.
func (r *reviewer) reviewExposure() {
	exposure := governance.Exposure{Tools: r.Tools, SharedState: r.SharedState, Executables: len(r.Executables), Shell: r.Shell}
	switch {
	case len(r.Nodes) > 0:
	case r.hardened() && r.Unconfined:
		r.add("process.backend", "Nothing can run", "You have chosen to do without the sandbox, but the machine's ceiling needs it. Run `toolhost trust --sandbox`.")
		return
	case r.Ceiling != nil && r.Ceiling.Confines && r.Process.Backend == LocalSpawn:
		exposure.Unconfined = `the machine's ceiling needs a sandbox; set backend = "linux_sandbox"`
	case r.hardened() && r.Process.Backend == LocalSpawn:
		exposure.Unconfined = `local_spawn is never hardened; set backend = "linux_sandbox", or require "baseline"`
	case r.hardened() && r.Process.Backend == LinuxSandbox && r.Sandbox.HostNetwork:
		exposure.Unconfined = `a sandbox with the host's network is not hardened; set network = "none", or require "baseline"`
	}
	var nearest governance.Verdict
	ids := slices.Concat([]string{governance.ToolRun, governance.ToolShell, governance.ToolStart}, r.Tools.Allow)
	for _, name := range slices.Sorted(maps.Keys(r.Profiles)) {
		exposure.ProfileName, exposure.Profile = name, r.Profiles[name]
		for _, id := range ids {
			if !governance.IsExecutable(id) || strings.Contains(id, "*") || id == governance.ToolInput || id == governance.ToolStop {
				continue
			}
			verdict := exposure.Judge(governance.Tool{ID: id, HasTarget: true}, false)
			if verdict.Decision == governance.Allow {
				return
			}
			if len(verdict.Trace) > len(nearest.Trace) {
				nearest = verdict
			}
		}
	}
	r.add(r.keyOf(nearest.Gate), "No process tool is exposed", "Under this policy no program can run (%s: %s). A process tool such as %q needs its exact ID "+
		"in tools.allow and in a profile's allow, and an executable block to run.", nearest.Gate, nearest.Reason, governance.ToolRun)
}

func (r *reviewer) reviewToolIDs() {
	r.reviewIDs("tools", r.Tools.Allow, r.Tools.Deny)
	for _, name := range slices.Sorted(maps.Keys(r.Profiles)) {
		r.reviewIDs(key("profile").named(name), r.Profiles[name].Allow, r.Profiles[name].Deny)
	}
}

func (r *reviewer) reviewIDs(block key, allow, deny []string) {
	for i, id := range allow {
		r.reviewID(block.dot("allow").at(i), id)
		// Beside an exact ID, a bare "*" is plainly there for other tools.
		meant := id != "*" || !slices.ContainsFunc(allow, governance.IsExecutable)
		missed := slices.DeleteFunc(governance.BuiltinTools(), func(tool string) bool {
			return !governance.IsExecutable(tool) || !governance.MatchID(id, tool) || slices.Contains(allow, tool)
		})
		if meant && len(missed) > 0 {
			r.add(block.dot("allow").at(i), "Wildcard does not enable process tools",
				"%q does not enable %s: each needs its exact ID. List those that you want.", id, either(missed))
		}
	}
	for i, id := range deny {
		r.reviewID(block.dot("deny").at(i), id)
	}
}

func (r *reviewer) reviewID(k key, id string) {
	known := governance.BuiltinTools()
	if slices.ContainsFunc(known, func(tool string) bool { return governance.MatchID(id, tool) }) {
		return
	}
	hint := suggest(cmp.Or(idByName[id], strings.TrimPrefix(id, "tool.")), known)
	r.add(k, "Unknown tool ID", "%q matches no built-in tool.%s If a program that embeds toolhost registers it, all is well. The built-in IDs are %s.",
		id, hint, strings.Join(known, ", "))
}

func (r *reviewer) reviewEnvironment() {
	for _, name := range slices.Sorted(maps.Keys(r.Environment.Base)) {
		if listed("GIT_AUTHOR_* GIT_COMMITTER_*", name) {
			r.add(key("environment.base").named(name), "Policy overrides git's identity", "%q wins over the git settings of whoever uses this policy, "+
				"in every repository. Remove it: programs get each user's own identity.", name)
		}
	}
	for i, name := range r.Environment.Overrides {
		if governance.SteersPrograms(name) {
			r.add(key("environment.overrides").at(i), "Override can run other code", "A request that sets %q can make an allowed program load or start code that the "+
				"allowlist does not name. Remove it from overrides; to give it a fixed value, put it in base.", name)
		}
	}
	for i, name := range r.Environment.Secrets {
		k := key("environment.secrets").at(i)
		switch value := os.Getenv(name); {
		case value == "":
			r.add(k, "Secret is not set", "%q is unset or empty here, so programs will not get it. Set it where toolhost starts, or remove it from secrets.", name)
		case len(value) < redaction.ShortSecret:
			r.add(k, "Secret is too short to mask sensibly", "The value of %q has fewer than %d bytes, so ordinary output may hold it by chance. "+
				"Use a longer one, or, if it is no secret, pass it in base with env().", name, redaction.ShortSecret)
		}
	}
}

// listed reports whether name fits one of the space-separated patterns.
func listed(patterns, name string) bool {
	return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool { return governance.MatchID(pattern, name) })
}

func (r *reviewer) reviewConfinement() {
	if backend, ok := r.Backends[r.Process.Backend]; ok {
		if _, err := os.Stat(backend.Path); err != nil {
			r.add(key("backend").named(r.Process.Backend).dot("path"), "Backend is not installed",
				"Every call will fail: %v. Install the plugin, or correct its path.", cause(err))
		}
	}
	// Under hardened confinement, reviewExposure has said that nothing runs.
	if r.Process.Backend == LocalSpawn && !r.hardened() && !reflect.ValueOf(r.Sandbox).IsZero() {
		r.add("sandbox", "Sandbox block has no effect", `local_spawn confines nothing: programs can reach every path, and have no ceilings. Set process.backend = "linux_sandbox".`)
	}
	if r.Process.Backend == LocalSpawn && !r.hardened() && r.Offline {
		r.add("sandbox.network", "Sandbox setting has no effect", `local_spawn confines nothing: programs can reach every host. Set process.backend = "linux_sandbox", or remove the setting.`)
	}
	root := r.Process.Root
	if r.File != "" && !r.hardened() && r.Process.Backend != LinuxSandbox && (workspace.Under(root, r.File) || workspace.Under(root, realPath(r.File))) {
		sandbox := `use backend = "linux_sandbox"`
		if r.Unconfined {
			sandbox = "go back to the sandbox with `toolhost trust --sandbox`"
		}
		r.add("process.root", "Policy lies under its own root", "At baseline confinement, an allowed program that writes files can rewrite this policy. "+
			"Keep the file outside the root and name it with --config, or %s, which protects it.", sandbox)
	}
}

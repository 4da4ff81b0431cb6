package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/lazy"
)

// idByName holds the names by which models know the built-in tools.
var idByName = map[string]string{
	"run_process": governance.ToolRun, "run_shell": governance.ToolShell, "start_process": governance.ToolStart,
	"read_process_output": governance.ToolOutput, "list_processes": governance.ToolList,
	"write_process_input": governance.ToolInput, "stop_process": governance.ToolStop,
}

func (v *validator) checkTools() {
	oneOf(v, "tools.default_mode", v.Tools.DefaultMode, governance.Deny, governance.Allow)
	oneOf(v, "tools.tier", v.Tools.Tier, governance.DefaultTier, governance.AdvancedTier)
	if _, ok := v.Profiles[""]; ok {
		v.add(key("profile").named(""), "Profile without a name", "Give it one. %q is used when no other is picked.", DefaultProfile)
	}
	if _, ok := v.Profiles[DefaultProfile]; !ok {
		v.Profiles[DefaultProfile] = governance.Profile{}
	}
	for i, bundle := range v.Tools.Bundles {
		if bundle == "" || governance.LooksLikePattern(bundle) {
			v.add(key("tools.bundles").at(i), "Invalid bundle", `%q would be taken literally. List each bundle by its name, or set default_mode = "allow".`, bundle)
		}
	}
	v.checkDenies("tools", v.Tools.Deny)
	for _, name := range slices.Sorted(maps.Keys(v.Profiles)) {
		v.checkDenies(key("profile").named(name), v.Profiles[name].Deny)
	}
}

func (v *validator) checkDenies(block key, deny []string) {
	for i, id := range deny {
		if k := block.dot("deny").at(i); v.checkID(k, id) {
			v.checkDenied(k, id)
		}
	}
}

var idCharacters = lazy.Regexp(`^[a-z*]([a-z0-9_*.-]*[a-z0-9_*-])?$`)

// checkID refuses what no tool can have as its ID, whoever registers it.
func (v *validator) checkID(k key, id string) bool {
	// A client puts the server's name first, as in mcp__toolhost__run_shell.
	parts := strings.Split(id, "__")
	switch meant := idByName[parts[len(parts)-1]]; {
	case meant != "":
		v.add(k, "Tool name in place of an ID", "%q is what a model calls the tool. Write its ID, %q.", id, meant)
	case !idCharacters().MatchString(id):
		v.add(k, "Invalid tool ID", "%q can match no tool. An ID is lower-case words joined by dots, and * is the only wildcard. List each by itself.%s",
			id, suggest(id, governance.BuiltinTools()))
	default:
		return true
	}
	return false
}

// checkDenied refuses a deny that matches no known tool, but seems to be meant
// for a built-in one. Any other may be for a tool of an embedding program.
func (v *validator) checkDenied(k key, pattern string) {
	builtin := governance.BuiltinTools()
	matches := func(id string) bool { return governance.MatchID(pattern, id) }
	if slices.ContainsFunc(builtin, matches) || slices.ContainsFunc(v.Tools.Allow, matches) {
		return
	}
	meant := meantTool(pattern)
	if meant == "" && !v.mightEnable(pattern) && v.isInstalled(pattern) {
		v.add(k, "Program in place of a tool ID", `This list denies tools, not programs. Write executable %q { decision = "deny" }.`, pattern)
		return
	}
	// A process tool that tools.allow does not list is off in any case.
	if meant == "" && !governance.IsExecutable(pattern) {
		return
	}
	v.add(k, "Deny matches no tool", "%q denies nothing.%s The built-in IDs are %s. To deny a tool of an embedding program by this ID, list it in tools.allow too.",
		pattern, suggest(meant, append(builtin, "process.*")), strings.Join(builtin, ", "))
}

// mightEnable reports whether an embedding program's tool with this ID could be on.
func (v *validator) mightEnable(id string) bool {
	return v.Tools.DefaultMode == governance.Allow || len(v.Tools.Bundles) > 0 ||
		slices.ContainsFunc(v.Tools.Allow, func(pattern string) bool { return governance.MatchID(pattern, id) })
}

// meantTool returns the built-in ID that pattern is a slip for, or "".
func meantTool(pattern string) string {
	const maxSlips = 2
	for _, name := range slices.Sorted(maps.Keys(idByName)) {
		if governance.MatchID(pattern, name) {
			return idByName[name]
		}
	}
	short := strings.TrimPrefix(pattern, "tool.")
	meant, least := "", maxSlips+1
	for _, id := range append(governance.BuiltinTools(), "process.*") {
		if id == "process."+short {
			return id
		}
		if len(short) > 2*len(id) {
			continue
		}
		if distance := levenshtein.Distance(short, id, nil); distance < least {
			meant, least = id, distance
		}
	}
	return meant
}

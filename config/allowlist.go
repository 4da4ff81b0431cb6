package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

func (v *validator) checkExecutables() {
	self, _ := os.Executable()
	files := v.workspace()
	labels := map[string]string{}
	for i := range v.Executables {
		k, entry := key("executable").at(i), &v.Executables[i]
		if entry.IsAny() {
			v.checkAny(k, *entry)
			if _, taken := labels[entry.Label]; taken {
				v.add(k, "Ambiguous executable", `There is an earlier executable "*". Remove one.`)
			}
			labels[entry.Label] = entry.Label
			continue
		}
		v.checkPin(k.dot("sha256"), &entry.SHA256)
		// An entry has its place in the first file that adds to it. Tests have tried those of packs.
		if !v.isAsRead || !v.source.isFromPack(k) {
			v.checkRules(k, *entry, files)
		}
		if !v.checkLocation(k, *entry) {
			continue
		}
		v.checkDeniedPath(k, *entry)
		name := workspace.CommandName(entry.Label)
		if first, taken := labels[name]; taken {
			v.add(k, "Ambiguous executable", "The name %q could mean this entry or the earlier one, %q. Remove one, "+
				`or give one a name of its own: executable "other" { path = "/absolute/path" }`, entry.Name(), first)
		}
		labels[name] = entry.Label
		if !v.isCeiling && isToolhost(*entry, files, self) {
			v.add(k, "toolhost cannot be allowlisted", "A program that can run toolhost can approve its own requests, or pick another policy. Remove this entry.")
		}
	}
}

func (v *validator) checkAny(k key, entry governance.Executable) {
	v.addRuleProblems(k, governance.CheckExecutable(governance.Executable{Label: entry.Label, Decision: entry.Decision}), false)
	if entry.Path != "" || entry.SHA256 != "" || len(entry.Flags)+len(entry.Rules) > 0 || entry.GivesAccess() {
		v.add(k, "Setting has no effect", `executable "*" stands for many programs, and takes only decision and allow_untrusted. Give the rest to a program's own block.`)
	}
	if cmp.Or(entry.Decision, governance.Allow) == governance.Allow && v.Process.RequiredConfinement != governance.Hardened && !v.isCeiling {
		v.add(k, "Every program is allowed, unconfined", `executable "*" may allow only where hardened confinement is required. Set decision = "ask", `+
			`or set backend = "linux_sandbox" and required_confinement = "hardened" in process.`)
	}
}

// checkLocation checks that an entry means one file, whatever a call's workdir.
func (v *validator) checkLocation(k key, entry governance.Executable) bool {
	if entry.Label == "" {
		v.add(k, "Executable without a name", `Label it with a bare name, such as "git", or with an absolute path.`)
		return false
	}
	if entry.Path == "" {
		return v.checkProgram(k, entry.Label)
	}
	if !isBare(entry.Label) {
		v.add(k, "Executable with two paths", "With path set, the label is only a name. Write %q as the label, or remove path.", entry.Name())
		return false
	}
	first, _, spaced := strings.Cut(entry.Label, " ")
	if governance.LooksLikePattern(entry.Label) || spaced && first == workspace.CommandName(entry.Path) {
		v.add(k, "Invalid executable name", "The label is only a name for path: the entry covers that one file, with any arguments. Write a plain name, and put subcommands in a rule.")
		return false
	}
	return v.checkText(k, entry.Label) && v.checkProgram(k.dot("path"), entry.Path)
}

func (v *validator) checkProgram(k key, path string) bool {
	_, last := filepath.Split(path)
	switch {
	case !v.checkPath(k, path):
	case last == "" || last == "." || last == "..":
		v.add(k, "Executable is a folder", "%q names a folder. Each entry allows one file: name the program itself.", path)
	case !isBare(path) && !filepath.IsAbs(path):
		v.add(k, "Relative executable path", "%q is relative, so it could mean another file in each workdir. Write a bare name or an "+
			`absolute path. For a file near the policy: executable "NAME" { path = "${config_dir}/FOLDER/NAME" }`, path)
	default:
		return v.checkOneProgram(k, path)
	}
	return false
}

// checkOneProgram refuses a pattern or a command line in place of a program,
// unless a file does have that name.
func (v *validator) checkOneProgram(k key, path string) bool {
	folder, name := filepath.Split(path)
	isPattern := governance.LooksLikePattern(name) && name != "[" || strings.ContainsAny(strings.TrimPrefix(folder, filepath.VolumeName(folder)), "*?")
	gap := strings.IndexFunc(path, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	if folder == "" && gap < 0 {
		gap = strings.IndexAny(name[1:], ":(")
	}
	if !isPattern && gap < 0 || v.isInstalled(path) {
		return true
	}
	switch {
	case isPattern:
		v.add(k, "Pattern in place of a program", "%q would be taken literally. Give each program an executable block of its own, by its full name.", path)
	// A full path with a space may be that of a program on another machine.
	case folder == "" || v.isInstalled(path[:gap]):
		v.add(k, "Command line in place of a program", commandLineAdvice, path)
	default:
		return true
	}
	return false
}

const commandLineAdvice = `No program is named %q. Write the name alone, with no space, and put what follows it in a rule: ` +
	`executable "git" with rule "commit", which has decision = "deny" and subcommands = ["commit"].`

// checkDeniedPath refuses a denied path that is no program. For an entry that
// is not denied, the first call shows the mistake.
func (v *validator) checkDeniedPath(k key, entry governance.Executable) {
	path := cmp.Or(entry.Path, entry.Label)
	switch {
	case entry.Decision != governance.Deny || isBare(path):
	// A program could make a folder under the root, to keep the policy from loading.
	case isFolder(path) && !workspace.Under(v.Process.Root, realPath(filepath.Dir(path))):
		v.add(k, "Executable is a folder", "%q names a folder, and would deny none of the programs in it. Give each an executable block of its own.", path)
	case strings.Contains(filepath.Base(path), " ") && !v.isInstalled(path):
		v.add(k, "Command line in place of a program", commandLineAdvice, path)
	}
}

func (v *validator) isInstalled(program string) bool {
	file, err := workspace.New(v.Process.Root, v.Process.SearchPaths, nil).File(governance.Executable{Label: program})
	return err == nil && !isFolder(file)
}

func isBare(path string) bool { return path != "" && filepath.Base(path) == path }

func isToolhost(entry governance.Executable, files *workspace.Workspace, self string) bool {
	names := []string{entry.Label, entry.Path}
	if slices.ContainsFunc(names, func(name string) bool { return workspace.CommandName(name) == "toolhost" }) {
		return true
	}
	// Searching for every bare name would slow each start. The host checks each call.
	if isBare(cmp.Or(entry.Path, entry.Label)) {
		return false
	}
	file, err := files.File(entry)
	return err == nil && workspace.IsToolhost(file, self)
}

func (v *validator) checkRules(k key, entry governance.Executable, files *workspace.Workspace) {
	before := len(v.findings)
	v.addRuleProblems(k, governance.CheckExecutable(entry), false)
	if len(v.findings) > before {
		return // The examples of a malformed rule would fail for that reason alone.
	}
	for i, rule := range entry.Rules {
		v.checkText(k.dot("rule").at(i), strings.Join(slices.Concat([]string{rule.Name, rule.Reason, rule.Conditions()}, rule.Subcommands, rule.Flags), " "))
	}
	v.addRuleProblems(k, governance.CheckExamples(entry, func(path string) bool {
		// Links in the workspace are not followed: a program could make one that
		// keeps the policy from loading.
		if path != "" && !os.IsPathSeparator(path[0]) && filepath.VolumeName(path) == "" {
			return workspace.Under(v.Process.Root, filepath.Join(v.Process.DefaultWorkdir, path))
		}
		_, ok := files.Within(v.Process.DefaultWorkdir, path)
		return ok
	}), false)
}

// addRuleProblems adds the warnings among an entry's problems, or the errors.
func (f *findings) addRuleProblems(entry key, problems []governance.Problem, warnings bool) {
	for _, p := range problems {
		if p.Warning != warnings {
			continue
		}
		k := entry
		if p.Rule >= 0 {
			k = k.dot("rule").at(p.Rule)
		}
		if p.Attribute != "" {
			k = k.dot(p.Attribute)
		}
		if p.Index >= 0 {
			k = k.at(p.Index)
		}
		f.add(k, p.Summary, "%s", p.Detail)
	}
}

package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

func (v *validator) checkExecutables() {
	self, _ := os.Executable()
	files := v.workspace()
	labels := map[string]string{}
	for i := range v.Executables {
		k, entry := key("executable").at(i), &v.Executables[i]
		v.checkPin(k.dot("sha256"), &entry.SHA256)
		v.checkRules(k, *entry, files)
		if !v.checkLocation(k, *entry) {
			continue
		}
		name := workspace.CommandName(entry.Label)
		if first, taken := labels[name]; taken {
			v.add(k, "Ambiguous executable", "The name %q could mean this entry or the earlier one, %q. Remove one, "+
				`or give one a name of its own: executable "other" { path = "/absolute/path" }`, entry.Name(), first)
		}
		labels[name] = entry.Label
		if isToolhost(*entry, files, self) {
			v.add(k, "toolhost cannot be allowlisted", "A program that can run toolhost can approve its own requests, or pick another policy. Remove this entry.")
		}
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
		return true
	}
	return false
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
		v.checkText(k.dot("rule").at(i), strings.Join(slices.Concat([]string{rule.Name, rule.Reason}, rule.Subcommands, rule.Flags), " "))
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

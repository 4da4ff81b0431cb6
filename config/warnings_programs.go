package config

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

func (r *reviewer) reviewExecutables() {
	programs, labels, origin := r.workspace(), map[string]string{}, r.origin()
	for i, entry := range r.Executables {
		k := key("executable").at(i)
		var idle findings
		idle.addRuleProblems(k, governance.CheckExecutable(entry), true)
		// A pack cannot be edited, and to overrule it is no mistake.
		r.findings = append(r.findings, slices.DeleteFunc(idle, func(p problem) bool { return origin.isFromPack(p.key) })...)
		// A pack names programs that many machines lack.
		if !usable(entry) || entry.IsAny() || origin.isFromPack(k) {
			continue
		}
		file, err := programs.File(entry)
		switch {
		case err != nil && r.isVersioned(entry):
		case err != nil:
			r.add(k, "Program is not installed", "Calls to %q will fail. %s", entry.Label, r.installAdvice(entry))
		case !runnable(file):
			r.add(k, "Program cannot be run", "%q is a folder, or a file without execute permission. Correct the path or the permission.", entry.Label)
		case labels[file] != "":
			r.add(k, "Two entries for one program", "%q and %q are the same file, so a request can pick the one with the weaker rules. Keep one.", labels[file], entry.Label)
		case r.Process.Backend == LinuxSandbox:
			r.reviewVisibility(k, entry.Label, file)
		}
		labels[file] = entry.Label
		if !r.hardened() && takesAnyArguments(entry) {
			r.reviewReach(k, entry, file)
		}
	}
	if _, err := os.Stat(r.Shell.Executable); r.Shell.Allow && err != nil {
		r.add("shell.executable", "Shell is not installed", "Shell calls will fail: %v. Set shell.executable to a shell's absolute path.", cause(err))
	}
}

// usable reports whether any call to entry could run.
func usable(entry governance.Executable) bool {
	return entry.Decision != governance.Deny ||
		slices.ContainsFunc(entry.Rules, func(rule governance.Rule) bool { return rule.Decision != governance.Deny })
}

func (r *reviewer) installAdvice(entry governance.Executable) string {
	switch {
	case filepath.IsAbs(entry.Label) || filepath.IsAbs(entry.Path):
		return "The file does not exist. Install it, or correct the path."
	case len(r.Process.SearchPaths) == 0:
		return "A bare name is looked up only in process.search_paths, which is empty. Set search_paths = host_path, or give an absolute path."
	}
	return "No folder of process.search_paths has it. Install it, add its folder, or give an absolute path."
}

func runnable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && (runtime.GOOS == "windows" || info.Mode()&0o111 != 0)
}

func takesAnyArguments(entry governance.Executable) bool {
	return entry.Decision == "" || entry.Decision == governance.Allow ||
		slices.ContainsFunc(entry.Rules, func(rule governance.Rule) bool {
			// find starts programs only through its options.
			anyOperands := workspace.Family(entry.Label) != "find" && rule.Operands != governance.NoOperands && (rule.MaxOperands == nil || *rule.MaxOperands > 0)
			return rule.Decision == governance.Allow && len(rule.Subcommands) == 0 && (anyOperands || slices.Contains(rule.Flags, "*"))
		})
}

// reviewReach warns of an entry through which any other program can be run.
func (r *reviewer) reviewReach(k key, entry governance.Executable, file string) {
	const remedy = `Set decision = "ask" and allow the command lines you need with rules, or require hardened confinement.`
	names := []string{entry.Label, entry.Path}
	// The links of a multi-call binary are programs of their own.
	if target := realPath(file); file != "" && !listed("busybox toybox", workspace.Family(target)) {
		names = append(names, target)
	}
	switch {
	case slices.ContainsFunc(names, governance.IsInterpreter):
		r.add(k, "Interpreter allowed with any arguments", "%q runs any code that it is given, so the rest of the allowlist limits nothing. %s", entry.Label, remedy)
	case slices.ContainsFunc(names, governance.IsWrapper):
		r.add(k, "Wrapper allowed with any arguments", "%q starts other programs, which the allowlist does not see. %s", entry.Label, remedy)
	}
	if file != "" && entry.SHA256 == "" && r.writable(file) {
		r.add(k, "Writable program allowed with any arguments", "%q lies under the root, or anyone may write to it, so other code can take its place. "+
			`Move it, pin it with sha256, or set decision = "ask".`, entry.Label)
	}
}

func (r *reviewer) writable(file string) bool {
	target := realPath(file)
	if under(append([]string{r.Process.Root}, r.Sandbox.Write...), file, target) || r.Sandbox.PatternsCover(WriteList, target) {
		return true
	}
	for _, path := range []string{target, filepath.Dir(target), filepath.Dir(file)} {
		info, err := os.Stat(path)
		if err == nil && runtime.GOOS != "windows" && info.Mode()&0o002 != 0 && info.Mode()&os.ModeSticky == 0 {
			return true
		}
	}
	return false
}

// under reports whether any of files lies under any of folders.
func under(folders []string, files ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		folder = realPath(folder)
		return slices.ContainsFunc(files, func(file string) bool { return workspace.Under(folder, file) })
	})
}

func (r *reviewer) reviewVisibility(k key, label, file string) {
	const summary = "Program is not visible in the sandbox"
	shown := slices.Concat(systemFolders, []string{r.Process.Root}, r.Process.SearchPaths, r.Sandbox.Read, r.Sandbox.Write)
	for _, path := range []string{file, realPath(file)} {
		if under(r.Sandbox.Hide, path) || r.Sandbox.PatternsCover(HideList, path) {
			r.add(k, summary, "%q is at %q, which sandbox.hide covers, so calls to it will fail. Hide less, or remove the entry.", label, path)
			return
		}
		if !under(shown, path) && !r.Sandbox.PatternsCover(ReadList, path) && !r.Sandbox.PatternsCover(WriteList, path) {
			r.add(k, summary, "%q is at %q, which the sandbox does not show, so calls to it will fail. Add the folder it is installed in to sandbox.read.", label, path)
			return
		}
	}
}

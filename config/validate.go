package config

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/glob"
	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/internal/workspace"
)

// Validate makes the checks of Load, and returns a deep copy with every path
// absolute and StateDir filled in. Relative paths start at File's folder, or
// with no File at the working directory. A policy that has passed before, and
// has not been changed since, is only copied.
func (p *Policy) Validate() (*Policy, error) {
	c := p.clone()
	if c.checked != "" && c.checked == c.Digest() {
		return c, nil
	}
	if c.File != "" {
		c.File = anchored(c.File)
	}
	if problems := c.normalize(false); len(problems) > 0 {
		return nil, p.origin().refuse(problems)
	}
	c.checked = c.Digest()
	return c, nil
}

// anchored makes a policy's path absolute. If it is a link, it stays that link:
// "." means the folder in which the user sees the file.
func anchored(file string) string {
	return filepath.Join(realPath(filepath.Dir(file)), filepath.Base(file))
}

// folder is where the policy's relative paths start.
func (p *Policy) folder() string {
	if p.File == "" {
		return realPath(".")
	}
	return filepath.Dir(p.File)
}

// A validator checks a policy and normalizes it in place.
type validator struct {
	*Policy
	findings
	base string
	// isCeiling says that the policy is the machine's, which need not set everything.
	isCeiling bool
	// isAsRead says that the policy is what its files say, with no change made in code.
	isAsRead bool
}

func (p *Policy) normalize(isAsRead bool) []problem {
	v := &validator{Policy: p, base: p.folder(), isAsRead: isAsRead}
	v.checkProcess()
	v.checkState()
	v.checkEnvironment()
	v.checkLimits()
	v.checkExecutables()
	v.checkShell()
	v.checkTools()
	v.checkPatterns()
	v.checkSandbox()
	v.checkNetwork()
	v.checkOwnAccess()
	v.checkChanges()
	v.checkCollector()
	v.checkBackends()
	v.checkNodes()
	v.checkToolchains()
	v.checkUnusedConfinement()
	return v.findings
}

func oneOf[T ~string](v *validator, k key, word T, choices ...T) {
	if !slices.Contains(choices, word) {
		name := strings.TrimPrefix(string(k[len(k.parent()):]), ".")
		v.add(k, "Invalid value for "+name, "%q is not one of the choices. Write %s.%s", word, either(choices), suggest(word, choices))
	}
}

// checkText refuses what no system call, or no JSON encoding, would carry.
func (v *validator) checkText(k key, text string) bool {
	ok := utf8.ValidString(text) && !strings.Contains(text, "\x00")
	if !ok {
		v.add(k, "Invalid text", "The value holds a NUL character, or bytes that are not UTF-8. Use a value or name without them.")
	}
	return ok
}

// shellExpansion finds ~user/, $NAME and %NAME% at the start of a path.
var shellExpansion = lazy.Regexp(`^(~[\w.-]+/|(\$\{?[A-Z_][A-Z0-9_]*\}?|%\w+%)([/\\:;]|$))`)

func (v *validator) checkPath(k key, path string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	switch {
	case path == "":
		v.add(k, "Empty path", `Give a path. "." is the policy's folder.`)
	case first == "~" || first == "$HOME":
		v.add(k, "Path is not expanded", `No shell reads this path. Write "${home}" in place of %q.`, first)
	case shellExpansion().MatchString(path):
		v.add(k, "Path is not expanded", `No shell reads this path. Write it out, or use "${home}" or "${env("NAME")}". If a file has that name, put "./" first.`)
	default:
		return v.checkText(k, path)
	}
	return false
}

func (v *validator) makeAbsolute(k key, path *string) {
	if v.checkPath(k, *path) {
		*path = v.absolute(*path)
	}
}

func (v *validator) checkProcess() {
	process := &v.Process
	if v.checkRoot() {
		v.checkWorkdir()
	} else {
		// The policy is refused. With a stand-in, the remaining checks still mean something.
		process.Root, process.DefaultWorkdir = v.base, v.base
	}
	for i := range process.SearchPaths {
		v.makeAbsolute(key("process.search_paths").at(i), &process.SearchPaths[i])
	}
	for i, folder := range process.SearchPaths {
		if glob.HasWildcard(strings.TrimPrefix(folder, existingPart(folder))) {
			v.add(key("process.search_paths").at(i), "Wildcard in a search path", "Search paths are folders in a fixed order, not patterns. List each folder by itself, or use host_path.")
		}
		if strings.ContainsRune(folder, filepath.ListSeparator) {
			v.add(key("process.search_paths").at(i), "Several folders in one search path",
				"A program's PATH would be split at each %q. List each folder by itself, or use host_path.", filepath.ListSeparator)
		}
	}
	backends := append([]string{LocalSpawn, LinuxSandbox}, slices.Sorted(maps.Keys(v.Backends))...)
	oneOf(v, "process.backend", process.Backend, backends...)
	oneOf(v, "process.required_confinement", process.RequiredConfinement, governance.Baseline, governance.Hardened)
	oneOf(v, "toolrunner.hardening_profile", v.HardeningProfile, governance.Baseline, governance.Hardened)
}

// existingPart returns the deepest folder on the way to path that exists.
func existingPart(path string) string {
	for !isFolder(path) && filepath.Dir(path) != path {
		path = filepath.Dir(path)
	}
	return path
}

func (v *validator) checkRoot() bool {
	const k = "process.root"
	written := v.Process.Root
	if written == "" {
		v.add(k, "Missing root", `A policy must name the folder that programs work in. For its own folder, write: process { root = "." }`)
		return false
	}
	if !v.checkPath(k, written) {
		return false
	}
	root, err := workspace.Resolve(v.base, written)
	if err == nil {
		_, err = os.Stat(root)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		v.add(k, "Root does not exist", "There is no folder %q. Create it, or correct root. A relative path starts at %s.", written, v.base)
	case err != nil:
		v.add(k, "Root cannot be used", "%q: %v. Name a folder that this user can enter.", written, cause(err))
	case !isFolder(root):
		v.add(k, "Root is not a folder", "%q is a file. Name the folder that programs work in.", written)
	default:
		v.Process.Root = root
		return v.checkText(k, root)
	}
	return false
}

func (v *validator) checkWorkdir() {
	const k = "process.default_workdir"
	written := v.Process.DefaultWorkdir
	if written != "" && !v.checkPath(k, written) {
		return
	}
	workdir, err := workspace.New(v.Process.Root, nil, nil).Workdir(written)
	if err != nil {
		v.add(k, "Invalid default workdir", "%q %v. Name an existing folder under the root. The path starts at the root, and links are followed.", written, err)
		workdir = v.Process.Root
	}
	v.Process.DefaultWorkdir = workdir
}

func (p *Policy) workspace() *workspace.Workspace {
	return workspace.New(p.Process.Root, p.Process.SearchPaths, p.Executables)
}

func (v *validator) checkState() {
	if v.StateDir == "" {
		var err error
		if v.StateDir, err = v.defaultStateDir(); err != nil {
			v.add("state_dir", "No place for the state folder", "The user's state directory is unknown: %v. Set state_dir in the policy, or XDG_STATE_HOME.", err)
			return
		}
	}
	v.makeAbsolute("state_dir", &v.StateDir)
}

func (v *validator) checkEnvironment() {
	given := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(v.Environment.Base)) {
		k := key("environment.base").named(name)
		v.checkVariable(k, name, given)
		if value := v.Environment.Base[name]; v.checkText(k, value) && refersTo(value, name) {
			v.add(k, "Variable is not expanded", `No shell reads this value. For the variable as toolhost has it, write "${env("NAME")}". `+
				"A program's PATH comes from process.search_paths.")
		}
	}
	for i, name := range v.Environment.Secrets {
		v.checkVariable(key("environment.secrets").at(i), name, given)
	}
	clear(given) // A request may override what the policy sets.
	for i, name := range v.Environment.Overrides {
		if name != governance.AnyVariable {
			v.checkVariable(key("environment.overrides").at(i), name, given)
		}
	}
}

var reference = lazy.Regexp(`\$\{?(\w+)|%(\w+)%`)

// refersTo reports whether value names a variable as a shell would, as in "$PATH:/opt/bin".
func refersTo(value, name string) bool {
	return slices.ContainsFunc(reference().FindAllStringSubmatch(value, -1), func(found []string) bool { return found[1]+found[2] == name })
}

func (v *validator) checkVariable(k key, name string, given map[string]bool) {
	const summary = "Invalid environment key"
	switch {
	case name == "":
		v.add(k, summary, "The key is empty. Give the variable's name.")
	case strings.Contains(name, "="):
		v.add(k, summary, `A key cannot hold "=". Give the name alone; values go in base, as in base = { NAME = "value" }.`)
	case !v.checkText(k, name):
	case governance.LooksLikePattern(name), strings.ContainsFunc(name, unicode.IsSpace), name[0] == '%':
		v.add(k, summary, `%q would be taken literally. List each variable by its bare name, as in "NPM_TOKEN": no wildcard, no $ and no space.`, name)
	case given[foldOnWindows(name)]:
		v.add(k, "Duplicate environment key", "%q is given twice, so its meaning is unclear. Keep one.", name)
	}
	given[foldOnWindows(name)] = true
}

func foldOnWindows(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToLower(name)
	}
	return name
}

func (v *validator) checkLimits() {
	limits := v.Limits
	for _, limit := range []struct {
		key   key
		value int64
	}{
		{"limits.timeout", int64(limits.Timeout)},
		{"limits.stdin_bytes", int64(limits.StdinBytes)},
		{"limits.stdout_bytes", int64(limits.StdoutBytes)},
		{"limits.stderr_bytes", int64(limits.StderrBytes)},
		{"limits.argument_count", int64(limits.ArgumentCount)},
		{"limits.argument_bytes", int64(limits.ArgumentBytes)},
		{"limits.environment_count", int64(limits.EnvironmentCount)},
		{"limits.environment_bytes", int64(limits.EnvironmentBytes)},
		{"limits.model_output_bytes", int64(limits.ModelOutputBytes)},
		{"limits.stored_output_bytes", limits.StoredOutputBytes},
		{"limits.retention_bytes", limits.RetentionBytes},
		{"limits.concurrency", int64(limits.Concurrency)},
		{"limits.job_timeout", int64(limits.JobTimeout)},
		{"limits.job_count", int64(limits.JobCount)},
		{"approval.timeout", int64(v.Approval.Timeout)},
	} {
		if limit.value <= 0 && (!v.isCeiling || v.isWritten(limit.key)) {
			v.add(limit.key, "Limit must be positive", `%s must be more than zero; a limit cannot be switched off. Raise it, or keep its default.`, limit.key)
		}
	}
}

func (v *validator) checkShell() {
	const k = "shell.executable"
	oneOf(v, "shell.approval", v.Shell.Approval, governance.AskAlways, governance.AskByRules, governance.AskNever)
	if shell := v.Shell.Executable; !isBare(shell) {
		v.makeAbsolute(k, &v.Shell.Executable)
	} else if file, err := workspace.Search(v.Process.SearchPaths, shell); err == nil {
		v.Shell.Executable = file
	} else {
		v.add(k, "Shell not found", "None of the search paths has %q. Give the shell's absolute path.", shell)
	}
}

func (v *validator) checkBackends() {
	for _, name := range slices.Sorted(maps.Keys(v.Backends)) {
		k, backend := key("backend").named(name), v.Backends[name]
		if slices.Contains([]string{"", LocalSpawn, "local_shell", LinuxSandbox}, name) {
			v.add(k, "Backend label is reserved", "%q is empty or the name of a built-in backend. Choose another label.", name)
		}
		if backend.Path == "" {
			v.add(k.dot("path"), "Backend without a path", `Name the plugin's binary, as in path = "/opt/toolhost/mine".`)
		} else {
			v.makeAbsolute(k.dot("path"), &backend.Path)
		}
		for i, argument := range backend.Args {
			v.checkText(k.dot("args").at(i), argument)
		}
		for _, setting := range slices.Sorted(maps.Keys(backend.Config)) {
			v.checkText(k.dot("config").named(setting), backend.Config[setting])
		}
		v.checkPin(k.dot("sha256"), &backend.SHA256)
		v.Backends[name] = backend
	}
}

func (v *validator) checkPin(k key, pin *string) {
	lower := strings.ToLower(*pin)
	if lower != "" && (len(lower) != 64 || strings.Trim(lower, "0123456789abcdef") != "") {
		v.add(k, "Invalid sha256", "Write the 64 hexadecimal digits that `sha256sum FILE` prints.")
	}
	*pin = lower
}

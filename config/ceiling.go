package config

// This file is the machine's ceiling: a policy that holds over all others, and gives nothing.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/glob"
	"github.com/toolhost/toolhost/internal/workspace"
)

// ceilingPath returns where the machine's ceiling lies, if there is one.
func ceilingPath() string {
	if runtime.GOOS == "windows" {
		return `C:\ProgramData\toolhost\policy.hcl`
	}
	return "/etc/toolhost/policy.hcl"
}

// Ceiling has the parts of the machine's ceiling that cannot be merged into a policy's own settings.
type Ceiling struct {
	// Files are those that it was read from.
	Files []string
	// Broken says why it does not load. Nothing may run then.
	Broken string
	// Confines says that it requires hardened confinement of this policy.
	Confines bool
	// Executables must allow a program too. They have an entry for every program, or none.
	Executables []governance.Executable
	// Collector gets the audit log of every policy.
	Collector Collector `json:",omitzero"`

	// confinesNodes says that it has settings which only a sandbox can hold a node to.
	confinesNodes bool

	policy   *Policy
	warnings []Warning
}

// loadCeiling returns nil if there is none. Its relative paths start at the root of under.
func loadCeiling(path string, under *Policy) *Ceiling {
	text, err := readFile(path)
	// A link that leads nowhere is a ceiling that does not load.
	if errors.Is(err, fs.ErrNotExist) && !exists(path) {
		return nil
	}
	c := &Ceiling{Files: []string{path}, policy: New(under.Process.Root)}
	if err != nil {
		c.Broken = fmt.Sprintf("%s: %v.", path, cause(err))
		return c
	}
	p := c.policy
	p.File, p.source, p.Limits, p.Approval.Timeout = path, new(source), Limits{}, 0
	problems, whole := decode(text, path, p)
	c.Files = p.Files()
	if whole {
		p.StateDir, p.Process.Root, p.Process.SearchPaths = under.StateDir, under.Process.Root, under.Process.SearchPaths
		problems = append(problems, p.normalizeAsCeiling()...)
	}
	if len(problems) > 0 {
		c.Broken = p.source.refuse(problems).Error()
	}
	p.loaded.Digest = p.Digest()
	return c
}

// normalizeAsCeiling checks the settings that a ceiling can have.
func (p *Policy) normalizeAsCeiling() []problem {
	p.Process.Backend, p.Process.DefaultWorkdir = LinuxSandbox, p.Process.Root
	p.Sandbox.Read, p.Sandbox.Write, p.Sandbox.HostNetwork, p.Network.Hosts, p.Network.Ports = nil, nil, false, nil, nil
	v := &validator{Policy: p, base: p.Process.Root, isCeiling: true}
	oneOf(v, "process.required_confinement", p.Process.RequiredConfinement, governance.Baseline, governance.Hardened)
	oneOf(v, "shell.approval", p.Shell.Approval, governance.AskAlways, governance.AskByRules, governance.AskNever)
	for i := range p.Executables {
		if entry := &p.Executables[i]; len(entry.Rules) > 0 {
			entry.Decision = cmp.Or(entry.Decision, governance.Allow)
		}
	}
	v.checkLimits()
	v.checkExecutables()
	v.checkTools()
	v.checkPatterns()
	v.checkSandbox()
	v.checkNetwork()
	v.checkChanges()
	v.checkCollector()
	return v.findings
}

// lower makes p keep to the ceiling.
func (c *Ceiling) lower(p *Policy) {
	p.Ceiling = c
	if c.Broken != "" {
		return
	}
	c.Collector = c.policy.Collector
	c.lowerLimits(p)
	c.lowerTools(p)
	c.lowerSandbox(p)
	maps.Copy(p.Patterns, c.policy.Patterns)
	if record := c.policy.Changes.Record; record != nil && *record {
		p.Changes.Record = record
	}

	c.Executables = c.policy.clone().Executables
	if len(c.Executables) > 0 && !slices.ContainsFunc(c.Executables, governance.Executable.IsAny) {
		c.Executables = append(c.Executables, governance.Executable{Label: governance.AnyProgram})
	}
	c.noteIdleSettings()
}

// least lowers a limit to the ceiling's. For both, zero means no limit.
func least[T ~int | ~int64](own *T, ceiling T) {
	if ceiling > 0 && (*own == 0 || ceiling < *own) {
		*own = ceiling
	}
}

func (c *Ceiling) lowerLimits(p *Policy) {
	l, top := &p.Limits, c.policy.Limits
	least(&l.Timeout, top.Timeout)
	least(&l.StdinBytes, top.StdinBytes)
	least(&l.StdoutBytes, top.StdoutBytes)
	least(&l.StderrBytes, top.StderrBytes)
	least(&l.ArgumentCount, top.ArgumentCount)
	least(&l.ArgumentBytes, top.ArgumentBytes)
	least(&l.EnvironmentCount, top.EnvironmentCount)
	least(&l.EnvironmentBytes, top.EnvironmentBytes)
	least(&l.ModelOutputBytes, top.ModelOutputBytes)
	least(&l.StoredOutputBytes, top.StoredOutputBytes)
	least(&l.RetentionBytes, top.RetentionBytes)
	least(&l.Concurrency, top.Concurrency)
	least(&l.JobTimeout, top.JobTimeout)
	least(&l.JobCount, top.JobCount)
	least(&p.Approval.Timeout, c.policy.Approval.Timeout)
}

func (c *Ceiling) lowerTools(p *Policy) {
	top, says := c.policy, c.policy.isWritten
	p.Tools.Deny = append(p.Tools.Deny, top.Tools.Deny...)
	for name, profile := range p.Profiles {
		profile.Deny = append(profile.Deny, top.Profiles[name].Deny...)
		p.Profiles[name] = profile
	}
	p.Shell.Allow = p.Shell.Allow && (top.Shell.Allow || !says("shell.allow"))
	p.Shell.ExposeTool = p.Shell.ExposeTool && (top.Shell.ExposeTool || !says("shell.expose_tool"))
	p.Shell.AllowUntrusted = p.Shell.AllowUntrusted && (top.Shell.AllowUntrusted || !says("shell.allow_untrusted"))
	strictness := []governance.ShellApproval{governance.AskNever, governance.AskByRules, governance.AskAlways}
	if says("shell.approval") && slices.Index(strictness, top.Shell.Approval) > slices.Index(strictness, p.Shell.Approval) {
		p.Shell.Approval = top.Shell.Approval
	}
	if says("approval.untrusted_shell_requires_approval") && top.Approval.UntrustedRequiresApproval {
		p.Approval.UntrustedRequiresApproval = true
	}
}

func (c *Ceiling) lowerSandbox(p *Policy) {
	box, top := &p.Sandbox, c.policy.Sandbox
	limitsNetwork := c.policy.Offline || len(c.policy.Network.DenyHosts) > 0
	limitsMore := len(top.Hide)+len(top.Protect)+len(top.Patterns)+len(c.policy.Guards.Add)+top.Processes+top.OpenFiles > 0 ||
		top.MemoryBytes+top.FileBytes > 0 || top.CPUTime > 0
	// What only a sandbox can hold to must not be got round by doing without one.
	needsIt := c.policy.Process.RequiredConfinement == governance.Hardened || limitsNetwork || (limitsMore && p.Process.Backend != LinuxSandbox)
	if needsIt {
		p.Process.RequiredConfinement, c.Confines = governance.Hardened, true
	}

	c.confinesNodes = needsIt || limitsMore
	c.keepOutOfHidden(p)
	c.keepOutOfProtected(p)
	box.Hide, box.Protect = append(box.Hide, top.Hide...), append(box.Protect, top.Protect...)
	box.Patterns = joinPatterns(box.Patterns, top.Patterns)
	least(&box.Processes, top.Processes)
	least(&box.MemoryBytes, top.MemoryBytes)
	least(&box.CPUTime, top.CPUTime)
	least(&box.FileBytes, top.FileBytes)
	least(&box.OpenFiles, top.OpenFiles)
	if len(c.policy.Guards.Add) > 0 {
		// An exception in the policy's list unguards too.
		p.Guards = Guards{Add: withoutExceptions(p.Guards.Add), Ceiling: c.policy.Guards.Add}
	}

	p.Network.DenyHosts = append(p.Network.DenyHosts, c.policy.Network.DenyHosts...)
	if c.policy.Offline {
		p.Offline, p.Network.Hosts, p.Network.Ports = true, nil, nil
	}
}

func withoutExceptions(patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return strings.HasPrefix(pattern, "!") })
}

// joinPatterns returns one list that matches all that either does. The last pattern
// that matches decides, so the exceptions of the later list must lift nothing of the earlier.
func joinPatterns(own, ceiling []PathPattern) []PathPattern {
	if !slices.ContainsFunc(ceiling, func(p PathPattern) bool { return mayLift(p, own) }) {
		return slices.Concat(own, ceiling)
	}
	return slices.Concat(ceiling, slices.DeleteFunc(own, func(p PathPattern) bool { return mayLift(p, ceiling) }))
}

// mayLift reports whether p is an exception that might free a path which some patterns
// match. It goes by the last names of the patterns alone.
func mayLift(p PathPattern, patterns []PathPattern) bool {
	if !p.Except {
		return false
	}
	for _, other := range slices.Backward(patterns) {
		if other == p {
			return false // They have the same exception.
		}
		if other.List == p.List && !other.Except && mayEndAlike(p.Glob, other.Glob) && mayEndAlike(other.Glob, p.Glob) {
			return true
		}
	}
	return false
}

// mayEndAlike is false only if one glob ends in a plain name, and the other cannot end in that.
func mayEndAlike(one, other string) bool {
	one = strings.TrimSuffix(one, "/")
	name := one[strings.LastIndexByte(one, '/')+1:]
	matcher, err := glob.Compile(other)
	return err != nil || strings.ContainsAny(name, `*?[{\`) || matcher.MayEndIn(name)
}

// eachAccess calls edit with the access of every executable and rule.
func (p *Policy) eachAccess(edit func(*governance.Access)) {
	for i := range p.Executables {
		entry := &p.Executables[i]
		edit(&entry.Access)
		for j := range entry.Rules {
			edit(&entry.Rules[j].Access)
		}
	}
}

// Hides reports whether the ceiling hides a path, or what it leads to.
func (c *Ceiling) Hides(path string) bool {
	return c.policy.Sandbox.Hides(path) || c.policy.Sandbox.Hides(realPath(path))
}

// keepOutOfHidden drops what p shows of the hidden paths, since a deeper entry would win.
func (c *Ceiling) keepOutOfHidden(p *Policy) {
	top, hidden := &c.policy.Sandbox, c.Hides
	if hidden(p.Process.Root) {
		c.Broken = "It hides the root, " + p.Process.Root + "."
	}
	for _, paths := range []*[]string{&p.Sandbox.Read, &p.Sandbox.Write, &p.Process.SearchPaths} {
		*paths = slices.DeleteFunc(*paths, hidden)
	}
	p.eachAccess(func(a *governance.Access) {
		a.Read, a.Write = slices.DeleteFunc(a.Read, hidden), slices.DeleteFunc(a.Write, hidden)
	})
	p.Sandbox.Patterns = slices.DeleteFunc(p.Sandbox.Patterns, func(pattern PathPattern) bool {
		return givesAccess(pattern.List) && (hidden(pattern.Folder) || reachesInto(pattern, top, HideList, top.Hide))
	})
}

// keepOutOfProtected is keepOutOfHidden for writing to the protected paths.
func (c *Ceiling) keepOutOfProtected(p *Policy) {
	top := &c.policy.Sandbox
	protected := func(path string) bool {
		return under(top.Protect, realPath(path)) || top.PatternsCover(ProtectList, realPath(path))
	}
	p.Sandbox.Write = slices.DeleteFunc(p.Sandbox.Write, protected)
	p.eachAccess(func(a *governance.Access) { a.Write = slices.DeleteFunc(a.Write, protected) })
	p.Sandbox.Patterns = slices.DeleteFunc(p.Sandbox.Patterns, func(pattern PathPattern) bool {
		return pattern.List == WriteList && (protected(pattern.Folder) || reachesInto(pattern, top, ProtectList, top.Protect))
	})
}

// reachesInto reports whether a pattern might match below one of a list's paths or patterns.
func reachesInto(pattern PathPattern, box *Sandbox, list PathList, paths []string) bool {
	if pattern.Except || (!strings.Contains(strings.TrimSuffix(pattern.Glob, "/"), "/") && pattern.Glob != "**") {
		return false
	}
	folder := realPath(pattern.Folder)
	overlaps := func(path string) bool {
		return workspace.Under(folder, realPath(path)) || workspace.Under(realPath(path), folder)
	}
	return slices.ContainsFunc(paths, overlaps) ||
		slices.ContainsFunc(box.Patterns, func(other PathPattern) bool { return other.List == list && overlaps(other.Folder) })
}

// noteIdleSettings warns of what the ceiling seems to give.
func (c *Ceiling) noteIdleSettings() {
	var idle findings
	for _, k := range []key{
		"state_dir", "process.root", "process.search_paths", "process.backend", "process.node", "environment", "tools.allow", "tools.bundles",
		"sandbox.read", "sandbox.write", "sandbox.hosts", "sandbox.ports", "sandbox.unguard",
	} {
		if c.policy.isWritten(k) && !c.policy.source.isFromPack(k) {
			idle.add(k, "Setting has no effect", "The machine's ceiling only takes away. Put %s in each project's policy, or in a file that those include.", k)
		}
	}
	c.warnings = c.policy.source.describe(idle)
}

package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

// summary is a list of lines about a policy.
type summary []string

func (s *summary) add(format string, values ...any) { *s = append(*s, fmt.Sprintf(format, values...)) }

// list adds a line unless there are no items.
func (s *summary) list(label string, items []string) {
	if len(items) > 0 {
		s.add("%s: %s", label, strings.Join(items, ", "))
	}
}

// allows says what the policy lets run, and with what.
func (p *Policy) allows() []string {
	var s summary
	s.add("Root: %s", p.Process.Root)
	s.add("Backend: %s, with %s confinement required", p.Process.Backend, p.Process.RequiredConfinement)
	s = append(s, p.describeNodes()...)
	s.list("Included files", p.Included)
	s.list("Built-in packs", p.Packs)
	s.list("Tools", p.Tools.Allow)

	plain := map[governance.Decision][]string{}
	var ruled summary
	for _, entry := range p.Executables {
		if len(entry.Rules) > 0 {
			ruled.add("%s: %s", entry.Label, describeRules(entry))
		} else {
			plain[entry.Decision] = append(plain[entry.Decision], entry.Label)
		}
	}
	s.list("Run unasked, with any arguments", slices.Concat(plain[""], plain[governance.Allow]))
	s.list("Ask first", plain[governance.Ask])
	s.list("Denied", plain[governance.Deny])
	s = append(s, ruled...)

	if p.Shell.Allow {
		asks := map[governance.ShellApproval]string{
			governance.AskAlways: "always asks", governance.AskByRules: "asks unless the rules allow every part", governance.AskNever: "never asks",
		}
		s.add("Shell: %s, which %s", p.Shell.Executable, asks[p.Shell.Approval])
	}
	var variables []string
	for _, key := range slices.Sorted(maps.Keys(p.Environment.Base)) {
		variables = append(variables, fmt.Sprintf("%s=%q", key, p.Environment.Base[key]))
	}
	s.list("Variables set", variables)
	s.list("Variables that a call may set", p.Environment.Overrides)
	s.list("Also readable in the sandbox", p.Sandbox.Entries(ReadList))
	s.list("Hosts that no call can reach", p.Network.DenyHosts)
	s.list("Patterns masked in output and in the audit log", slices.Sorted(maps.Keys(p.Patterns)))
	return s
}

func describeRules(entry governance.Executable) string {
	var parts []string
	for _, decision := range []governance.Decision{governance.Allow, governance.Ask, governance.Deny} {
		var covered []string
		for _, rule := range entry.Rules {
			if rule.Decision != decision {
				continue
			}
			covered = append(covered, rule.Subcommands...)
			if len(rule.Subcommands) == 0 {
				covered = append(covered, fmt.Sprintf("by rule %q", rule.Name))
			}
			if conditions := rule.Conditions(); conditions != "" {
				covered[len(covered)-1] += " (" + conditions + ")"
			}
		}
		if len(covered) > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", decision, strings.Join(covered, ", ")))
		}
	}
	return fmt.Sprintf("%s; otherwise %s", strings.Join(parts, "; "), entry.Decision)
}

// cautions points out the settings by which a stranger's policy could do harm.
func (p *Policy) cautions() []string {
	var s summary
	for _, name := range slices.Sorted(maps.Keys(p.Backends)) {
		backend := p.Backends[name]
		s.add("The backend block %q starts this program with all your rights: %q", name, append([]string{backend.Path}, backend.Args...))
	}
	s = append(s, p.nodeCautions()...)
	if p.Process.Backend == LocalSpawn && p.Process.Node == "" {
		s.add("There is no sandbox: whatever runs has all your rights.")
	}
	for i, t := range p.Toolchains {
		if !p.source.isFromPack(key("toolchain").at(i)) {
			s.list(fmt.Sprintf("The toolchain %q shows or runs", t.Name), slices.Concat(t.Read, t.InstallParts, t.InstallMarkers, t.ProjectPaths, t.Versions, t.Pass))
		}
	}
	for _, entry := range p.Executables {
		if entry.Path != "" {
			s.add("The name %s runs %s.", entry.Label, entry.Path)
		}
	}
	ours := HostPath(p.Process.Root)
	s.list("Programs are also looked for in", slices.DeleteFunc(slices.Clone(p.Process.SearchPaths), func(dir string) bool { return slices.Contains(ours, dir) }))
	if !workspace.Under(filepath.Dir(p.File), p.Process.Root) {
		s.add("The root, %s, is not within the policy's folder.", p.Process.Root)
	}
	if usual, _ := p.defaultStateDir(); p.StateDir != usual {
		s.add("The audit log and approvals are kept in %s. Any approvals that lie there count as yours.", p.StateDir)
	}
	if !p.Collector.IsZero() {
		s.add("The audit log, with every command and its input, is sent to %s.", p.Collector.URL)
	}
	if p.Environment.Inherit {
		s.add("Programs get all of your environment.")
	}
	s.list("Programs get these secrets of yours", p.Environment.Secrets)
	if len(p.source.private) > 0 {
		s.add("The policy reads your environment with env().")
	}
	s.list("Programs can also change", p.Sandbox.Entries(WriteList))
	if reach := p.Network.Access(); !reach.IsZero() {
		s.add("Every program has this access, and can send your files to a host: %s", reach)
	}
	for _, line := range p.OwnAccess() {
		s.add("Access of its own goes to %s", line)
	}
	s.list("Programs can change these files, from which other tools start programs", p.Guards.Remove)
	if record, _, _ := p.Recording(); !record && p.Process.Backend == LinuxSandbox {
		s.add("Changes are not recorded, and cannot be undone.")
	}
	if p.Sandbox.HostNetwork {
		s.add("Programs have the machine's network.")
	}
	if !p.Approval.UntrustedRequiresApproval {
		s.add("A model's calls are treated like your own.")
	}
	return s
}

// Entries returns one of the sandbox's lists for people to read: its paths, and
// then its patterns.
func (s Sandbox) Entries(list PathList) []string {
	entries := slices.Clone(map[PathList][]string{ReadList: s.Read, WriteList: s.Write, ProtectList: s.Protect, HideList: s.Hide}[list])
	for _, pattern := range s.Patterns {
		if pattern.List != list {
			continue
		}
		text := filepath.Join(pattern.Folder, pattern.Glob)
		if pattern.Except {
			text = "but not " + text
		}
		entries = append(entries, text)
	}
	return entries
}

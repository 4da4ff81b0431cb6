package config

// This file is the node block: another place where calls can run.

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/internal/workspace"
)

const defaultNodeStartTimeout = 2 * time.Minute

var nodeName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Node is a machine or container with files of its own.
type Node struct {
	// Command is a program, and its arguments, whose stdin and stdout lead to `toolhost node`.
	Command []string
	// Backend, in place of Command, is the label of a backend that owns its files.
	Backend string
	// RequiredConfinement is the policy's own if empty.
	RequiredConfinement governance.Confinement
	// StartTimeout is how long the node may take to answer at first. Zero means two minutes.
	StartTimeout time.Duration
}

// Patience returns how long the node may take to answer at first.
func (n Node) Patience() time.Duration { return cmp.Or(n.StartTimeout, defaultNodeStartTimeout) }

// Program returns the file that the command starts, or "" if it is searched for by name.
func (n Node) Program() string {
	if len(n.Command) == 0 || filepath.Base(n.Command[0]) == n.Command[0] {
		return ""
	}
	return n.Command[0]
}

// RequiredOn returns the confinement that a node must give, under the ceiling too.
func (p *Policy) RequiredOn(name string) governance.Confinement {
	if p.Ceiling.ConfinesNodes() {
		return governance.Hardened
	}
	return cmp.Or(p.Nodes[name].RequiredConfinement, p.Process.RequiredConfinement)
}

// ConfinesNodes reports whether there is a ceiling that requires hardened confinement of every node.
func (c *Ceiling) ConfinesNodes() bool { return c != nil && c.confinesNodes }

// Forbids says why the ceiling lets nothing run on a node with a root, or returns "".
func (c *Ceiling) Forbids(root string) string {
	switch {
	case c == nil || c.policy == nil:
		return ""
	case c.policy.Changes.Record != nil && *c.policy.Changes.Record:
		return "the machine's ceiling, " + c.Files[0] + ", has every change recorded, and those on a node cannot be"
	case root != "" && c.policy.Sandbox.Hides(root):
		return "the machine's ceiling, " + c.Files[0] + ", hides the node's root"
	}
	return ""
}

// ShellsOn returns the files that could be the shell on a node, best first. One that a
// pack has chosen on this machine may be elsewhere there, or missing.
func (p *Policy) ShellsOn(root string, searchPaths []string) []string {
	files := []string{p.Rebase(p.Shell.Executable, root)}
	for _, folder := range searchPaths {
		files = append(files, filepath.Join(folder, filepath.Base(p.Shell.Executable)))
	}
	if p.source != nil && !p.isWritten("shell.executable") {
		files = append(files, platformShell())
	}
	return files
}

// Rebase returns the place under another root of a path under the policy's. Any other path stays.
func (p *Policy) Rebase(path, root string) string {
	if !filepath.IsAbs(path) || !workspace.Under(p.Process.Root, path) {
		return path
	}
	return filepath.Join(root, filepath.Clean(path)[len(p.Process.Root):])
}

func (d *decoder) node(block *hcl.Block) {
	k := key("node").named(block.Labels[0])
	node, repeated := d.policy.Nodes[block.Labels[0]]
	if repeated && d.source.places[k].Filename != d.file.name {
		d.fail(block.DefRange, "Duplicate node block", "The same block already stands at "+d.source.where(d.source.places[k])+". Keep one.")
	}
	d.block(k, block, schema{settings: settings{
		"command":              list(&node.Command),
		"backend":              word(&node.Backend),
		"required_confinement": word(&node.RequiredConfinement),
		"start_timeout":        duration(&node.StartTimeout),
	}})
	d.policy.Nodes[block.Labels[0]] = node
}

func (v *validator) checkNodes() {
	names := slices.Sorted(maps.Keys(v.Nodes))
	for _, name := range names {
		v.checkNode(key("node").named(name), name, v.Nodes[name])
	}
	known := func(k key, name string) {
		if !slices.Contains(names, name) {
			v.add(k, "Unknown node", "There is no node block named %q. Nodes are listed by their exact names, with no patterns.%s", name, suggest(name, names))
		}
	}
	if v.Process.Node != "" {
		known("process.node", v.Process.Node)
	}
	for _, profile := range slices.Sorted(maps.Keys(v.Profiles)) {
		for i, name := range v.Profiles[profile].Nodes {
			known(key("profile").named(profile).dot("nodes").at(i), name)
		}
	}
}

func (v *validator) checkNode(k key, name string, node Node) {
	if !nodeName().MatchString(name) {
		v.add(k, "Invalid node name", "A name is up to 63 letters, digits, dots, dashes and underscores, and starts with a letter or a digit.")
	}
	if node.RequiredConfinement != "" {
		oneOf(v, k.dot("required_confinement"), node.RequiredConfinement, governance.Baseline, governance.Hardened)
	}
	if node.StartTimeout < 0 || (node.StartTimeout == 0 && v.isWritten(k.dot("start_timeout"))) {
		v.add(k.dot("start_timeout"), "Invalid value for start_timeout", `Give a time above zero, such as "2m".`)
	}
	for i, word := range node.Command {
		v.checkText(k.dot("command").at(i), word)
	}
	_, hasBackend := v.Backends[node.Backend]
	switch {
	case node.Backend != "" && len(node.Command) > 0:
		v.add(k, "Node with a command and a backend", "A node is reached in one way. Remove one of the two.")
	case node.Backend != "" && !hasBackend:
		v.add(k.dot("backend"), "Unknown backend", "There is no backend block named %q.", node.Backend)
	case node.Backend != "":
	case len(node.Command) == 0 || node.Command[0] == "":
		v.add(k, "Node without a command", `Name the way to it, as in command = ["ssh", "build1", "toolhost", "node", "--root", "/srv/app"].`)
	case len(node.Command) == 1 && strings.Contains(node.Command[0], " node "):
		v.add(k.dot("command"), "Command is one word", `No shell reads it. Make each argument an item of the list, as in ["ssh", "build1", "toolhost", "node", "--root", "/srv/app"].`)
	case node.Program() != "":
		v.makeAbsolute(k.dot("command").at(0), &node.Command[0])
	}
}

// servesNode reports whether a node block names a backend.
func (p *Policy) servesNode(backend string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Nodes)), func(n Node) bool { return n.Backend == backend })
}

func (p *Policy) describeNodes() (s summary) {
	if p.Process.Node != "" {
		s.add("Calls that name no node run on %s", p.Process.Node)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Nodes)) {
		s.add("Node %s: %s confinement required", name, p.RequiredOn(name))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Profiles)) {
		s.list("Nodes of the profile "+name, p.Profiles[name].Nodes)
	}
	return s
}

func (p *Policy) nodeCautions() (s summary) {
	for _, name := range slices.Sorted(maps.Keys(p.Nodes)) {
		if command := p.Nodes[name].Command; len(command) > 0 {
			s.add("The node block %q starts this program with all your rights: %q", name, command)
		}
	}
	if len(p.Nodes) > 0 {
		s.list("Nodes are sent these secrets", p.Environment.Secrets)
	}
	return s
}

package config

// This file says how a policy's files add up. Each is read before those that it takes
// in. Lists and rules add up, and of single values the first holds.

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/toolhost/toolhost/governance"
)

// A writer is where a single value was given.
type writer struct {
	file    *file
	section string
	value   cty.Value
}

// takes reports whether a value counts, or has been overridden by one read before.
func (d *decoder) takes(v value) bool {
	if v.CanIterateElements() || v.key == "guidance" {
		return true
	}
	first, written := d.writers[v.key]
	if !written {
		d.writers[v.key] = writer{d.file, d.section, v.Value}
		return true
	}
	other := d.source.where(d.source.places[v.key])
	switch {
	case first.value.RawEquals(v.Value):
	case !first.file.outranks(d.file):
		d.fail(v.expression.Range(), "Conflicting values for "+v.name, fmt.Sprintf("%s gives it another value. Remove one, or settle it in the file that includes both.", other))
	case v.name == "decision" && v.RawEquals(cty.StringVal(string(governance.Deny))) && first.file != d.file && d.file.pack == "":
		d.fail(v.expression.Range(), "Deny is overridden", fmt.Sprintf("%s gives this program another decision, but a deny cannot be lifted from another file. Remove one of the two.", other))
	}
	return false
}

// appliesHere reports whether the file's only_on, if it has one, names this kind of system.
func (d *decoder) appliesHere() bool {
	content, _, _ := d.file.body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "only_on"}}})
	attribute := content.Attributes["only_on"]
	if attribute == nil {
		return true
	}
	windows := false
	d.read(key("only_on").named(d.file.name), attribute, toggle(&windows, "unix", "windows"))
	return windows == (runtime.GOOS == "windows")
}

// entryFor returns the index of the entry that a block adds to. It makes one
// unless another file, or another section, has a block with that label.
func (d *decoder) entryFor(label string) int {
	at := slices.IndexFunc(d.policy.Executables, func(e governance.Executable) bool { return e.Label == label })
	if _, repeated := d.blocks[key("executable").at(at)]; at >= 0 && !repeated {
		return at
	}
	d.policy.Executables = append(d.policy.Executables, governance.Executable{Label: label})
	return len(d.policy.Executables) - 1
}

// keepsRule reports whether a rule joins an entry, which has what earlier files say of it.
func (d *decoder) keepsRule(k key, entry governance.Executable, rule governance.Rule) bool {
	_, decided := d.writers[k.dot("decision")]
	earlier := slices.IndexFunc(entry.Rules, func(r governance.Rule) bool { return r.Name == rule.Name })
	switch {
	case rule.Decision == governance.Deny:
		return true
	case decided && entry.Decision == governance.Deny:
		return false
	case earlier >= 0:
		first := d.source.file(d.source.places[k.dot("rule").at(earlier)].Filename)
		return first == d.file || !first.outranks(d.file)
	case rule.Decision != governance.Allow:
		return true
	case decided && cmp.Or(entry.Decision, governance.Allow) == governance.Allow:
		return rule.GivesAccess() && !d.unconfined
	}
	return !d.unconfined || d.section == baselineSection
}

// forget drops all that is known of the keys under k.
func (d *decoder) forget(k key) {
	under := func(other key) bool { return other == k || strings.HasPrefix(string(other), string(k)+".") }
	maps.DeleteFunc(d.source.places, func(other key, _ hcl.Range) bool { return under(other) })
	maps.DeleteFunc(d.blocks, func(other key, _ hcl.Range) bool { return under(other) })
	maps.DeleteFunc(d.writers, func(other key, _ writer) bool { return under(other) })
}

// dropIdleFlags drops an entry's flags if its rules have all been dropped.
func (d *decoder) dropIdleFlags() {
	for i := range d.policy.Executables {
		if entry := &d.policy.Executables[i]; len(entry.Rules) == 0 && d.thinned[entry.Label] {
			entry.Flags = nil
		}
	}
}

// doWithoutSandbox carries out the user's choice of the baseline. Whatever the policy
// allows may have counted on the sandbox, and so asks, unless a baseline block allows it.
func (d *decoder) doWithoutSandbox() {
	p := d.policy
	p.Unconfined, p.Process.Backend, p.Process.RequiredConfinement = true, LocalSpawn, governance.Baseline
	p.Sandbox, p.Network, p.Offline, p.Guards = Sandbox{}, Network{}, false, Guards{}
	if p.Shell.Approval == governance.AskNever && d.writers["shell.approval"].section != baselineSection {
		p.Shell.Approval, p.Shell.AllowUntrusted = governance.AskByRules, false
	}
	for i := range p.Executables {
		entry := &p.Executables[i]
		allows := entry.Decision == governance.Allow || (entry.Decision == "" && len(entry.Rules) == 0)
		if allows && d.writers[key("executable").at(i).dot("decision")].section != baselineSection {
			entry.Decision, entry.AllowUntrusted = governance.Ask, false
		}
		entry.Access = governance.Access{}
		for j := range entry.Rules {
			entry.Rules[j].Access = governance.Access{}
		}
	}
}

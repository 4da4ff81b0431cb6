package config

// This file says how a policy's files add up. Each is read before those that it takes
// in. Lists and rules add up, and of single values the first holds.

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/toolhost/toolhost/governance"
)

// A writer is where a single value was given.
type writer struct {
	file    *file
	section string
	value   cty.Value
	// implied says that the value is not written: a block with no decision allows its program.
	implied bool
}

// takes reports whether a value counts, or has been overridden by one read before.
func (d *decoder) takes(v value) bool {
	if v.CanIterateElements() || v.key == "guidance" {
		return true
	}
	first, written := d.writers[v.key]
	if !written {
		d.writers[v.key] = writer{file: d.file, section: d.section, value: v.Value}
		return true
	}
	other := d.source.where(d.source.places[v.key])
	switch {
	case first.value.RawEquals(v.Value):
	case !first.file.outranks(d.file):
		d.fail(v.expression.Range(), "Conflicting values for "+v.name, fmt.Sprintf("%s gives it another value. Remove one, or settle it in the file that includes both.", other))
	case v.name == "decision" && v.RawEquals(cty.StringVal(string(governance.Deny))) && first.file != d.file && d.file.pack == "":
		d.fail(v.expression.Range(), "Deny is overridden", fmt.Sprintf("%s gives this program another decision, but a deny cannot be lifted from another file. Remove one of the two.", other))
	case first.file != d.file && d.file.pack == "":
		d.reviewOverride(v, first.value)
	}
	return false
}

// yieldToDecision withdraws the allow that an earlier block only implies, if this one gives a decision.
func (d *decoder) yieldToDecision(k key, entry *governance.Executable, block *hcl.Block) {
	first := d.writers[k.dot("decision")]
	// A section overrides the rest of its file, unless it only says which file the program is.
	onlyLocates := !entry.AllowUntrusted && (entry.Path != "" || entry.SHA256 != "")
	if !first.implied || first.file == d.file && !onlyLocates {
		return
	}
	content, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "decision"}}})
	attribute := content.Attributes["decision"]
	var decision governance.Decision
	if attribute != nil {
		before := len(d.problems)
		d.read("peek", attribute, word(&decision))
		d.problems = d.problems[:before] // They are reported when it is read again.
	}
	if decision == "" {
		return
	}
	if decision != governance.Allow {
		if !entry.AllowUntrusted && !onlyLocates {
			d.warn(d.source.places[k.dot("decision")], "Block has no effect", `It gives no decision, so that of %s holds. Write decision = "allow" if that is meant, or remove the block.`,
				d.source.where(attribute.Range))
		}
		entry.AllowUntrusted = false
		d.forget(k.dot("allow_untrusted"))
	}
	d.forget(k.dot("decision"))
}

// appliesHere reports whether the file's only_on, if it has one, names this kind of system.
func (d *decoder) appliesHere() bool {
	content, _, _ := d.file.body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "only_on"}}})
	attribute := content.Attributes["only_on"]
	if attribute == nil {
		return true
	}
	windows := runtime.GOOS == "windows"
	d.read(key("only_on").named(d.file.name), attribute, toggle(&windows, "unix", "windows"))
	return windows == (runtime.GOOS == "windows")
}

// entryIndex returns the index of the first entry with a label, or -1.
func (p *Policy) entryIndex(label string) int {
	return slices.IndexFunc(p.Executables, func(e governance.Executable) bool { return e.Label == label })
}

// entryFor returns the index of the entry that a block adds to. It makes one
// unless another file, or another section, has a block with that label.
func (d *decoder) entryFor(label string) int {
	at := d.policy.entryIndex(label)
	if _, repeated := d.blocks[key("executable").at(at)]; at >= 0 && !repeated {
		return at
	}
	d.policy.Executables = append(d.policy.Executables, governance.Executable{Label: label})
	return len(d.policy.Executables) - 1
}

// replacement returns the index of the entry's rule that has a name and outranks the file being read, or -1.
func (d *decoder) replacement(k key, entry governance.Executable, name string) int {
	at := slices.IndexFunc(entry.Rules, func(r governance.Rule) bool { return r.Name == name })
	if at < 0 {
		return -1
	}
	first := d.source.file(d.source.places[k.dot("rule").at(at)].Filename)
	if first == d.file || !first.outranks(d.file) {
		return -1
	}
	return at
}

// addRule adds a rule to an entry, which has what earlier files say of it, unless those override it.
func (d *decoder) addRule(k key, entry *governance.Executable, block *hcl.Block) {
	rule, places := d.ruleApart(k.dot("rule").at(len(entry.Rules)), block)
	if !d.keepsRule(k, *entry, rule) {
		if rule.Decision == governance.Ask {
			d.reviewDroppedAsk(k, *entry, rule, block.DefRange)
		}
		d.thinned[entry.Label] = true
		return
	}
	if d.replacement(k, *entry, rule.Name) >= 0 {
		rule.Name += " (" + filepath.Base(d.file.name) + ")"
	}
	// A block that only allowed its program now has rules beside that.
	if _, decided := d.writers[k.dot("decision")]; decided {
		entry.Decision = cmp.Or(entry.Decision, governance.Allow)
	}
	entry.Rules = append(entry.Rules, rule)
	maps.Copy(d.source.places, places)
}

// ruleApart reads a rule and the places of its settings. It leaves no trace of them,
// since the next rule gets the same key if this one is dropped.
func (d *decoder) ruleApart(k key, block *hcl.Block) (governance.Rule, map[key]hcl.Range) {
	places, blocks, writers := d.source.places, d.blocks, d.writers
	defer func() { d.source.places, d.blocks, d.writers = places, blocks, writers }()
	d.source.places, d.blocks, d.writers = map[key]hcl.Range{}, map[key]hcl.Range{}, map[key]writer{}
	return d.rule(k, block), d.source.places
}

func (d *decoder) keepsRule(k key, entry governance.Executable, rule governance.Rule) bool {
	decider, decided := d.writers[k.dot("decision")]
	replacement := d.replacement(k, entry, rule.Name)
	switch {
	case rule.Decision == governance.Deny:
		return true
	case decided && entry.Decision == governance.Deny:
		return false
	case replacement >= 0:
		// What a deny leaves out must still ask.
		return entry.Rules[replacement].Decision == governance.Deny && rule.Decision == governance.Ask
	case rule.Decision != governance.Allow:
		return true
	// Without the sandbox that the policy counted on, only a baseline block's allow stands.
	case decided && cmp.Or(entry.Decision, governance.Allow) == governance.Allow && (!d.unconfined || decider.section == baselineSection):
		return rule.GivesAccess() && !d.unconfined
	}
	return !d.unconfined || d.section == baselineSection
}

// forget drops what is known of a single value.
func (d *decoder) forget(k key) {
	delete(d.source.places, k)
	delete(d.writers, k)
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
	}
	p.eachAccess(func(a *governance.Access) { *a = governance.Access{} })
}

package config

// This file warns where a file loosens what one that it takes in says.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/toolhost/toolhost/governance"
)

// looseToStrict has, by a setting's name, its values from the loosest to the strictest.
var looseToStrict = map[string][]string{
	"decision":                          {"allow", "ask", "deny"},
	"default_mode":                      {"allow", "deny"},
	"approval":                          {"never", "rules", "always"},
	"required_confinement":              {"baseline", "hardened"},
	"backend":                           {LocalSpawn, LinuxSandbox},
	"network":                           {"host", "none"},
	"allow":                             {"true", "false"},
	"expose_tool":                       {"true", "false"},
	"allow_untrusted":                   {"true", "false"},
	"inherit":                           {"true", "false"},
	"record":                            {"false", "true"},
	"use_process_tree":                  {"false", "true"},
	"untrusted_shell_requires_approval": {"false", "true"},
}

func (d *decoder) warn(place hcl.Range, summary, format string, args ...any) {
	d.source.warnings = append(d.source.warnings, problem{place: &place, summary: summary, detail: fmt.Sprintf(format, args...)})
}

// reviewOverride warns if the value that holds in place of an included one allows more.
func (d *decoder) reviewOverride(included value, holds cty.Value) {
	outer := included
	outer.Value = holds
	if outer.isLooserThan(included) {
		d.warn(d.source.places[included.key], "Included setting is loosened", "%s gives %s a stricter value, but the including file's holds. Remove this one to keep to that.",
			d.source.where(included.expression.Range()), included.name)
	}
}

func (v value) isLooserThan(other value) bool {
	text, _ := v.text()
	otherText, _ := other.text()
	if order, ranked := looseToStrict[v.name]; ranked {
		return slices.Index(order, text) < slices.Index(order, otherText)
	}
	block := v.key.parent()
	return (block == "limits" || block == "sandbox" || block == "approval") && amount(text) > amount(otherText)
}

// amount returns a limit's duration, size or count, or zero.
func amount(text string) float64 {
	if duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil {
		return float64(duration)
	}
	size, _ := humanize.ParseBytes(text)
	return float64(size)
}

// reviewDroppedAsk warns if one of an entry's rules lets run what a dropped rule asked about.
// To allow by a pack rule's own name is how a policy lifts that rule.
func (d *decoder) reviewDroppedAsk(k key, entry governance.Executable, dropped governance.Rule, place hcl.Range) {
	for i, rule := range entry.Rules {
		replaces := rule.Name == dropped.Name
		frees := rule.Decision == governance.Allow && (!replaces && mightOverlap(rule, dropped) || replaces && d.file.pack == "")
		if frees || replaces && rule.Decision == governance.Ask && entry.Decision != governance.Deny && isNarrower(rule, dropped) {
			d.warn(d.source.places[k.dot("rule").at(i)], "Included rule is loosened", "This takes the place of the rule %q at %s, so some of what that asks about may run unasked. "+
				"To keep both, give this rule a name of its own, and the program a decision other than deny.", dropped.Name, d.source.where(place))
		}
	}
}

// reviewLiftedDeny warns of the rules of earlier files that let run a program which the file being read denies outright.
func (d *decoder) reviewLiftedDeny(k key, entry governance.Executable) {
	for i, rule := range entry.Rules {
		if place := d.source.places[k.dot("rule").at(i)]; rule.Decision != governance.Deny && place.Filename != d.file.name {
			d.warn(place, "Included deny is loosened", "%s denies this program, but what this rule matches can run all the same. Remove the rule to keep to that.",
				d.source.where(d.source.places[k.dot("decision")]))
		}
	}
}

// mightOverlap reports whether two rules' subcommands might cover one command line.
func mightOverlap(a, b governance.Rule) bool {
	for _, one := range a.Subcommands {
		for _, other := range b.Subcommands {
			if governance.MatchID(one+"*", other) || governance.MatchID(other+"*", one) {
				return true
			}
		}
	}
	return len(a.Subcommands) == 0 || len(b.Subcommands) == 0
}

// isNarrower reports whether an ask rule might miss a line that another matches.
func isNarrower(rule, other governance.Rule) bool {
	misses := func(own, others []string) bool {
		return len(own) > 0 && (len(others) == 0 || slices.ContainsFunc(others, func(item string) bool { return !slices.Contains(own, item) }))
	}
	countsOperands := rule.MaxOperands != nil || rule.Operands == governance.NoOperands
	hasOtherConditions := rule.Conditions() != "" && rule.Conditions() != other.Conditions()
	return misses(rule.Subcommands, other.Subcommands) || misses(rule.Flags, other.Flags) || countsOperands || hasOtherConditions
}

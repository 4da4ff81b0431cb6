package governance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// otherPattern is a regular expression, or a glob with more than *. The ? of a URL's query is neither.
var otherPattern = lazyRegexp(`^[!^]|\$$|[|\[\]()]|\{.*,.*\}|\?($|[^\w*]|\w*($|[^\w=]))|\.\+|\\\.`)

// checkConditions checks what a rule asks of options' values and of operands.
func (r *report) checkConditions(e Executable, rule Rule) {
	r.checkOperandPatterns(rule)
	if len(rule.RequiredFlags)+len(rule.FlagValues)+len(rule.UnlessFlags) == 0 {
		return
	}
	allows := rule.Decision == Allow
	listed := rule.Flags
	if allows {
		listed = slices.Concat(e.Flags, rule.Flags)
	}
	options := compileOptions(listed, false)
	switch {
	case !allows && len(rule.RequiredFlags) > 0:
		r.fail("required_flags", -1, noEffect, "Only an allow rule requires options. To stop a line that has one, list it in flags; "+
			`to stop a line that lacks one, write unless_flags = { "--dry-run" = [] }.`)
		return
	case allows && len(rule.UnlessFlags) > 0:
		r.fail("unless_flags", -1, noEffect, "Only a deny or ask rule is excused by an option. An allow rule accepts no option that flags leaves out.")
		return
	case options.any && len(rule.RequiredFlags)+len(rule.FlagValues) > 0:
		r.fail("flags", slices.Index(rule.Flags, anyOption), `Invalid flag "*"`,
			"With any option let in, another could undo or stand in for those in required_flags and flag_values. List each option.")
		return
	}
	for i, required := range rule.RequiredFlags {
		r.checkNames("required_flags", i, required, &options)
	}
	r.checkFlagValues(rule, options)
	for _, key := range slices.Sorted(maps.Keys(rule.UnlessFlags)) {
		r.checkNames("unless_flags", -1, key, nil)
		r.checkPatterns("unless_flags", rule.UnlessFlags[key])
	}
}

func (r *report) checkFlagValues(rule Rule, options options) {
	named := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(rule.FlagValues)) {
		if !r.checkNames("flag_values", -1, key, &options) {
			continue
		}
		for _, name := range optionNames(key) {
			if !options.find(name).attached {
				r.fail("flag_values", -1, "Option takes no value", fmt.Sprintf(`Write "%s VALUE" in flags.`, name))
			} else if named[name] {
				r.fail("flag_values", -1, "Duplicate option", fmt.Sprintf("%q is given values twice. Merge the two lists.", name))
			}
			named[name] = true
		}
		if len(rule.FlagValues[key]) == 0 {
			r.fail("flag_values", -1, "No values", fmt.Sprintf("List the values of %q, or leave it out of flag_values to mean any.", key))
		}
		r.checkPatterns("flag_values", rule.FlagValues[key])
	}
}

// checkNames reports whether text names options, and ones of listed if that is not nil.
func (r *report) checkNames(attribute string, index int, text string, listed *options) bool {
	for _, name := range optionNames(text) {
		o, _ := parseOption(name)
		detail := ""
		switch {
		case !o.bare || o.name == numberOption || flagFault(name, true) != "":
			detail = `Write the option's name alone, as in "--context", or its names parted by |, as in "-X|--method". Values go in a list of their own.`
		case listed != nil && listed.find(name) == nil:
			detail = fmt.Sprintf("List %q in the rule's flags too, with VALUE if it takes one.", name)
		default:
			continue
		}
		r.fail(attribute, index, fmt.Sprintf("Invalid option %q", text), detail)
		return false
	}
	return true
}

func (r *report) checkOperandPatterns(rule Rule) {
	switch {
	case rule.OperandPatterns == nil:
	case len(rule.OperandPatterns) == 0:
		r.fail("operand_patterns", -1, "No patterns", `List some, or leave operand_patterns out to mean any. For no operand at all, write operands = "none".`)
	case rule.Operands == NoOperands:
		r.fail("operand_patterns", -1, noEffect, `With operands = "none" there is no operand to match. Remove one of the two.`)
	default:
		r.checkPatterns("operand_patterns", rule.OperandPatterns)
	}
}

func (r *report) checkPatterns(attribute string, patterns []string) {
	for _, pattern := range patterns {
		detail := ""
		switch {
		case hasOddCharacter(pattern):
			detail = oddCharacter
		case otherPattern().MatchString(pattern), strings.Contains(pattern, ", "):
			detail = `In a pattern, * stands for any text and nothing else is special. List each alternative by itself, as in ["dev", "test-*"]. ` +
				"For an exception, add a deny or ask rule."
		case strings.Contains(pattern, ",") && isPattern(pattern):
			detail = "Each item of a list is matched by itself. Write a pattern for each."
		default:
			continue
		}
		r.fail(attribute, -1, fmt.Sprintf("Invalid pattern %q", pattern), detail)
	}
}

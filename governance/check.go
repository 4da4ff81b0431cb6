package governance

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Problem is a fault in an Executable, with where it lies.
type Problem struct {
	// Rule is the rule's index, or -1 for the executable itself.
	Rule int
	// Attribute is the setting as a policy spells it, or empty for the block.
	Attribute string
	// Index is the item of a list, or -1 for the whole attribute.
	Index int
	// Warning says that the policy can load all the same: it allows no more than it seems to.
	Warning         bool
	Summary, Detail string
}

const noEffect = "Setting has no effect"

// report collects the problems of one rule, or of the executable.
type report struct {
	rule     int
	problems []Problem
}

func (r *report) fail(attribute string, index int, summary, detail string) {
	r.problems = append(r.problems, Problem{r.rule, attribute, index, false, summary, detail})
}

func (r *report) warn(attribute, summary, detail string) {
	r.problems = append(r.problems, Problem{r.rule, attribute, -1, true, summary, detail})
}

// CheckExecutable finds what in e is malformed or would not hold and, as
// warnings, what a stricter rule or decision leaves idle.
func CheckExecutable(e Executable) []Problem {
	r := report{rule: -1}
	if e.Decision != "" || len(e.Rules) > 0 {
		r.checkDecision(e.Decision, "what happens when no rule matches")
	}
	r.checkFlags(e, e.Flags, false)
	if len(r.problems) == 0 && len(e.Flags) > 0 && len(e.Rules) == 0 {
		r.fail("flags", -1, noEffect, "These flags only say what may stand before a rule's subcommand. To allow or deny an option, list it in the flags of a rule.")
	}
	if e.AllowUntrusted && (e.Decision == Ask || e.Decision == Deny) {
		r.warn("allow_untrusted", noEffect, `It goes with decision = "allow", and rules do not inherit it. Move it into each allow rule, or remove it.`)
	}
	names := map[string]bool{}
	for i, rule := range e.Rules {
		r.rule = i
		if rule.Name == "" {
			r.fail("", -1, "Unnamed rule", "Give the rule a name; refusals cite it.")
		} else if names[rule.Name] {
			r.fail("", -1, "Duplicate rule", fmt.Sprintf("%s already has a rule named %q. Rename one, or merge them.", e.Name(), rule.Name))
		}
		names[rule.Name] = true
		r.checkRule(e, rule)
	}
	if !slices.ContainsFunc(r.problems, func(p Problem) bool { return !p.Warning }) {
		p := compile(e)
		for i, rule := range e.Rules {
			r.rule = i
			r.checkEffect(p, rule)
		}
	}
	return r.problems
}

func (r *report) checkDecision(d Decision, purpose string) {
	detail := `Set decision to "allow", "ask" or "deny", to say ` + purpose + "."
	if d == "" {
		r.fail("decision", -1, "Missing decision", detail)
	} else if d != Allow && d != Ask && d != Deny {
		r.fail("decision", -1, fmt.Sprintf("Invalid decision %q", d), detail)
	}
}

func (r *report) checkRule(e Executable, rule Rule) {
	r.checkDecision(rule.Decision, "what happens when this rule matches")
	restricts := rule.Decision == Ask || rule.Decision == Deny
	r.checkFlags(e, rule.Flags, restricts)
	r.checkSubcommands(e, rule)
	r.checkConditions(e, rule)
	if !rule.Operands.ArePaths() && !slices.Contains([]Operands{"", AnyOperands, NoOperands}, rule.Operands) {
		r.fail("operands", -1, fmt.Sprintf("Invalid operands %q", rule.Operands), `Use "any", "none", "paths", "files", "pattern_then_paths" or "script_then_paths". `+
			"Patterns go in operand_patterns; to keep programs from certain files, list those in sandbox.hide or sandbox.protect.")
	}
	if rule.Operands == ScriptOperands && !restricts {
		r.checkScriptRule(e, rule)
	}
	if rule.MaxOperands != nil && *rule.MaxOperands < 0 {
		r.fail("max_operands", -1, "Invalid max_operands", "Use zero or more, or leave it out for no limit.")
	}
	if rule.MaxOperands != nil && *rule.MaxOperands > 0 && rule.Operands == NoOperands {
		r.warn("max_operands", noEffect, `operands = "none" accepts no operand at all. Remove one of the two.`)
	}
	if restricts && rule.Operands.ArePaths() {
		r.fail("operands", -1, noEffect, `A deny or ask rule matches wherever its operands lie. Remove it; to keep a program under the root, put operands = "paths" in an allow rule.`)
	}
	if restricts && rule.AllowUntrusted {
		r.warn("allow_untrusted", noEffect, "Only an allow rule can accept an untrusted call. Remove it.")
	}
	if rule.Decision == Allow && e.Decision == Allow && rule.AllowUntrusted == e.AllowUntrusted && rule.setsLimits() {
		r.fail("", -1, "Rule limits nothing", `What this rule leaves out is allowed all the same, by the executable's decision. Set that to "ask" or "deny", or remove the rule.`)
	}
}

// setsLimits reports whether an allow rule says which options or operands it accepts.
func (r Rule) setsLimits() bool {
	someFlags := len(r.Flags) > 0 && !slices.Contains(r.Flags, anyOption)
	return someFlags || r.Conditions() != "" || r.MaxOperands != nil || r.Operands != "" && r.Operands != AnyOperands
}

// checkEffect warns of a rule that a stricter one always overrules.
func (r *report) checkEffect(p *program, rule Rule) {
	subcommands := rule.Subcommands
	if len(subcommands) == 0 {
		subcommands = []string{""}
	}
	var stricter *Rule
	for _, subcommand := range subcommands {
		if stricter = p.overruling(rule, strings.Fields(subcommand)); stricter == nil {
			return
		}
	}
	r.warn("", "Rule can never match", fmt.Sprintf(
		"The rule %q never decides: %q matches all that it does, and the strictest rule wins whatever their order. Narrow that rule, or move its decision to the executable.",
		rule.Name, stricter.Name))
}

func (p *program) overruling(weak Rule, subcommand []string) *Rule {
	for n := &p.rules; n != nil; n, subcommand = n.children[subcommand[0]], subcommand[1:] {
		for _, r := range n.restrict {
			if r.Decision == weak.Decision || weak.Decision == Deny || r.Operands == NoOperands || r.MaxOperands != nil || r.Conditions() != "" {
				continue
			}
			// An allow rule matches without any of its flags; an ask rule needs one.
			sameFlags := weak.Decision == Ask && len(weak.Flags) > 0 &&
				!slices.ContainsFunc(weak.Flags, func(flag string) bool { return !slices.Contains(r.Flags, flag) })
			if len(r.Flags) == 0 || sameFlags || r.options.any && len(r.Subcommands) > 0 {
				return r.Rule
			}
		}
		if len(subcommand) == 0 {
			break
		}
	}
	return nil
}

// CheckExamples tries each rule of e, by itself, on its match and not_match
// examples. within says whether a path in an example lies under the root.
func CheckExamples(e Executable, within func(path string) bool) []Problem {
	var r report
	for i, rule := range e.Rules {
		if len(rule.Match)+len(rule.NotMatch) == 0 {
			continue
		}
		alone := e
		alone.Rules, r.rule = e.Rules[i:i+1], i
		p := compile(alone)
		r.checkExamples(p, "match", rule.Match, within)
		r.checkExamples(p, "not_match", rule.NotMatch, within)
	}
	return r.problems
}

func (r *report) checkExamples(p *program, attribute string, examples []string, within exampleFiles) {
	for i, example := range examples {
		words, ok := splitExample(example)
		if !ok || !slices.Contains([]string{programName(p.Label), programName(p.Path)}, programName(words[0].text)) {
			r.fail(attribute, i, "Invalid example", fmt.Sprintf(
				"%q must be one command that starts with %s, with quotes around anything that a shell would expand.", example, p.Name()))
			continue
		}
		l := &line{words: words[1:], dir: ".", files: within}
		found := p.restriction(l.words)
		allowed, nearest := p.permission(l)
		matched, why := found.rule != nil || allowed != nil, "the rule covers every argument"
		switch {
		case found.rule != nil:
			why = found.String()
		case !matched && p.Rules[0].Decision != Allow:
			why = "it lacks the rule's subcommands or flags, or its operands or values excuse it"
		case !matched && nearest.problem == "":
			why = "it lacks the rule's subcommands"
		case !matched:
			why = nearest.String()
		}
		if matched != (attribute == "match") {
			should := map[bool]string{false: "should match", true: "should not match"}[matched]
			r.fail(attribute, i, "Failing rule example", fmt.Sprintf(
				"%q %s the rule %q, but %s. Change the rule or the example.", example, should, p.Rules[0].Name, why))
		}
	}
}

// splitExample splits an example into words as a shell would. A glob or a
// tilde stays as written, as it does in argv.
func splitExample(example string) ([]word, bool) {
	statements, err := parseShell(example, syntax.LangPOSIX)
	if err != nil || len(statements) != 1 || len(statements[0].Redirs) > 0 {
		return nil, false
	}
	call, ok := statements[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 {
		return nil, false
	}
	var words []word
	for _, arg := range call.Args {
		u := unquote(arg)
		if u.expands {
			return nil, false
		}
		words = append(words, word{text: string(u.text)})
	}
	return words, words[0].text != ""
}

// exampleFiles is as much of a file system as examples need.
type exampleFiles func(path string) bool

func (within exampleFiles) Within(_, path string) (string, bool)  { return path, within(path) }
func (exampleFiles) IsDir(string) bool                            { return false }
func (exampleFiles) Exists(string) bool                           { return false }
func (exampleFiles) IsOwn(string) bool                            { return false }
func (exampleFiles) Lookup(_, _ string, _ []string) (int, string) { return -1, "" }

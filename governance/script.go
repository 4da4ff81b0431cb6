package governance

// This file tells whether a script for sed, awk or jq only prints. It knows a small part
// of each language, on which the common versions agree, and turns down all the rest.

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// onlyPrints returns the test for a program's scripts, or nil if there is none.
func onlyPrints(program string) func(script string) bool {
	switch program {
	case "sed", "gsed":
		return func(script string) bool { return printingSed().MatchString(script) }
	case "awk", "gawk", "mawk", "nawk":
		return awkOnlyPrints
	case "jq":
		return func(script string) bool { return !jqReachesOut().MatchString(script) }
	}
	return nil
}

// printingSed fits scripts without the commands and flags that read, write or run
// something (r, R, w, W, e), and without those that take the rest of a line as text.
var printingSed = sync.OnceValue(func() *regexp.Regexp {
	// Versions differ on whether brackets hide a delimiter or a backslash, so they hold neither.
	text := func(delimiter string) string {
		return `(?:[^\\\[\n` + delimiter + `]|\\[^\n]|\[\^?(?:[^\\\[\]^\n` + delimiter + `]|\[:[a-z]+:\])+\])*` + delimiter
	}
	var substitutions []string
	for _, delimiter := range []string{"/", `\|`, "#", ","} {
		substitutions = append(substitutions, "s"+delimiter+text(delimiter)+text(delimiter)+`[gIip\d]*`)
	}
	address := `(?:\d+(?:~\d+)?|\$|/` + text("/") + `I?)`
	lines := `(?:` + address + `(?:, *(?:` + address + `|\+\d+))?)? *!? *`
	command := `(?:[pPdDnNhHgGxlqQ=]|` + strings.Join(substitutions, "|") + `) *(?:[;\n}]|$)`
	return regexp.MustCompile(`^(?:[ \t\n;}]|` + lines + `(?:\{|` + command + `))*$`)
})

// awkReachesOut finds what runs a command, loads code, opens another file or reads the
// environment, and a continued line, which might split one of those words.
var awkReachesOut = lazyRegexp(`system|getline|extension|ENVIRON|ARG[CV]|SYMTAB|FUNCTAB|PROCINFO|@|\\\s*\n`)

func awkOnlyPrints(script string) bool {
	// Before the first print, > and | can only compare or stand in a pattern.
	_, printing, _ := strings.Cut(script, "print")
	return !awkReachesOut().MatchString(script) && !strings.ContainsAny(strings.ReplaceAll(printing, "||", ""), ">|")
}

// jqReachesOut finds what reads another file or the environment. jq cannot write or run
// anything. After a dot, the same words name a field.
var jqReachesOut = lazyRegexp(`(?:^|[^.\w])(?:import|include|modulemeta|env|ENV)\b`)

// givesScript reports whether an option's value is a script, which the first operand then is not.
func (p *program) givesScript(name string) bool {
	return p.isAmong([]string{"sed", "gsed"}) && (name == "-e" || name == "--expression")
}

// checkScripts checks the scripts among a line's options and operands, and returns the other operands.
func (s *scan) checkScripts(operands []string) ([]string, miss) {
	var scripts []string
	for _, o := range s.seen {
		if !s.program.givesScript(o.name) {
			continue
		}
		// BSD's sed would take the operand before it for the script.
		if o.late {
			return nil, s.miss("the option %s must come before the operands", o.name)
		}
		scripts = append(scripts, o.value)
	}
	if len(scripts) == 0 && len(operands) > 0 {
		if s.startsWithGlob {
			return nil, s.miss("the script is a glob; put it in quotes", "")
		}
		scripts, operands = operands[:1], operands[1:]
	}
	for _, script := range scripts {
		if s.program.onlyPrints == nil || !s.program.onlyPrints(script) {
			return nil, s.miss("the script might do more than print", "")
		}
	}
	return operands, miss{}
}

// checkScriptRule refuses a rule with ScriptOperands under which a script could go unread.
func (r *report) checkScriptRule(e Executable, rule Rule) {
	p := compile(Executable{Label: e.Label, Path: e.Path})
	if p.onlyPrints == nil {
		r.fail("operands", -1, "Scripts of this program cannot be read", `"script_then_paths" is for sed, awk and jq. For a search, write "pattern_then_paths".`)
		return
	}
	for i, flag := range rule.Flags {
		o, _ := parseOption(flag)
		// Some of these are harmless in another of the three programs, where they take no value.
		mightGive := o.attached && slices.Contains(strings.Fields("-e -E -i -l -W --exec --expression --file --include --load --source"), o.name)
		if flag == anyOption || o.name == "-f" || o.name == "--from-file" || mightGive && !p.givesScript(o.name) {
			r.fail("flags", i, "Option hides the script", "With it, the program could run a script that toolhost has not read. Remove it.")
		}
	}
}

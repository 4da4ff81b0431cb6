package governance

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper is how a program that runs a command reads the words before it.
type wrapper struct {
	// valued are the letters of the options that need a value, and long their
	// names. The optional letters take one only if it is attached.
	valued, long, optional string
	// operand says that one operand precedes the command.
	operand bool
	// assigns says that any word with an = sets a variable.
	assigns bool
}

var wrappers = map[string]wrapper{
	"builtin": {}, "busybox": {}, "command": {}, "nohup": {}, "setsid": {}, "toybox": {},

	"chroot":  {valued: "ugG", long: "userspec groups", operand: true},
	"chrt":    {valued: "TPD", long: "sched-runtime sched-period sched-deadline"},
	"doas":    {valued: "uCa"},
	"env":     {valued: "uCaSPLU", long: "unset chdir argv0 split-string", assigns: true},
	"exec":    {valued: "a"},
	"flock":   {valued: "wE", long: "timeout wait conflict-exit-code", operand: true},
	"ionice":  {valued: "cn", long: "class classdata"},
	"nice":    {valued: "n", long: "adjustment"},
	"prlimit": {valued: "o", long: "output"},
	"stdbuf":  {valued: "ioe", long: "input output error"},
	"sudo":    {valued: "acghprtuCDRTU", long: "auth-type chdir chroot close-from command-timeout group host other-user prompt role type user", assigns: true},
	"taskset": {operand: true},
	"time":    {valued: "fo", long: "format output", assigns: true},
	"timeout": {valued: "sk", long: "signal kill-after", operand: true},
	"watch":   {valued: "nqs", long: "interval equexit shotsdir", optional: "d"},
	"xargs":   {valued: "adnsEIJLPRS", long: "arg-file delimiter max-args max-chars max-procs process-slot-var", optional: "eil"},
}

// maxWrappers bounds the wrappers, and texts for env -S, before one command.
const maxWrappers = 8

// option splits an option into its letter or long name, and its attached value.
// pending says that the value is the next word.
func (w wrapper) option(text string) (name, value string, pending bool) {
	if long, ok := strings.CutPrefix(text, "--"); ok {
		name, value, attached := strings.Cut(long, "=")
		return "--" + name, value, !attached && strings.Contains(" "+w.long, " "+name)
	}
	at := strings.IndexAny(text, w.valued+w.optional)
	if at < 0 {
		return text, "", false
	}
	letter, value := text[at:at+1], text[at+1:]
	return "-" + letter, value, value == "" && strings.Contains(w.valued, letter)
}

func abbreviates(name, long string) bool { return len(name) > 2 && strings.HasPrefix(long, name) }

// unwrap judges the command behind a run of wrappers, and returns where that
// may leave the shell.
func (s *script) unwrap(words []word, r redirected, in dirs) dirs {
	s.indirect++
	defer func() { s.indirect-- }()

	after := in
	for range maxWrappers {
		name := programName(words[0].text)
		if _, wraps := wrappers[name]; !wraps {
			return after
		}
		if words = s.wrapped(name, words[1:]); len(words) == 0 {
			return after
		}
		switch first := words[0].text; {
		case name == "flock" && (first == "-c" || first == "--command"):
			s.nested(words[1:], syntax.LangBash, in)
			return after
		case name == "time" && first != name && syntax.IsKeyword(first):
			s.cannotSee("shells differ on what follows the options of time")
		case name == "watch" || strings.Contains(first, " "):
			s.nested(words, syntax.LangBash, in)
		}
		after = after.or(s.command(words, r, in).either())
	}
	s.cannotSee("a command stands behind too many wrappers")
	return after
}

// wrapped returns the command among a wrapper's arguments.
func (s *script) wrapped(program string, words []word) []word {
	w, mark := wrappers[program], "{}"
	unsure := func() { s.cannotSee("an argument of " + program + " that is not literal hides its command") }
	for len(words) > 0 && (isOption(words[0].text) || words[0].text == "-" && program == "env") {
		option := words[0]
		if words = words[1:]; option == (word{text: "--"}) {
			break
		}
		name, attached, pending := w.option(option.text)
		value := word{text: attached, open: option.open, many: option.many}
		if option.open && attached == "" && !strings.Contains(option.text, "=") {
			unsure()
		} else if pending && len(words) > 0 {
			value, words = words[0], words[1:]
		}
		if value.many {
			unsure()
		}
		switch {
		case program == "command" && strings.ContainsAny(name, "vV"):
			return nil
		case (program == "exec" || program == "env") && (name == "-a" || abbreviates(name, "--argv0")):
			s.cannotSee("a program is run under another name")
		case program == "xargs" && (name == "-I" || name == "-J" || name == "-i" || abbreviates(name, "--replace")):
			mark = cmp.Or(value.text, mark)
		case program == "env" && (name == "-S" || abbreviates(name, "--split-string")):
			return slices.Concat([]word{{text: program}}, s.splitForEnv(value), words)
		}
	}
	if w.operand && len(words) > 0 {
		if first := words[0]; first.many || first.open && (first.text == "" || first.text == "-") {
			unsure()
		}
		words = words[1:]
	}
	for len(words) > 0 && (w.assigns && (words[0] == word{text: "-"} || strings.Contains(words[0].text, "=")) ||
		program == "chrt" && isNumber(strings.TrimLeft(words[0].text, "+ "))) {
		if target, value, ok := strings.Cut(words[0].text, "="); ok {
			s.assignText(s.variable(word{text: strings.TrimSuffix(target, "+")}), word{text: value, open: words[0].open})
		}
		words = words[1:]
	}
	switch {
	case len(words) == 0:
	case program == "xargs":
		return append(withPlaceholders(words, mark), anyWords)
	case program == "sudo" && isOption(words[0].text):
		// Its options may follow assignments.
		return slices.Concat([]word{{text: program}}, words)
	}
	return words
}

// splitForEnv returns the arguments that env -S makes of text.
func (s *script) splitForEnv(text word) []word {
	if text.open || strings.ContainsAny(text.text, `\$#'"`) {
		s.cannotSee("the text for env -S is not plain words")
	}
	return literals(strings.Fields(strings.NewReplacer(`'`, "", `"`, "").Replace(text.text)))
}

package governance

// This file has the builtins that, in some forms, do no more than a program would.

import (
	"slices"
	"strings"
)

// plainFormat is a format for printf with no option, and no %n, which sets a variable.
var plainFormat = lazyRegexp(`^(?:[^%-]|%[-\d.]*[sd%])(?:[^%]|%[-\d.]*[sd%])*$`)

// standIn returns the program whose entry can judge a builtin, with its arguments, or "".
func standIn(builtin string, words []word) (program string, arguments []word) {
	last := len(words) - 1
	// With these, bash evaluates a variable's name.
	takesName := func(w word) bool { return w.text == "-v" || w.text == "-R" }
	switch {
	case last < 0 || slices.ContainsFunc(words, isOpen):
	case builtin == "test" && !slices.ContainsFunc(words, takesName):
		return "test", words
	case builtin == "[" && words[last].text == "]":
		return standIn("test", words[:last])
	case builtin == "printf" && plainFormat().MatchString(words[0].text):
		return "printf", words
	case builtin == "type":
		return "which", words
	case builtin == "command" && words[0].text == "-v":
		return "which", words[1:]
	}
	return "", nil
}

// onlyStops reports whether a builtin is set with options that only make the shell stop sooner.
func onlyStops(builtin string, words []word) bool {
	text := strings.Join(fileNames(words, redirected{}), " ")
	return builtin == "set" && !slices.ContainsFunc(words, isOpen) &&
		slices.Contains([]string{"-e", "-u", "-eu", "-o pipefail", "-eo pipefail", "-uo pipefail", "-euo pipefail"}, text)
}

// judgeAsProgram judges a builtin by the entries of its stand-in, and reports whether there are any.
func (s *script) judgeAsProgram(builtin string, l *line) bool {
	program, arguments := standIn(builtin, l.words)
	if program == "" {
		return false
	}
	for _, entry := range s.named[program] {
		v := s.programs[entry].judge(&line{words: arguments, dir: l.dir, files: l.files})
		s.record(v)
		s.hinderBy(entry, v)
	}
	return len(s.named[program]) > 0
}

// hinderBy notes the hurdle in a verdict of an entry that is not the very program's.
func (s *script) hinderBy(entry int, v Verdict) {
	if v.Decision == Ask || v.Decision == Allow && !v.AllowUntrusted {
		s.hinder(Hurdle{Entry: entry, IfUntrusted: v.Decision == Allow})
	}
}

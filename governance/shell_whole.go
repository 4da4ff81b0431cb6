package governance

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// Whole returns the program that command text runs, if the text is just that one
// literal command of the allowlist. It may join stderr to stdout, and no more. The
// parameters are as for Shell.
func (j *Judge) Whole(command, dir string, path []string, overrides map[string]string) (use Use, ok bool) {
	languages, exact := dialects(programName(j.shell.Executable))
	check := &script{Judge: j}
	check.checkText(command)
	if !exact || len(command) > maxShellBytes || check.asked.Decision != "" {
		return Use{}, false
	}
	for key := range overrides {
		if SteersShell(key) {
			return Use{}, false
		}
	}
	var argv []string
	for i, language := range languages {
		words := onlyCommand(command, language)
		if len(words) == 0 || (i > 0 && !slices.Equal(words, argv)) {
			return Use{}, false
		}
		argv = words
	}
	if slices.Contains(builtins, argv[0]) {
		return Use{}, false
	}
	use = Use{Dir: dir, Arguments: argv[1:]}
	use.Entry, use.File = j.files.Lookup(dir, argv[0], path)
	return use, use.Entry >= 0
}

// Argv returns the words of shell text that is one literal command, or nil.
func Argv(text string) []string { return onlyCommand(text, syntax.LangPOSIX) }

// onlyCommand returns the words of text that is one plain command, or nil.
func onlyCommand(text string, language syntax.LangVariant) (argv []string) {
	statements, err := parseShell(text, language)
	if err != nil || len(statements) != 1 {
		return nil
	}
	statement := statements[0]
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Assigns) > 0 || statement.Background || statement.Coprocess || statement.Negated {
		return nil
	}
	for _, r := range statement.Redirs {
		if r.Op != syntax.DplOut || r.N == nil || r.N.Value != "2" || r.Word.Lit() != "1" {
			return nil
		}
	}
	for _, argument := range call.Args {
		words := expand(argument)
		if len(words) != 1 || words[0].open {
			return nil
		}
		argv = append(argv, words[0].text)
	}
	return argv
}

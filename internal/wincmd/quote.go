package wincmd

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/sdk"
)

// commandLine fills in all of a Process but its environment.
func commandLine(spec sdk.Spec, cmdExe string) (_ Process, throughCmd bool, _ error) {
	name := strings.ToLower(spec.Executable[strings.LastIndexAny(spec.Executable, `\/`)+1:])
	extension := path.Ext(name)
	// This also keeps out "x.bat." and "x.bat ", which Windows would quietly hand to cmd.exe.
	if !slices.Contains(Extensions, extension) || strings.Contains(spec.Executable, `"`) {
		return Process{}, false, errors.New("on Windows a program is an .exe, .com, .bat or .cmd file; run any other script through its interpreter")
	}
	arguments := spec.Arguments
	if spec.Command != "" {
		if name == "cmd.exe" {
			text := strings.Trim(spec.Command, "\r\n")
			if strings.ContainsAny(text, "\r\n") {
				return Process{}, true, errors.New("cmd.exe would run only the first line of the command; join the lines with & or &&")
			}
			return inCmd(spec.Executable, text), true, nil
		}
		arguments = shellArguments(name, spec.Command)
	}

	// A program's own name is read without escapes.
	words := []string{`"` + spec.Executable + `"`}
	if extension == ".exe" || extension == ".com" {
		for _, argument := range arguments {
			words = append(words, quote(argument))
		}
		return Process{Application: spec.Executable, CommandLine: strings.Join(words, " ")}, false, nil
	}
	if strings.Contains(spec.Executable, "%") {
		return Process{}, true, errors.New("cmd.exe would expand the % in the batch file's path; move or rename the file")
	}
	for i, argument := range arguments {
		word, err := quoteForBatch(argument)
		if err != nil {
			return Process{}, true, fmt.Errorf("argument %d cannot be passed safely to a batch file: %w; run the program behind it instead", i+1, err)
		}
		words = append(words, word)
	}
	return inCmd(cmdExe, strings.Join(words, " ")), true, nil
}

// inCmd has cmd.exe run text, whatever the registry says: /d skips AutoRun, and
// /s strips the outer quotes and no others.
func inCmd(cmdExe, text string) Process {
	return Process{Application: cmdExe, CommandLine: `"` + cmdExe + `" /d /e:on /v:off /s /c "` + text + `"`}
}

func shellArguments(shell, text string) []string {
	if text[0] == '-' || text[0] == '+' {
		text = " " + text // Otherwise the shell would take it for an option.
	}
	if shell == "powershell.exe" || shell == "pwsh.exe" {
		// Not -EncodedCommand, with which Windows PowerShell writes its errors as XML.
		return []string{"-NoLogo", "-NoProfile", "-NonInteractive", "-Command", text}
	}
	return []string{"-c", text}
}

// quote writes an argument for the C runtime's parser. Wildcards and the like
// get quotes too, since the MinGW and Cygwin runtimes expand them otherwise.
func quote(argument string) string {
	if !needsQuotes(argument, `"'*?[]{}()~@&|<>^`) {
		return argument
	}
	word, backslashes := []byte{'"'}, 0
	for _, c := range []byte(argument) {
		// Backslashes are escapes only before a quote.
		if c == '"' {
			word = append(word, strings.Repeat(`\`, backslashes+1)...)
		}
		if backslashes++; c != '\\' {
			backslashes = 0
		}
		word = append(word, c)
	}
	return string(word) + strings.Repeat(`\`, backslashes) + `"`
}

// quoteForBatch refuses what quotes do not protect. That includes operators: a
// script that writes "%1" or %~1 takes them out of their quotes again.
func quoteForBatch(argument string) (string, error) {
	switch {
	case strings.ContainsAny(argument, `"%!&|<>`):
		return "", errors.New(`cmd.exe would act on any of " % ! & | < > in it`)
	case strings.ContainsFunc(argument, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return "", errors.New("it holds a line break or another control character")
	case !needsQuotes(argument, "'*?[]{}()~@^,;=`"):
		return argument, nil
	case strings.HasSuffix(argument, `\`):
		return "", errors.New("its last backslash would escape the closing quote")
	}
	return `"` + argument + `"`, nil
}

func needsQuotes(argument, special string) bool {
	return argument == "" || strings.ContainsAny(argument, special) || strings.ContainsFunc(argument, unicode.IsSpace)
}

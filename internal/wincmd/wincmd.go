// Package wincmd turns a spec into what Windows takes to start a process: one
// command line and one environment block. It is pure, so the host can refuse
// in its plan exactly what a backend would, and any platform can test it.
package wincmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/toolhost/toolhost/sdk"
)

// Limits in UTF-16 units, without the closing NUL.
const (
	maxLine     = 32766
	maxCmdLine  = 8191
	maxVariable = 32766
	maxWorkdir  = 258 // MAX_PATH, less the backslash that Windows appends
)

// ErrTooLong is wrapped by each refusal that is about size alone.
var ErrTooLong = errors.New("too long for Windows")

// Extensions are those of the files that can be started, in their usual order.
var Extensions = []string{".com", ".exe", ".bat", ".cmd"}

// Process holds the arguments of CreateProcess.
type Process struct {
	Application string
	CommandLine string
	Environment []uint16
}

// Build returns the process for spec, or why Windows cannot be given it
// unchanged. cmdExe is the interpreter for batch files. An error never repeats
// an argument or a value, which may be secret.
func Build(spec sdk.Spec, cmdExe string) (Process, error) {
	for _, text := range append([]string{spec.Executable, spec.Command, spec.Workdir}, spec.Arguments...) {
		if !isText(text) {
			return Process{}, errors.New("a program on Windows takes only Unicode text without NUL; pass other bytes on stdin")
		}
	}
	process, throughCmd, err := commandLine(spec, cmdExe)
	if err != nil {
		return Process{}, err
	}
	line, limit := "the command line", maxLine
	if throughCmd {
		line, limit = "the command line for cmd.exe", maxCmdLine
		if strings.HasPrefix(spec.Workdir, `\\`) {
			return Process{}, errors.New("cmd.exe cannot work in a UNC folder, and would run in the Windows folder instead; map the share to a drive letter")
		}
	}
	if err := cmp.Or(checkLength(line, process.CommandLine, limit), checkLength("the workdir", spec.Workdir, maxWorkdir)); err != nil {
		return Process{}, err
	}
	process.Environment, err = environmentBlock(spec.Environment)
	return process, err
}

// environmentBlock sorts the variables by name in upper case, as Windows asks.
func environmentBlock(variables []string) ([]uint16, error) {
	type named struct{ key, text string }
	sorted := make([]named, len(variables))
	for i, variable := range variables {
		key, _, ok := strings.Cut(variable, "=")
		if !ok || key == "" || !isText(variable) {
			return nil, errors.New("an environment variable on Windows must be KEY=VALUE, in Unicode text without NUL")
		}
		if err := checkLength("an environment variable", variable, maxVariable); err != nil {
			return nil, err
		}
		sorted[i] = named{strings.ToUpper(key), variable}
	}
	slices.SortFunc(sorted, func(a, b named) int { return strings.Compare(a.key, b.key) })
	texts := make([]string, len(sorted))
	for i, variable := range sorted {
		if i > 0 && variable.key == sorted[i-1].key {
			return nil, errors.New("two environment keys differ only in case, and Windows would keep one")
		}
		texts[i] = variable.text
	}
	return utf16.Encode([]rune(strings.Join(texts, "\x00") + "\x00\x00")), nil
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func checkLength(what, text string, limit int) error {
	units := 0
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	if units > limit {
		return fmt.Errorf("%s is %w: %d characters, where the most is %d", what, ErrTooLong, units, limit)
	}
	return nil
}

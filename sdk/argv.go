package sdk

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxArgumentBytes is the longest argument that Linux always takes: 128 KiB,
// less the closing NUL.
const maxArgumentBytes = 128<<10 - 1

// Argv returns the argument vector that runs s on a POSIX system, argv[0]
// included. Command text that is too long for one argument is spread over
// several, which the shell joins again: it needs no file and no descriptor.
func (s Spec) Argv() []string {
	if s.Command == "" {
		return append([]string{s.Executable}, s.Arguments...)
	}
	text := s.Command
	if text[0] == '-' || text[0] == '+' {
		text = " " + text // Otherwise the shell would take it for an option.
	}
	if len(text) <= maxArgumentBytes {
		return []string{s.Executable, "-c", text}
	}

	pieces := splitText(text)
	var joined strings.Builder
	for i := range pieces {
		fmt.Fprintf(&joined, "${%d}", i+1)
	}
	// "set --" drops the pieces, so that the text finds no arguments. The word
	// after the stub becomes $0.
	stub := `eval "set --; ` + joined.String() + `"`
	return append([]string{s.Executable, "-c", stub, s.Executable}, pieces...)
}

// splitText cuts text into pieces that each fit in an argument, between characters.
func splitText(text string) []string {
	var pieces []string
	for len(text) > maxArgumentBytes {
		end := maxArgumentBytes
		for end > maxArgumentBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		pieces = append(pieces, text[:end])
		text = text[end:]
	}
	return append(pieces, text)
}

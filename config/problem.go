package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// A key is the path of a setting, such as executable[2].rule[0].flags[1].
type key string

func (k key) dot(name string) key {
	if k == "" {
		return key(name)
	}
	return k + "." + key(name)
}

func (k key) at(index int) key { return k.named(strconv.Itoa(index)) }

func (k key) named(name string) key { return k + "[" + key(name) + "]" }

func (k key) parent() key { return k[:max(strings.LastIndexAny(string(k), ".["), 0)] }

// A problem is found by key, so that policies from files and from code share
// their checks. Only the parser and the decoder know a place in the text.
type problem struct {
	key   key
	place *hcl.Range
	// file is set for a problem of a whole file, or whose place does not name its file.
	file            string
	summary, detail string
}

type findings []problem

func (f *findings) add(k key, summary, format string, args ...any) {
	*f = append(*f, problem{key: k, summary: summary, detail: fmt.Sprintf(format, args...)})
}

func failure(place hcl.Range, summary, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &place}}
}

func span(start, end int) hcl.Range {
	return hcl.Range{Start: hcl.Pos{Byte: start}, End: hcl.Pos{Byte: end}}
}

func fromHCL(diagnostics hcl.Diagnostics) []problem {
	problems := make([]problem, len(diagnostics))
	for i, d := range diagnostics {
		problems[i] = problem{place: d.Subject, summary: d.Summary, detail: d.Detail}
	}
	return problems
}

// maxShown bounds the errors of a file that is no policy at all.
const maxShown = 100

func (s *source) refuse(problems []problem) error {
	problems = slices.DeleteFunc(problems, func(p problem) bool { return p.place == nil && s.unread[p.key] })
	shown := min(len(problems), maxShown)
	return &refusal{notes: s.describe(problems[:shown]), more: len(problems) - shown}
}

// suggest returns ` Did you mean "x"?` if one of choices is close to word.
func suggest[T ~string](word T, choices []T) string {
	best, least := T(""), min(len(word)/3+1, 3)+1
	for _, choice := range choices {
		if len(word) > 2*len(choice) {
			continue
		}
		if distance := levenshtein.Distance(strings.ToLower(string(word)), string(choice), nil); distance < least {
			best, least = choice, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// either lists choices as `"a", "b" or "c"`.
func either[T ~string](choices []T) string {
	list := strconv.Quote(string(choices[0]))
	for i, choice := range choices[1:] {
		separator := ", "
		if i == len(choices)-2 {
			separator = " or "
		}
		list += separator + strconv.Quote(string(choice))
	}
	return list
}

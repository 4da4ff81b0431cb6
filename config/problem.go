package config

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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
	key             key
	place           *hcl.Range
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

// source is a policy's text, and where in it each setting stands.
type source struct {
	name      string
	onlyFound bool
	text      []byte
	places    map[key]hcl.Range
	// unread holds the settings that could not be evaluated. Whatever else is
	// wrong with them follows from that.
	unread map[key]bool
	// private holds text that came from env(), which no message may repeat.
	private []string
}

// locate finds the setting's place, or that of the nearest block around it.
func (s *source) locate(k key) *hcl.Range {
	for ; k != ""; k = k.parent() {
		if place, ok := s.places[k]; ok {
			return &place
		}
	}
	return nil
}

// maxShown bounds the errors of a file that is no policy at all.
const maxShown = 100

// refuse returns the error for problems. s is nil for a policy built in code.
func (s *source) refuse(problems []problem) error {
	if s != nil {
		problems = slices.DeleteFunc(problems, func(p problem) bool { return p.place == nil && s.unread[p.key] })
	}
	shown := min(len(problems), maxShown)
	return &refusal{notes: s.describe(problems[:shown]), more: len(problems) - shown}
}

// describe gives each problem its file, line and excerpt, in the file's order.
func (s *source) describe(problems []problem) []Warning {
	notes := make([]Warning, len(problems))
	for i, p := range problems {
		if s == nil {
			notes[i] = Warning{Summary: printable(p.summary), Detail: printable(p.detail), setting: p.key}
			continue
		}
		notes[i] = Warning{Summary: printable(s.conceal(p.summary)), Detail: printable(s.conceal(p.detail)), File: s.name}
		if place := cmp.Or(p.place, s.locate(p.key)); place != nil {
			notes[i].Line, notes[i].excerpt = s.excerpt(*place)
		}
	}
	slices.SortStableFunc(notes, func(a, b Warning) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(notes)
}

// conceal takes the values that came from env() out of a message.
func (s *source) conceal(message string) string {
	const standIn = "(a value from env)"
	for _, value := range s.private {
		quoted := strconv.Quote(value)
		message = strings.ReplaceAll(message, quoted, standIn)
		// Unquoted, a shorter value cannot be told from the message's own words.
		if len(value) >= 6 {
			message = strings.ReplaceAll(message, quoted[1:len(quoted)-1], standIn)
			message = strings.ReplaceAll(message, value, standIn)
		}
	}
	return message
}

// excerpt returns the line on which place starts, with the place underlined.
func (s *source) excerpt(place hcl.Range) (line int, text string) {
	const margin = 100
	start := min(max(place.Start.Byte, 0), len(s.text))
	before := s.text[bytes.LastIndexByte(s.text[:start], '\n')+1 : start]
	rest, _, _ := bytes.Cut(s.text[start:], []byte("\n"))
	subject := rest[:min(max(place.End.Byte-start, 0), len(rest))]

	left := []rune(printable(string(before[max(len(before)-4*margin, 0):])))
	if len(left) > margin {
		left = append([]rune("…"), left[len(left)-margin:]...)
	}
	right := clip(printable(string(rest[:min(len(rest), 8*margin)])), margin)
	width := max(min(utf8.RuneCount(subject), margin), 1)
	line = bytes.Count(s.text[:start], []byte("\n")) + 1
	number := fmt.Sprintf("%4d: ", line)
	return line, number + string(left) + right + "\n" + strings.Repeat(" ", len(number)+len(left)) + strings.Repeat("^", width)
}

func clip(text string, runes int) string {
	if utf8.RuneCountInString(text) <= runes {
		return text
	}
	return string([]rune(text)[:runes]) + "…"
}

// printable makes text one line that cannot steer a terminal or hide anything.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\t' || r == '\n':
			out.WriteByte(' ')
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Warning is something in a valid policy that its author may not have meant.
type Warning struct {
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// File and Line are zero where there is no such place.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`

	setting key
	excerpt string
}

// String renders the warning for a terminal, with its line of the policy.
func (w Warning) String() string { return w.render("Warning") }

func (w Warning) render(severity string) string {
	var place string
	switch {
	case w.Line > 0:
		place = fmt.Sprintf("  on %s line %d:\n%s\n\n", printable(w.File), w.Line, w.excerpt)
	case w.File != "" || w.setting != "":
		place = fmt.Sprintf("  in %s\n\n", printable(w.File+string(w.setting)))
	}
	return severity + ": " + clip(printable(w.Summary), 200) + "\n\n" + place + clip(printable(w.Detail), 1000)
}

// refusal is the error for a policy that cannot be used.
type refusal struct {
	notes []Warning
	more  int
	cause error
}

func (r *refusal) Error() string {
	parts := make([]string, len(r.notes))
	for i, note := range r.notes {
		parts[i] = note.render("Error")
	}
	if r.more > 0 {
		parts = append(parts, fmt.Sprintf("%d more errors are not shown.", r.more))
	}
	return strings.Join(parts, "\n\n")
}

func (r *refusal) Unwrap() error { return r.cause }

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

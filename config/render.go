package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"

	"github.com/toolhost/toolhost/redaction"
)

// describe gives each problem its file, line and excerpt, in the file's order.
func (s *source) describe(problems []problem) []Warning {
	if len(problems) == 0 {
		return nil
	}
	// Only patterns can make New fail.
	masker, _ := redaction.New(redaction.EnvironmentSecrets(os.Environ()), nil)
	conceal := s.concealer()
	safe := func(text string) string {
		masked, _ := masker.Text(printable(conceal.Replace(text)))
		return masked
	}
	notes := make([]Warning, len(problems))
	for i, p := range problems {
		notes[i] = Warning{Summary: safe(p.summary), Detail: safe(p.detail)}
		place := cmp.Or(p.place, s.locate(p.key))
		switch {
		case len(s.files) == 0:
			notes[i].setting = key(safe(string(p.key)))
		case place == nil:
			notes[i].File = s.file(p.file).name
		default:
			f := s.file(cmp.Or(p.file, place.Filename))
			notes[i].File = f.name
			notes[i].Line, notes[i].excerpt = f.excerpt(*place, masker)
		}
	}
	slices.SortStableFunc(notes, func(a, b Warning) int {
		return cmp.Or(slices.Index(s.files, s.file(a.File))-slices.Index(s.files, s.file(b.File)), a.Line-b.Line)
	})
	return slices.Compact(notes)
}

// concealer takes the values that came from env() out of a message.
func (s *source) concealer() *strings.Replacer {
	// The longest goes first, so that no part of it is left behind.
	values := slices.SortedFunc(maps.Keys(s.private), func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		quoted := strconv.Quote(value)
		if value != "" {
			pairs = append(pairs, quoted, envStandIn)
		}
		// Unquoted, a shorter value cannot be told from the message's own words.
		if len(value) >= 6 {
			pairs = append(pairs, quoted[1:len(quoted)-1], envStandIn, value, envStandIn)
		}
	}
	return strings.NewReplacer(pairs...)
}

// excerpt returns the line on which place starts, with the place underlined.
func (f *file) excerpt(place hcl.Range, masker *redaction.Redactor) (line int, text string) {
	// Of a long line, margin characters are shown on each side of the start.
	// Far more are masked, so that the cut does not expose part of a secret.
	const margin, context = 100, 2 * kib
	start := min(max(place.Start.Byte, 0), len(f.text))
	before := f.text[bytes.LastIndexByte(f.text[:start], '\n')+1 : start]
	rest, _, _ := bytes.Cut(f.text[start:], []byte("\n"))
	width := utf8.RuneCount(rest[:min(max(place.End.Byte-start, 0), len(rest))])

	head := printable(string(before[max(len(before)-context, 0):]))
	masked, _ := masker.Text(head + printable(string(rest[:min(len(rest), context)])))
	head, _ = masker.Text(head)
	shown := []rune(masked)
	column := min(utf8.RuneCountInString(head), len(shown))
	if column > margin {
		shown, column = append([]rune("…"), shown[column-margin:]...), margin+1
	}
	line = bytes.Count(f.text[:start], []byte("\n")) + 1
	number := fmt.Sprintf("%4d: ", line)
	underline := strings.Repeat(" ", len(number)+column) + strings.Repeat("^", max(min(width, margin, len(shown)-column), 1))
	return line, number + clip(string(shown), column+margin) + "\n" + underline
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

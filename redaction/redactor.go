// Package redaction filters a program's output: it masks secrets, drops
// terminal escapes and marks text that could mislead a reader or a model.
// Everything else passes byte for byte.
//
// Call [New] once, then [Redactor.NewWriter] for a stream, [Redactor.Text] for
// a finished string, or [Redactor.Quote] for text that a person must approve.
package redaction

import (
	"bytes"
	"strings"
	"sync"
)

// Redactor is the filter for one set of secrets and patterns. It is immutable
// and safe for concurrent use.
type Redactor struct {
	triggers triggers
	rules    *ruleSet
	needles  needles
	patterns *patternSet // nil without patterns
	names    map[string]bool
	scanners sync.Pool
}

// Counts says what a pass changed.
type Counts struct {
	Redactions  int  // secrets masked
	Neutralized int  // escapes dropped, and characters or phrases marked
	Binary      bool // NUL or invalid UTF-8 was escaped
}

// New returns a Redactor that masks the secrets, the built-in credential
// formats, and the patterns, which are regular expressions by name.
func New(secrets []Secret, patterns map[string]string) (*Redactor, error) {
	compiled, err := compilePatterns(patterns)
	if err != nil {
		return nil, err
	}
	r := &Redactor{rules: builtinRules(), patterns: compiled, names: map[string]bool{}}
	for name := range patterns {
		r.names[name] = true
	}
	r.triggers.addRules(r.rules.all)
	r.addSecrets(secrets)
	return r, nil
}

// maxPasses bounds Text. A mask changes the context of its neighbours, so a
// second pass can find more; only a pattern that feeds on masks needs many.
const maxPasses = 8

// Text filters s for a result: as a Writer does, with each progress line
// collapsed to its last frame. Filtering the outcome again changes nothing.
func (r *Redactor) Text(s string) (string, Counts) {
	if s == "" {
		return "", Counts{}
	}
	var total Counts
	sc := r.scanner()
	defer sc.release()
	for range maxPasses {
		next := lastFrames(sc.filterString(s))
		total.Redactions += sc.counts.Redactions
		total.Neutralized += sc.counts.Neutralized
		total.Binary = total.Binary || sc.counts.Binary
		if next == s {
			break
		}
		s = next
		sc.reset()
	}
	return s, total
}

// filterString copies nothing until the output differs from s.
func (s *scanner) filterString(text string) string {
	var changed strings.Builder
	same := 0
	for rest := text; rest != ""; {
		n := min(len(rest), blockBytes)
		s.raw = append(s.raw, rest[:n]...)
		rest = rest[n:]
		out := s.filter(rest == "")
		if changed.Len() == 0 {
			if end := same + len(out); end <= len(text) && text[same:end] == string(out) {
				same = end
				continue
			}
			changed.Grow(len(text) + len(out))
			changed.WriteString(text[:same])
		}
		changed.Write(out)
	}
	if changed.Len() == 0 {
		return text[:same]
	}
	return changed.String()
}

// lastFrames keeps, of each line, what follows the last carriage return that
// has text after it. Line endings stay as they are.
func lastFrames(s string) string {
	if !strings.Contains(s, "\r") {
		return s
	}
	var out bytes.Buffer
	out.Grow(len(s))
	for line := range strings.Lines(s) {
		body := strings.TrimRight(line, "\r\n")
		frame := strings.LastIndexByte(body, '\r') + 1
		if frame > 0 && !strings.HasSuffix(line, "\n") {
			line = body
		}
		out.WriteString(line[frame:])
	}
	return out.String()
}

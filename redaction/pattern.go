package redaction

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxPatternBytes is the longest match that a pattern is sure to find whole.
const maxPatternBytes = 4096

type pattern struct {
	name   string
	regexp *regexp.Regexp
}

type patternSet struct {
	patterns []pattern
	*automaton
}

func compilePatterns(sources map[string]string) (*patternSet, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	var set patternSet
	var errs []error
	var progs []*syntax.Prog
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		re, prog, err := compilePattern(name, sources[name])
		if err != nil {
			errs = append(errs, fmt.Errorf("redaction pattern %q: %w", name, err))
			continue
		}
		set.patterns = append(set.patterns, pattern{name, re})
		progs = append(progs, prog)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	set.automaton = newAutomaton(progs)
	return &set, nil
}

func compilePattern(name, source string) (*regexp.Regexp, *syntax.Prog, error) {
	if maskName(name) != name {
		return nil, nil, fmt.Errorf("its name must be 1 to %d letters, digits, dots, hyphens or underscores", maxNameBytes)
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; the syntax is RE2's", err)
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, nil, err
	}
	for pc := range follow(prog, uint32(prog.Start)) {
		if prog.Inst[pc].Op == syntax.InstMatch {
			return nil, nil, errors.New("it matches the empty string; make it need at least one character, as with + in place of *")
		}
	}
	re, err := regexp.Compile(source)
	return re, prog, err
}

// A patternSearch divides the stream into stretches in which some pattern is
// under way. Only those are held back, and only those in which one could have
// matched are given to the regexp package, which is slow and cannot stream.
type patternSearch struct {
	state, spare bitSet
	seen         bitSet // all the states of this stretch
	open         bool   // false between stretches
	start, next  int
	overflow     string // the pattern whose match outgrew its stretch
}

// findPatterns adds the patterns' spans, and returns where a further one could start.
func (s *scanner) findPatterns() int {
	if s.patterns == nil {
		return len(s.text)
	}
	p := &s.search
	if p.state == nil {
		p.state, p.spare, p.seen = s.patterns.newState(), s.patterns.newState(), s.patterns.newState()
	}
	for {
		if !p.open {
			p.next += s.patterns.skipIdle(s.text[p.next:])
			if p.start = p.next; p.next+1 >= len(s.text) && !s.final {
				return p.start // it takes two bytes to tell
			}
			p.open = true
			clear(p.state)
			clear(p.seen)
		}
		if p.next == len(s.text) {
			if p.overflow != "" {
				s.maskOverflow()
			} else if s.final {
				s.matchPatterns(p.start, p.next, p.next)
				p.start = p.next
			}
			return p.start
		}
		b, size := s.text[p.next], 1
		if b >= utf8.RuneSelf {
			_, size = utf8.DecodeRune(s.text[p.next:])
		}
		full := p.next-p.start >= 2*maxPatternBytes && p.overflow == ""
		if !full && s.patterns.step(p.spare, p.state, p.seen, b) {
			p.state, p.spare, p.next = p.spare, p.state, p.next+size
			continue
		}
		if p.overflow != "" {
			s.maskOverflow()
			p.open, p.overflow = false, ""
			continue
		}
		resume := p.next + size
		if full {
			// Matches that start in the second half are left for the next stretch.
			for resume = p.start + maxPatternBytes; !utf8.RuneStart(s.text[resume]) && resume < p.next; {
				resume++
			}
		}
		found := len(s.spans)
		if !s.matchPatterns(p.start, p.next, resume) {
			return p.start
		}
		for _, sp := range s.spans[found:] {
			if sp.end > p.next && !s.quoting {
				p.start, p.overflow = p.next, sp.name
			}
		}
		if p.overflow == "" {
			p.open, p.next = false, resume
		}
	}
}

// maskOverflow extends a mask for as long as a match could be going on.
func (s *scanner) maskOverflow() {
	p := &s.search
	s.add(p.start-1, p.next, policyPattern, p.overflow)
	p.start = p.next
}

// matchPatterns adds the matches in text[start:end] that begin before limit. It
// reports false if it needs more text.
func (s *scanner) matchPatterns(start, end, limit int) bool {
	s.starved = false
	found := len(s.spans)
	for i, bit := range s.patterns.ends {
		if s.search.seen.has(bit) {
			from, to := s.withContext(start, end)
			s.matchPattern(s.patterns.patterns[i], from, to, start, limit)
		}
	}
	if s.needsMore() {
		s.spans = s.spans[:found]
	}
	return !s.needsMore()
}

// withContext adds a character on each side, which gives \b, ^ and $ their meaning.
func (s *scanner) withContext(start, end int) (from, to int) {
	from, to = start, end
	if r, size := utf8.DecodeLastRune(s.text[:start]); r != '\n' && r != '\r' {
		from -= size
	}
	if r, size := utf8.DecodeRune(s.text[end:]); r != '\n' && r != '\r' {
		to += size
	}
	return from, to
}

// matchPattern searches text[from:to]. Searching once keeps the context of each
// match; after one is cut short or passed over, it goes on a match at a time.
func (s *scanner) matchPattern(p pattern, from, to, start, limit int) {
	for most := -1; from < to; most = 1 {
		next := to
		for _, match := range p.regexp.FindAllIndex(s.text[from:to], most) {
			first, end := from+match[0], from+match[1]
			if first >= limit {
				return
			}
			if next = s.maskMatch(p, first, end, start); next != end {
				break
			}
			if most < 0 {
				next = to
			}
		}
		from = next
	}
}

// maskMatch adds the span for a match, if any, and returns where to search on.
func (s *scanner) maskMatch(p pattern, first, end, start int) int {
	mark := s.markEnd(first)
	if end <= start || mark >= end {
		return end
	}
	if mark > 0 && s.markEnd(first-1) == mark {
		return mark // it began inside a mark, and may hide a match that does not
	}
	if s.quoting {
		end = first + shortestMatch(p.regexp, s.text[first:end])
	}
	s.add(max(first, start), end, policyPattern, p.name)
	return end
}

// shortestMatch ends a greedy match such as `password=.*` at the first space or
// shell operator at which it is complete, so that it hides no command.
func shortestMatch(re *regexp.Regexp, match []byte) int {
	end := 0
	for range 16 {
		n := bytes.IndexAny(match[end+1:], " \t;|&()<>`$'\"")
		if n < 0 {
			break
		}
		if end += 1 + n; re.Match(match[:end]) {
			return end
		}
	}
	return len(match)
}

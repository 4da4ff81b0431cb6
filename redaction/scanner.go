package redaction

import (
	"cmp"
	"slices"
	"strings"
)

// A scanner is the filter's state for one stream. Input goes from raw, through
// the cleaner, to text, where matchers find spans to replace.
//
// A matcher reads text through at, which notes when it asks for a byte that has
// not arrived. Its answer is then discarded and it runs again later, which is
// what makes the output independent of how the input was divided.
type scanner struct {
	*Redactor
	cleaner cleaner
	counts  Counts
	command bool // the text is what a call asks for, not what a program wrote
	quoting bool // a mask must not be able to hide a command

	raw, text, out []byte
	dropped        int // bytes of the stream that have left text
	final          bool
	starved        bool

	// Positions in text.
	next     int // where to look for a trigger
	written  int // all before it has been written or masked
	tokenEnd int // end of the last token
	maskEnd  int // end of the last token or known value
	holdFrom int // where the running matcher's span could begin

	spans    []span
	unsorted bool
	queued   []*rule // labelled rules for the position being tried
	waiting  []attempt
	runs     []knownRun
	name     knownRun // the last would-be token that was a name, and so holds none
	key      keyBlock
	search   patternSearch
}

// A span is text to replace.
type span struct {
	start, end int
	kind       spanKind
	name       string
}

// Of spans that start together, the lowest kind names the mask.
type spanKind uint8

const (
	knownValue spanKind = iota
	policyPattern
	knownFormat
	byContext
	hostile // marked, not masked
)

// An attempt is a labelled rule that is waiting for more text.
type attempt struct {
	rule *rule
	at   int
}

// lookBehind bounds how far before its trigger a matcher reads.
const lookBehind = 256

func (r *Redactor) scanner() *scanner {
	if s, ok := r.scanners.Get().(*scanner); ok {
		return s
	}
	return &scanner{Redactor: r, runs: make([]knownRun, r.rules.longRuns)}
}

func (s *scanner) release() {
	s.reset()
	s.scanners.Put(s)
}

func (s *scanner) reset() {
	clear(s.runs)
	*s = scanner{
		Redactor: s.Redactor, raw: s.raw[:0], text: s.text[:0], out: s.out[:0],
		spans: s.spans[:0], queued: s.queued, waiting: s.waiting[:0], runs: s.runs,
		search: patternSearch{state: s.search.state, spare: s.search.spare, seen: s.search.seen},
	}
}

// filter consumes raw and returns the output that is now settled, which is
// valid until the next call.
func (s *scanner) filter(final bool) []byte {
	s.compact()
	var used int
	s.text, used = s.cleaner.clean(s.text, s.raw, final, &s.counts)
	s.raw = s.raw[:copy(s.raw, s.raw[used:])]
	return s.replace(s.find(final))
}

// find brings spans up to date and in order. No span found later will start
// before the position that it returns.
func (s *scanner) find(final bool) (settled int) {
	s.final = final
	s.holdFrom = len(s.text)
	retry := s.waiting
	s.waiting = s.waiting[:0]
	for _, a := range retry {
		s.tryLabelled(a.rule, a.at)
	}
	for (!s.key.open || s.followKey()) && s.next < len(s.text) {
		hit := uint8(bothBits)
		if !s.quoting { // triggers know only the gaps that cleaned text can have
			s.next, hit = s.triggers.next(s.text, s.next, &s.rules.starts)
		}
		if !s.try(s.next, hit) {
			break
		}
		if !s.key.open {
			s.next++
		}
	}
	settled = min(s.next, s.holdFrom, s.findPatterns())
	if !final {
		settled = min(settled, s.earlyStart(s.next))
	}
	if s.unsorted {
		slices.SortFunc(s.spans, func(a, b span) int {
			if a.start != b.start {
				return a.start - b.start
			}
			return cmp.Or(cmp.Compare(a.kind, b.kind), b.end-a.end, strings.Compare(a.name, b.name))
		})
		s.unsorted = false
	}
	return settled
}

// try runs the matchers for position i, and reports false if it needs more text.
func (s *scanner) try(i int, hit uint8) bool {
	s.starved, s.queued = false, s.queued[:0]
	found := len(s.spans)
	if hit&valueBit != 0 {
		s.matchValues(i)
	}
	if hit&ruleBit != 0 {
		s.matchRules(i)
	}
	if s.needsMore() {
		s.spans, s.key.open = s.spans[:found], false
		return false
	}
	for _, sp := range s.spans[found:] {
		if sp.kind != hostile {
			s.maskEnd = max(s.maskEnd, sp.end)
		}
		if sp.kind == knownFormat {
			s.tokenEnd = max(s.tokenEnd, sp.end)
		}
	}
	for _, r := range s.queued {
		s.tryLabelled(r, i)
	}
	return true
}

// tryLabelled runs a rule whose prefix stays in the output. While it waits for
// more text, only what it could mask is held back.
func (s *scanner) tryLabelled(r *rule, i int) {
	s.starved = false
	found, hold := len(s.spans), s.holdFrom
	if s.hasPrefix(r, i) {
		r.match(s, r, i)
	}
	if s.needsMore() {
		if r.early {
			s.mayMask(s.earlyStart(i))
		}
		for _, sp := range s.spans[found:] { // The next try finds them again.
			s.mayMask(sp.start)
		}
		s.spans = s.spans[:found]
		s.waiting = append(s.waiting, attempt{r, i})
	} else {
		s.holdFrom = hold
	}
}

// earlyStart returns where the secret of an early rule could start, if its prefix stands at i or later.
func (s *scanner) earlyStart(i int) int { return min(s.azureHold(i), s.driverPassword(i)) }

// mayMask tells tryLabelled that a span could begin at i.
func (s *scanner) mayMask(i int) { s.holdFrom = min(s.holdFrom, i) }

func (s *scanner) needsMore() bool { return s.starved && !s.final }

func (s *scanner) add(start, end int, kind spanKind, name string) {
	if n := len(s.spans); n > 0 && start <= s.spans[n-1].start {
		s.unsorted = true
	}
	s.spans = append(s.spans, span{start, end, kind, name})
}

// replace returns the output for the text before settled. Masks that overlap
// become one.
func (s *scanner) replace(settled int) []byte {
	s.out = s.out[:0]
	used := 0
	for ; used < len(s.spans) && s.spans[used].start < settled; used++ {
		sp := &s.spans[used]
		if sp.start < s.written {
			if sp.kind != hostile {
				s.written = max(s.written, sp.end)
			}
			continue
		}
		if sp.kind == hostile {
			if sp.end > settled {
				settled = sp.start
				break
			}
			if maskedWithin(s.spans[used+1:], sp.end) {
				continue // the mask breaks it up
			}
			s.out = appendHostileMark(append(s.out, s.text[s.written:sp.start]...), s.text[sp.start:sp.end])
			s.counts.Neutralized++
		} else {
			s.out = appendMask(append(s.out, s.text[s.written:sp.start]...), sp.name)
			s.counts.Redactions++
		}
		s.written = sp.end
	}
	s.spans = s.spans[:copy(s.spans, s.spans[used:])]
	rest := s.text[s.written:max(s.written, settled)]
	s.written += len(rest)
	if len(s.out) == 0 {
		return rest
	}
	s.out = append(s.out, rest...)
	return s.out
}

func maskedWithin(following []span, end int) bool {
	for _, sp := range following {
		if sp.start >= end {
			break
		}
		if sp.kind != hostile {
			return true
		}
	}
	return false
}

// compact lets go of the text that nothing will look at again.
func (s *scanner) compact() {
	n := min(s.written, s.next)
	if s.patterns != nil {
		n = min(n, s.search.start)
	}
	if len(s.waiting) > 0 {
		n = min(n, s.waiting[0].at)
	}
	if len(s.spans) > 0 {
		n = min(n, s.spans[0].start)
	}
	if n -= 2 * lookBehind; n < len(s.text)/2 {
		return
	}
	s.text = s.text[:copy(s.text, s.text[n:])]
	s.dropped += n
	for _, p := range [...]*int{&s.next, &s.written, &s.tokenEnd, &s.maskEnd, &s.key.line, &s.search.start, &s.search.next} {
		*p -= n
	}
	for i := range s.spans {
		s.spans[i].start -= n
		s.spans[i].end -= n
	}
	for i := range s.waiting {
		s.waiting[i].at -= n
	}
}

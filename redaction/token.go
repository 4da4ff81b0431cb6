package redaction

import "strings"

// A run is one part of a token: between min and max bytes of an alphabet.
type run struct {
	alphabet class
	min, max int
	memo     int // for a long run, its index in scanner.runs
}

// A run that may be longer than longRun is remembered, so that many prefixes
// inside one stretch of text do not each measure it.
const (
	longRun     = 128
	maxRunBytes = 64 << 10
)

// A knownRun is a stretch of the stream that lies in a run's alphabet.
type knownRun struct{ start, end int }

func exactly(n int, alphabet class) run { return run{alphabet: alphabet, min: n, max: n} }
func atLeast(n int, alphabet class) run { return run{alphabet: alphabet, min: n, max: maxRunBytes} }
func between(low, high int, alphabet class) run {
	return run{alphabet: alphabet, min: low, max: high}
}

func (set *ruleSet) tokenRules() []*rule {
	rules := make([]*rule, 0, 256)
	for _, f := range formats() {
		for i := range f.body {
			if f.body[i].max > longRun {
				f.body[i].memo = set.longRuns
				set.longRuns++
			}
		}
		for prefix := range strings.FieldsSeq(f.prefixes) {
			rules = append(rules, &rule{prefix: prefix, match: matchToken, name: f.name, body: f.body})
		}
	}
	return rules
}

func matchToken(s *scanner, r *rule, i int) {
	if at := i + s.dropped; i < s.tokenEnd || s.name.start < at && at < s.name.end {
		return
	}
	start, end := i, i+len(r.prefix)
	for _, part := range r.body {
		start = end
		if end = s.measure(part, start); end-start < part.min {
			return
		}
	}
	last := r.body[len(r.body)-1]
	if last.max < maxRunBytes && (alnum.has(s.at(end)) || s.inBase64(r, i, end)) {
		return // a part of something longer
	}
	for s.text[end-1] == '.' && end > start {
		end-- // it ends the sentence
	}
	if end-start < last.min || s.endsWith(i, "sha256=") { // a wheel's hash, which spells a prefix by chance
		return
	}
	if r.name == oldVaultName && (s.at(end) == '(' || isWording(s.text[start:end])) {
		return
	}
	// Words joined by hyphens or underscores are a name that shares the prefix.
	if body := s.text[i+len(r.prefix) : end]; len(body) <= longRun && isName(body) {
		if !s.needsMore() {
			s.name = knownRun{i + s.dropped, end + s.dropped}
		}
		return
	}
	s.add(i, end, knownFormat, r.name)
}

// inBase64 reports whether a token with so short a prefix that chance can spell
// it stands between two signs of base64, as in a lock file's hash.
func (s *scanner) inBase64(r *rule, start, end int) bool {
	return len(r.prefix) == 3 && (plus | slash).has(s.at(start-1)) && base64Std.has(s.at(end))
}

func isName(body []byte) bool {
	separators := 0
	for _, b := range body {
		if (hyphen | underscore | dot).has(b) {
			separators++
		} else if !lower.has(b) {
			return false
		}
	}
	return separators > len(body)/12 && separators > 2 && classOf(body)&lowerRest != 0
}

// measure returns the end of the run that starts at i.
func (s *scanner) measure(r run, i int) int {
	if r.max <= longRun {
		return s.skip(i, r.alphabet, r.max)
	}
	known, at := &s.runs[r.memo], i+s.dropped
	if at < known.start || at > known.end {
		*known = knownRun{at, at}
	}
	from := min(known.end-s.dropped, i+r.max)
	end := s.skip(from, r.alphabet, i+r.max-from)
	known.end = max(known.end, end+s.dropped)
	return end
}

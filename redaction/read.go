package redaction

import "strings"

// at returns the byte at i, or 0 outside the text.
func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	s.starved = s.starved || i >= 0
	return 0
}

// has reports whether literal stands at i.
func (s *scanner) has(i int, literal string) bool {
	for j := range len(literal) {
		if s.at(i+j) != literal[j] {
			return false
		}
	}
	return true
}

// hasAnyCase is has for a lower-case literal, in any letter case.
func (s *scanner) hasAnyCase(i int, literal string) bool {
	for j := range len(literal) {
		if toLower(s.at(i+j)) != literal[j] {
			return false
		}
	}
	return true
}

// endsWith reports whether literal stands just before i.
func (s *scanner) endsWith(i int, literal string) bool {
	return i >= len(literal) && string(s.text[i-len(literal):i]) == literal
}

// skip returns the end of the run of at most limit bytes of c that starts at i.
func (s *scanner) skip(i int, c class, limit int) int {
	end := i + limit
	for text := s.text[:min(end, len(s.text))]; i < len(text); i++ {
		if !c.has(text[i]) {
			return i
		}
	}
	s.starved = s.starved || i < end
	return i
}

// skipAny is skip for the bytes of set.
func (s *scanner) skipAny(i int, set string, limit int) int {
	for end := i + limit; i < end && strings.IndexByte(set, s.at(i)) >= 0; {
		i++
	}
	return i
}

// number reads exactly n digits in the given base.
func (s *scanner) number(i, n int, base rune) (value rune, ok bool) {
	for ; n > 0; i, n = i+1, n-1 {
		b := s.at(i)
		d := rune(b&15 + b>>6*9)
		if !hexDigit.has(b) || d >= base {
			return 0, false
		}
		value = value*base + d
	}
	return value, true
}

// startsWord reports whether i does not continue a word. The letters of an
// escape such as \n, \x00 or %20 are no word, and neither is a masked secret.
func (s *scanner) startsWord(i int) bool {
	return !alnum.has(s.at(i-1)) || i == s.maskEnd ||
		s.at(i-2) == '\\' ||
		s.at(i-3) == '%' && hexDigit.all(s.text[i-2:i]) ||
		s.endsWith(i-2, `\x`) || s.endsWith(i-4, `\u`) ||
		s.quoting && s.text[i-1] == 'm' && i >= 3 && (digit.has(s.text[i-2]) || s.text[i-2] == '[')
}

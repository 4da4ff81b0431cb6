package redaction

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
	for end := i + limit; i < end && oneOf(set, s.at(i)); {
		i++
	}
	return i
}

// oneOf is quicker than strings.IndexByte for the few bytes of set.
func oneOf(set string, b byte) bool {
	for i := range len(set) {
		if set[i] == b {
			return true
		}
	}
	return false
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

// followsBreak reports whether the letter or digit before i is no part of a
// word, but the end of a masked secret or of an escape such as \n, \x00 or %20.
func (s *scanner) followsBreak(i int) bool {
	return i == s.maskEnd || s.at(i-2) == '\\' ||
		s.at(i-3) == '%' && hexDigit.all(s.text[i-2:i]) ||
		s.endsWith(i-2, `\x`) || s.endsWith(i-4, `\u`) ||
		s.text[i-1] == 'm' && s.endsColourCode(i-1)
}

// endsColourCode finds one that was not dropped, as it is escaped or being quoted.
func (s *scanner) endsColourCode(m int) bool {
	i := m - 1
	for i > m-16 && (digit.has(s.at(i)) || s.at(i) == ';') {
		i--
	}
	return s.at(i) == '['
}

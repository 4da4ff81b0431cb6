package redaction

// What the filter writes in place of a secret, and around hostile text.
const (
	maskOpen    = "[REDACTED:"
	hostileOpen = "[NEUTRALIZED:"

	maxNameBytes = 64
	nameAlphabet = word | hyphen | dot
)

func appendMask(dst []byte, name string) []byte {
	return append(append(append(dst, maskOpen...), name...), ']')
}

// appendHostileMark keeps the words of text and joins them with hyphens, which
// leaves them readable and no longer a match.
func appendHostileMark(dst, text []byte) []byte {
	dst = append(dst, hostileOpen...)
	start, apart := len(dst), false
	for _, b := range text {
		if !(alnum | slash).has(b) {
			apart = len(dst) > start
			continue
		}
		if apart {
			dst, apart = append(dst, '-'), false
		}
		dst = append(dst, b)
	}
	return append(dst, ']')
}

// markEnd returns the end of the filter's own mask or mark that covers i, or 0.
// A short secret or a loose pattern must not match inside one on a later pass.
// Only this Redactor's names count, or a fake mask could shelter a secret.
func (s *scanner) markEnd(i int) int {
	for start := i; start >= 0 && start >= i-len(maskOpen)-maxNameBytes; start-- {
		b := s.text[start]
		if b == '[' || b == '<' || b == '\\' {
			if end := start + s.markLength(start); end > i && !s.quoting {
				return end
			}
			break
		}
		if start < i && !(nameAlphabet | colon | plus).has(b) {
			break
		}
	}
	return 0
}

func (s *scanner) markLength(i int) int {
	switch {
	case s.text[i] != '[':
		return s.characterMarkLength(i)
	case s.has(i, hostileOpen):
		return len(hostileOpen)
	case s.has(i, maskOpen):
		start := i + len(maskOpen)
		end := s.skip(start, nameAlphabet, maxNameBytes)
		if name := s.text[start:end]; s.at(end) == ']' && (s.names[string(name)] || s.rules.names[string(name)]) {
			return end + 1 - i
		}
	}
	return 0
}

// characterMarkLength measures the \xNN or <U+NNNN> at i, or returns 0.
func (s *scanner) characterMarkLength(i int) int {
	if s.has(i, `\x`) && s.skip(i+2, digit|lowerHex, 2) == i+4 {
		return 4
	}
	if s.has(i, "<U+") {
		if end := s.skip(i+3, digit|upperHex, 5); end >= i+7 && s.at(end) == '>' {
			return end + 1 - i
		}
	}
	return 0
}

package redaction

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeHeads returns the first two bytes of each escape that unescape takes for b.
func escapeHeads(b byte) []string {
	if alnum.has(b) {
		return nil
	}
	heads := []string{"%2", fmt.Sprintf("%%%x", b>>4), fmt.Sprintf("%%%X", b>>4), `\\`, `\x`, `\u`, `\U`, `\` + string([]byte{b}), `\` + string('0'+rune(b>>6))}
	if b < ' ' {
		heads = append(heads, `\`+controlLetters[b:b+1])
	}
	if b == ' ' {
		heads = append(heads, "+")
	}
	for _, spelling := range spellings(b) {
		heads = append(heads, spelling[:2])
	}
	return heads
}

// unescape reads at i an escape for the start of want. It returns the width of
// the escape, or 0, and how many bytes of want it stands for.
func (s *scanner) unescape(i int, want []byte, twice bool) (width, size int) {
	if alnum.has(want[0]) {
		return 0, 0
	}
	switch s.at(i) {
	case '+':
		if want[0] == ' ' {
			return 1, 1
		}
	case '%':
		digits := i + 1
		if (want[0] != '%' || twice) && s.has(digits, "25") {
			digits += 2 // encoded twice
		}
		if b, ok := s.number(digits, 2, 16); ok && b == rune(want[0]) {
			return digits + 2 - i, 1
		}
	case '\\':
		return s.unescapeBackslash(i, want, twice)
	case '&', '\'', '"':
		for _, spelling := range spellings(want[0]) {
			if s.has(i, spelling) {
				return len(spelling), 1
			}
		}
	}
	return 0, 0
}

// spellings lists how shells, SQL, CSV and HTML write b inside quotes.
func spellings(b byte) []string {
	switch b {
	case '\'':
		return []string{`'\''`, `'\\''`, `'"'"'`, `''`, "&#39;", "&#x27;", "&apos;"}
	case '"':
		return []string{`""`, "&quot;", "&#34;"}
	case '&':
		return []string{"&amp;"}
	case '<':
		return []string{"&lt;"}
	case '>':
		return []string{"&gt;"}
	case '+':
		return []string{"&#43;"}
	case '!':
		return []string{`'\!'`}
	}
	return nil
}

func (s *scanner) unescapeBackslash(i int, want []byte, twice bool) (width, size int) {
	if want[0] == '\\' {
		run := `\\`
		if twice {
			run += run
		}
		if s.has(i, run) {
			return len(run), 1
		}
		return 0, 0
	}
	code := i + 1
	for code < i+4 && s.at(code) == '\\' {
		code++ // a string inside a string
	}
	b := s.at(code)
	if b == want[0] || want[0] < ' ' && b == controlLetters[want[0]] && b != ' ' {
		return code + 1 - i, 1
	}
	r, size := utf8.DecodeRune(want)
	switch b {
	case 'x':
		if value, ok := s.number(code+1, 2, 16); ok && value == rune(want[0]) {
			return code + 3 - i, 1
		} else if ok && value == r {
			return code + 3 - i, size
		}
	case '0', '1', '2', '3':
		if value, ok := s.number(code, 3, 8); ok && value == rune(want[0]) {
			return code + 3 - i, 1
		}
	case 'U':
		if value, ok := s.number(code+3, 6, 16); ok && value == r {
			return code + 9 - i, size
		}
	case 'u':
		value, ok := s.number(code+1, 4, 16)
		end := code + 5
		if ok && utf16.IsSurrogate(value) {
			low, _ := s.number(end+code-i+1, 4, 16)
			value, end = utf16.DecodeRune(value, low), end+end-i
		}
		if ok && value == r {
			return end - i, size
		}
	}
	return 0, 0
}

// controlLetters holds the letter that follows a backslash for each control.
const controlLetters = "       abtnvfr             E    "

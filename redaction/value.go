package redaction

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// The first bytes of an escaped character, and of what may break up a value.
	escapeStarts = `%\&+'"`
	gapStarts    = "<\r\n\x1b\xc2\xcd\xd8\xe1\xe2\xe3\xef\xf3"

	maxGapBytes = 1024
	// wrapWidth is the narrowest line into which tools wrap base64 or hex.
	wrapWidth = 60
)

// matchValue looks for the needle at i. Each of its characters may be escaped
// in any common way, and characters that show nothing may stand between them.
func (s *scanner) matchValue(n *needle, i int) {
	// The end of a \xNN mark is no start, or binary data would be slow.
	if s.at(i-3) == '\\' && s.text[i-2] == 'x' && s.at(i+1) == '\\' && len(n.text) > 1 && n.text[1] != '\\' {
		return
	}
	end, ambiguous := s.readValue(n, i, 0)
	for depth := 1; ambiguous && depth <= 2; depth++ {
		escaped, _ := s.readValue(n, i, depth)
		end = max(end, escaped)
	}
	if end == 0 || end-i <= len(maskOpen)+maxNameBytes+1 && s.markEnd(i) >= end {
		return
	}
	if n.ragged {
		end = s.skip(s.skip(end, base64Any, 1), equals, 2)
	}
	s.add(i, end, knownValue, n.name)
}

// readValue returns the end of the needle that starts at start, or 0. Where the
// needle itself has a byte that begins escapes, the text can be read two ways:
// at depth 0 that byte stands for itself, and deeper it has been escaped so often.
func (s *scanner) readValue(n *needle, start, depth int) (end int, ambiguous bool) {
	want, i, gap := n.text, start, 0
	for len(want) > 0 {
		b := s.at(i)
		if b == want[0] && i < len(s.text) {
			if b == '\\' || b == '%' || b == '&' || b == '\'' || b == '"' {
				ambiguous = true
				if depth > 0 {
					if width, size := s.unescape(i, want, depth); width > 0 {
						want, i, gap = want[size:], i+width, 0
						continue
					}
				}
			}
			want, i, gap = want[1:], i+1, 0
			continue
		}
		if alnum.has(b) {
			return 0, ambiguous
		}
		if width, size := s.unescape(i, want, depth); width > 0 {
			want, i, gap = want[size:], i+width, 0
			continue
		}
		if i == start {
			return 0, ambiguous
		}
		width := s.gapLength(i, n, want[0])
		if gap += width; width == 0 || gap > maxGapBytes {
			return 0, ambiguous
		}
		i += width
	}
	return i, ambiguous
}

// unescape reads at i an escape for the start of want. It returns the width of
// the escape, or 0, and how many bytes of want it stands for.
func (s *scanner) unescape(i int, want []byte, depth int) (width, size int) {
	switch s.at(i) {
	case '+':
		if want[0] == ' ' {
			return 1, 1
		}
	case '%':
		digits := i + 1
		if (want[0] != '%' || depth == 2) && s.has(digits, "25") {
			digits += 2 // encoded twice
		}
		if b, ok := s.number(digits, 2, 16); ok && b == rune(want[0]) {
			return digits + 2 - i, 1
		}
	case '\\':
		return s.unescapeBackslash(i, want, depth)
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

func (s *scanner) unescapeBackslash(i int, want []byte, depth int) (width, size int) {
	if want[0] == '\\' {
		if run := `\\\\`[:2*max(depth, 1)]; s.has(i, run) {
			return len(run), 1
		}
		return 0, 0
	}
	code := i + 1
	for code < i+4 && s.at(code) == '\\' {
		code++ // a string inside a string
	}
	b := s.at(code)
	if b == want[0] && !alnum.has(b) || want[0] < ' ' && b == controlLetters[want[0]] && b != ' ' {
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

// gapLength measures what stands at i without being part of a value: a mark, a
// joiner, a carriage return, or the line break in wrapped base64. In text that
// is being quoted, escapes and invisible characters are still as they came.
func (s *scanner) gapLength(i int, n *needle, want byte) int {
	b, width := s.at(i), 1
	if b == '\\' && (s.at(i+1) == 'r' || s.at(i+1) == 'n') {
		b, width = byte(strings.IndexByte(controlLetters, s.text[i+1])), 2
	}
	switch {
	case b == '\r' && want == '\n', (b == '\r' || b == '\n') && n.encoded && s.endsWrappedLine(i):
		return width
	case b == '\\' || b == '<':
		return s.characterMarkLength(i)
	case b == esc && s.at(i+1) == '[':
		return max(0, escapeLength(s.text[i:]))
	case b >= utf8.RuneSelf:
		if r, size := utf8.DecodeRune(s.text[i:]); invisible(r) {
			return size
		}
	}
	return 0
}

// endsWrappedLine keeps an ordinary line from being held back because its last
// character could begin an encoded secret.
func (s *scanner) endsWrappedLine(i int) bool {
	if s.endsWith(i, "\r") {
		i--
	} else if s.endsWith(i, `\r`) {
		i -= 2
	}
	return i >= wrapWidth && base64Any.all(s.text[i-wrapWidth:i])
}

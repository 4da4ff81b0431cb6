package redaction

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	joinerStarts = "\xe1\xe2\xef\xf3" // of the invisible characters that can stay unmarked

	maxGapBytes = 1024
	// wrapWidth is the narrowest line into which tools wrap base64 or hex.
	wrapWidth = 60
)

// matchValues looks for needles at i. Any character but a letter or digit may be
// escaped, and characters that show nothing may stand between them.
func (s *scanner) matchValues(i int) {
	first := s.text[i]
	for _, n := range s.needles.other[first] {
		s.matchValue(n, i)
	}
	if !s.needles.startsPlain[first] {
		return
	}
	// Cross the first gap once for all needles.
	second := s.skipGap(i + 1)
	marked := second > i+1 && s.text[i+1] > '\r'
	for _, n := range s.needles.plain[needleSlot(first, s.at(second))] {
		if n.solid && marked {
			break
		}
		if n.text[0] == first && s.mayContinue(n.text[1:], second) {
			s.matchValue(n, i)
		}
	}
}

// mayContinue compares the letters and digits that want starts with, at far less cost than readValue.
func (s *scanner) mayContinue(want []byte, i int) bool {
	for _, b := range want {
		if !alnum.has(b) {
			break
		}
		if s.at(i) != b {
			if i = s.skipGap(i); s.at(i) != b {
				return false
			}
		}
		i++
	}
	return true
}

// A reading settles what text means where the needle itself has a byte that
// begins escapes: whether \\ is one backslash or two, and %25 one byte or three.
type reading struct {
	escapes string // the bytes to take as an escape where they can be
	twice   bool   // the value was escaped twice over
}

var readings = [...]reading{
	{`\`, false}, {`\`, true}, {"%", false}, {"%", true}, {"&", false}, {"'", false}, {`"`, false}, {`\'`, false},
}

func (s *scanner) matchValue(n *needle, i int) {
	end := s.readValue(n, i, reading{})
	for _, r := range n.readings {
		end = max(end, s.readValue(n, i, r))
	}
	if end == 0 || end-i <= len(maskOpen)+maxNameBytes+1 && s.markEnd(i) >= end {
		return
	}
	if inMark(s.text, i) && !leavesMark(s.at(i+1), s.at(i+2), s.at(i+3)) {
		return
	}
	if n.ragged {
		end = s.skip(s.skip(end, base64Any, 1), equals, 2)
	}
	if n.isPlainName && s.isOtherName(n.text, i, end) {
		return
	}
	recordedPhrase := n.phrase && s.command && !s.quoting && s.standsAlone(i, end)
	if n.found && s.command && !recordedPhrase {
		s.addUnreadable(i, end, knownValue, n.name)
		return
	}
	s.add(i, end, knownValue, n.name)
}

// readValue returns the end of the needle that starts at start, or 0.
func (s *scanner) readValue(n *needle, start int, r reading) int {
	want, i, gap := n.text, start, 0
	for len(want) > 0 {
		b := s.at(i)
		same := b == want[0] && i < len(s.text)
		var width, size int
		if !alnum.has(b) && (!same || strings.IndexByte(r.escapes, b) >= 0) {
			width, size = s.unescape(i, want, r.twice)
		}
		switch {
		case width > 0:
			want, i, gap = want[size:], i+width, 0
		case same:
			want, i, gap = want[1:], i+1, 0
		case alnum.has(b), i == start, n.solid && b != '\n' && b != '\r':
			return 0
		default:
			width = s.gapLength(i, n.encoded, want[0])
			if gap += width; width == 0 || gap > maxGapBytes {
				return 0
			}
			i += width
		}
	}
	return i
}

// skipGap returns the end of the gaps at i, before a letter or digit.
func (s *scanner) skipGap(i int) int {
	text := s.text
	for limit := i + maxGapBytes; i <= limit; {
		// Marks are the common case, and worth sparing the cost of a call.
		switch mark := text[i:]; {
		case len(mark) > 0 && alnum.has(mark[0]):
			return i
		case len(mark) >= 4 && string(mark[:2]) == `\x` && isControlMark(mark[2], mark[3]):
			i += len(`\x00`)
		case len(mark) >= 8 && string(mark[:3]) == "<U+" && mark[7] == '>' && (digit | upperHex).all(mark[3:7]):
			i += len("<U+200B>")
		default:
			width := s.gapLength(i, true, 0)
			if width == 0 {
				return i
			}
			i += width
		}
	}
	return i
}

// gapLength measures what stands at i without being part of a value: a mark, a
// joiner, a carriage return, or the line break in wrapped base64. In text that
// is being quoted, escapes and invisible characters are still as they came.
func (s *scanner) gapLength(i int, encoded bool, want byte) int {
	b, width := s.at(i), 1
	if b == '\\' && (s.at(i+1) == 'r' || s.at(i+1) == 'n') {
		b, width = byte(strings.IndexByte(controlLetters, s.text[i+1])), 2
	}
	switch {
	case b == '\r' && want == '\n':
		return width
	case (b == '\r' || b == '\n') && encoded && endsWrappedLine(s.text, i):
		if s.text[i] == '\n' && !s.quoting {
			width += s.gutterLength(i)
		}
		return width
	case b == '\\' && s.at(i+1) == 'x' && isControlMark(s.at(i+2), s.at(i+3)):
		return len(`\x00`)
	case b == '<':
		return s.characterMarkLength(i)
	case s.quoting && (b < ' ' || b == 0x7f) && b != '\n' && b != '\t' && i < len(s.text):
		if b == esc {
			return max(1, escapeLength(s.text[i:]))
		}
		return 1
	case b >= utf8.RuneSelf:
		if r, size := utf8.DecodeRune(s.text[i:]); size > 1 && invisible(r) {
			return size
		}
	}
	return 0
}

// gutterLength measures what stands before the base64 on the line after the
// break at i: indentation, or a number or a diff's sign as on the line before.
func (s *scanner) gutterLength(i int) int {
	before := s.text[max(0, i-lookBehind):i]
	line := bytes.TrimSuffix(before[bytes.LastIndexByte(before, '\n')+1:], []byte("\r"))
	width := len(line)
	for width > 0 && base64Any.has(line[width-1]) {
		width--
	}
	width += (len(line) - width) % 4 // lines are wrapped between groups of four
	if width > 0 && !alnum.has(line[width-1]) {
		// A number can gain a digit.
		for n := 1; n <= width+1 && s.at(i+n) != '\n'; n++ {
			if n >= width && s.at(i+n) == line[width-1] {
				return s.skip(i+n+1, blank, lookBehind) - (i + 1)
			}
		}
	}
	return s.skip(i+1, blank, lookBehind) - (i + 1)
}

func isControlMark(high, low byte) bool {
	return (high == '0' || high == '1') && hexDigit.has(low) || high == '7' && low == 'f'
}

// endsWrappedLine keeps an ordinary line from being held back because its last
// character could begin an encoded secret.
func endsWrappedLine(text []byte, i int) bool {
	if i > 0 && text[i-1] == '\r' {
		i--
	} else if i > 1 && string(text[i-2:i]) == `\r` {
		i -= 2
	}
	start := i
	for start > max(0, i-wrapWidth) && base64Any.has(text[start-1]) {
		start--
	}
	return i-start == wrapWidth
}

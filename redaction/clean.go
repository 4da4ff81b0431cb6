package redaction

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// A cleaner is the filter's first stage. It drops terminal escapes, and writes
// controls and invalid bytes as \xNN and invisible characters as <U+NNNN>.
type cleaner struct {
	previous rune // the last character written, or 0 at the start
}

const (
	esc = 0x1b
	// undecided is the length of something whose end has not arrived yet.
	undecided = -1
)

// clean appends the cleaned src to dst and returns how much of src it used.
// Unless src is final, it leaves an unfinished character or escape.
func (c *cleaner) clean(dst, src []byte, final bool, counts *Counts) ([]byte, int) {
	const digits = "0123456789abcdef"
	i := 0
	for i < len(src) {
		if n := plainLength(src[i:]); n > 0 {
			dst = append(dst, src[i:i+n]...)
			i += n
			c.previous, _ = utf8.DecodeLastRune(src[i-n : i])
			if i == len(src) {
				break
			}
		}
		b := src[i]
		if b == esc {
			n := escapeLength(src[i:])
			if n == undecided && !final {
				break
			}
			if n > 0 {
				counts.Neutralized++
				i += n
				continue
			}
		}
		if b >= 0xc2 {
			if !final && !utf8.FullRune(src[i:]) {
				break
			}
			if r, size := utf8.DecodeRune(src[i:]); size > 1 {
				n := c.spellingLength(r, src[i:])
				if n == undecided && !final {
					break
				}
				if n > 0 {
					dst, c.previous = append(dst, src[i:i+n]...), r
					i += n
					continue
				}
				dst, c.previous = appendRuneMark(dst, r), '>'
				counts.Neutralized++
				i += size
				continue
			}
		}
		dst, c.previous = append(dst, '\\', 'x', digits[b>>4], digits[b&15]), 'x'
		counts.Neutralized++
		counts.Binary = counts.Binary || b == 0 || b >= utf8.RuneSelf
		i++
	}
	return dst, i
}

func appendRuneMark(dst []byte, r rune) []byte {
	const digits = "0123456789ABCDEF"
	dst = append(dst, "<U+"...)
	if r > 0xffff {
		dst = append(dst, digits[r>>16&15])
	}
	return append(dst, digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15], '>')
}

// plainLength returns the length of the start of p that needs no second look.
func plainLength(p []byte) int {
	i := 0
	for i < len(p) {
		switch b := p[i]; {
		case b >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(p[i:])
			if size == 1 || invisible(r) {
				return i
			}
			i += size
		case b < ' ' && b != '\n' && b != '\t' && b != '\r', b == 0x7f:
			return i
		default:
			i++
			for i+8 <= len(p) && plainASCII(binary.LittleEndian.Uint64(p[i:])) {
				i += 8
			}
		}
	}
	return i
}

// plainASCII reports whether all eight bytes are printable, tab, LF or CR.
func plainASCII(w uint64) bool {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	// With no top bit set in w, a byte's top bit in w+(0x80-n) says it is >= n.
	printable := (w + (0x80-' ')*ones) &^ (w + ones)
	tabOrLF := (w + (0x80-'\t')*ones) &^ (w + (0x80-'\v')*ones)
	cr := (w + (0x80-'\r')*ones) &^ (w + (0x80-'\r'-1)*ones)
	return (printable|tabOrLF|cr)&^w&high == high
}

// invisible reports whether a non-ASCII character is a control, a format
// character without a glyph, or one that Unicode lets a renderer ignore.
func invisible(r rune) bool {
	switch {
	case r < 0x2000:
		return r < 0xa0 || r == 0xad || r == 0x34f || r == 0x61c || r == 0x115f || r == 0x1160 ||
			r == 0x17b4 || r == 0x17b5 || 0x180b <= r && r <= 0x180f
	case r < 0x2070:
		return 0x200b <= r && r <= 0x200f || 0x2028 <= r && r <= 0x202e || r >= 0x2060
	case r < 0xfe00:
		return r == 0x3164
	case r < 0x10000:
		return r <= 0xfe0f || r == 0xfeff || r == 0xffa0 || 0xfff0 <= r && r <= 0xfffb
	default:
		return 0x13430 <= r && r <= 0x1343f || 0x1bca0 <= r && r <= 0x1bca3 ||
			0x1d173 <= r && r <= 0x1d17a || 0xe0000 <= r && r <= 0xe0fff
	}
}

const (
	zeroWidthSpace = 0x200b
	nonJoiner      = 0x200c
	joiner         = 0x200d
	textStyle      = 0xfe0e
	emojiStyle     = 0xfe0f
	byteOrderMark  = 0xfeff
	blackFlag      = 0x1f3f4
)

// spellingLength returns how many bytes of p, which starts with the invisible
// r, are part of how the text around them is spelled. Only single characters
// qualify, since a run of them can carry a hidden message.
func (c *cleaner) spellingLength(r rune, p []byte) int {
	before, size := c.previous, utf8.RuneLen(r)
	afterGlyph := before >= 0xa0 && !invisible(before)
	var spelled bool
	switch {
	case r == byteOrderMark:
		spelled = before == 0
	case r == joiner || r == nonJoiner:
		spelled = afterGlyph && before >= 0x590 || before == emojiStyle
		if !spelled && (before < utf8.RuneSelf || afterGlyph) {
			// Persian joins its suffixes to Latin words and numbers too.
			if !utf8.FullRune(p[size:]) {
				return undecided
			}
			next, _ := utf8.DecodeRune(p[size:])
			spelled = 0x600 <= next && next <= 0x6ff && !invisible(next)
		}
	case r == textStyle || r == emojiStyle:
		spelled = afterGlyph || '0' <= before && before <= '9' || before == '#' || before == '*'
	case r == zeroWidthSpace:
		spelled = afterGlyph && before < 0x1800 && unicode.In(before, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	case 0x180b <= r && r <= 0x180f:
		spelled = afterGlyph && unicode.Is(unicode.Mongolian, before)
	case 0xfe00 <= r && r <= 0xfe02, 0xe0100 <= r && r <= 0xe011f:
		spelled = afterGlyph && (unicode.Is(unicode.Han, before) || unicode.Is(unicode.Sm, before))
	case before == blackFlag:
		return flagLength(p)
	}
	if spelled {
		return size
	}
	return 0
}

// flagLength measures the tags that make the flag of England, Scotland or Wales.
func flagLength(p []byte) int {
	for _, tags := range [...]string{
		"\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
		"\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
		"\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
	} {
		if n := min(len(p), len(tags)); string(p[:n]) == tags[:n] {
			if n < len(tags) {
				return undecided
			}
			return n
		}
	}
	return 0
}

// The longest control sequence and control string (a title, a link) dropped.
const (
	maxSequenceBytes = 256
	maxStringBytes   = 8 << 10
)

// escapeLength measures the ECMA-48 escape at the start of p. It returns 0 for
// one that is broken or unusual, so that a stray ESC never swallows text.
func escapeLength(p []byte) int {
	if len(p) < 2 {
		return undecided
	}
	switch p[1] {
	case '[':
		for i := 2; i < maxSequenceBytes; i++ {
			switch {
			case i == len(p):
				return undecided
			case '@' <= p[i] && p[i] <= '~':
				return i + 1
			case p[i] < ' ' || p[i] > '~':
				return 0
			}
		}
	case ']', 'P', 'X', '^', '_':
		return controlStringLength(p)
	case '(', ')', '*', '+', '#', '%':
		if len(p) < 3 {
			return undecided
		}
		if '0' <= p[2] && p[2] <= 'Z' {
			return 3
		}
	case '7', '8', '=', '>', 'c', 'D', 'E', 'H', 'M', '\\':
		return 2
	}
	return 0
}

func controlStringLength(p []byte) int {
	for i := 2; i < maxStringBytes; i++ {
		switch {
		case i == len(p), p[i] == esc && i+1 == len(p):
			return undecided
		case p[i] == '\a':
			return i + 1
		case p[i] == esc && p[i+1] == '\\':
			return i + 2
		case p[i] < ' ':
			return 0
		}
	}
	return 0
}

// cleaned returns text as the first stage would write it.
func cleaned(text []byte) []byte {
	if plainLength(text) == len(text) {
		return text
	}
	out, _ := new(cleaner).clean(nil, text, true, new(Counts))
	return out
}

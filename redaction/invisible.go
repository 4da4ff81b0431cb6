package redaction

import (
	"unicode"
	"unicode/utf8"
)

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
		spelled = c.atLineStart() // of each file that cat joins
	case r == joiner || r == nonJoiner:
		spelled = afterGlyph && before >= 0x590 || before == emojiStyle
		if !spelled && (before < utf8.RuneSelf || afterGlyph) {
			// Persian joins its suffixes to Latin words and numbers too.
			next, _ := utf8.DecodeRune(p[size:])
			if next == utf8.RuneError && !utf8.FullRune(p[size:]) {
				return undecided
			}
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

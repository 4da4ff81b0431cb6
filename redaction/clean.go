package redaction

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// A cleaner is the filter's first stage. It drops terminal escapes, and writes
// controls and invalid bytes as \xNN and invisible characters as <U+NNNN>.
type cleaner struct {
	previous rune // the last character written, or 0 at the start
}

func (c *cleaner) atLineStart() bool { return c.previous == 0 || c.previous == '\n' }

// undecided is the length of something whose end has not arrived yet.
const undecided = -1

// clean appends the cleaned src to dst and returns how much of src it used.
// Unless src is final, it leaves an unfinished character or escape.
func (c *cleaner) clean(dst, src []byte, final bool, counts *Counts) ([]byte, int) {
	i := 0
	for i < len(src) {
		if i+1 < len(src) && alnum.has(src[i]) && src[i+1] >= utf8.RuneSelf {
			// A lone letter between marks is not worth a search and a copy.
			dst, c.previous = append(dst, src[i]), rune(src[i])
			i++
		} else if n := plainLength(src[i:]); n > 0 {
			dst = append(dst, src[i:i+n]...)
			c.previous, _ = utf8.DecodeLastRune(src[i : i+n])
			if i += n; i == len(src) {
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
		if b == '\f' && c.atLineStart() { // a page break, as in many licences and sources
			dst, c.previous = append(dst, b), '\f'
			i++
			continue
		}
		if b >= 0xc2 {
			r, size := utf8.DecodeRune(src[i:])
			if size == 1 && !final && !utf8.FullRune(src[i:]) {
				break
			}
			if size > 1 && !invisible(r) {
				continue
			}
			if size > 1 {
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
		var n int
		dst, n = appendByteMarks(dst, src[i:], counts)
		c.previous = rune(dst[len(dst)-1])
		i += n
	}
	return dst, i
}

// A byteForm is what to write for a byte that is no part of anything longer.
type byteForm struct {
	text   [4]byte
	length uint8
	binary uint8
	// A byte that opens what the next one continues needs a closer look.
	opens, continues uint8
}

var byteForms = func() (forms [256]byteForm) {
	const digits, character, escape, line = "0123456789abcdef", 1, 2, 4
	for b := range forms {
		f := byteForm{text: [4]byte{'\\', 'x', digits[b>>4], digits[b&15]}, length: 4}
		switch {
		case ' ' <= b && b <= '~' || b == '\t' || b == '\n' || b == '\r':
			f.text[0], f.length = byte(b), 1
		case b == esc:
			f.opens = escape
		case 0xc2 <= b && b <= 0xf4:
			f.opens = character
		case 0x80 <= b && b < 0xc0:
			f.continues = character
		}
		if b == 0 || b >= utf8.RuneSelf {
			f.binary = 1
		}
		if '#' <= b && b <= 'c' {
			f.continues = escape
		}
		forms[b] = f
	}
	forms['\n'].opens, forms['\f'].continues = line, line
	return forms
}()

// appendByteMarks marks src[0]. More such bytes tend to follow, in no order that
// a processor can predict, so it goes on for a while without branching on them.
func appendByteMarks(dst, src []byte, counts *Counts) ([]byte, int) {
	const stride = 64
	dst = slices.Grow(dst, 4*stride+4)
	room := (*[4*stride + 4]byte)(dst[len(dst):cap(dst)]) // an array, which any uint8 indexes without a check
	var used, written int
	var binary uint8
	for f, limit := &byteForms[src[0]], min(len(src)-1, stride); ; {
		*(*[4]byte)(room[uint8(written):]) = f.text
		written += int(f.length)
		binary |= f.binary
		if used++; used >= limit {
			break
		}
		if f = &byteForms[src[used]]; f.opens&byteForms[src[used+1]].continues != 0 {
			break
		}
	}
	counts.Neutralized += (written - used) / 3
	counts.Binary = counts.Binary || binary != 0
	return dst[:len(dst)+written], used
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

// cleaned returns text as the first stage would write it.
func cleaned(text []byte) []byte {
	if plainLength(text) == len(text) {
		return text
	}
	out, _ := new(cleaner).clean(nil, text, true, new(Counts))
	return out
}

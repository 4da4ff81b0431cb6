package redaction

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPlainSpaces is the longest run of spaces that Quote leaves blank.
const maxPlainSpaces = 32

// Quote returns s on one line for a person to approve. Secrets are
// masked, and all else is shown: bare if it is one plain word, and otherwise as
// a Go string literal with every character that does not print escaped. Text
// that imitates a mask has its bracket escaped.
//
// What has the place of a secret but could be a command is shown, not masked.
func (r *Redactor) Quote(s string) string { return r.quote(s, true) }

// QuoteForRecord is Quote for text that is kept: every secret is masked whole,
// but for those of [FileSecrets] that could be a command; see [AsPassphrase].
func (r *Redactor) QuoteForRecord(s string) string { return r.quote(s, false) }

func (r *Redactor) quote(s string, narrow bool) string {
	sc := r.commandScanner(s, narrow)
	defer sc.release()
	return sc.quoted(s)
}

// commandScanner returns a scanner that holds all of text, which is a part of a call.
func (r *Redactor) commandScanner(text string, narrow bool) *scanner {
	s := r.scanner()
	s.command, s.quoting, s.final = true, narrow, true
	s.text = append(s.text, text...)
	return s
}

// quoted searches and quotes the text of a commandScanner, which is whole.
func (s *scanner) quoted(whole string) string {
	s.find(true)
	out, bare, shown := []byte{'"'}, whole != "", 0
	show := func(text string) {
		bare = bare && !strings.ContainsFunc(text, needsQuotes)
		out = appendEscaped(out, text)
	}
	for _, sp := range s.spans {
		if sp.kind == hostile {
			continue
		}
		if sp.start >= shown {
			show(whole[shown:sp.start])
			out = appendMask(out, sp.name)
		}
		shown = max(shown, sp.end)
	}
	show(whole[shown:])
	if bare {
		return string(out[1:])
	}
	return string(append(out, '"'))
}

func needsQuotes(r rune) bool {
	if r < utf8.RuneSelf {
		return !(base64Any | dot | colon | percent).has(byte(r)) && r != ',' && r != '@'
	}
	return r == utf8.RuneError || !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) || unicode.Is(unicode.Lm, r) || !prints(r)
}

func prints(r rune) bool {
	const blankBraille = 0x2800
	return strconv.IsPrint(r) && (r < utf8.RuneSelf || !invisible(r) && r != blankBraille)
}

func appendEscaped(dst []byte, text string) []byte {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == ' ':
			if size = len(text) - len(strings.TrimLeft(text, " ")); size > maxPlainSpaces {
				dst = append(dst, strings.Repeat(`\x20`, size)...)
			} else {
				dst = append(dst, text[:size]...)
			}
		case strings.HasPrefix(text, maskOpen):
			dst = fmt.Appendf(dst, `\x%x`, r)
		case r == '"', r == '\\', !prints(r), r == utf8.RuneError:
			quoted := strconv.QuoteToASCII(text[:size])
			dst = append(dst, quoted[1:len(quoted)-1]...)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

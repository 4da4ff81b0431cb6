package config

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"
)

// cty composes the accents in every string (NFC), which turns the name of a
// folder made on a Mac into that of another, or of none. spellings maps each
// word as cty has it to the word as it was.
type spellings map[string]string

func endsWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) }

func (s spellings) note(text string) {
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		if composed := cty.NormalizeString(word); composed != word {
			s[composed] = word
		} else {
			delete(s, word)
		}
	}
}

// value brings text from outside the policy into an expression.
func (s spellings) value(text string) cty.Value {
	s.note(text)
	return cty.StringVal(text)
}

func (s spellings) restore(text string) string {
	if len(s) == 0 {
		return text
	}
	var out strings.Builder
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		var before string
		before, text, _ = strings.Cut(text, word)
		out.WriteString(before + cmp.Or(s[word], word))
	}
	return out.String() + text
}

package screen

import (
	"bytes"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"github.com/toolhost/toolhost/internal/lazy"
)

const (
	// lookBytes is the most output that is drawn between two looks at the screen.
	lookBytes = 32 << 10
	// Filtering can make text longer, and what is kept of it must reach further back than the raw output.
	rawBytes      = 2 * lookBytes
	filteredBytes = 8 * lookBytes
	// Within the last endingBytes of the output, the filter may be holding text back.
	// Of a word that is not plain, heldBytes may be shown all the same.
	endingBytes = 200
	heldBytes   = 4

	remainsMask = "[REDACTED:part]"
)

// words are parted by spaces, and by the lines and blocks that programs draw.
var words = lazy.Regexp(`[^\s\x{2500}-\x{259F}]+`)

var plainWord = lazy.Regexp(`^[[:punct:]]*[A-Z]?[a-z[:punct:]]*$`)

// remains finds what is left of secrets on a screen. The filter cannot know one there that
// wraps to the next row, or has partly scrolled away. It did know it in the stream of
// output, so such a piece is a word that the program printed and the filter never passed.
type remains struct {
	filter func(string) string
	// raw and filtered are the latest output.
	raw, filtered []byte
	// unseen counts the bytes drawn since the last look.
	unseen int
	// suspect is the text in which such words are found: raw without its escapes, after
	// found, which has those from the last look, however long ago they were printed.
	suspect string
	found   []string
	// ending returns how the filtered output would end if no more came.
	ending func() string
}

// keepLast appends to text, and now and then drops all but its last size bytes.
func keepLast(text, more []byte, size int) []byte {
	text = append(text, more...)
	if len(text) > size+lookBytes {
		text = text[:copy(text, text[len(text)-size:])]
	}
	return text
}

func (r *remains) addFiltered(text []byte) { r.filtered = keepLast(r.filtered, text, filteredBytes) }

func (r *remains) addRaw(text []byte) {
	r.raw = keepLast(r.raw, text, rawBytes)
	r.unseen += len(text)
}

func (r *remains) needsLook(coming int) bool { return r.unseen+coming > lookBytes }

// look notes the pieces of secrets in a screen's text.
func (r *remains) look(shown string) {
	r.suspect = strings.Join(r.found, "\n") + "\n" + ansi.Strip(string(r.raw))
	r.found, r.unseen = nil, 0
	r.ending = sync.OnceValue(func() string {
		text := r.filter(string(r.raw))
		return text[max(len(text)-endingBytes, 0):]
	})
	for _, word := range words().FindAllString(shown, -1) {
		if r.isPiece(word) {
			r.found = append(r.found, word)
		}
	}
}

// mask masks the pieces in the text of the screen that was last looked at.
func (r *remains) mask(shown string) string {
	return words().ReplaceAllStringFunc(shown, func(word string) string {
		if r.isPiece(word) {
			return remainsMask
		}
		return word
	})
}

func (r *remains) isPiece(word string) bool {
	passed := bytes.LastIndex(r.filtered, []byte(word)) >= 0
	return !passed && strings.Contains(r.suspect, word) && !r.isOnlyHeld(word)
}

// isOnlyHeld reports whether a word at the output's end is harmless, though the filter holds
// it back: the last letters of a prompt may be how some secret starts.
func (r *remains) isOnlyHeld(word string) bool {
	if !strings.Contains(r.ending(), word) {
		return false
	}
	mostlyPassed := false
	for held := 1; held <= min(heldBytes, len(word)); held++ {
		mostlyPassed = mostlyPassed || bytes.HasSuffix(r.filtered, []byte(word[:len(word)-held]))
	}
	return mostlyPassed || plainWord().MatchString(word)
}

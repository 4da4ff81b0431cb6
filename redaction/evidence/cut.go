package evidence

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// An excerpt is the two ends of a text. They may overlap, or leave a gap.
type excerpt struct {
	head, tail string
	total      int64
}

func marker(omitted int64, pageTool string) string {
	text := "\n[... " + strconv.FormatInt(omitted, 10) + " bytes omitted"
	if pageTool != "" {
		text += "; see " + pageTool
	}
	return text + " ...]\n"
}

var markerPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\n\[\.\.\. (\d{1,18}) bytes omitted(?:; see \S{1,64})? \.\.\.\]\n`)
})

// excerptOf takes text apart at the marker of an earlier cut, if it had one, so
// that the next cut counts all that is missing. A program can print a marker
// too; the real one is the nearest to the middle.
func excerptOf(text string, wasCut bool) excerpt {
	e := excerpt{text, text, int64(len(text))}
	if !wasCut {
		return e
	}
	nearest := len(text)
	for _, m := range markerPattern().FindAllStringSubmatchIndex(text, -1) {
		head, tail := text[:m[0]], text[m[1]:]
		if distance := max(len(head)-len(tail), len(tail)-len(head)); distance < nearest {
			omitted, _ := strconv.ParseInt(text[m[2]:m[3]], 10, 64) // 18 digits always fit
			nearest, e = distance, excerpt{head, tail, int64(len(head)+len(tail)) + omitted}
		}
	}
	return e
}

// cut returns as much of both ends as fits in limit with a marker between them.
// Where no marker fits, it returns the start alone.
func (e excerpt) cut(limit int, pageTool string) string {
	room := limit - len(marker(e.total, pageTool))
	if room < 0 && pageTool != "" {
		return e.cut(limit, "")
	}
	if room < 0 {
		return firstBytes(e.head, max(0, limit))
	}
	head := firstBytes(e.head, room/2)
	tail := lastBytes(e.tail, room-room/2)
	return head + marker(e.total-int64(len(head)+len(tail)), pageTool) + tail
}

// maxMaskBytes bounds the search for a mask that a cut would split.
const maxMaskBytes = 80

// firstBytes returns at most n bytes of s, and splits no character, CRLF or mask.
func firstBytes(s string, n int) string {
	if n < len(s) {
		for n > 0 && !utf8.RuneStart(s[n]) {
			n--
		}
		n, _ = maskAround(s, n)
		s = s[:n]
	}
	return strings.TrimRight(s, "\r")
}

// lastBytes is firstBytes for the end of s.
func lastBytes(s string, n int) string {
	i := max(0, len(s)-n)
	for i < len(s) && !utf8.RuneStart(s[i]) {
		i++
	}
	_, i = maskAround(s, i)
	return s[i:]
}

// maskAround returns the ends of the mask that i lies inside, or else i twice.
func maskAround(s string, i int) (start, end int) {
	from := max(0, i-maxMaskBytes)
	start = from + strings.LastIndexByte(s[from:i], '[')
	if start >= from && strings.HasPrefix(s[start:], "[REDACTED:") {
		if end = start + 1 + strings.IndexByte(s[start:min(len(s), start+maxMaskBytes)], ']'); end > i {
			return start, end
		}
	}
	return i, i
}

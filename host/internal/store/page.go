package store

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"unicode"
	"unicode/utf8"
)

const (
	// lineBytes is how much of a line a pattern sees at once.
	lineBytes = 64 << 10
	// A page of linePageBytes or more ends with a line if it can.
	linePageBytes = 1 << 10
)

// Page returns up to limit bytes from offset, and the offset that follows them.
// It returns one character even if limit is less.
func (v *View) Page(offset int64, limit int) (text string, next int64) {
	offset = max(offset, v.Start)
	data, _ := io.ReadAll(io.LimitReader(v.From(offset), int64(limit)+2*utf8.UTFMax))
	for len(data) > 0 && !utf8.RuneStart(data[0]) {
		data, offset = data[1:], offset+1
	}
	n := wholeCharacters(data, limit)
	if n < len(data) {
		n = pageEnd(data, n)
	}
	return string(data[:n]), offset + int64(n)
}

// pageEnd moves the end of a page back from n, if it can, to where neither side
// reads differently alone: after a line, or else not within CRLF or an emoji.
func pageEnd(data []byte, n int) int {
	if line := bytes.LastIndexByte(data[:n], '\n') + 1; n >= linePageBytes && line > n/2 {
		return line
	}
	for end := n; end > 0; {
		before, size := utf8.DecodeLastRune(data[:end])
		after, _ := utf8.DecodeRune(data[end:])
		if before != '\r' && !unicode.Is(unicode.Cf, before) && !unicode.In(after, unicode.Cf, unicode.Mark) {
			return end
		}
		end -= size
	}
	return n
}

// wholeCharacters measures the characters that fit in limit, or else the first.
func wholeCharacters(data []byte, limit int) int {
	n := min(limit, len(data))
	for n > 0 && n < len(data) && !utf8.RuneStart(data[n]) {
		n--
	}
	if _, first := utf8.DecodeRune(data); n == 0 {
		return first
	}
	return n
}

// Search returns up to limit bytes of the lines from offset that match pattern,
// and where to search on from. Of a longer line it returns the part around the
// match, and cut. Unless ended, an unfinished last line waits for the next search.
func (v *View) Search(offset int64, limit int, pattern *regexp.Regexp, ended bool) (text string, next int64, cut bool) {
	var found []byte
	next = v.lines(offset, func(line []byte, finished bool) bool {
		switch {
		case !finished && !ended:
			return false
		case !matches(pattern, line):
			return true
		case len(found) > 0 && len(found)+len(line) > limit:
			return false
		case len(line) > limit:
			line, cut = line[max(pattern.FindIndex(withoutEnding(line))[0]-limit/4, 0):], true
			line = line[:wholeCharacters(line, limit)]
		}
		// A progress frame becomes a line, or the next match would replace it.
		if found = append(found, line...); found[len(found)-1] == '\r' {
			found[len(found)-1] = '\n'
		}
		return true
	})
	return string(bytes.ToValidUTF8(found, nil)), next, cut
}

// Contains reports whether a line from offset matches pattern, finished or not.
// If none does, next is where to look again once there is more.
func (v *View) Contains(offset int64, pattern *regexp.Regexp) (found bool, next int64) {
	next = v.lines(offset, func(line []byte, finished bool) bool {
		found = matches(pattern, line)
		return finished && !found
	})
	return found, next
}

func matches(pattern *regexp.Regexp, line []byte) bool { return pattern.Match(withoutEnding(line)) }

func withoutEnding(line []byte) []byte { return bytes.TrimRight(line, "\r\n") }

// lines visits lines and progress frames until visit declines one, and returns
// that one's offset.
func (v *View) lines(offset int64, visit func(line []byte, finished bool) bool) int64 {
	offset = max(offset, v.Start)
	reader := bufio.NewReaderSize(v.From(offset), lineBytes)
	for {
		rest, err := reader.ReadSlice('\n')
		if len(rest) == 0 {
			return offset
		}
		for len(rest) > 0 {
			line := rest
			if at := bytes.IndexByte(withoutEnding(rest), '\r'); at >= 0 {
				line = rest[:at+1]
			}
			rest = rest[len(line):]
			if !visit(line, len(rest) > 0 || err == nil || errors.Is(err, bufio.ErrBufferFull)) {
				return offset
			}
			offset += int64(len(line))
		}
	}
}

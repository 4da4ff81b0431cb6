package store

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"unicode/utf8"
)

// lineBytes is how much of a line a pattern sees at once.
const lineBytes = 64 << 10

// Page returns up to limit bytes from offset, cut between characters, and the
// offset that follows them. It returns one character even if limit is less.
func (v *View) Page(offset int64, limit int) (text string, next int64) {
	offset = max(offset, v.Start)
	data, _ := io.ReadAll(io.LimitReader(v.From(offset), int64(limit)+2*utf8.UTFMax))
	for len(data) > 0 && !utf8.RuneStart(data[0]) {
		data, offset = data[1:], offset+1
	}
	n := wholeCharacters(data, limit)
	// Alone, the first half of CRLF would read as the end of a progress frame.
	if n > 1 && n < len(data) && data[n-1] == '\r' {
		n--
	}
	return string(data[:n]), offset + int64(n)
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
// and where to search on from. Unless ended, an unfinished last line waits for
// the next search.
func (v *View) Search(offset int64, limit int, pattern *regexp.Regexp, ended bool) (text string, next int64) {
	var found []byte
	next = v.lines(offset, func(line []byte, finished bool) bool {
		switch {
		case !finished && !ended:
			return false
		case !matches(pattern, line):
			return true
		case len(found) == 0:
			found = append(found, line[:wholeCharacters(line, limit)]...)
		case len(found)+len(line) > limit:
			return false
		default:
			found = append(found, line...)
		}
		return true
	})
	return string(bytes.ToValidUTF8(found, nil)), next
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

func matches(pattern *regexp.Regexp, line []byte) bool {
	return pattern.Match(bytes.TrimRight(line, "\r\n"))
}

// lines visits lines until visit declines one, and returns that line's offset.
func (v *View) lines(offset int64, visit func(line []byte, finished bool) bool) int64 {
	offset = max(offset, v.Start)
	reader := bufio.NewReaderSize(v.From(offset), lineBytes)
	for {
		line, err := reader.ReadSlice('\n')
		if len(line) == 0 || !visit(line, err == nil || errors.Is(err, bufio.ErrBufferFull)) {
			return offset
		}
		offset += int64(len(line))
	}
}

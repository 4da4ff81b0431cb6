package redaction

import (
	"bytes"
	"slices"
)

const (
	keyName = "private-key"

	maxKeyLineBytes  = 16 << 10
	minKeyLineBytes  = 16 // a shorter line may as well be a word
	fullKeyLineBytes = 40 // and one shorter than this an identifier
	maxDoubtfulLines = 8
)

// A keyBlock is the private key that the scanner is inside. The block is masked
// up to scanner.next, and followed line by line, so it may be of any length.
type keyBlock struct {
	open     bool
	line     int  // where the next line starts
	gutter   int  // width of what stood before the header: a time, a file name
	inline   bool // no real line break yet, so spaces separate the lines
	remark   bool // a line such as "Comment: ..." has been seen
	width    int  // of the last line of the body, or 0 before the body
	ending   bool // the body has had its short, last line
	doubtful int  // lines since the last that surely belonged
}

func keyRules() []*rule {
	return []*rule{
		{prefix: "-----BEGIN ", match: matchKeyHeader, name: keyName},
		{prefix: "---- BEGIN ", match: matchKeyHeader, name: keyName},
		{prefix: "Private-Lines: ", match: matchPuTTYHeader, name: keyName},
	}
}

func matchKeyHeader(s *scanner, r *rule, i int) {
	if end := s.keyLabelEnd(i + len(r.prefix)); end > 0 {
		s.openKey(i, end)
	}
}

func matchPuTTYHeader(s *scanner, r *rule, i int) {
	count := i + len(r.prefix)
	if end := s.skip(count, digit, 3); end > count && (s.at(end) == '\n' || s.has(end, "\r\n") || s.has(end, `\n`)) {
		s.openKey(i, end)
		s.key.doubtful = maxDoubtfulLines - 1 // the body follows at once
	}
}

// keyLabelEnd returns the end of a label such as "RSA PRIVATE KEY-----", or 0.
func (s *scanner) keyLabelEnd(i int) int {
	end := s.skip(i, upper|digit|blank, 48)
	if !s.has(end, "----") || !bytes.Contains(s.text[i:end], []byte("PRIVATE KEY")) {
		return 0
	}
	if s.text[end-1] == ' ' {
		return end + 4
	}
	return s.skip(end, hyphen, 5)
}

func (s *scanner) openKey(start, end int) {
	before := s.text[max(0, start-lookBehind):start]
	gutter := len(before)
	if bytes.IndexByte(before, '\n') >= 0 { // many times as fast as the search from the end
		gutter -= 1 + bytes.LastIndexByte(before, '\n')
	}
	s.key = keyBlock{open: true, line: end, gutter: gutter, inline: true}
}

// followKey reads the open key block to its end, and reports false if it needs
// more text. A header that no body follows is left alone.
func (s *scanner) followKey() bool {
	for s.key.open {
		s.starved = false
		key, masked := s.key, s.key.width > 0
		start, end := s.readKeyLine(&key)
		if s.needsMore() {
			return false
		}
		s.key = key
		switch {
		case end == 0:
		case s.quoting:
			if looksEncoded(s.text[start:end]) {
				s.add(start, end, knownFormat, keyName)
			}
		case masked:
			s.add(s.next-1, end, knownFormat, keyName) // overlaps the mask so far
			s.next = end
		default:
			s.add(s.next, end, knownFormat, keyName)
			s.next = end
		}
		if !key.open && (key.width == 0 || s.quoting) {
			s.next++
		}
	}
	return true
}

// readKeyLine advances key by a line. If that surely belongs to the key, it
// returns the line's encoded part.
func (s *scanner) readKeyLine(key *keyBlock) (start, end int) {
	lineStart := key.line
	lineEnd, next := s.keyLineEnd(key)
	key.line = next
	line := s.text[lineStart:lineEnd]
	start, end = s.encodedPart(lineStart, lineEnd)
	encoded := s.text[start:end]
	width := unescapedLength(encoded)
	bare := !letter.any(s.text[lineStart:start])
	fits := bare || start-lineStart <= key.gutter+4 && (key.width > 0 || width >= fullKeyLineBytes)

	if next == lineEnd && s.at(lineEnd) == '-' {
		key.open = false
		footer := s.skipAny(lineEnd, "- ", 6)
		switch {
		case key.width == 0 && !key.ending && (!bare || width < minKeyLineBytes), !s.has(footer, "END "):
			return 0, 0
		case s.quoting:
			return start, end
		}
		if end = s.keyLabelEnd(footer + len("END ")); end > 0 {
			key.width = max(key.width, 1)
		}
		return start, end
	}

	padded := end > start && (encoded[0] == '=' || encoded[len(encoded)-1] == '=')
	long := width >= fullKeyLineBytes || width >= minKeyLineBytes && !letter.all(encoded)
	switch {
	case key.width == 0 && isKeyHeader(line):
		key.remark = true
	case key.width == 0 && width < minKeyLineBytes/2 && len(line) <= key.gutter+4 && (key.remark || key.doubtful <= 1):
		// The blank line before the body, behind a line number or a log's prefix.
	case fits && (long && !key.ending || key.width > 0 && (padded || s.quoting && width > 3)):
		key.ending = padded || width < key.width-8
		key.width, key.doubtful = width, 0
		return start, end
	case fits && width == 0, key.remark && key.inline:
	case len(line) > 0 && line[0] == '"' && s.endsWith(lineStart, `\n`):
		// The rest of a JSON log record, with the key's next line in the next record.
	case fits && !key.ending && (key.width > 0 || width >= minKeyLineBytes/2):
		key.ending = true // part of the key if its footer comes next
	default:
		key.open = false
	}
	if key.doubtful++; key.doubtful > maxDoubtfulLines || next == lineEnd {
		key.open = false
	}
	return 0, 0
}

// keyLineEnd returns the end of the line and the start of the next. A line also
// ends at an escaped line break, as in JSON, and before a row of dashes.
func (s *scanner) keyLineEnd(key *keyBlock) (end, next int) {
	limit := key.line + maxKeyLineBytes
	for end = key.line; end < limit; end++ {
		end = s.skip(end, base64Std|dot|colon|underscore, limit-end)
		switch b := s.at(end); {
		case b > '\\':
		case b == '\n':
			key.inline = false
			return end, end + 1
		case b == ' ' && key.inline && s.text[end-1] != ':':
			return end, end + 1
		case b == '\\' && s.at(end+1) == 'n':
			return end, end + 2
		case b == 0, (b == '\\' || b == '<' && s.at(end+1) == 'U') && s.characterMarkLength(end) > 0,
			b == '-' && s.has(end, "----") && (s.at(end+4) == '-' || s.at(end+4) == ' ') && (s.at(end+5) == 'B' || s.at(end+5) == 'E'):
			return end, end
		}
	}
	return end - 1, end
}

// encodedPart finds a line's base64: at its end, before any of the punctuation
// that source code puts there, or else a run that looks the part.
func (s *scanner) encodedPart(lineStart, lineEnd int) (start, end int) {
	end = lineEnd
	for end > lineStart {
		if s.endsWith(end, `\r`) || s.endsWith(end, " +") || s.endsWith(end, `"+`) {
			end = max(lineStart, end-2)
		} else if b := s.text[end-1]; b <= ' ' || b == '"' || b == '\'' || b == '`' || b == ',' || b == ';' || b == '\\' || b == ')' || b == '}' {
			end--
		} else {
			break
		}
	}
	start = end
	for start > lineStart && (base64Std.has(s.text[start-1]) || s.text[start-1] == '\\' && isEscapedSign(s.text[start:end])) {
		start--
	}
	for i := lineStart; i+minKeyLineBytes < start && end-start < fullKeyLineBytes; i++ {
		from := i
		if i = s.skip(i, base64Std, start-i); i-from > minKeyLineBytes && classOf(s.text[from:i])&digit != 0 && looksEncoded(s.text[from:i]) {
			return from, i
		}
	}
	return start, end
}

// isEscapedSign reports whether text, after a backslash, starts with a sign of base64 as JSON may write it.
func isEscapedSign(text []byte) bool {
	return bytes.HasPrefix(text, []byte("/")) || bytes.HasPrefix(text, []byte("u002")) || bytes.HasPrefix(text, []byte("u003"))
}

func unescapedLength(encoded []byte) int {
	if !slices.Contains(encoded, '\\') {
		return len(encoded)
	}
	return len(encoded) - bytes.Count(encoded, []byte(`\/`)) - 5*bytes.Count(encoded, []byte(`\u`))
}

// isKeyHeader recognizes the lines that may stand between BEGIN and the body.
func isKeyHeader(line []byte) bool {
	for {
		name, rest, found := bytes.Cut(line, []byte(": "))
		if !found {
			return false
		}
		for _, header := range [...]string{"Proc-Type", "DEK-Info", "Version", "Comment", "Subject", "Charset"} {
			if len(name) >= len(header) && string(name[len(name)-len(header):]) == header {
				return true
			}
		}
		line = rest
	}
}

// looksEncoded tells a line of a key from a path, a command or an assignment in
// the same alphabet: about two in five of its characters are capitals.
func looksEncoded(line []byte) bool {
	capitals := 0
	for _, b := range line {
		if upper.has(b) {
			capitals++
		}
	}
	return capitals*8 >= len(line) && (alnum | plus | slash).all(bytes.Trim(line, "="))
}

package redaction

import "bytes"

const (
	keyName = "private-key"

	maxKeyLineBytes = 16 << 10
	minKeyLineBytes = 16 // a shorter line may as well be a word
	maxKeyPreamble  = 8  // blank and header lines before the body
)

// A keyBlock is the private key that the scanner is inside. The block is masked
// up to scanner.next, and followed line by line, so it may be of any length.
type keyBlock struct {
	open     bool
	line     int  // where the next line starts
	gutter   int  // width of what stood before the header: a time, a file name
	inline   bool // no real line break yet, so spaces separate the lines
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
	if end := s.skip(count, digit, 3); end > count {
		s.openKey(i, end)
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
	gutter := len(before) - 1 - bytes.LastIndexByte(before, '\n')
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
	if next == lineEnd && s.at(lineEnd) == '-' {
		key.open = false
		footer := s.skipAny(lineEnd, "- ", 6)
		if key.width == 0 || !s.has(footer, "END ") {
			return 0, 0
		}
		if s.quoting {
			return s.encodedPart(lineStart, lineEnd)
		}
		return lineEnd, s.keyLabelEnd(footer + len("END "))
	}
	start, end = s.encodedPart(lineStart, lineEnd)
	width, gutter := end-start, s.text[lineStart:start]
	fits := classOf(gutter)&letter == 0 || len(gutter) <= key.gutter+2
	padded := width > 0 && (s.text[end-1] == '=' || s.text[start] == '=')
	switch {
	case key.width == 0 && (width == 0 && fits || isKeyHeader(s.text[lineStart:lineEnd])):
		key.inline = key.inline && lineEnd-lineStart < maxKeyLineBytes
	case !fits:
		key.open = key.width == 0 && key.inline && key.doubtful > 0
	case width >= minKeyLineBytes && !key.ending, key.width > 0 && (padded || s.quoting && width > 3):
		key.ending = padded || width < key.width-8
		key.width, key.doubtful = width, 0
		return start, end
	case key.width == 0:
		key.open = key.inline && key.doubtful > 0
	case width > 0 && key.ending:
		key.open = false
	case width > 0:
		key.ending = true
	}
	if key.doubtful++; key.doubtful > maxKeyPreamble || next == lineEnd {
		key.open = false
	}
	return 0, 0
}

// keyLineEnd returns the end of the line and the start of the next. A line also
// ends at an escaped line break, as in JSON, and before a row of dashes.
func (s *scanner) keyLineEnd(key *keyBlock) (end, next int) {
	limit := key.line + maxKeyLineBytes
	for end = key.line; end < limit; end++ {
		end = s.skip(end, base64Std, limit-end)
		switch b := s.at(end); {
		case b == '\n':
			key.inline = false
			return end, end + 1
		case b == ' ' && key.inline && s.text[end-1] != ':':
			return end, end + 1
		case b == '\\' && s.at(end+1) == 'n':
			return end, end + 2
		case b == 0, b == '-' && (s.has(end, "-----E") || s.has(end, "-----B") || s.has(end, "---- E") || s.has(end, "---- B")):
			return end, end
		}
	}
	return end - 1, end
}

// encodedPart finds the base64 at the end of a line, before any of the
// punctuation that source code puts there.
func (s *scanner) encodedPart(lineStart, end int) (int, int) {
	for end > lineStart {
		if s.endsWith(end, `\r`) || s.endsWith(end, " +") || s.endsWith(end, `"+`) {
			end = max(lineStart, end-2)
		} else if b := s.text[end-1]; b <= ' ' || b == '"' || b == '\'' || b == '`' || b == ',' || b == ';' || b == '\\' || b == ')' || b == '}' {
			end--
		} else {
			break
		}
	}
	start := end
	for start > lineStart && (base64Std.has(s.text[start-1]) || s.text[start-1] == '\\' && s.text[start] == '/') {
		start--
	}
	return start, end
}

func isKeyHeader(line []byte) bool {
	name, _, found := bytes.Cut(line, []byte(": "))
	if !found {
		return false
	}
	for _, header := range [...]string{"Proc-Type", "DEK-Info", "Version", "Comment", "Subject", "Charset"} {
		if bytes.Contains(line[max(0, len(name)-len(header)):], []byte(header+": ")) {
			return true
		}
	}
	return false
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

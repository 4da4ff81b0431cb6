package redaction

import "bytes"

// A grade is how much a value looks like a credential. The less its place says, the higher the grade it needs.
type grade uint8

const (
	standIn   grade = iota // a placeholder, a fixture, a path or code
	anyWord                // swordfish
	unusual                // hunter2
	generated              // x7Gq2-pL9
	issued                 // the same, of 16 characters or more
	never                  // what no value has
)

func gradeOf(value []byte) grade {
	if isOrdinary(value) || isFixture(value) || isCode(value) || isAddress(value) {
		return standIn
	}
	wording := isWording(value)
	switch {
	case wording && !digit.any(value):
		return anyWord
	case wording || len(value) < ShortSecret || digit.all(value):
		return unusual
	case len(value) < 16:
		return generated
	}
	return issued
}

// isCode recognizes an expression, a pattern or a template where a value would stand.
func isCode(value []byte) bool {
	if opensCode(value) || joinsStrings(value) {
		return true
	}
	operand := bytes.TrimLeft(value, "$@&*!:({[<%")
	end := 0
	for end < len(operand) && (word | dot | hyphen).has(operand[end]) {
		end++
	}
	head, rest, marked := operand[:end], operand[end:], len(operand) < len(value)
	switch {
	case dot.any(head) && lower.has(head[0]) && (!digit.any(value) || bytes.HasPrefix(rest, []byte("("))): // a field or a call
		return true
	case len(head) > 2 && !isWording(head) && !letter.all(head):
		return false
	case len(rest) > 0 && rest[0] == '/' && value[0] == '$': // a path under a variable
		return true
	case len(rest) == 0:
		return !digit.any(head) && (marked || (dot|underscore).any(head)) || dot.any(head) && !digit.has(head[len(head)-1])
	case bytes.HasPrefix(rest, []byte("::")), bytes.HasPrefix(rest, []byte("?.")), len(bytes.Trim(rest, ")]}")) == 0:
		return true
	}
	closed := bytes.ContainsAny(rest, ")]}>") || !digit.any(rest)
	return closed && (oneOf("([<{|>", rest[0]) || marked && oneOf(")]}", rest[0]))
}

// opensCode finds the start of a substitution, a template, a regular expression or a mask.
func opensCode(value []byte) bool {
	for i, b := range value {
		if b != '(' && b != '{' && b != '[' {
			continue
		}
		switch string(value[max(0, i-1) : i+1]) {
		case "$(", "%(", "{{", "#{":
			return true
		}
		for _, start := range [...]string{"[^", "(.*", "(.+", maskOpen} {
			if bytes.HasPrefix(value[i:], []byte(start)) {
				return true
			}
		}
	}
	return false
}

// joinsStrings recognizes what stands between two strings, as in "password=" + word + "&user=".
func joinsStrings(value []byte) bool {
	inner := bytes.Trim(value, ` "'`)
	return len(inner) > 0 && oneOf("+.,&)]%", inner[0]) && oneOf("+.,&([", inner[len(inner)-1]) && (len(inner) < 40 || !base64Std.all(inner))
}

// emulatorKey starts the one key of Azure's storage emulator, which is in its manual and its clients' source.
const emulatorKey = "Eby8vdM02xNOcqFl"

// isFixture recognizes what tests and manuals make up, such as test-token-123.
func isFixture(value []byte) bool {
	if hasSuffixAnyCase(value, "example") && len(value) < 40 || bytes.HasPrefix(value, []byte(emulatorKey)) {
		return true
	}
	stem := bytes.TrimRight(value, "0123456789")
	if len(value)-len(stem) > 3 || len(stem) == 0 || !isPlaceholder(stem) {
		return false
	}
	for text := range wordsOf(stem) {
		if roleOf(text)&pretends != 0 {
			return true
		}
	}
	return false
}

// maskValue masks the text from start to end if it has the grade.
func (s *scanner) maskValue(start, end int, least grade, name string) {
	if end <= start || s.needsMore() {
		return
	}
	value := s.text[start:end]
	// Nobody edits the text of a call by exact match, so there a short password counts too.
	short := s.command && least == anyWord && len(value) < ShortSecret && !isPlaceholder(value) && !isPath(string(value)) && !isCode(value)
	if short || len(value) >= minFoundBytes && gradeOf(value) >= least {
		s.addCredential(start, end, name)
	}
}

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
	switch {
	case isOrdinary(value) || isFixture(value) || isCode(value) || isAddress(value):
		return standIn
	case isWording(value) && !digit.any(value):
		return anyWord
	case isWording(value) || len(value) < ShortSecret || digit.all(value):
		return unusual
	case len(value) < 16:
		return generated
	}
	return issued
}

// isWording reports whether a value is made of words, as names are, with at most a number or two among them.
func isWording(value []byte) bool {
	var letters, words, numbers, digits, consonants int
	var previous class
	for _, b := range value {
		current := classes[b]
		switch {
		case current&digit != 0:
			digits++
			consonants = 0
			if previous&digit == 0 {
				numbers++
			}
		case current&letter != 0:
			letters++
			if previous&letter == 0 || current&upper != 0 && previous&lower != 0 {
				words++
				consonants = 0
			}
			consonants++
			if oneOf("aeiouy", b|caseBit) {
				consonants = 0
			}
		case current&(hyphen|underscore|dot|blank) == 0 && b < 0x80:
			return false
		}
		if consonants > 5 || numbers > 2 {
			return false
		}
		previous = current
	}
	if numbers == 2 {
		return letters >= 4*words && words > 3 && digits <= 5
	}
	return letters >= 3*words && digits <= 6
}

// isCode recognizes an expression or a template where a value would stand.
func isCode(value []byte) bool {
	for _, sign := range [...]string{"$(", "{{", "#{", "%(", maskOpen} {
		if bytes.Contains(value, []byte(sign)) {
			return true
		}
	}
	operand := bytes.TrimLeft(value, "$@&*!:({[<%")
	end := 0
	for end < len(operand) && (word | dot | hyphen).has(operand[end]) {
		end++
	}
	head, rest := operand[:end], operand[end:]
	if len(head) > 2 && !isWording(head) && !letter.all(head) {
		return false
	}
	if len(rest) == 0 {
		return !digit.any(head) && (len(operand) < len(value) || (dot|underscore).any(head)) || dot.any(head) && !digit.has(head[len(head)-1])
	}
	closed := bytes.ContainsAny(rest, ")]}>") || !digit.any(rest)
	return closed && (oneOf("([<{|>", rest[0]) || len(operand) < len(value) && oneOf(")]}", rest[0])) || bytes.HasPrefix(rest, []byte("::")) || bytes.HasPrefix(rest, []byte("?."))
}

// isFixture recognizes what tests and manuals make up, such as test-token-123.
func isFixture(value []byte) bool {
	if hasSuffixAnyCase(value, "example") && len(value) < 40 {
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

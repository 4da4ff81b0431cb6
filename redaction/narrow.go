package redaction

import (
	"bytes"
	"regexp"
	"sync"
)

// Whoever writes a call also chooses what in it has the place of a credential, and may have
// written a .env file to match. So a mask in a call covers only what would tell its reader nothing.

const (
	// shellSyntax is what lets a shell find another word or a command.
	shellSyntax = " \t\r\n;|&()<>$`'\"\\{},"
	// passwordSigns end no name of a program, a file or a host.
	passwordSigns = "!#%^"
)

// addCredential masks what its place shows to be a credential.
func (s *scanner) addCredential(start, end int, name string) {
	if !s.quoting {
		if s.command || s.markEnd(start) == 0 {
			s.add(start, end, byContext, name)
		}
		return
	}
	size := bytes.IndexAny(s.text[start:end], shellSyntax)
	if size < 0 {
		size = end - start
	}
	first := s.text[start : start+size]
	if s.touchesOption(start) && digit.any(first) && (word | hyphen).all(first) {
		s.add(start, start+size, byContext, name)
		start += size
	}
	s.addUnreadable(start, end, byContext, name)
}

// beforeCommand shortens a quoted value in a call to its first word if it reads as shell text.
// Its quotes may not be a pair, as in: grep 'PASSWORD="' a; rm b; echo '"'.
func (s *scanner) beforeCommand(start, end int) int {
	if !s.command || end <= start {
		return end
	}
	value := s.text[start:end]
	if !blank.any(value) || !bytes.ContainsAny(value, ";|&") {
		return end
	}
	return start + bytes.IndexAny(value, shellSyntax)
}

// touchesOption reports whether the value at i is one word with its option, as in
// --password=VALUE and -pVALUE. No program takes such a value for a command.
func (s *scanner) touchesOption(i int) bool {
	start := i
	for start > max(0, i-maxNameBytes) && (nameAlphabet | equals).has(s.text[start-1]) {
		start--
	}
	option := s.text[start:i]
	return string(option) == "-p" || bytes.HasSuffix(option, []byte("=")) && isSecretOption(option[:len(option)-1])
}

// addUnreadable masks the random parts of each word from start to end.
func (s *scanner) addUnreadable(start, end int, kind spanKind, name string) {
	for start < end {
		size := bytes.IndexAny(s.text[start:end], shellSyntax)
		if size < 0 {
			size = end - start
		}
		for _, part := range randomParts(s.text[start : start+size]) {
			s.add(start+part.start, start+part.end, kind, name)
		}
		start += size + 1
	}
}

// A stretch is a part of a text, by positions.
type stretch struct{ start, end int }

// randomParts returns what is left of a word once its names, and the signs around them, are
// taken out. Of those stretches, it keeps the ones that are surely random.
func randomParts(text []byte) (parts []stretch) {
	var current stretch
	random := false
	for start, end := 0, 0; start < len(text); start = end {
		for end < len(text) && alnum.has(text[end]) {
			end++
		}
		piece := text[start:end]
		signed := end < len(text) && oneOf(passwordSigns, text[end])
		for end < len(text) && !alnum.has(text[end]) {
			end++
		}
		switch {
		case len(piece) == 0 && !base64Any.all(text[:end]): // as ./ and ~/
			current.start = end
		case !signed && readsAsName(piece):
			if random {
				parts = append(parts, current)
			}
			current.start, random = end, false
		default:
			current.end = start + len(piece)
			random = random || isRandom(piece) || signed && len(text) >= minFoundBytes
		}
	}
	if random {
		parts = append(parts, stretch{current.start, len(text)})
	}
	return parts
}

// shortName matches rm, yaml2obj and mvnDebug, whose letters need not read as words.
var shortName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z]{2,}([A-Z][a-z]{2,})*|[a-z]{3,}[0-9]{1,3}[a-z]*)$`)
})

// readsAsName recognizes rm, python3 and DeleteBucket.
func readsAsName(piece []byte) bool {
	return len(piece) < 16 && shortName().Match(piece) || len(piece) > 3 && isWording(piece)
}

// isRandom recognizes letters and digits that no program is named by.
func isRandom(piece []byte) bool {
	return len(piece) >= ShortSecret || len(piece) >= 4 && upper.any(piece) && lower.any(piece)
}

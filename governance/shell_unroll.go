package governance

// This file spells out braces and plain for loops, so that allow rules can judge each
// word and each turn. What it cannot spell out stays not literal, and asks.

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxTurns bounds the values of a loop that is judged turn by turn.
const maxTurns = 256

var (
	// plainBraces is a word with one list of alternatives, and nothing quoted.
	plainBraces = lazyRegexp(`^([\w./*=-]{0,100})\{([\w./*-]+(?:,[\w./*-]+){1,31})\}([\w./*-]{0,100})$`)
	// unsplit is text that means the same written in a command as in an unquoted variable.
	unsplit = lazyRegexp(`^[\w./*@+-]+$`)
	// loopName is a variable that means nothing to a shell or, by custom, to a program.
	loopName = lazyRegexp(`^[a-z][a-z0-9]*$`)
)

// turn is the value of a loop's variable. The zero value is outside any loop.
type turn struct{ name, value string }

func bareWord(text string) *syntax.Word {
	return &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: text}}}
}

// spellsOut reports whether an allow rule could decide the part that is being judged.
func (s *script) spellsOut() bool { return s.globs != nil && s.indirect == 0 }

// argument is expand for a word after a command's name.
func (s *script) argument(w *syntax.Word) (words []word) {
	if !s.spellsOut() {
		return expand(w)
	}
	for _, alternative := range s.alternatives(s.filled(w)) {
		words = append(words, expand(alternative)...)
	}
	return words
}

// filled returns w as it is in the turn that is being judged.
func (s *script) filled(w *syntax.Word) *syntax.Word {
	if !s.spellsOut() || s.turn.name == "" {
		return w
	}
	return &syntax.Word{Parts: s.turn.fill(w.Parts, false)}
}

// alternatives returns the words that bash makes of plain braces, or else w alone.
func (s *script) alternatives(w *syntax.Word) (words []*syntax.Word) {
	// A word of several parts has a variable's value in it, which bash puts in after the braces.
	if s.lang != syntax.LangBash || len(w.Parts) != 1 || !strings.Contains(w.Lit(), "{") {
		return []*syntax.Word{w}
	}
	found := plainBraces().FindStringSubmatch(w.Lit())
	if found == nil || !s.afford(len(w.Lit())*strings.Count(found[2], ",")) {
		return []*syntax.Word{w}
	}
	for middle := range strings.SplitSeq(found[2], ",") {
		words = append(words, bareWord(found[1]+middle+found[3]))
	}
	return words
}

// afford reports whether that many more bytes may be judged, and counts them if so.
func (s *script) afford(bytes int) bool {
	if s.spelledBytes+bytes > maxShellBytes {
		return false
	}
	s.spelledBytes += bytes
	return true
}

// fill returns parts with the value in place of each plain $name or ${name}.
func (t turn) fill(parts []syntax.WordPart, quoted bool) []syntax.WordPart {
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			parts[i] = &syntax.DblQuoted{Dollar: part.Dollar, Parts: t.fill(part.Parts, true)}
		case *syntax.ParamExp:
			switch {
			case !t.isPlainly(part):
			case quoted:
				parts[i] = &syntax.SglQuoted{Value: t.value}
			case unsplit().MatchString(t.value):
				parts[i] = &syntax.Lit{Value: t.value}
			}
		}
	}
	return parts
}

// isPlainly reports whether p is the variable with nothing done to it, as its length shows.
func (t turn) isPlainly(p *syntax.ParamExp) bool {
	length := len("${}") + len(t.name)
	if p.Short {
		length = len("$") + len(t.name)
	}
	return p.Param != nil && p.Param.Value == t.name && int(p.End().Offset()-p.Pos().Offset()) == length
}

// unroll judges a loop's body for each of its values, and reports whether it could.
func (s *script) unroll(loop *syntax.ForClause, in dirs) bool {
	list, isList := loop.Loop.(*syntax.WordIter)
	if !isList || loop.Select || !list.InPos.IsValid() || !s.spellsOut() || s.turn.name != "" || len(in) != 1 || in[0] == unknownDir {
		return false
	}
	// The body could assign a variable that a call may set.
	name := list.Name.Value
	if !loopName().MatchString(name) || slices.Contains(s.overrides, name) {
		return false
	}
	values, known := s.loopValues(list.Items, s.physical(in[0]))
	if !known || len(values) == 0 || !s.afford(len(values)*int(loop.End().Offset()-loop.Pos().Offset())) {
		return false
	}
	moves := s.moves
	for _, value := range values {
		s.turn = turn{name, value}
		s.statements(loop.Do, in)
	}
	s.turn = turn{}
	return s.moves == moves
}

// loopValues returns at least the values that a loop's items give in dir.
func (s *script) loopValues(items []*syntax.Word, dir string) (values []string, known bool) {
	for _, item := range items {
		for _, alternative := range s.alternatives(item) {
			more, known := s.itemValues(alternative, dir)
			values = append(values, more...)
			if !known || len(values) > maxTurns {
				return nil, false
			}
		}
	}
	hasControl := func(value string) bool { return strings.ContainsFunc(value, unicode.IsControl) }
	return values, !slices.ContainsFunc(values, hasControl)
}

func (s *script) itemValues(item *syntax.Word, dir string) (values []string, known bool) {
	if text, ok := literal(item); ok {
		return []string{text}, true
	}
	pattern := item.Lit()
	if !unsplit().MatchString(pattern) {
		return nil, false
	}
	s.globs.used = true
	values, known = s.globs.expand(dir, pattern)
	// A glob that matches nothing stays as it is. Shells differ on whether .* matches . and ..
	surelyMatches := func(path string) bool { return !strings.Contains(pattern, ".*") && s.files.Exists(dir+"/"+path) }
	if !slices.ContainsFunc(values, surelyMatches) {
		values = append(slices.Clip(values), pattern)
	}
	return values, known
}

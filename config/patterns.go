package config

import (
	"maps"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/redaction"
)

// maxPatternSize bounds what the patterns compile to, all together.
const maxPatternSize = 50_000

func (v *validator) checkPatterns() {
	total := 0
	for _, name := range slices.Sorted(maps.Keys(v.Patterns)) {
		k, pattern := key("redaction.patterns").named(name), v.Patterns[name]
		if total += patternSize(pattern); total > maxPatternSize {
			v.add(k, "Patterns too large", "With counted repeats written out, the patterns may have %d characters in all. Use fewer, or + in place of a large count.", maxPatternSize)
			return
		}
		if _, err := redaction.New(nil, map[string]string{name: pattern}); err != nil {
			v.add(k, "Invalid pattern", "%v.", err)
		} else if fault := patternFault(pattern); fault != "" {
			v.add(k, "Pattern would not mask what it seems to", "%s", fault)
		}
	}
}

var (
	prefixWildcard = lazy.Regexp(`^[\w-]+[-_=:]\*$`)
	betweenSlashes = lazy.Regexp(`^/(.+/[gim]{1,3}|\^.*/|.*\$/)$`)
)

// patternFault says what to write in place of a valid pattern, or "" if it is sound.
func patternFault(pattern string) string {
	tree, _ := syntax.Parse(pattern, syntax.Perl)
	switch {
	case needsNewline(tree):
		return "It needs a line break, and a match lies within one line. Write a pattern for each line to mask."
	case strings.Contains(pattern, "\b"):
		return `It holds a backspace. For a word's boundary, double the backslash: "\\b".`
	case prefixWildcard().MatchString(pattern):
		return `It is a regular expression, in which * repeats the character before it, so only the prefix would be masked. Write "\\S+" in place of the *.`
	case betweenSlashes().MatchString(pattern):
		return "The slashes would have to stand in the text. Remove them; to ignore letter case, start with (?i)."
	}
	return ""
}

// needsNewline reports whether every match of tree would hold a line break.
func needsNewline(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral:
		return slices.Contains(tree.Rune, '\n')
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(tree.Sub, needsNewline)
	case syntax.OpRepeat:
		return tree.Min > 0 && needsNewline(tree.Sub[0])
	case syntax.OpAlternate:
		return !slices.ContainsFunc(tree.Sub, func(branch *syntax.Regexp) bool { return !needsNewline(branch) })
	default:
		return false
	}
}

func patternSize(pattern string) int {
	if len(pattern) > maxPatternSize {
		return len(pattern)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return len(pattern)
	}
	return max(len(pattern), expandedSize(tree))
}

func expandedSize(tree *syntax.Regexp) int {
	size := 0
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, part := range tree.Sub {
		size += expandedSize(part)
	}
	return max(size, 1) * max(tree.Min, tree.Max, 1)
}

package config

import (
	"maps"
	"regexp/syntax"
	"slices"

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
		}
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

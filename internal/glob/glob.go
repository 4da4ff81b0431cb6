// Package glob matches paths against gitignore-style patterns one name at a
// time, so that a search can leave out the folders in which nothing can match.
package glob

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	anyDepth = "**"
	// maxParts leaves a bit of Matcher.next for the pattern's end.
	maxParts = 60
	// maxGroups bounds the alternatives to try, which multiply with each {a,b}.
	maxGroups = 4
)

// Matcher is a pattern, part of the way along a path.
type Matcher struct {
	parts       []string
	foldersOnly bool
	// next has a bit for each part that the next name may be matched against.
	next uint64
}

// HasWildcard reports whether text is a pattern, and not a plain path.
func HasWildcard(text string) bool {
	_, group, _ := strings.Cut(text, "{")
	return strings.ContainsAny(text, "*?[") || strings.Contains(group, ",") && strings.Contains(group, "}")
}

// Compile reads a pattern that starts at some folder, such as "**/*.yml". One
// that ends in a slash matches only folders. An error says what to write.
func Compile(pattern string) (Matcher, error) {
	pattern, foldersOnly := strings.CutSuffix(pattern, "/")
	parts := strings.Split(pattern, "/")
	if len(parts) > maxParts {
		return Matcher{}, fmt.Errorf("it has over %d names; write ** for some of them", maxParts)
	}
	for _, part := range parts {
		if err := checkPart(part); err != nil {
			return Matcher{}, err
		}
	}
	if parts[len(parts)-1] == anyDepth {
		parts = append(parts, "*") // "a/**" is what lies in a, and not a itself
	}
	m := Matcher{parts: parts, foldersOnly: foldersOnly, next: 1}
	return m.skipAnyDepth(), nil
}

func checkPart(part string) error {
	switch {
	case part == "" || part == "." || part == "..":
		return errors.New(`"//", "." and ".." cannot follow a wildcard; leave them out`)
	case strings.Contains(part, "[:") && strings.Contains(part, ":]"):
		return errors.New("named classes such as [:digit:] are not supported; write a range such as [0-9]")
	case strings.Count(part, "{") > maxGroups:
		return fmt.Errorf("a name has over %d groups in braces; list several patterns", maxGroups)
	case !doublestar.ValidatePattern(part):
		return errors.New(`a bracket or brace is not closed within one name; close it, or write \\ before one that is part of the name`)
	}
	return nil
}

// skipAnyDepth lets each ** stand for no folder at all.
func (m Matcher) skipAnyDepth() Matcher {
	for i, part := range m.parts {
		if part == anyDepth && m.next&(1<<i) != 0 {
			m.next |= 1 << (i + 1)
		}
	}
	return m
}

// Enter returns the matcher one name further along the path.
//
// A part also matches its own text, so "app/[id]" finds a folder of that name.
// As in git, ** does not lead into .git.
func (m Matcher) Enter(name string) Matcher {
	from := m.next
	m.next = 0
	for i, part := range m.parts {
		switch {
		case from&(1<<i) == 0:
		case part == anyDepth:
			if name != ".git" {
				m.next |= 1 << i
			}
		case part == name || doublestar.MatchUnvalidated(part, name):
			m.next |= 1 << (i + 1)
		}
	}
	return m.skipAnyDepth()
}

// Matches reports whether the path so far matches.
func (m Matcher) Matches(isFolder bool) bool {
	return m.next&(1<<len(m.parts)) != 0 && (isFolder || !m.foldersOnly)
}

// MayMatchBelow reports whether a longer path could match.
func (m Matcher) MayMatchBelow() bool { return m.next&^(1<<len(m.parts)) != 0 }

// MayEndIn reports whether a matching path could have this last name.
func (m Matcher) MayEndIn(name string) bool {
	m.next = 1 << (len(m.parts) - 1)
	return m.Enter(name).Matches(true)
}

// MatchesPath reports whether path matches, for a pattern that starts at folder.
func (m Matcher) MatchesPath(folder, path string, isFolder bool) bool {
	rest, err := filepath.Rel(folder, path)
	if err != nil || rest == "." || !filepath.IsLocal(rest) {
		return false
	}
	for name := range strings.SplitSeq(filepath.ToSlash(rest), "/") {
		m = m.Enter(name)
	}
	return m.Matches(isFolder)
}

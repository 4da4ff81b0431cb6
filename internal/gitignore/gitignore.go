// Package gitignore reads and matches the patterns of gitignore(5).
package gitignore

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// List is the patterns of one file, which apply to paths from that file's folder.
type List []pattern

type pattern struct {
	glob string
	// anchored says that glob is for the whole path, and not for its last name.
	anchored    bool
	plain       bool
	foldersOnly bool
	except      bool
}

// Git has no {a,b}, and its "a/**" does not match "a" itself.
var toDoublestar = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

// Parse reads the text of a .gitignore file. Like git, it skips what is malformed.
func Parse(text string) (list List) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if p, ok := parseLine(strings.TrimRight(line, "\r\n")); ok {
			list = append(list, p)
		}
	}
	return list
}

// Valid reports whether line is one well-formed pattern, and not blank or a comment.
func Valid(line string) bool {
	_, ok := parseLine(line)
	return ok && !strings.ContainsAny(line, "\r\n")
}

func parseLine(line string) (p pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	line, p.except = strings.CutPrefix(line, "!")
	line, p.foldersOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.glob = toDoublestar.Replace(strings.TrimPrefix(line, "/"))
	if strings.HasSuffix(p.glob, "/**") {
		p.glob += "/*"
	}
	p.plain = !strings.ContainsAny(p.glob, `*?[\`)
	return p, p.glob != "" && doublestar.ValidatePattern(p.glob)
}

// Match returns the verdict of the last pattern that matches path itself, if one
// does. The caller looks at the folders above path.
func (l List) Match(path string, isFolder bool) (listed, matched bool) {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for _, p := range slices.Backward(l) {
		subject := name
		if p.anchored {
			subject = path
		}
		if (isFolder || !p.foldersOnly) && p.matches(subject) {
			return !p.except, true
		}
	}
	return false, false
}

func (p pattern) matches(subject string) bool {
	if p.plain {
		return p.glob == subject
	}
	return doublestar.MatchUnvalidated(p.glob, subject)
}

package governance

// This file finds the files that a glob might match, so that an allow rule can check
// each. It errs towards more files, since shells and locales differ on ? and [ ].

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// These bound the work on all the globs of one command text.
const (
	maxGlobNames   = 200_000
	maxGlobMatches = 8192
)

// Lister is a Files that can list folders. With one, globs can run unasked.
type Lister interface {
	// List returns the names in a resolved folder, and false if there are more than
	// limit. A folder that cannot be read has none.
	List(dir string, limit int) (names []string, ok bool)
}

// glob is a word that the shell replaces by the files that it matches, if there are any.
type glob struct {
	// typed is the word without its quotes.
	typed string
	// pattern matches at least what the word does, with * as its only wildcard.
	pattern string
	// matches are set once the word has been expanded.
	matches []string
}

// newGlob returns nil for a word that has more to expand than wildcards.
func newGlob(u unquoted) *glob {
	if u.expands || bytes.ContainsAny(u.bare, "{~") {
		return nil
	}
	var pattern []byte
	inBrackets := false
	for i, c := range u.text {
		inBrackets = c != '/' && (inBrackets || u.bare[i] == '[')
		// Some systems match names in another Unicode form.
		if inBrackets || u.bare[i] == '?' || c >= utf8.RuneSelf {
			c = '*'
		}
		if u.bare[i] == '[' && (i == 0 || u.text[i-1] == '/') {
			pattern = append(pattern, mightBeDot)
		}
		pattern = append(pattern, c)
	}
	return &glob{typed: string(u.text), pattern: string(pattern)}
}

// mightBeDot starts a pattern for a name that begins with brackets, which some shells
// let match a leading dot.
const mightBeDot = 0

// globber expands the globs of one command text.
type globber struct {
	files          Files
	lister         Lister
	names, matches int
	known          map[[2]string][]string
	// used says that an allow rule has relied on it.
	used bool
}

// newGlobber returns nil where globs must ask.
func (j *Judge) newGlobber() *globber {
	lister, canList := j.files.(Lister)
	if !canList || j.shell.Approval != AskByRules || isWindowsProgram(j.shell.Executable) {
		return nil
	}
	return &globber{files: j.files, lister: lister, known: map[[2]string][]string{}}
}

// expand returns the paths that pattern might match from dir. It fails if they are too
// many, or if it would have to look outside the root.
func (g *globber) expand(dir, pattern string) (paths []string, ok bool) {
	key := [2]string{dir, pattern}
	if known, ok := g.known[key]; ok {
		return known, true
	}
	paths = []string{""}
	for part := range strings.SplitAfterSeq(pattern, "/") {
		name := strings.TrimSuffix(part, "/")
		slash := part[len(name):]
		var longer []string
		for _, path := range paths {
			names, ok := g.namesIn(dir, path, name)
			g.names += len(path)/64 + 1
			if !ok || g.names > maxGlobNames || len(longer)+len(names)+g.matches > maxGlobMatches {
				return nil, false
			}
			for _, found := range names {
				longer = append(longer, path+found+slash)
			}
		}
		paths = longer
	}
	g.matches += len(paths)
	g.known[key] = paths
	return paths, true
}

// namesIn returns the names in a folder that might fit one part of a pattern.
func (g *globber) namesIn(dir, folder, part string) (names []string, ok bool) {
	resolved, within := g.files.Within(dir, folder+".")
	switch {
	case !g.files.IsDir(resolved):
		return nil, true
	case !isPattern(part):
		return []string{part}, true
	case !within:
		return nil, false
	}
	names, ok = g.lister.List(resolved, maxGlobNames-g.names)
	g.names += len(names)
	part, inBrackets := strings.CutPrefix(part, string(rune(mightBeDot)))
	showsDots := inBrackets || part[0] == '.'
	if showsDots {
		names = append(names, ".", "..")
	}
	return slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' && !showsDots || !MatchID(part, name) }), ok
}

// expanded returns l with what is known of its globs. One that matches nothing is then
// a literal word, and any other has its matches.
func (l *line) expanded() (*line, miss) {
	if !slices.ContainsFunc(l.words, isOpen) {
		return l, miss{}
	}
	known := *l
	known.words = slices.Clone(l.words)
	for i, w := range l.words {
		if !w.open {
			continue
		}
		if w.glob == nil || l.globs == nil || l.dir == unknownDir {
			return nil, miss{problem: "an argument is not literal"}
		}
		matches, ok := l.globs.expand(l.dir, w.glob.pattern)
		switch {
		case !ok:
			return nil, miss{problem: "%s might match too many files, or some outside the root", subject: w.glob.typed}
		case len(matches) == 0:
			known.words[i] = word{text: w.glob.typed}
		case slices.ContainsFunc(matches, mightBeOption), mightBeOption(w.glob.typed):
			return nil, miss{problem: "%s matches a file whose name would be read as an option; start it with ./", subject: w.glob.typed}
		default:
			known.words[i] = word{text: w.glob.typed, open: true, many: true, glob: &glob{matches: matches}}
		}
	}
	return &known, miss{}
}

func mightBeOption(text string) bool { return strings.IndexAny(text, "-+") == 0 }

// checkGlobs asks if the text might change the files that its globs were checked against.
func (s *script) checkGlobs() {
	if s.globs != nil && s.globs.used && (s.mightWrite || len(s.written) > 0) {
		s.ask("a glob stands beside a command that might change which files it matches")
	}
}

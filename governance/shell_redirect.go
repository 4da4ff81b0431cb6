package governance

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirected is what a statement's redirects do.
type redirected struct {
	targets []string
	writes  bool
	// readsFile says that the input is a file.
	readsFile bool
	// input is the text of a here-document.
	input []word
}

var (
	descriptor = lazyRegexp(`^[0-9-]$`)
	delimiter  = lazyRegexp(`^[\w.-]+$`)
)

func (s *script) redirects(list []*syntax.Redirect, in dirs) redirected {
	var result redirected
	for _, r := range list {
		s.inside(r, in)
		// dash reads the 10 of 10>x as an argument.
		if r.N != nil && !descriptor().MatchString(r.N.Value) {
			s.ask("a redirect names a descriptor other than 0 to 9")
			// As in {name}>file, which sets that variable.
			s.variable(word{text: r.N.Value})
		}
		target, ok := literal(s.filled(r.Word))
		switch {
		case r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc:
			result.input = []word{s.hereDocument(r)}
		case !ok:
			s.ask("the target of a redirect is not literal")
			s.values.unsure = s.values.unsure || r.Op == syntax.DplOut
		case r.Op == syntax.WordHdoc:
			result.input = []word{{text: target}}
		case r.Op == syntax.DplIn || r.Op == syntax.DplOut:
			if !descriptor().MatchString(target) {
				s.ask("a redirect duplicates " + show(target) + ", which is no descriptor")
				// bash expands such a word a second time.
				s.checkQuoted(target)
			}
		case target != "/dev/null":
			result.targets = append(result.targets, target)
			result.writes = result.writes || r.Op != syntax.RdrIn
			result.readsFile = result.readsFile || r.Op == syntax.RdrIn && r.N == nil && !isStream(word{text: target})
			s.redirectTo(target, r.Op != syntax.RdrIn, in)
		}
	}
	return result
}

func (s *script) redirectTo(target string, writes bool, in dirs) {
	for _, dir := range in {
		file, within := s.files.Within(s.physical(dir), target)
		if !within || dir == unknownDir {
			s.ask("the redirect to " + show(target) + " might leave the root")
		} else if writes {
			s.written[file] = true
			// Even git status runs what is written there.
			if strings.Contains(strings.ToLower(filepath.ToSlash(file))+"/", "/.git/") {
				s.ask("the redirect to " + show(target) + " rewrites git's own files")
			} else if s.files.IsOwn(file) {
				s.ask("the redirect to " + show(target) + " rewrites the policy or its state")
			}
		}
	}
}

func (s *script) hereDocument(r *syntax.Redirect) word {
	end := unquote(r.Word)
	if end.expands || !delimiter().Match(end.text) {
		s.cannotSee("a here-document's delimiter is not a plain word")
	}
	if r.Hdoc == nil {
		return word{}
	}
	if !s.tooDeep && endsEarly(r.Hdoc, string(end.text), s.depth > 1) {
		s.cannotSee("shells differ on where a here-document ends")
	}
	text := r.Hdoc.Lit()
	quoted := slices.Contains(end.bare, 0)
	if text == "" || !quoted && strings.ContainsAny(text, "$`\\") {
		s.ask("a here-document is not literal; quote its delimiter")
		return anyWords
	}
	return word{text: text}
}

// endsEarly reports whether a line of body would end it in bash, which looks
// for the delimiter before it parses, and within a substitution accepts the
// closing bracket after it.
func endsEarly(body *syntax.Word, delimiter string, nested bool) bool {
	var source strings.Builder
	if err := syntax.NewPrinter().Print(&source, body); err != nil {
		return true
	}
	for line := range strings.Lines(source.String()) {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(line, "\t"), delimiter); ok && (rest == "\n" || nested && strings.ContainsAny(rest, ")`")) {
			return true
		}
	}
	return false
}

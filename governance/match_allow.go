package governance

import (
	"path/filepath"
	"slices"
	"strings"
)

const (
	// unknownDir stands for a working folder that cannot be told in advance.
	unknownDir = ""
	// maxDirs bounds the folders that one command is judged from.
	maxDirs = 16
	// maxCluster bounds the letters of an unlisted cluster, any of which might
	// have a path attached.
	maxCluster = 32
)

// line is one command line being judged.
type line struct {
	// name is the program as it was called, if that is known.
	name  string
	words []word
	dir   string
	files Files
	// globs is nil if no allow rule may accept one.
	globs *globber
	// places remembers answers, since many rules may ask about one path.
	places map[[2]string]place
}

// start returns a program's name with the first count of the words.
func (l *line) start(name string, count int) string {
	for _, w := range l.words[:count] {
		name += " " + w.text
	}
	return name
}

type place struct {
	resolved string
	within   bool
}

func (l *line) locate(dir, path string) place {
	key := [2]string{dir, path}
	p, known := l.places[key]
	if known {
		return p
	}
	// Some programs expand a tilde or fetch a URL themselves.
	if !strings.HasPrefix(path, "~") && !strings.Contains(path, "://") && (dir != unknownDir || filepath.IsAbs(path)) {
		p.resolved, p.within = l.files.Within(dir, path)
	}
	if l.places == nil {
		l.places = map[[2]string]place{}
	}
	l.places[key] = p
	return p
}

// miss says why an allow rule does not match. The zero value is a match.
type miss struct {
	rule *rule
	// at is how many words were understood.
	at int
	// problem is a sentence in which %s stands for subject.
	problem, subject string
	// unlisted says that no allow rule has the subcommand, which ends with the word after those understood.
	unlisted bool
}

func (m miss) String() string { return strings.Replace(m.problem, "%s", show(m.subject), 1) }

// scan is an allow rule's progress along a line.
type scan struct {
	*line
	at int
	// paths must lie under the root. Those of options may also be folders that
	// the program enters, as with git -C.
	optionPaths, paths []string
	// noPattern says that even a search's first operand might be a path.
	noPattern bool
	// startsWithGlob says that the first operand is one.
	startsWithGlob bool
	program        *program
	// seen are the options so far, and late says that an operand has come.
	seen []sighting
	late bool
}

func (s *scan) miss(problem, subject string) miss {
	return miss{at: s.at, problem: problem, subject: subject}
}

// permission returns an allow rule that wholly understands l, by preference one
// that accepts an untrusted driver, or else the miss that got furthest.
func (p *program) permission(l *line) (allowed *rule, nearest miss) {
	if len(p.Rules) == 0 {
		return nil, miss{}
	}
	l, unknown := l.expanded()
	if l == nil {
		return nil, unknown
	}
	start := scan{line: l, program: p}
	for start.at < len(l.words) && isOption(l.words[start.at].text) {
		r := p.leading.read(l.words[start.at].text)
		if r.option == nil {
			break
		}
		if m := start.take(r); m.problem != "" {
			return nil, m
		}
	}
	// Each rule appends to a copy of its own.
	start.optionPaths, start.seen = slices.Clip(start.optionPaths), slices.Clip(start.seen)
	var found permit
	found.visit(&p.rules, start)
	return found.allowed, found.nearest
}

// permit is the search for an allow rule.
type permit struct {
	allowed *rule
	nearest miss
}

// visit tries n's rules, then each subcommand that the next word surely is.
func (p *permit) visit(n *node, s scan) {
	for _, r := range n.candidates(s.words[s.at:]) {
		if p.allowed != nil && (p.allowed.AllowUntrusted || !r.AllowUntrusted) {
			continue
		}
		if m := r.understand(s); m.problem == "" {
			p.allowed = r
		} else if p.nearest.rule == nil || m.at > p.nearest.at {
			p.nearest, p.nearest.rule = m, r
		}
	}
	if s.at == len(s.words) || len(n.children) == 0 {
		return
	}
	next := s.words[s.at]
	children := n.childrenNamed(next)
	switch {
	case len(children) > 0 || p.nearest.rule != nil:
	case isOption(next.text):
		p.nearest = s.miss("the option %s may not stand before a subcommand", optionName(next.text))
	default:
		p.nearest = miss{at: s.at, unlisted: true}
	}
	s.at++
	for _, child := range children {
		p.visit(child, s)
	}
}

// childrenNamed returns the subcommands of n that w surely is.
func (n *node) childrenNamed(w word) (found []*node) {
	if w.open {
		return nil
	}
	if child := n.children[w.text]; child != nil && !isPattern(w.text) {
		found = append(found, child)
	}
	for _, pattern := range n.patterns {
		if strings.IndexAny(w.text, "-+") != 0 && w.text != "" && surelyFits([]string{pattern}, w.text) {
			found = append(found, n.children[pattern])
		}
	}
	return found
}

// candidates narrows n's allow rules down to those that might accept the first
// option in rest. If none does, it returns one that can say so.
func (n *node) candidates(rest []word) []*rule {
	at := slices.IndexFunc(rest, func(w word) bool { return isOption(w.text) })
	if len(n.allow) < 2 || at < 0 || rest[at].text == "--" {
		return n.allow
	}
	text := rest[at].text
	found := slices.Concat(n.listing[optionName(text)], n.listing[text[:2]], n.listing[numberOption], n.listing[anyOption])
	if len(found) == 0 {
		return n.allow[:1]
	}
	slices.SortFunc(found, func(a, b *rule) int { return a.index - b.index })
	return slices.Compact(found)
}

func optionName(text string) string {
	name, _, _ := strings.Cut(text, "=")
	return name
}

// understand reads the words after the subcommand.
func (r *rule) understand(s scan) miss {
	var operands []string
	ended := false
	// find reads options after "--", and git stash list hands them to git log.
	passesOn := r.options.words || len(r.Subcommands) > 0
	for s.at < len(s.words) {
		text := s.words[s.at].text
		switch {
		case text == "--" && !ended:
			ended = true
			s.at++
		case isOption(text) && (!ended || passesOn && r.options.any):
			s.late = len(operands) > 0 || ended
			if m := r.readOption(&s); m.problem != "" {
				return m
			}
		case isOption(text) && passesOn:
			return s.miss(`%s might be read as an option even after "--"`, optionName(text))
		case s.words[s.at].open:
			s.startsWithGlob = s.startsWithGlob || len(operands) == 0
			operands = append(append(operands, text), s.words[s.at].glob.matches...)
			if !r.Operands.ArePaths() || len(operands) > r.maxOperands {
				return s.miss("it takes no glob such as %s", text)
			}
			s.at++
		case len(operands) == r.maxOperands:
			return s.miss("the operand %s is one too many", text)
		default:
			operands = append(operands, text)
			s.at++
		}
	}
	return r.checkOperands(&s, operands)
}

// checkOperands checks all that a rule has read of a line.
func (r *rule) checkOperands(s *scan, operands []string) (m miss) {
	if r.Operands == SearchOperands && !s.noPattern && len(operands) > 0 {
		operands = operands[1:]
	}
	if r.Operands == ScriptOperands {
		operands, m = s.checkScripts(operands)
	}
	if m.problem != "" {
		return m
	}
	for _, operand := range operands {
		if len(r.OperandPatterns) > 0 && !surelyFits(r.OperandPatterns, operand) {
			return s.miss("it does not accept the operand %s", operand)
		}
	}
	if m := r.checkOptions(s); m.problem != "" {
		return m
	}
	if r.Operands.ArePaths() {
		s.paths = append(s.paths, operands...)
	}
	return s.checkPaths(r.Operands == FileOperands)
}

// patternOptions give a search its pattern, or make it do without one.
var patternOptions = []option{{name: "-e"}, {name: "-f"}, {name: "--regexp"}, {name: "--file"}, {name: "--files"}}

func (r *rule) readOption(s *scan) miss {
	text := s.words[s.at].text
	spelled, _ := spell(word{text: text})
	found := r.options.read(text)
	// An unlisted option might take the first operand as its value.
	s.noPattern = s.noPattern || found.option == nil || slices.ContainsFunc(patternOptions, func(o option) bool { return o.mightBe(spelled) })
	if found.option != nil {
		m := s.take(found)
		// To a BSD program, all that follows an operand is an operand.
		if m.problem == "" && found.pending && s.late && r.Operands.ArePaths() {
			s.paths = append(s.paths, s.words[s.at-1].text)
		}
		return m
	}
	if !r.options.any {
		return s.miss("it does not list the option %s in that form", optionName(text))
	}
	if slices.ContainsFunc(r.options.list, func(o option) bool { return o.path && o.mightBe(spelled) }) {
		return s.miss("the option %s might name a path; spell it out by itself", optionName(text))
	}
	if r.Operands.ArePaths() {
		// An unlisted option might carry a path, behind = or behind any letter.
		if _, value, ok := strings.Cut(text, "="); ok {
			s.paths = append(s.paths, value)
		}
		for i := 2; !spelled.long && i < len(text) && i <= len(spelled.name)+1; i++ {
			if i > maxCluster {
				return s.miss("the option %s is too long to understand", optionName(text))
			}
			s.paths = append(s.paths, text[i:])
		}
	}
	s.at++
	return miss{}
}

// Were a rule wrong that a letter takes a value, the program would read on: in
// -n-output=x a long option, and in -nS../x a letter with a path.
var (
	hidesOption = lazyRegexp(`^[A-Za-z]*-\D`)
	hidesPath   = lazyRegexp(`^[A-Za-z].*[/\\]`)
)

// take moves past an option that was understood, and its value.
func (s *scan) take(r reading) miss {
	text := s.words[s.at].text
	if r.pending {
		if s.at+1 == len(s.words) {
			return s.miss("the option %s lacks its value", r.option.name)
		}
		if s.words[s.at+1].open {
			return s.miss("the value of %s is a glob; put it in quotes", r.option.name)
		}
		// If the program takes the value as optional, this is another option.
		if r.value = s.words[s.at+1].text; isOption(r.value) && !isNumber(r.value[1:]) {
			return s.miss("the value of %s looks like an option; attach it to a long option with =", r.option.name)
		}
		s.at++
	} else if len(r.option.name) == 2 && (hidesOption().MatchString(r.value) || !r.option.path && hidesPath().MatchString(r.value)) {
		return s.miss("what is attached to %s might be read as more options; give it separately, or to a long option", r.option.name)
	}
	s.at++
	s.note(r, text)
	if r.option.path {
		s.optionPaths = append(s.optionPaths, r.value)
		// In -o=x, some programs take the = as part of the value.
		if !r.pending && len(r.option.name) == 2 && strings.Contains(text, "=") {
			s.optionPaths = append(s.optionPaths, "="+r.value, strings.TrimPrefix(r.value, "="))
		}
	}
	return miss{}
}

// note adds an option that was written as text to those seen, with any before it in a cluster.
func (s *scan) note(r reading, text string) {
	late := s.late && !s.program.permutes
	if name := r.option.name; len(name) == 2 {
		before, _, _ := strings.Cut(text[1:], name[1:])
		for _, letter := range before {
			s.seen = append(s.seen, sighting{name: "-" + string(letter), late: late})
		}
	}
	s.seen = append(s.seen, sighting{r.option.name, r.value, late})
}

// checkPaths checks each path from every folder that the program might be in.
func (s *scan) checkPaths(onlyFiles bool) miss {
	const outside = "the path %s is not under the root"
	dirs := []string{s.dir}
	for _, path := range s.optionPaths {
		for _, dir := range dirs {
			p := s.locate(dir, path)
			if !p.within {
				return s.miss(outside, path)
			}
			if !slices.Contains(dirs, p.resolved) && s.files.IsDir(p.resolved) {
				dirs = append(dirs, p.resolved)
			}
		}
		if len(dirs) > maxDirs {
			return s.miss("the options name too many folders", "")
		}
	}
	// Git looks for a repository around its folder.
	if s.program.isGit && slices.ContainsFunc(dirs, s.inBareRepository) {
		return s.miss("git would work in a bare repository, whose settings can make it run any program", "")
	}
	paths := s.paths
	// The program may enter a folder before it opens a file named earlier.
	if len(s.optionPaths) > 1 {
		paths = slices.Concat(s.optionPaths, paths)
	}
	for _, path := range paths {
		for _, dir := range dirs {
			if p := s.locate(dir, path); !p.within {
				return s.miss(outside, path)
			} else if onlyFiles && s.files.IsDir(p.resolved) {
				return s.miss("the path %s is a folder", path)
			}
		}
	}
	return miss{}
}

// inBareRepository reports whether dir, or a folder between it and the root,
// might be a repository to git. Unlike a .git folder, such a one can come with
// a checkout, and only git 2.38 and later can be told to pass it over.
func (l *line) inBareRepository(dir string) bool {
	for ; dir != unknownDir && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		has := func(name string) bool { return l.files.Exists(filepath.Join(dir, name)) }
		if has("HEAD") && (has("objects") || has("commondir")) {
			return l.locate(dir, "..").within
		}
	}
	return false
}

package governance

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// harmless are the builtins that need no entry.
var harmless = []string{"cd", "echo", "pwd", "true", "false"}

// builtins are the names that dash, ash or bash runs itself, whatever PATH holds.
var builtins = strings.Fields(`. : [ [[ alias bg bind break builtin caller cd chdir command compgen complete
	compopt continue coproc declare dirs disown echo enable eval exec exit export false fc fg getopts hash help
	history jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return set shift
	shopt source suspend test time times trap true type typeset ulimit umask unalias unset wait`)

var shells = []string{"sh", "ash", "dash", "bash", "rbash", "ksh", "mksh", "zsh"}

func (s *script) call(call *syntax.CallExpr, r redirected, in dirs) outcome {
	s.inside(call, in)
	for _, assign := range call.Assigns {
		s.assignment(assign)
	}
	var words []word
	for i, arg := range call.Args {
		if i == 0 {
			words = expand(arg)
		} else {
			words = append(words, s.argument(arg)...)
		}
	}
	if len(words) == 0 {
		s.shellUses(nil, r, in)
		return stay(in)
	}
	out := s.command(words, r, in)
	// The parser takes the options of bash's time, but for one -p, for a command.
	if isOption(words[0].text) {
		words = slices.Concat([]word{{text: "time"}}, words)
	}
	if _, ok := wrappers[programName(words[0].text)]; ok {
		out = stay(out.either().or(s.unwrap(words, r, in)))
	}
	return out
}

func (s *script) assignment(a *syntax.Assign) {
	plain := !a.Append && a.Index == nil && a.Array == nil
	value := ""
	if plain && a.Value != nil {
		value, plain = literal(a.Value)
	}
	switch name := a.Name.Value; {
	case plain && IsInert(name, value) && slices.Contains(s.overrides, AnyVariable):
	case !slices.Contains(s.overrides, name):
		s.ask("the variable " + show(name) + " is not one that a call may set")
	case SteersShell(name):
		s.ask("the variable " + show(name) + " changes how the shell reads commands")
	case !plain:
		s.ask("the value of " + show(name) + " is not literal")
	}
}

// command judges a program or builtin, and any text that it runs.
func (s *script) command(words []word, r redirected, in dirs) outcome {
	name, arguments := words[0].text, words[1:]
	if words[0].open {
		s.cannotSee("a command's name is not literal")
		s.shellUses(arguments, r, in)
		return stay(in)
	}
	for _, dir := range in {
		l := &line{name: name, words: arguments, dir: s.physical(dir), files: s.files}
		if s.indirect == 0 {
			l.globs = s.globs
		}
		s.program(name, l, r)
	}
	s.builtin(name, arguments)
	switch {
	case name == "cd" || name == "chdir":
		return s.cd(arguments, in)
	case name == "eval":
		return s.nested(arguments, s.lang, in)
	case name == "trap" && len(arguments) > 1:
		// The words after the text name signals.
		text := arguments[:1]
		if text[0].mightBe("--") {
			text = arguments[:2]
		}
		s.nested(text, s.lang, lost)
	case slices.Contains([]string{".", "source", "pushd", "popd"}, name):
		if slices.ContainsFunc(arguments, isStream) {
			s.textOnInput(r, in)
		}
		s.moves++
		return stay(in.or(lost))
	default:
		s.runsOthers(programName(name), arguments, r, in)
	}
	return stay(in)
}

// runsOthers judges the commands among the arguments of a program that is no wrapper.
func (s *script) runsOthers(program string, arguments []word, r redirected, in dirs) {
	switch {
	case program == "find":
		s.findActions(arguments)
	case slices.Contains(shells, program):
		s.innerShell(arguments, r, in)
	default:
		s.handOver(append(handovers(program, arguments), s.module(program, arguments)...), r)
	}
}

// program applies the allowlist to one name in one folder.
func (s *script) program(name string, l *line, r redirected) {
	builtin := slices.Contains(builtins, name)
	found := Use{Entry: -1}
	if !builtin {
		found = s.lookup(l.dir, name)
	}
	found.Dir, found.Arguments = l.dir, fileNames(l.words, r)
	s.use(found)

	var own Verdict
	if found.Entry >= 0 {
		own = s.programs[found.Entry].judge(l)
	}
	s.checkWords(name, l, own)
	s.mightWrite = s.mightWrite || !builtin && !own.isByAllowRule()
	if found.Entry >= 0 {
		s.record(own)
		if h, hinders := hurdleOf(found, filepath.Base(name), l, own); hinders {
			s.hinder(h)
		}
		s.noteAsk(found, name, l, own)
	}
	// An entry's denies also hold for a builtin or another file of its name, and for its file by another name.
	for _, entry := range s.namesakesOf(name, found) {
		v := s.programs[entry].judge(l)
		if v.Decision != Deny && found.Entry >= 0 && !s.programs[found.Entry].IsAny() {
			continue
		}
		counts := slices.Contains(harmless, name) || (v.Decision == Ask && found.Entry >= 0)
		if v.Decision == Deny || counts {
			s.record(v)
		}
		if counts {
			s.hinderBy(entry, v)
		}
		s.noteAsk(Use{Entry: entry}, name, l, v)
	}
	// A rule vouches for arguments, not for a file that the shell writes beside them.
	if r.writes && (own.Rule != "" || !own.AllowUntrusted) {
		s.needTrust()
	}
	switch {
	case found.Entry >= 0 || slices.Contains(harmless, name) || onlyStops(name, l.words):
	case builtin:
		if !s.judgeAsProgram(name, l) {
			s.ask(show(name) + " is built into the shell, so no rule covers it")
		}
	default:
		s.noteQuestion("what the shell would run for " + show(name) + " is not on the allowlist")
		h, _ := hurdleOf(found, filepath.Base(name), l, Verdict{Decision: Ask, singledOut: found.File == ""})
		s.hinder(h)
	}
}

// namesakesOf is namesakes, with one look at the disk for each program of the text.
func (s *script) namesakesOf(name string, use Use) []int {
	if slices.Contains(builtins, name) {
		return s.named[name]
	}
	key := [2]string{name, use.File}
	entries, known := s.aliases[key]
	if !known {
		entries = s.namesakes(name, use)
		s.aliases[key] = entries
	}
	return entries
}

// checkWords asks about arguments that are not literal, but for globs that an allow rule has checked.
func (s *script) checkWords(name string, l *line, own Verdict) {
	isUnknown := func(w word) bool { return w.open && w.glob == nil }
	switch {
	case !slices.ContainsFunc(l.words, isOpen):
	case own.isByAllowRule() && l.globs != nil:
		l.globs.used = true
	case own.Decision == Ask && l.globs != nil && !slices.ContainsFunc(l.words, isUnknown):
		s.hinder(fixedHurdle) // Its verdict says why.
	default:
		s.ask("an argument of " + show(name) + " is not literal: it holds a variable, substitution, glob, braces or tilde")
	}
}

func (v Verdict) isByAllowRule() bool { return v.Decision == Allow && v.Rule != "" }

// noteAsk keeps an entry's verdict if it asks for what the text spells out, and
// not just for what an expansion might become.
func (s *script) noteAsk(use Use, name string, l *line, v Verdict) {
	if v.Decision != Ask {
		return
	}
	spelled := &line{words: slices.Clone(l.words), dir: l.dir, files: l.files}
	for i, w := range spelled.words {
		if w.open {
			spelled.words[i] = word{text: w.text + "_"}
		}
	}
	asWritten := s.programs[use.Entry].judge(spelled)
	if asWritten.Decision == Allow {
		return
	}
	// A command that is allowed by name is that program, run by the shell itself.
	v.singledOut = v.singledOut || s.indirect > 0 || use.File == ""
	h, _ := hurdleOf(use, filepath.Base(name), l, v)
	s.entryHurdles = withHurdle(s.entryHurdles, h)
	if s.askedByEntry.Decision == "" {
		s.askedByEntry = v
	}
	if asWritten.Rule == "" {
		return
	}
	s.hurdles = withHurdle(s.hurdles, h)
	if s.askedByRule.Decision == "" {
		s.askedByRule = v
	}
}

func (s *script) lookup(dir, name string) Use {
	if dir == unknownDir && !filepath.IsAbs(name) {
		s.ask("the working folder cannot be told")
		dir = s.start
	}
	key := [2]string{dir, name}
	found, ok := s.found[key]
	if !ok {
		found.Entry, found.File = s.files.Lookup(dir, name, s.path)
		s.found[key] = found
	}
	return found
}

func fileNames(words []word, r redirected) []string {
	var names []string
	for _, w := range words {
		if !w.open {
			names = append(names, w.text)
		}
	}
	return append(names, r.targets...)
}

// shellUses notes the files of a statement that has no known program.
func (s *script) shellUses(words []word, r redirected, in dirs) {
	if r.writes {
		s.needTrust()
	}
	if names := fileNames(words, r); len(names) > 0 {
		for _, dir := range in {
			s.use(Use{-1, "", s.physical(dir), names})
		}
	}
}

// withPlaceholders returns words with each mark standing for any text.
func withPlaceholders(words []word, mark string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		if before, _, ok := strings.Cut(w.text, mark); ok && !isOption(w.text) && !strings.Contains(w.text, " ") {
			words[i] = word{text: before, open: true, many: w.many}
		}
	}
	return words
}

// findActions judges the commands that find runs.
func (s *script) findActions(words []word) {
	if !s.enter() {
		return
	}
	s.indirect++
	defer func() { s.indirect--; s.leave() }()
	for {
		start := slices.IndexFunc(words, func(w word) bool { return strings.HasPrefix(w.text, "-exec") || strings.HasPrefix(w.text, "-ok") })
		if start < 0 || start == len(words)-1 {
			return
		}
		words = words[start+1:]
		end := 1
		for end < len(words) && words[end].text != ";" && words[end].text != "+" {
			end++
		}
		if !s.spend(words[:end]) {
			return
		}
		s.commandOrWrapper(withPlaceholders(words[:end], "{}"), redirected{})
		words = words[end:]
	}
}

// innerShell judges the text of sh -c, or what a shell reads from its input.
func (s *script) innerShell(arguments []word, r redirected, in dirs) {
	var short strings.Builder
	at := 0
	for ; at < len(arguments) && strings.IndexAny(arguments[at].text, "-+") == 0; at++ {
		switch option := arguments[at].text; {
		case option == "--version" || option == "--help":
			return
		case option == "--rcfile" || option == "--init-file":
			at++
		case !strings.HasPrefix(option, "--"):
			short.WriteString(option)
			// Each o takes a name, as in -o pipefail.
			at += strings.Count(strings.ToLower(option), "o")
		}
	}
	at = min(at, len(arguments))
	letters, options, operands := short.String(), arguments[:at], arguments[at:]
	s.shellOptions(options)
	mightBeOption := len(operands) > 0 && operands[0].mightBe("-c") && (len(operands) > 1 || operands[0].many)
	if strings.Contains(letters, "i") || slices.ContainsFunc(options, isOpen) || mightBeOption {
		s.cannotSee("a shell's options might make it run other text")
	}
	switch {
	case strings.Contains(letters, "c") && len(operands) > 0:
		s.nested(operands[:1], syntax.LangBash, in)
	case len(operands) == 0, strings.Contains(letters, "s"), isStream(operands[0]):
		s.textOnInput(r, in)
	default:
		// A script may pass its input on to a shell.
		s.nested(r.input, syntax.LangBash, in)
	}
}

// isStream reports whether w names a pipe or a descriptor, and so no script file.
func isStream(w word) bool {
	name := path.Clean(w.text)
	return name != "/dev/null" && (strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/"))
}

// textOnInput judges the commands that a shell reads from a descriptor.
func (s *script) textOnInput(r redirected, in dirs) {
	if r.input == nil && !r.readsFile {
		s.cannotSee("a shell reads its commands from a pipe")
	}
	s.nested(r.input, syntax.LangBash, in)
}

// nested judges words that are joined and run as command text.
func (s *script) nested(words []word, lang syntax.LangVariant, in dirs) outcome {
	if len(words) > 0 && words[0].text == "--" {
		words = words[1:]
	}
	if slices.ContainsFunc(words, isOpen) {
		s.cannotSee("text that is run as a command is not literal")
		return stay(in.or(lost))
	}
	if !s.spend(words) {
		return stay(in.or(lost))
	}
	outer := s.lang
	s.indirect, s.lang = s.indirect+1, lang
	defer func() { s.indirect, s.lang = s.indirect-1, outer }()
	text := strings.Join(fileNames(words, redirected{}), " ")
	s.checkText(text)
	statements, err := parseShell(text, lang)
	if err != nil {
		s.tooDeep = s.tooDeep || errors.Is(err, errTooDeep)
		s.cannotSee("text that is run as a command does not parse")
	}
	return s.statements(statements, in)
}

// spend reports whether words may be read once more, which keeps the work on
// commands within commands in proportion to the text.
func (s *script) spend(words []word) bool {
	for i := 0; i < len(words) && s.nestedBytes >= 0; i++ {
		s.nestedBytes -= len(words[i].text) + 1
	}
	if s.nestedBytes < 0 {
		s.cannotSee("too much text is run by other commands")
	}
	return s.nestedBytes >= 0
}

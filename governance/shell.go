package governance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	gateShell = "shell.approval"
	// maxTrace bounds the commands that a trace lists before the deciding step.
	maxTrace = 8
)

// Use is a simple command in command text.
type Use struct {
	// Entry is the allowlist entry for File, or -1.
	Entry int
	// File is the program. It is empty where the shell itself opens the files
	// in Arguments, as for a builtin or a redirect on a group.
	File, Dir string
	// Arguments are the literal ones, and the targets of redirects.
	Arguments []string
}

// Shell judges command text that starts in dir. path is the PATH that the shell
// will have, and overrides are the request's. The error is for text past the
// limits of size or nesting.
func (j *Judge) Shell(command, dir string, path []string, overrides map[string]string) (Verdict, []Use, error) {
	if len(command) > maxShellBytes {
		return Verdict{}, nil, errTooLong
	}
	s := j.newScript(dir, path)
	s.globs = j.newGlobber()
	name := programName(j.shell.Executable)
	languages, exact := dialects(name)
	if !exact {
		s.ask("commands for " + name + " cannot be judged by rules")
	}
	if len(languages) == 0 {
		s.cannotSee("commands for " + name + " are not parsed")
	}
	if len(languages) > 0 && isWindowsProgram(j.shell.Executable) {
		if change := changedByMSYS(command); change != "" {
			s.unparsed = "on Windows, Git's bash " + change
		}
	}
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		// What a request's PATH does is known from path.
		if key != "PATH" && SteersShell(key) {
			s.ask("the variable " + show(key) + " changes how the shell reads commands")
		}
		s.assignText(key, word{text: overrides[key]})
	}
	for _, s.lang = range languages {
		s.checkText(command)
		statements, err := parseShell(command, s.lang)
		s.statements(statements, dirs{dir})
		if s.tooDeep || errors.Is(err, errTooDeep) {
			return Verdict{}, nil, errTooDeep
		}
		if err != nil && s.unparsed == "" {
			s.unparsed = fmt.Sprintf("the command does not parse as %s: %v", s.lang, err)
		}
	}
	s.checkValues()
	s.checkGlobs()
	for _, use := range s.uses {
		if s.written[use.File] {
			s.ask("a redirect rewrites the program " + show(use.File))
		}
	}
	return s.verdict(), s.uses, nil
}

func (j *Judge) newScript(dir string, path []string) *script {
	return &script{Judge: j, start: dir, path: path, nestedBytes: 2 * maxShellBytes, values: values{sources: map[string][]string{}},
		found: map[[2]string]Use{}, aliases: map[[2]string][]int{}, used: map[string]bool{}, written: map[string]bool{}}
}

// dialects returns the ways in which a shell might read text, and whether it
// surely reads it in one of them.
func dialects(shell string) (languages []syntax.LangVariant, exact bool) {
	// sh is dash on some systems and bash on others, so both readings must pass.
	both := []syntax.LangVariant{syntax.LangPOSIX, syntax.LangBash}
	switch shell {
	case "bash":
		return both[1:], true
	case "dash":
		return both[:1], true
	case "", "sh", "ash":
		return both, true
	case "cmd", "powershell", "pwsh":
		return nil, false
	default:
		return both[1:], false
	}
}

// script is the judging of one command text.
type script struct {
	*Judge
	start string
	path  []string
	lang  syntax.LangVariant

	depth   int
	tooDeep bool
	// nestedBytes is how much more text for eval or sh -c will be parsed.
	nestedBytes int
	// indirect is above zero within what another command runs. Only denies
	// count there: the outer command's own rules say whether it may run others.
	indirect int
	// reread is above zero within backquotes, ${...} and arithmetic, where
	// single quotes may not quote.
	reread int
	// moves counts the commands that may change the working folder.
	moves int
	// repeating says that a loop is being judged again. Loops within it are then
	// judged once, or nesting would double the work at each level.
	repeating bool
	// turn is that of the loop being unrolled. spelledBytes is the text that loops and braces have added.
	turn         turn
	spelledBytes int

	found   map[[2]string]Use
	aliases map[[2]string][]int
	used    map[string]bool
	written map[string]bool
	uses    []Use
	values  values
	globs   *globber
	// mightWrite says that a program runs for which no allow rule vouches.
	mightWrite bool

	denied, asked Verdict
	// askedByEntry is the first ask that an entry spells out. It holds even under AskNever.
	askedByEntry Verdict
	// askedByRule is the first of those that a rule gave. It holds within other commands too.
	askedByRule Verdict
	// hurdles are those of the text by rules, and entryHurdles those that hold under AskNever.
	hurdles, entryHurdles []Hurdle
	allowed               []Verdict
	// unparsed asks in every mode; unseen does if the policy denies anything.
	unparsed, unseen string
	// trustedOnly says that something does not accept an untrusted driver.
	trustedOnly bool
}

// record notes the verdict on one part of the text.
func (s *script) record(v Verdict) {
	switch {
	case v.Decision == Deny && s.denied.Decision == "":
		s.denied = v
	case s.indirect > 0:
	case v.Decision == Ask && s.asked.Decision == "":
		s.asked = v
	case v.Decision == Allow:
		s.trustedOnly = s.trustedOnly || !v.AllowUntrusted
		if len(s.allowed) < maxTrace && !slices.ContainsFunc(s.allowed, func(other Verdict) bool { return other.Gate == v.Gate }) {
			s.allowed = append(s.allowed, v)
		}
	}
}

// ask notes something that the rules cannot allow.
func (s *script) ask(why string) {
	s.hinder(fixedHurdle)
	s.noteQuestion(why)
}

// hinder notes a hurdle of the text by rules.
func (s *script) hinder(h Hurdle) {
	if s.indirect == 0 {
		s.hurdles = withHurdle(s.hurdles, h)
	}
}

// needTrust notes something for which nothing vouches if the driver is untrusted.
func (s *script) needTrust() {
	s.trustedOnly = true
	s.hurdles = withHurdle(s.hurdles, Hurdle{Entry: -1, IfUntrusted: true})
}

// noteQuestion is ask for what has a hurdle of its own.
func (s *script) noteQuestion(why string) {
	if s.asked.Decision == "" {
		s.record(Verdict{}.Then(Step{gateShell, Ask, why}))
	}
}

// cannotSee notes something behind which a denied command might hide.
func (s *script) cannotSee(why string) {
	s.ask(why)
	if s.unseen == "" {
		s.unseen = why
	}
}

// verdict returns the decision on the whole text, with its hurdles.
func (s *script) verdict() Verdict {
	v := s.decision()
	switch mode := s.shell.Approval; {
	case v.Decision == Deny:
		return v
	case mode == AskNever && s.shell.AllowUntrusted:
		v.Hurdles = s.entryHurdles
	case mode == AskNever:
		v.Hurdles = withHurdle(s.entryHurdles, Hurdle{Entry: -1, IfUntrusted: true})
	case mode == AskByRules:
		v.Hurdles = s.hurdles
	default:
		return v.Hindered()
	}
	if s.unparsed != "" || s.denies && s.unseen != "" {
		return v.Hindered()
	}
	return v
}

func (s *script) decision() Verdict {
	var v Verdict
	mode := s.shell.Approval
	switch {
	case s.denied.Decision != "":
		return s.denied
	case s.unparsed != "":
		return v.Then(Step{gateShell, Ask, s.unparsed})
	case mode != AskByRules && mode != AskNever:
		return v.Then(Step{gateShell, Ask, "every shell command needs approval"})
	case mode == AskByRules && s.asked.Decision != "":
		return s.asked
	case mode == AskByRules && s.askedByRule.Decision != "":
		return s.askedByRule
	case mode == AskNever && s.askedByEntry.Decision != "":
		return s.askedByEntry
	case s.denies && s.unseen != "":
		return v.Then(Step{gateShell, Ask, s.unseen + ", so a denied command cannot be ruled out"})
	case mode == AskNever:
		v.AllowUntrusted = s.shell.AllowUntrusted
		return v.Then(Step{gateShell, Allow, "shell commands need no approval"})
	}
	for _, part := range s.allowed {
		v.Trace = append(v.Trace, part.Trace...)
	}
	if len(s.allowed) == 1 {
		v.Rule = s.allowed[0].Rule
	}
	// With builtins alone, no entry speaks for an untrusted driver.
	v.AllowUntrusted = !s.trustedOnly && (len(s.allowed) > 0 || s.shell.AllowUntrusted)
	return v.Then(Step{gateShell, Allow, "every command is literal and allowed"})
}

// oddContinuation finds a backslash and newline within a word or an operator,
// or after what may be a comment. The parser and real shells differ on those.
var oddContinuation = lazyRegexp(`[^ \t]\\\n|#.*\\\n`)

func (s *script) checkText(text string) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
		s.ask("the command holds a control character")
	}
	if strings.Contains(text, "\\\n") && oddContinuation().MatchString(text) {
		s.cannotSee("a line is continued within a word or after a #")
	}
}

// use notes a simple command once, however often it is seen.
func (s *script) use(u Use) {
	if u.Dir == unknownDir {
		u.Dir = s.start
	}
	key := strings.Join(append([]string{u.File, u.Dir}, u.Arguments...), "\x00")
	if !s.used[key] && (u.File != "" || len(u.Arguments) > 0 || u.Entry >= 0) {
		s.used[key] = true
		s.uses = append(s.uses, u)
	}
}

package governance

// This file finds the commands that a program is told to run, such as the one in
// uv run CMD, git rebase -x CMD or git -c alias.x=CMD, so that denies and asks reach them.

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// handover is a command that a program might run.
type handover struct {
	words []word
	// isText says that the words are text for a shell.
	isText bool
}

func asText(w word) handover { return handover{[]word{w}, true} }

// runners are the programs whose operands are a command, with the subcommands after
// which that is so. Unlike a wrapper's, their options are too many to know.
var runners = map[string][]string{
	"asdf": {"exec"}, "bun": {"x", "run", "exec"}, "bundle": {"exec"}, "bunx": {""}, "composer": {"exec"}, "conda": {"run"},
	"cross-env": {""}, "dotenv": {""}, "git": {"bisect run", "submodule foreach"}, "hatch": {"run"}, "ltrace": {""},
	"mamba": {"run"}, "micromamba": {"run"}, "mise": {"exec --", "x --"}, "npm": {"exec", "x"}, "npx": {""}, "nsenter": {""},
	"pdm": {"run"}, "pipenv": {"run"}, "pipx": {"run"}, "pixi": {"run", "exec"}, "pnpm": {"exec", "dlx"}, "pnpx": {""},
	"poetry": {"run"}, "pyenv": {"exec"}, "rbenv": {"exec"}, "rye": {"run"}, "strace": {""}, "unshare": {""},
	"uv": {"run"}, "uvx": {""}, "yarn": {"exec", "dlx", "run"},
}

// textOptions are the options of one subcommand, or of any, whose value is run.
type textOptions struct {
	subcommand string
	options
}

func runsValueOf(subcommand string, flags ...string) textOptions {
	return textOptions{subcommand, compileOptions(flags, false)}
}

var npmOptions = runsValueOf("", "--script-shell VALUE", "--call VALUE")

var commandOptions = map[string][]textOptions{
	"git": {
		runsValueOf("rebase", "-x VALUE", "--exec VALUE"),
		runsValueOf("difftool", "-x VALUE", "--extcmd VALUE"),
		runsValueOf("grep", "-O=VALUE", "--open-files-in-pager=VALUE"),
		runsValueOf("clone", "-u VALUE", "--upload-pack VALUE"),
		runsValueOf("fetch", "--upload-pack VALUE"),
		runsValueOf("pull", "--upload-pack VALUE"),
		runsValueOf("ls-remote", "--upload-pack VALUE", "--exec VALUE"),
		runsValueOf("archive", "--exec VALUE"),
		runsValueOf("push", "--receive-pack VALUE", "--exec VALUE"),
		runsValueOf("filter-branch", "--setup VALUE", "--env-filter VALUE", "--tree-filter VALUE", "--index-filter VALUE",
			"--parent-filter VALUE", "--msg-filter VALUE", "--commit-filter VALUE", "--tag-name-filter VALUE"),
	},
	"go":      {runsValueOf("", "-exec VALUE", "-toolexec VALUE", "-vettool VALUE")},
	"mise":    {runsValueOf("", "-c VALUE", "--command VALUE")},
	"npm":     {npmOptions, runsValueOf("exec", "-c VALUE"), runsValueOf("x", "-c VALUE")},
	"npx":     {npmOptions, runsValueOf("", "-c VALUE")},
	"rg":      {runsValueOf("", "--pre VALUE", "--hostname-bin VALUE")},
	"rsync":   {runsValueOf("", "-e VALUE", "--rsh VALUE")},
	"runuser": {runsValueOf("", "-c VALUE", "--command VALUE")},
	"script":  {runsValueOf("", "-c VALUE", "--command VALUE")},
	"sort":    {runsValueOf("", "--compress-program VALUE")},
	"su":      {runsValueOf("", "-c VALUE", "--command VALUE")},
	"tar":     {runsValueOf("", "-I VALUE", "--use-compress-program VALUE", "--to-command VALUE")},
}

// handovers returns the commands that a program with these arguments might run.
func handovers(program string, words []word) (found []handover) {
	if subcommand, dashed := strings.CutPrefix(program, "git-"); dashed {
		return []handover{{words: slices.Concat(literals([]string{"git", subcommand}), words)}}
	}
	if program == "git" {
		found = gitSettings(words)
	}
	for _, subcommand := range runners[program] {
		commands, start := commandsAmong(wordsAfter(subcommand, words))
		found = append(found, commands...)
		// npx leaves the options after its command to that command.
		if subcommand == "" {
			words = words[:start]
		}
	}
	for _, set := range commandOptions[program] {
		found = append(found, set.texts(wordsAfter(set.subcommand, words))...)
	}
	return found
}

// module returns the command in python -m NAME, if the allowlist has a program of that name.
func (j *Judge) module(program string, words []word) []handover {
	for family(program) == "python" && len(words) > 0 && isOption(words[0].text) {
		option, value, pending := wrapper{valued: "cmWX"}.option(words[0].text)
		words = words[1:]
		if pending && len(words) > 0 {
			value, words = words[0].text, words[1:]
		}
		switch {
		case option == "-m" && len(j.named[value]) > 0:
			return []handover{{words: slices.Concat([]word{{text: value}}, words)}}
		case option == "-m", option == "-c":
			return nil
		}
	}
	return nil
}

// versioned is a package as a runner takes it, such as vercel@latest.
var versioned = lazyRegexp(`^(?:@[\w.-]+/)?([\w.-]+)@[^/]*$`)

// withoutVersion returns a command with its program's name in place of such a package.
func withoutVersion(words []word) []word {
	found := versioned().FindStringSubmatch(words[0].text)
	if found == nil || words[0].open {
		return words
	}
	return slices.Concat([]word{{text: found[1]}}, words[1:])
}

// wordsAfter returns what follows the words of a subcommand, wherever they stand.
func wordsAfter(subcommand string, words []word) []word {
	for name := range strings.FieldsSeq(subcommand) {
		at := slices.Index(words, word{text: name})
		if at < 0 {
			return nil
		}
		words = words[at+1:]
	}
	return words
}

// commandsAmong returns the command after some options, and the last place where it
// might start. A word after an option might be its value or the command, so it is both.
func commandsAmong(words []word) (found []handover, last int) {
	mightBeValue := false
	for at, w := range words {
		switch {
		case isOption(w.text):
			mightBeValue = w.text != "--" && !strings.Contains(w.text, "=")
			continue
		case isAssignment(w.text):
			mightBeValue = false
			continue
		}
		found = append(found, handover{words[at:], len(found) == 0 && strings.ContainsAny(w.text, " \t\n;&|")})
		if !mightBeValue {
			return found, at
		}
		mightBeValue = false
	}
	return found, len(words)
}

func isAssignment(text string) bool {
	name, _, assigns := strings.Cut(text, "=")
	return assigns && variableName().MatchString(name)
}

// texts returns the values of the options that are written among words.
func (t textOptions) texts(words []word) (found []handover) {
	for at, w := range words {
		if !isOption(w.text) {
			continue
		}
		for _, o := range t.list {
			for _, value := range o.valuesAt(words, at) {
				found = append(found, asText(value))
			}
		}
	}
	return found
}

var (
	gitValuedOptions = strings.Fields(`-c -C --config-env --git-dir --work-tree --namespace --attr-source --super-prefix`)
	// namesProgram fits the keys of git's settings whose value is a command.
	namesProgram = lazyRegexp(`^pager\.|\.(pager|editor|\w*command|cmd|fsmonitor|external|textconv|helper|program|driver|` +
		`clean|smudge|process|askpass|gitproxy|uploadpack|receivepack)$`)
	// renamesCommands fits the keys that can give any word the meaning of any subcommand.
	renamesCommands = lazyRegexp(`^(include\.|includeif\.|help\.autocorrect)`)
	gitQuotes       = strings.NewReplacer(`"`, "", `'`, "", `\`, "")
)

// gitSettings returns the commands in the settings that git gets with -c, or is to store.
func gitSettings(words []word) (found []handover) {
	var settings []word
	for len(words) > 0 && isOption(words[0].text) {
		name, attached, _ := strings.Cut(words[0].text, "=")
		value, takesNext := word{text: attached}, slices.Contains(gitValuedOptions, words[0].text)
		words = words[1:]
		if takesNext && len(words) > 0 {
			value, words = words[0], words[1:]
		}
		switch name {
		case "-c":
			settings = append(settings, value)
		case "--config-env":
			settings = append(settings, word{text: value.text[:strings.LastIndex(value.text, "=")+1], open: true})
		}
	}
	arguments := words[min(1, len(words)):]
	if len(words) > 0 && words[0].text == "config" {
		for i := 2; i < len(words); i++ {
			settings = append(settings, word{text: words[i-1].text + "=" + words[i].text, open: words[i].open})
		}
		arguments = nil
	}
	// One alias can add arguments to another.
	if aliases := slices.DeleteFunc(slices.Clone(settings), func(w word) bool { return !isAlias(w.text) }); len(aliases) > 1 {
		arguments = []word{anyWords}
	}
	for _, setting := range settings {
		found = append(found, gitSetting(setting, arguments)...)
	}
	return found
}

func isAlias(setting string) bool { return strings.HasPrefix(strings.ToLower(setting), "alias.") }

// gitSetting returns the command in one key=value. An alias would get arguments.
func gitSetting(setting word, arguments []word) []handover {
	key, value, whole := strings.Cut(setting.text, "=")
	key = strings.ToLower(key)
	text, forShell := strings.CutPrefix(value, "!")
	switch {
	case setting.open && (!whole || isAlias(key)), renamesCommands().MatchString(key):
		return []handover{asText(anyWords)}
	case isAlias(key) && !forShell:
		return []handover{{words: slices.Concat(literals(strings.Fields("git "+gitQuotes.Replace(value))), arguments)}}
	case isAlias(key) && len(arguments) > 0:
		return []handover{asText(word{text: text + ` "$@"`})}
	case isAlias(key), namesProgram().MatchString(key):
		return []handover{asText(word{text: text, open: setting.open})}
	}
	return nil
}

// handOver judges the commands that a program might run. Its folder may be another.
func (s *script) handOver(commands []handover, r redirected) {
	if len(commands) == 0 || !s.enter() {
		return
	}
	s.indirect++
	defer func() { s.indirect--; s.leave() }()
	// What another process does cannot move the shell.
	moves := s.moves
	r.writes = false // That was judged with the program itself.
	for _, command := range commands {
		if command.isText {
			s.nested(command.words, syntax.LangBash, lost)
		} else if s.spend(command.words) {
			s.commandOrWrapper(withoutVersion(command.words), r)
		}
	}
	s.moves = moves
}

// commandOrWrapper judges a command that another runs, and any that it wraps.
func (s *script) commandOrWrapper(words []word, r redirected) {
	s.command(words, r, lost)
	if _, ok := wrappers[programName(words[0].text)]; ok {
		s.unwrap(words, r, lost)
	}
}

// within returns a program's verdict, made as strict as those of the commands that its
// arguments tell it to run: denies hold there, and so do ask rules.
func (j *Judge) within(v Verdict, name string, l *line) Verdict {
	commands := append(handovers(name, l.words), j.module(name, l.words)...)
	_, wraps := wrappers[name]
	if len(commands) == 0 && !wraps && name != "find" && !slices.Contains(shells, name) {
		return v
	}
	s := j.newScript(l.dir, nil)
	s.lang, s.indirect = syntax.LangBash, 1
	if wraps {
		s.unwrap(slices.Concat([]word{{text: name}}, l.words), redirected{}, dirs{l.dir})
	} else {
		s.runsOthers(name, l.words, redirected{}, dirs{l.dir})
	}
	var inner Step
	switch {
	case s.denied.Decision != "":
		return s.denied
	case s.askedByRule.Decision != "":
		inner = Step{s.askedByRule.Gate, Ask, s.askedByRule.Reason}
	case j.denies && (s.tooDeep || s.nestedBytes < 0):
		inner = Step{v.Gate, Ask, "the command runs too many others, so a denied one cannot be ruled out"}
	// Whoever allows a shell or a wrapper knows that it can run what no rule sees.
	case j.denies && s.unseen != "" && len(commands) > 0:
		inner = Step{v.Gate, Ask, s.unseen + ", so a denied command cannot be ruled out"}
	default:
		return v
	}
	if v.Decision == Allow {
		v = v.Then(inner)
		v.Rule = ""
	}
	return v.Hindered()
}

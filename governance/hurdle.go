package governance

// This file says which of the reasons for a question an approver can lift for later
// calls too, by allowing a program and its subcommand.

import (
	"slices"
	"strings"
)

// maxHurdles bounds the commands that one answer can allow.
const maxHurdles = 8

// Hurdle is one reason for which a call asks.
type Hurdle struct {
	// Entry is the allowlist entry of the program in File, or -1. Rule names the
	// entry's rule that decided, if one did.
	Entry      int
	File, Rule string
	// Command is the program's name and subcommand. It is nil if allowing that would
	// not lift the hurdle, or would allow anything at all.
	Command []string
	// IfUntrusted says that it holds only for an untrusted driver.
	IfUntrusted bool
}

// fixedHurdle is one that only an approval of the very call lifts.
var fixedHurdle = Hurdle{Entry: -1}

// Hindered returns v with one more hurdle, which no allowed command lifts.
func (v Verdict) Hindered() Verdict {
	v.Hurdles = withHurdle(slices.Clip(v.Hurdles), fixedHurdle)
	return v
}

func withHurdle(hurdles []Hurdle, h Hurdle) []Hurdle {
	if len(hurdles) >= maxHurdles {
		h = fixedHurdle
	}
	same := func(other Hurdle) bool {
		return other.Entry == h.Entry && other.File == h.File && other.Rule == h.Rule &&
			other.IfUntrusted == h.IfUntrusted && slices.Equal(other.Command, h.Command)
	}
	if slices.ContainsFunc(hurdles, same) {
		return hurdles
	}
	return append(hurdles, h)
}

// hurdleOf returns what a verdict on a program's line puts in the way, if anything.
func hurdleOf(use Use, name string, l *line, v Verdict) (h Hurdle, hinders bool) {
	if v.Decision == Deny || v.Decision == Allow && v.AllowUntrusted {
		return h, false
	}
	h = Hurdle{Entry: use.Entry, File: use.File, Rule: v.Rule, IfUntrusted: v.Decision == Allow}
	if !v.singledOut && !slices.ContainsFunc(l.words, isOpen) {
		h.Command = commandOf(name, l.words)
	}
	return h, true
}

var (
	// plainWord might be a subcommand, a target or the name of a script.
	plainWord = lazyRegexp(`^[A-Za-z:][\w:-]{0,63}$`)
	// openEnded are the subcommands that run what follows, or set up what other ones run.
	openEnded = strings.Fields(`alias attach bisect clone cmd command config debug difftool dlx eval exec explore extension filter-branch
		for-each-repo hook mergetool node repl run sh shell ssh submodule tool workspace workspaces x`)
	// subcommandWords says how many words name a subcommand, where one is needed.
	subcommandWords = map[string]int{
		"apt": 1, "apt-get": 1, "aws": 2, "az": 2, "brew": 1, "bundle": 1, "cargo": 1, "composer": 1, "dotnet": 1, "gcloud": 3,
		"gem": 1, "gh": 2, "git": 1, "glab": 2, "go": 1, "helm": 1, "kubectl": 1, "npm": 1, "oc": 1, "pip": 1, "pnpm": 1,
		"poetry": 1, "ruff": 1, "systemctl": 1, "terraform": 1, "tofu": 1, "uv": 1, "yarn": 1,
	}
	// targetPrograms take any number of targets, each of which does something else.
	targetPrograms = strings.Fields(`ant gmake gradle gradlew just make mvn mvnw ninja rake task`)
	// flatPrograms have no subcommands.
	flatPrograms = strings.Fields(`black cat chmod cp curl cut diff echo eslint flake gofmt grep head isort javac jest ln ls mkdir mocha mv mypy
		patch prettier pylint pyright pytest rg rm rmdir rspec rustfmt sort stat tail tee touch tsc uniq unittest vitest wc wget`)
)

// commandOf returns a program's name with its subcommand. It returns nil where allowing
// those with any arguments would let the arguments name other code to run.
func commandOf(name string, words []word) []string {
	kind := family(name)
	commands := handovers(programName(name), words)
	if len(commands) == 1 && !commands[0].isText && kind != "git" && kind != "npm" {
		return throughRunner(name, words, commands[0].words)
	}
	count, hasSubcommands := subcommandWords[kind]
	switch {
	case len(commands) > 0:
		return nil
	case slices.Contains(flatPrograms, kind):
		return []string{name}
	case slices.Contains(targetPrograms, kind):
		return withWords(name, words, len(words))
	case kind == "python" && len(words) > 1 && words[0].text == "-m" && isKnownTool(words[1].text):
		return throughRunner(name, words, words[1:])
	case (kind == "npm" || kind == "pnpm") && len(words) > 0 && words[0].text == "run":
		return withWords(name, words, 2)
	// Options without a dash can name a command too, as in tar cIf.
	case !hasSubcommands && (IsInterpreter(name) || IsWrapper(name)), slices.Contains(bareOptionPrograms, kind):
		return nil
	case kind == "uv" && len(words) > 0 && words[0].text == "pip":
		count = 2
	case !hasSubcommands && len(words) > 0 && plainWord().MatchString(words[0].text):
		count = 1
	}
	// In an unknown program, any word might be a subcommand.
	suspects := words
	if hasSubcommands {
		suspects = words[:min(count, len(words))]
	}
	isOpenEnded := func(w word) bool { return slices.Contains(openEnded, w.text) }
	if slices.ContainsFunc(suspects, isOpenEnded) || count > 0 && len(words) > 0 && (IsInterpreter(words[0].text) || IsWrapper(words[0].text)) {
		return nil
	}
	return withWords(name, words, count)
}

func isKnownTool(name string) bool {
	return slices.Contains(flatPrograms, family(name)) || subcommandWords[name] > 0
}

// throughRunner is commandOf for a program that runs inner, which is the end of its words.
func throughRunner(name string, words, inner []word) []string {
	before := len(words) - len(inner)
	if before < 0 || before > 1 || !plainWord().MatchString(inner[0].text) || len(runners[inner[0].text]) > 0 {
		return nil
	}
	own := []string{name}
	if before == 1 {
		own = append(own, words[0].text)
	}
	if rest := commandOf(inner[0].text, inner[1:]); rest != nil {
		return append(own, rest...)
	}
	return nil
}

// withWords returns name and the first count of words, or nil unless those are plain.
func withWords(name string, words []word, count int) []string {
	if count > len(words) || count > maxHurdles {
		return nil
	}
	command := []string{name}
	for _, w := range words[:count] {
		if !plainWord().MatchString(w.text) {
			return nil
		}
		command = append(command, w.text)
	}
	return command
}

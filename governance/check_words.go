package governance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// LooksLikePattern reports whether text seems to stand for several names, as a
// wildcard, a regular expression, a list or a variable would. Programs and
// variables are named literally.
func LooksLikePattern(text string) bool { return strings.ContainsAny(text, `*?[]{}|^$\,;"'`+"`") }

// hasOddCharacter reports whether text holds what a word processor puts in and
// nobody types: something invisible, or a typographic dash or quote.
func hasOddCharacter(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsPrint(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Pd, unicode.Pi, unicode.Pf, unicode.Sm)
	})
}

const oddCharacter = "It holds an invisible character, or a typographic dash or quote. Type it again in plain characters."

var (
	// shortWord is an option such as -rf or -XPUT, or such as -exec.
	shortWord = lazyRegexp(`^-[A-Za-z].`)
	// severalOptions is a pattern, or a list such as -f,--force. It is not -Wl,-s.
	severalOptions = lazyRegexp(`[*?\[\]{}()|^$;"']|^(-.|--[\w-]+)[,/]-|,$`)
	// severalSubcommands is a pattern, a list or shell syntax. It is not HEAD^ or @{u}.
	severalSubcommands = lazyRegexp(`[?\[\]()|$,;&<>"'\x60]|(^| )\^`)
)

func (r *report) checkFlags(e Executable, flags []string, restricts bool) {
	for i, text := range flags {
		detail := flagFault(text, restricts)
		if text == anyOption && r.rule < 0 {
			detail = "List each option that may stand before a subcommand: an unlisted one hides which word the subcommand is."
		}
		if o, _ := parseOption(text); detail == "" && restricts && o.isWord() && shortWord().MatchString(o.name) && dashStyleOf(e) == letters {
			detail = fmt.Sprintf(`To %s, this is several options, or one with its value, and the rule would miss their other spellings. `+
				`List each option by itself, as in "-r", "-f", with its long name too: any one of them sets the rule off, whatever its value.`, e.Name())
		}
		if detail != "" {
			r.fail("flags", i, fmt.Sprintf("Invalid flag %q", text), detail)
		}
	}
}

// flagFault says what to write in place of an item of flags, or "" if it is sound.
func flagFault(text string, restricts bool) string {
	o, ok := parseOption(text)
	name := strings.TrimLeft(o.name, "-")
	switch {
	case text == anyOption:
		return ""
	case hasOddCharacter(strings.Join(strings.Fields(text), " ")):
		return oddCharacter
	case !ok:
		return `Write one option with its dashes, then the word VALUE or PATH if it takes one: "-s", "-n VALUE", "--file PATH", ` +
			`or "--color=VALUE" for a value that must be attached. To tell one value from another, add flag_values.`
	// Some programs do have -? or -, as an option.
	case name == anyOption, len(name) > 1 && severalOptions().MatchString(o.name), restricts && strings.Contains(name, "/"):
		return `An option is named in full, with no pattern and no value. List each by itself, as in "-f", "--force", or write "*" for all.`
	}
	return ""
}

func (r *report) checkSubcommands(e Executable, rule Rule) {
	for i, subcommand := range rule.Subcommands {
		if detail := subcommandFault(e, rule, strings.Fields(subcommand)); detail != "" {
			r.fail("subcommands", i, fmt.Sprintf("Invalid subcommand %q", subcommand), detail)
		}
	}
}

// subcommandFault says what to write in place of a subcommand, or "" if it is sound.
func subcommandFault(e Executable, rule Rule, names []string) string {
	text := strings.Join(names, " ")
	// An allow rule's flags are optional, so this is how it requires --version.
	mayBeOption := rule.Decision == Allow && rule.Operands == NoOperands && len(names) == 1
	switch {
	case hasOddCharacter(text):
		return oddCharacter
	case len(names) > 0 && rule.Decision != Allow && e.isAmong(bareOptionPrograms):
		return fmt.Sprintf(`%s has no subcommands. The letters after its name are options, which may come in any order and with or without a dash. `+
			`List the one that matters in flags, with its long name, as in flags = ["-x", "--extract"], and remove subcommands.`, e.Name())
	case len(names) == 0, !mayBeOption && slices.ContainsFunc(names, isOption):
		return `Write plain words, such as "status" or "stash list". Options belong in flags; leave subcommands out to cover them all.`
	case strings.Trim(names[len(names)-1], "*") == "", strings.Contains(text, ".*"):
		return noPatterns
	case isShownByExample(rule, names):
		return ""
	case severalSubcommands().MatchString(text):
		return noPatterns + ifMeant
	case !repeatsName(e, names):
		return ""
	case len(names) == 1:
		return "A subcommand is what follows the program's name. Leave subcommands out to cover them all." + ifMeant
	}
	return fmt.Sprintf("A subcommand is what follows the program's name. Write %q.", strings.Join(names[1:], " ")) + ifMeant
}

const (
	noPatterns = `Write plain words, with no pattern but a * for part of a word, and each subcommand by itself: ["stash list", "ec2 describe-*"]. ` +
		`One covers whatever follows it; leave subcommands out to cover them all.`
	ifMeant = " If these very words do follow the program's name, give the rule a match example that shows them."
)

// repeatsName reports whether a subcommand starts with the program's own name.
func repeatsName(e Executable, names []string) bool {
	first := programName(names[0])
	return first == programName(cmp.Or(e.Path, e.Label)) || len(names) > 1 && first == programName(e.Label)
}

// isShownByExample reports whether a match example has names among its arguments.
func isShownByExample(rule Rule, names []string) bool {
	return slices.ContainsFunc(rule.Match, func(example string) bool {
		words, ok := splitExample(example)
		return ok && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(words[1:], word{text: name}) })
	})
}

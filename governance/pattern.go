package governance

// This file matches words against a rule's patterns, in which * stands for any text.
// An allow rule needs a word that surely fits, and a deny rule one that might.

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// lazyRegexp compiles an expression when it is first needed, which for most calls is never.
func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func isPattern(text string) bool { return strings.Contains(text, "*") }

// surelyFits reports whether text fits one of patterns however a program reads it. A
// * does not stand for further items of a list, nor for a way up a path or a URL.
func surelyFits(patterns []string, text string) bool {
	if slices.Contains(patterns, text) {
		return true
	}
	for item := range strings.SplitSeq(text, ",") {
		if !matchesAny(patterns, item) || climbs(item) {
			return false
		}
	}
	return true
}

var pathSpellings = strings.NewReplacer(`\`, "/", "%2f", "/", "%5c", "/", "%2e", ".")

func climbs(path string) bool {
	return strings.Contains("/"+pathSpellings.Replace(strings.ToLower(path))+"/", "/../")
}

// mightFit reports whether the program might take w for something that fits one of patterns.
func (p *program) mightFit(patterns []string, w word) bool {
	if w.open {
		return true // Whatever it starts with, a list can follow.
	}
	meanings := p.meanings(w.text)
	return slices.ContainsFunc(patterns, func(pattern string) bool { return fitsAny(pattern, meanings) })
}

// fitsAny reports whether any of texts, which are in loose form, fits pattern.
func fitsAny(pattern string, texts []string) bool {
	lower, clean := strings.ToLower(pattern), loose(pattern)
	return slices.ContainsFunc(texts, func(text string) bool { return MatchID(lower, text) || MatchID(clean, text) })
}

// meanings returns what an argument might name, in loose form: itself, each item of a
// list, and the kind or folder that an item starts with, as in secret/db.
func (p *program) meanings(text string) []string {
	all := []string{strings.ToLower(text), loose(text)}
	for item := range strings.SplitSeq(loose(text), ",") {
		kind, _, _ := strings.Cut(item, "/")
		all = append(all, item, kind)
		if p.namesResources {
			kind, _, _ = strings.Cut(kind, ".")
			all = append(all, kind, kind+"s", kind+"es", strings.TrimSuffix(kind, "s"), strings.TrimSuffix(kind, "es"))
		}
	}
	return all
}

// mightStartWith reports whether some text that fits pattern starts with prefix.
func mightStartWith(pattern, prefix string) bool {
	fixed, _, starred := strings.Cut(pattern, "*")
	return strings.HasPrefix(fixed, prefix) || starred && strings.HasPrefix(prefix, fixed)
}

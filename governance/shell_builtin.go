package governance

// This file reads the builtins that run a command, or evaluate a name, which
// stands among their arguments.

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// builtinOptions is how a builtin reads its arguments.
type builtinOptions struct {
	// valued are the letters that take a value, and naming those of them whose
	// value is a variable to set.
	valued, naming string
	// hiding are the letters with which it runs a command, or changes what a name runs.
	hiding string
	// sets says that its operands are variables to set.
	sets bool
}

var builtinsByName = map[string]builtinOptions{
	"bind":      {hiding: "x"},
	"compgen":   {valued: "oAGWFCXPSV", naming: "V", hiding: "CFW"},
	"enable":    {hiding: "f"},
	"getopts":   {sets: true},
	"hash":      {hiding: "p"},
	"jobs":      {hiding: "x"},
	"mapfile":   {valued: "dnOsuCc", hiding: "C", sets: true},
	"printf":    {valued: "v", naming: "v"},
	"read":      {valued: "adinNptu", naming: "a", sets: true},
	"readarray": {valued: "dnOsuCc", hiding: "C", sets: true},
	"unset":     {},
	"wait":      {valued: "p", naming: "p"},
}

var declarations = []string{"declare", "typeset", "local", "export", "readonly"}

// builtin notes what a builtin does to variables and to the meaning of names.
func (s *script) builtin(name string, arguments []word) {
	switch options, listed := builtinsByName[name]; {
	case listed:
		operands := s.builtinOperands(name, options, arguments)
		for _, operand := range operands {
			if options.sets {
				s.assign(s.variable(operand), anyText)
			} else if name == "unset" {
				s.variable(operand)
			}
		}
	case slices.Contains(declarations, name):
		s.declare(name, arguments)
	case name == "test" || name == "[":
		s.test(arguments)
	case name == "let":
		for _, argument := range arguments {
			s.variable(word{open: argument.open})
			s.evaluateText(argument.text)
		}
	case name == "set" || name == "shopt":
		s.shellOptions(arguments)
	case name == "alias" && len(arguments) > 0:
		s.cannotSee("an alias changes what a name means")
	case name == "fc":
		s.cannotSee("fc runs commands from the history")
	}
}

// builtinOperands reads a builtin's options, and returns the words after them.
func (s *script) builtinOperands(name string, options builtinOptions, words []word) []word {
	for len(words) > 0 && words[0] != (word{text: "--"}) {
		first := words[0]
		if first.open && (first.text == "" || first.text[0] == '-') {
			s.values.unsure = true
			if options.hiding != "" {
				s.cannotSee("an option of " + name + " is not literal")
			}
		}
		if !isOption(first.text) {
			return words
		}
		words = words[1:]
		letter, attached, pending := wrapper{valued: options.valued}.option(first.text)
		if strings.ContainsAny(strings.TrimSuffix(first.text, attached), options.hiding) {
			s.cannotSee("with these options, " + name + " runs a command or changes what a name runs")
		}
		value := word{text: attached, open: first.open, many: first.many}
		if pending && !first.open && len(words) > 0 {
			value, words = words[0], words[1:]
		}
		if len(letter) == 2 && strings.Contains(options.naming, letter[1:]) {
			s.assign(s.variable(value), anyText)
		}
	}
	return words
}

// test notes the names after -v.
func (s *script) test(arguments []word) {
	for i, w := range arguments {
		switch {
		case i > 0 && arguments[i-1] == word{text: "-v"}:
			s.variable(w)
		case w.many, i > 0 && arguments[i-1].mightBe("-v") && (w.open || strings.Contains(w.text, "[")):
			s.values.unsure = true
		}
	}
}

// shellOptions looks for the options with which bash runs other words than it
// reads: -k takes assignments out of the arguments, and -H recalls history.
func (s *script) shellOptions(arguments []word) {
	for _, w := range arguments {
		if w == (word{text: "--"}) {
			return
		}
		letters := isOption(w.text) && w.text[1] != '-' && strings.ContainsAny(w.text, "kH")
		if letters || w.mightBe("-k") || w.mightBe("keyword") || w.mightBe("histexpand") {
			s.cannotSee("a shell option might change how later commands are read")
		}
	}
}

// noteDeclaration is declare for a declaration that the parser has taken apart.
func (s *script) noteDeclaration(d *syntax.DeclClause) {
	var words []word
	for _, a := range d.Args {
		switch {
		case a.Name == nil:
			words = append(words, expand(a.Value)...)
		case a.Value != nil && slices.Contains(sourcesOf(a.Value.Parts), anyText):
			value := expand(a.Value)[0]
			words = append(words, word{text: a.Name.Value + "=" + value.text, open: value.open})
		default:
			words = append(words, word{text: a.Name.Value})
		}
	}
	s.declare(d.Variant.Value, words)
}

// declare reads declare and its kin. Options can make later values arithmetic
// (-i), names (-n), or lists that are expanded once more (-a, -A).
func (s *script) declare(builtin string, arguments []word) {
	exports := builtin == "export" || builtin == "readonly"
	// The others expand a value once more if the variable is an array already.
	s.values.unsure = s.values.unsure || !exports
	var reference, integer, array bool
	for _, w := range arguments {
		target, value, assigns := strings.Cut(w.text, "=")
		switch {
		case w.open && !assigns && (exports || s.lang != syntax.LangBash):
			s.values.unsure = true
			continue
		case isOption(w.text) && !w.open:
			reference = reference || strings.Contains(w.text, "n") && !exports
			integer = integer || strings.Contains(w.text, "i")
			array = array || strings.ContainsAny(w.text, "aA")
			continue
		}
		name := s.variable(word{text: strings.TrimSuffix(target, "+"), open: w.open && !assigns})
		// In text for sh, the reading as bash has the value taken apart.
		if assigns && s.lang == syntax.LangBash {
			s.assignText(name, word{text: value, open: w.open})
		} else {
			s.assign(name)
		}
		switch {
		case reference:
			s.cannotSee("a name reference takes a value for a variable's name, and bash would run a command in it")
		case integer:
			s.values.evaluated = append(s.values.evaluated, name)
		}
		if strings.HasPrefix(value, "(") || array && assigns {
			s.cannotSee("bash expands the text of a declared array once more")
		}
	}
}

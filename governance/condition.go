package governance

// This file has a rule's conditions on its options: which must be there, and with
// what values.

import (
	"maps"
	"slices"
	"strings"
)

// condition is one option, under all its names, with the patterns for its value.
type condition struct {
	// names are parted by | in a policy, as in "-X|--method".
	names    []string
	patterns []string
}

func (c condition) String() string { return strings.Join(c.names, " or ") }

func compileConditions(table map[string][]string) (conditions []condition) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		conditions = append(conditions, condition{optionNames(key), table[key]})
	}
	return conditions
}

func optionNames(text string) []string {
	names := strings.Split(text, "|")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

// patternsFor returns the patterns for an option's value, or nil if it may be any.
func (r *rule) patternsFor(name string) []string {
	for _, c := range r.values {
		if slices.Contains(c.names, name) {
			return c.patterns
		}
	}
	return nil
}

// sighting is an option that an allow rule has read.
type sighting struct {
	name, value string
	// late says that it stands where the program might take it for an operand.
	late bool
}

// checkOptions holds the options that an allow rule has read to its conditions.
func (r *rule) checkOptions(s *scan) miss {
	for _, o := range s.seen {
		if patterns := r.patternsFor(o.name); patterns != nil && !surelyFits(patterns, o.value) {
			return s.miss("it does not accept that value for %s", o.name)
		}
	}
	for _, required := range r.RequiredFlags {
		names := optionNames(required)
		isNamed := func(o sighting) bool { return slices.Contains(names, o.name) }
		switch {
		case !slices.ContainsFunc(s.seen, isNamed):
			return s.miss("it needs the option %s", names[0])
		case !slices.ContainsFunc(s.seen, func(o sighting) bool { return isNamed(o) && !o.late }):
			return s.miss("it needs the option %s before the first operand", names[0])
		}
	}
	return miss{}
}

// valuesAt returns what might be the value of o, if words[at] is that option.
func (o option) valuesAt(words []word, at int) (values []word) {
	w := words[at]
	spelled, ok := spell(w)
	switch {
	case !ok || !o.mightBe(spelled):
		return nil
	case spelled.open:
		return []word{anyWords}
	}
	if _, value, ok := strings.Cut(w.text, "="); ok {
		values = append(values, word{text: value, open: w.open})
	}
	if _, rest, _ := strings.Cut(w.text, o.name[1:]); !spelled.long && o.name[1] != '-' && rest != "" && rest[0] != '=' {
		values = append(values, word{text: rest, open: w.open})
	}
	switch {
	case len(values) > 0:
	case o.bare:
		values = append(values, anyWords) // It has a value of the program's choosing.
	case o.separate && at+1 < len(words):
		values = append(values, words[at+1])
	}
	return values
}

// mightHaveValue reports whether o might be on the line with a value that fits patterns.
func (s *search) mightHaveValue(o option, patterns []string) bool {
	fits := func(w word) bool { return s.program.mightFit(patterns, w) }
	// The values of options without a dash follow them in any order.
	if s.program.bareOptions && len(s.words) > 0 && !isOption(s.words[0].text) && slices.ContainsFunc(s.words, fits) {
		return true
	}
	o.separate = true
	for at := range s.words {
		if slices.ContainsFunc(o.valuesAt(s.words, at), fits) {
			return true
		}
	}
	return false
}

// meets reports whether the line seems to have the option of c, with no other value than
// c allows, and whether it surely has. Its operands start at words[start].
func (s *search) meets(c condition, start int) (seemingly, surely bool) {
	isOptionPlace, rules := true, s.subcommandRules()
	for at, w := range s.words {
		for _, name := range c.names {
			if !s.agrees(name, c.patterns, at) {
				return false, false
			}
			if optionName(w.text) == name || len(name) == 2 && strings.HasPrefix(w.text, name) {
				seemingly = true
				surely = surely || isOptionPlace && (at == 0 || !s.mightTakeValue(s.words[at-1], rules))
			}
		}
		if w.text == "--" || at >= start && !isOption(w.text) && !s.program.permutes {
			isOptionPlace = false
		}
	}
	return seemingly, surely
}

// subcommandRules returns the allow rules of the subcommand that the line surely has.
// Their flags say how its options are read.
func (s *search) subcommandRules() (rules []*rule) {
	root, words := &s.program.rules, s.words
	for len(words) > 0 && isOption(words[0].text) {
		known, length := s.program.leading.read(words[0].text), 1
		if known.pending {
			length = 2
		}
		if known.option == nil || length > len(words) || slices.ContainsFunc(words[:length], isOpen) {
			return nil
		}
		words = words[length:]
	}
	for level := []*node{root}; len(words) > 0; words = words[1:] {
		var next []*node
		for _, n := range level {
			next = append(next, n.childrenNamed(words[0])...)
		}
		if len(next) == 0 {
			break
		}
		level, rules = next, nil
		for _, n := range level {
			rules = append(rules, n.allow...)
		}
	}
	return rules
}

// agrees reports whether words[at] is surely not the option with a name, or else
// gives it a value that fits patterns. With no patterns, it must give it none.
func (s *search) agrees(name string, patterns []string, at int) bool {
	o := option{name: name, separate: true}
	if spelled, ok := spell(s.words[at]); !ok || !o.mightBe(spelled) {
		return true
	}
	if len(patterns) == 0 {
		return s.words[at] == word{text: name}
	}
	values := o.valuesAt(s.words, at)
	return len(values) > 0 && !slices.ContainsFunc(values, func(w word) bool { return w.open || !surelyFits(patterns, w.text) })
}

// mightTakeValue reports whether w might be an option whose value is the next word.
// rules are those of the line's subcommand.
func (s *search) mightTakeValue(w word, rules []*rule) bool {
	if !isOption(w.text) {
		return false
	}
	if known := s.program.leading.read(w.text); known.option != nil {
		return known.pending
	}
	if strings.HasPrefix(w.text, "--") && strings.Contains(w.text, "=") {
		return false
	}
	isListed := false
	for _, r := range rules {
		known := r.options.read(w.text)
		if known.option != nil && known.option.separate && known.value == "" {
			return true
		}
		isListed = isListed || known.option != nil
	}
	return w.open || !isListed
}

// Conditions says in words what the rule asks of options' values and of operands,
// beyond its subcommands and flags. It is empty for most rules.
func (r Rule) Conditions() string {
	var parts []string
	for _, required := range r.RequiredFlags {
		parts = append(parts, "needing "+condition{names: optionNames(required)}.String())
	}
	for _, c := range compileConditions(r.FlagValues) {
		parts = append(parts, "where "+c.String()+" is "+strings.Join(c.patterns, " or "))
	}
	if len(r.OperandPatterns) > 0 {
		parts = append(parts, "on "+strings.Join(r.OperandPatterns, " or "))
	}
	if len(r.UnlessFlags) > 0 {
		parts = append(parts, "unless it has "+r.excuse())
	}
	return strings.Join(parts, ", ")
}

// excuse says in words what UnlessFlags asks for.
func (r Rule) excuse() string {
	var parts []string
	for _, c := range compileConditions(r.UnlessFlags) {
		parts = append(parts, strings.TrimSpace(c.String()+" "+strings.Join(c.patterns, " or ")))
	}
	return strings.Join(parts, " and ")
}

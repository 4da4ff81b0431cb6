package governance

import (
	"slices"
	"strings"
)

// hit is a deny or ask rule that might match.
type hit struct {
	rule *rule
	// option is the one of its flags that was seen, if it has any.
	option string
	// misplaced is an option that would help to excuse the line, if it stood elsewhere.
	misplaced string
	// hidden says that the subcommand could not be told for sure.
	hidden bool
	// singledOut says that several rules match, or one that is about more than subcommands.
	singledOut bool
}

func (h hit) String() string {
	detail := "the rule " + show(h.rule.Name) + " matches"
	if h.option != "" {
		detail += ": an argument might be the option " + show(h.option)
	}
	if len(h.rule.OperandPatterns) > 0 {
		detail += "; an operand might fit its patterns"
	}
	if len(h.rule.unless) > 0 {
		detail += "; it does not surely have " + h.rule.excuse() + ", which is best given first"
	}
	if h.hidden {
		detail += "; an earlier argument hides which word is the subcommand"
	}
	return detail
}

// search looks for the strictest deny or ask rule that might match words.
type search struct {
	program *program
	words   []word
	// spellings are all words that might be options. Those after "--" count,
	// since that may be another option's value, or mean nothing to the program.
	spellings []spelling
	visited   map[*node]bool
	best      hit
}

func (p *program) restriction(words []word) hit {
	if len(p.Rules) == 0 {
		return hit{}
	}
	s := search{program: p, words: words}
	for _, w := range words {
		if spelled, ok := spell(w); ok {
			s.spellings = append(s.spellings, spelled)
		}
	}
	if p.bareOptions && len(words) > 0 && !isOption(words[0].text) {
		s.spellings = append(s.spellings, spelling{name: words[0].text, open: words[0].open})
	}
	s.visit(&p.rules, 0, false)
	return s.best
}

// visit tries n's rules, then each subcommand that words[at:] might start
// with. Once hidden, any later word might be that subcommand.
func (s *search) visit(n *node, at int, hidden bool) {
	if hidden {
		// The first visit has the most words left, so it covers the later ones.
		if s.visited[n] {
			return
		}
		if s.visited == nil {
			s.visited = map[*node]bool{}
		}
		s.visited[n] = true
	}
	for _, r := range n.restrict {
		s.try(r, at, hidden)
	}
	for ; at < len(s.words) && len(n.children) > 0; at++ {
		w := s.words[at]
		if w.open {
			for name, child := range n.children {
				if mightStartWith(name, w.text) || s.listsResources(n) {
					s.visit(child, at, true)
				}
			}
			if w.text == "" {
				return
			}
			hidden = hidden || w.many || w.text[0] == '-' || w.text[0] == '+'
		} else if isOption(w.text) {
			known := s.program.leading.read(w.text)
			switch {
			case known.option == nil || n != &s.program.rules:
				hidden = hidden || !strings.HasPrefix(w.text, "--") || !strings.Contains(w.text, "=")
			case known.pending && at+1 < len(s.words) && s.words[at+1].many:
				hidden = true
			case known.pending && !hidden:
				at++
			}
			continue
		} else if alike := s.childrenLike(n, w.text); alike != nil {
			for _, child := range alike {
				s.visit(child, at+1, hidden)
			}
		} else if strings.HasPrefix(w.text, "+") {
			// As in cargo +nightly publish.
			continue
		}
		if !hidden && !s.program.anyOrder && !s.listsResources(n) {
			return
		}
		hidden = true
	}
}

// listsResources reports whether the words after n's subcommand might be kinds of resources.
func (s *search) listsResources(n *node) bool {
	return s.program.namesResources && n != &s.program.rules
}

// childrenLike returns the subcommands of n that text might name.
func (s *search) childrenLike(n *node, text string) (found []*node) {
	meanings := []string{loose(text)}
	if s.listsResources(n) {
		meanings = s.program.meanings(text)
	}
	add := func(child *node) {
		if !slices.Contains(found, child) {
			found = append(found, child)
		}
	}
	for _, meaning := range meanings {
		for _, child := range n.alike[meaning] {
			add(child)
		}
	}
	for _, pattern := range n.patterns {
		if fitsAny(pattern, append(meanings, strings.ToLower(text))) {
			add(n.children[pattern])
		}
	}
	return found
}

// try keeps r if it matches the operands from words[at] on, and is the strictest so far.
func (s *search) try(r *rule, at int, hidden bool) {
	best := s.best.rule
	isBetter := best == nil || r.Decision == Deny && best.Decision != Deny || r.Decision == best.Decision && r.index < best.index
	if !isBetter && (r == best || s.best.singledOut || best.Decision == Deny) {
		return
	}
	if !hidden && r.maxOperands < len(s.words)-at && !slices.ContainsFunc(s.words[at:at+r.maxOperands+1], mightNotBeOperand) {
		return
	}
	option, matches := s.option(r)
	if !matches || !s.mightHaveOperand(r, at) {
		return
	}
	excused, misplaced := s.isExcused(r, at, hidden)
	if excused {
		return
	}
	if isBetter {
		s.best = hit{rule: r, option: option, misplaced: misplaced, hidden: hidden}
	}
	s.best.singledOut = best != nil || r.isNarrow()
}

// mightHaveOperand reports whether a word from at on might fit r's operand patterns, if
// it has any. Each counts, since it cannot be told which are options' values.
func (s *search) mightHaveOperand(r *rule, at int) bool {
	fits := func(w word) bool { return s.program.mightFit(r.OperandPatterns, w) }
	if len(r.OperandPatterns) == 0 || slices.ContainsFunc(s.words[at:], fits) {
		return true
	}
	// As in make ENV=prod deploy.
	return s.program.anyOrder && at > 0 && slices.ContainsFunc(s.words[:at-1], fits)
}

// isExcused reports whether the line meets r's UnlessFlags, and names one that it has in a doubtful place.
func (s *search) isExcused(r *rule, at int, hidden bool) (excused bool, misplaced string) {
	if hidden {
		at = 0
	}
	excused = len(r.unless) > 0
	for _, c := range r.unless {
		seemingly, surely := s.meets(c, at)
		excused = excused && surely
		if seemingly && !surely {
			misplaced = c.String()
		}
	}
	return excused, misplaced
}

func mightNotBeOperand(w word) bool { return w.open || isOption(w.text) }

// option reports whether the line meets r's flags, and by which of them.
func (s *search) option(r *rule) (string, bool) {
	if r.options.any {
		return "", len(r.Subcommands) > 0 || len(s.spellings) > 0 || slices.ContainsFunc(s.words, func(w word) bool { return isOption(w.text) })
	}
	for _, o := range r.options.list {
		isThere := slices.ContainsFunc(s.spellings, o.mightBe) || s.program.style == unknownStyle && o.mightBeSpreadOver(s.spellings, s.words)
		if patterns := r.patternsFor(o.name); isThere && (patterns == nil || s.mightHaveValue(o, patterns)) {
			return o.name, true
		}
	}
	return "", len(r.options.list) == 0
}

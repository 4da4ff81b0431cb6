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
	// hidden says that the subcommand could not be told for sure.
	hidden bool
}

func (h hit) String() string {
	detail := "the rule " + show(h.rule.Name) + " matches"
	if h.option != "" {
		detail += ": an argument might be the option " + show(h.option)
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
				if strings.HasPrefix(name, w.text) {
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
		} else if alike := n.alike[loose(w.text)]; alike != nil {
			for _, child := range alike {
				s.visit(child, at+1, hidden)
			}
		} else if strings.HasPrefix(w.text, "+") {
			// As in cargo +nightly publish.
			continue
		}
		if !hidden && !s.program.anyOrder {
			return
		}
		hidden = true
	}
}

func (s *search) try(r *rule, at int, hidden bool) {
	if best := s.best.rule; best != nil {
		stricter := r.Decision == Deny && best.Decision != Deny
		if !stricter && (r.Decision != best.Decision || r.index >= best.index) {
			return
		}
	}
	if !hidden && r.maxOperands < len(s.words)-at && !slices.ContainsFunc(s.words[at:at+r.maxOperands+1], mightNotBeOperand) {
		return
	}
	if option, ok := s.option(r); ok {
		s.best = hit{r, option, hidden}
	}
}

func mightNotBeOperand(w word) bool { return w.open || isOption(w.text) }

// option reports whether the line meets r's flags, and by which of them.
func (s *search) option(r *rule) (string, bool) {
	if r.options.any {
		return "", len(r.Subcommands) > 0 || len(s.spellings) > 0 || slices.ContainsFunc(s.words, func(w word) bool { return isOption(w.text) })
	}
	for _, o := range r.options.list {
		if slices.ContainsFunc(s.spellings, o.mightBe) || s.program.style == unknownStyle && o.mightBeSpreadOver(s.spellings, s.words) {
			return o.name, true
		}
	}
	return "", len(r.options.list) == 0
}

package redaction

import (
	"slices"
	"sync"
)

// A rule is a built-in matcher and the prefix that triggers it. A prefix that
// starts with a letter or digit counts only at the start of a word.
type rule struct {
	prefix   string
	anyCase  bool // prefix is in lower case, and matches in any
	labelled bool // prefix announces a secret, and is not part of it
	match    func(s *scanner, r *rule, i int)

	name    string // of the mask
	body    []run  // of a token
	sibling *rule  // the next labelled rule with the same first byte
}

type ruleSet struct {
	all      []*rule
	byFirst  [256][]*rule // those that are not labelled
	labelled [256]*rule
	names    map[string]bool
	longRuns int
}

var builtinRules = sync.OnceValue(func() *ruleSet {
	set := &ruleSet{names: make(map[string]bool, 128)}
	set.all = slices.Concat(set.tokenRules(), keyRules(), contextRules(), hostileRules())
	for _, r := range set.all {
		set.names[r.name] = true
		first := r.prefix[0]
		if r.labelled {
			r.sibling, set.labelled[first] = set.labelled[first], r
		} else {
			set.byFirst[first] = append(set.byFirst[first], r)
		}
		if r.anyCase && r.labelled {
			set.labelled[first&^0x20] = r
		} else if r.anyCase {
			set.byFirst[first&^0x20] = append(set.byFirst[first&^0x20], r)
		}
	}
	return set
})

// matchRules runs the rules that start at i, but for the labelled ones, which
// it returns.
func (s *scanner) matchRules(i int) *rule {
	first := s.text[i]
	if alnum.has(first) && !s.startsWord(i) {
		return nil
	}
	for _, r := range s.rules.byFirst[first] {
		if s.hasPrefix(r, i) {
			r.match(s, r, i)
		}
	}
	return s.rules.labelled[first]
}

func (s *scanner) hasPrefix(r *rule, i int) bool {
	if r.anyCase {
		return s.hasAnyCase(i, r.prefix)
	}
	return s.has(i, r.prefix)
}

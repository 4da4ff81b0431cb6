package redaction

import (
	"encoding/binary"
	"slices"
	"sync"
)

// A rule is a built-in matcher and the prefix that triggers it. A prefix that
// starts with a letter or digit counts only at the start of a word.
type rule struct {
	prefix   string
	anyCase  bool   // prefix is in lower case, and matches in any
	labelled bool   // prefix announces a secret, and is not part of it
	inWord   bool   // prefix counts anywhere in a word
	early    bool   // the secret of a labelled rule starts before its prefix
	then     string // if not empty, match does nothing unless one of these bytes follows the prefix
	match    func(s *scanner, r *rule, i int)

	name string // of the mask
	body []run  // of a token
}

// A head is the first eight bytes of a rule's prefix, to compare at one go.
type head struct {
	bytes, mask uint64
	rule        *rule
}

type ruleSet struct {
	all      []*rule
	byFirst  [256][]head
	byPair   [256][]head // fewer to compare, once eight bytes have arrived
	inWord   [256]bool   // the slots of byPair that have a rule which counts anywhere in a word
	starts   startSet
	names    map[string]bool
	longRuns int
}

var builtinRules = sync.OnceValue(func() *ruleSet {
	set := &ruleSet{names: make(map[string]bool, 128)}
	set.all = slices.Concat(set.tokenRules(), keyRules(), contextRules(), settingRules(), databaseRules(), programRules(), kubernetesRules(), azureRules(), hostileRules())
	for _, r := range set.all {
		set.names[r.name] = true
		set.starts.add(r.prefix)
		h := head{rule: r}
		for i, b := range []byte(r.prefix[:min(len(r.prefix), 8)]) {
			mask := byte(0xff)
			if r.anyCase && lower.has(b) {
				mask &^= caseBit
			}
			h.bytes |= uint64(b&mask) << (8 * i)
			h.mask |= uint64(mask) << (8 * i)
		}
		first := r.prefix[0]
		slot := &set.byPair[pairSlot(first, r.prefix[1])]
		*slot = append(*slot, h)
		if r.inWord {
			set.inWord[pairSlot(first, r.prefix[1])] = true
		}
		set.byFirst[first] = append(set.byFirst[first], h)
		if r.anyCase {
			set.byFirst[first&^caseBit] = append(set.byFirst[first&^caseBit], h)
		}
	}
	return set
})

// pairSlot hashes two bytes in any letter case.
func pairSlot(a, b byte) byte { return (a|caseBit)*29 + (b | caseBit) }

// matchRules runs the rules that start at i, but for the labelled ones, which
// it queues.
func (s *scanner) matchRules(i int) {
	first := s.text[i]
	inWord := alnum.has(first) && alnum.has(s.at(i-1)) && !s.followsBreak(i)
	if inWord && i+1 < len(s.text) && !s.rules.inWord[pairSlot(first, s.text[i+1])] {
		return
	}
	heads, text, arrived := s.rules.byFirst[first], uint64(0), ^uint64(0)
	if i+8 <= len(s.text) {
		heads = s.rules.byPair[pairSlot(first, s.text[i+1])]
		text = binary.LittleEndian.Uint64(s.text[i:])
	} else {
		var padded [8]byte
		arrived >>= 64 - 8*copy(padded[:], s.text[i:])
		text = binary.LittleEndian.Uint64(padded[:])
	}
	for _, h := range heads {
		switch {
		case (text^h.bytes)&h.mask&arrived != 0, inWord && !h.rule.inWord:
		case h.rule.labelled:
			s.queued = append(s.queued, h.rule)
		case len(h.rule.prefix) <= 8 && h.mask&^arrived == 0 || s.hasPrefix(h.rule, i):
			h.rule.match(s, h.rule, i)
		}
	}
}

func (s *scanner) hasPrefix(r *rule, i int) bool {
	if r.anyCase {
		return s.hasAnyCase(i, r.prefix)
	}
	if end := i + len(r.prefix); end <= len(s.text) {
		return string(s.text[i:end]) == r.prefix
	}
	return s.has(i, r.prefix)
}

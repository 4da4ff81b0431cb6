package redaction

import (
	"math/bits"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// An automaton tells, a character at a time, whether any of some regular
// expressions could be under way. It errs on the side of yes: it takes every
// assertion as true and all non-ASCII characters as alike.
//
// Its state has a bit for each instruction that waits for a character or ends a
// match. Most lead just to the next one, so a step is mostly one shift.
type automaton struct {
	starts  [256]bool      // bytes that leave the empty state
	opens   [256][256]bool // pairs with which a match may start, or that start with one
	takes   [symbols]bitSet
	begins  [symbols]bitSet // the state after a first character
	jumps   bitSet          // instructions that lead elsewhere than to the next,
	targets []bitSet        // and where to
	ends    []int           // the bit of each expression's match
}

// symbols counts the ASCII characters, and one for all others.
const symbols = utf8.RuneSelf + 1

type bitSet []uint64

func (s bitSet) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s bitSet) has(i int) bool { return s[i/64]>>(i%64)&1 != 0 }

func (s bitSet) addAll(other bitSet) {
	for i, w := range other {
		s[i] |= w
	}
}

func (s bitSet) meets(other bitSet) bool {
	for i, w := range other {
		if s[i]&w != 0 {
			return true
		}
	}
	return false
}

func newAutomaton(progs []*syntax.Prog) *automaton {
	size := 0
	for _, prog := range progs {
		size += len(prog.Inst)
	}
	a := &automaton{jumps: make(bitSet, size/64+1), targets: make([]bitSet, size)}
	for b := range symbols {
		a.takes[b], a.begins[b] = a.newState(), a.newState()
	}
	base := 0
	for _, prog := range progs {
		a.addProgram(prog, base)
		base += len(prog.Inst)
	}
	for b := range a.starts {
		state := a.begins[min(b, utf8.RuneSelf)]
		a.starts[b] = slices.Max(state) != 0
		always := b >= utf8.RuneSelf || slices.ContainsFunc(a.ends, state.has)
		for next := range a.opens[b] {
			a.opens[b][next] = a.starts[b] && (always || state.meets(a.takes[min(next, utf8.RuneSelf)]))
		}
	}
	return a
}

func (a *automaton) newState() bitSet { return make(bitSet, len(a.jumps)) }

// addProgram gives prog's instructions the bits from base on.
func (a *automaton) addProgram(prog *syntax.Prog, base int) {
	first := follow(prog, uint32(prog.Start))
	for pc := range prog.Inst {
		inst, bit := &prog.Inst[pc], base+pc
		if inst.Op == syntax.InstMatch {
			a.ends = append(a.ends, bit)
		}
		if len(inst.Rune) == 0 {
			continue
		}
		next, target := follow(prog, inst.Out), a.newState()
		for to := range next {
			target.add(base + int(to))
		}
		if len(next) != 1 || !next[uint32(pc+1)] {
			a.jumps.add(bit)
			a.targets[bit] = target
		}
		for b := range symbols {
			if !consumes(inst, byte(b)) {
				continue
			}
			if a.takes[b].add(bit); first[uint32(pc)] {
				a.begins[b].addAll(target)
			}
		}
	}
}

// skipIdle returns where in text a match could first start.
func (a *automaton) skipIdle(text []byte) int {
	for i := 1; i < len(text); i++ {
		if a.opens[text[i-1]][text[i]] {
			return i - 1
		}
	}
	if n := len(text); n > 0 && a.starts[text[n-1]] {
		return n - 1
	}
	return len(text)
}

// step sets to to the state after the character that starts with b, and adds it
// to seen. It reports whether any expression is under way.
func (a *automaton) step(to, from, seen bitSet, b byte) bool {
	b = min(b, utf8.RuneSelf)
	takes, begins, jumps := a.takes[b][:len(from)], a.begins[b][:len(from)], a.jumps[:len(from)]
	to, seen = to[:len(from)], seen[:len(from)]
	var carry, jumping, active uint64
	for i, w := range from {
		w &= takes[i]
		jumping |= w & jumps[i]
		w &^= jumps[i]
		next := w<<1 | carry | begins[i]
		to[i], carry = next, w>>63
		seen[i] |= next
		active |= next
	}
	if jumping == 0 {
		return active != 0
	}
	for i, w := range from {
		for w &= takes[i] & jumps[i]; w != 0; w &= w - 1 {
			to.addAll(a.targets[i*64+bits.TrailingZeros64(w)])
		}
	}
	seen.addAll(to)
	return true
}

// follow returns the instructions that pc leads to without a character, and that wait for one or match.
func follow(prog *syntax.Prog, pc uint32) map[uint32]bool {
	seen, reached := map[uint32]bool{}, map[uint32]bool{}
	for pending := []uint32{pc}; len(pending) > 0; {
		pc, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &prog.Inst[pc]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstFail:
		default:
			reached[pc] = true
		}
	}
	return reached
}

func consumes(inst *syntax.Inst, b byte) bool {
	switch {
	case b == '\n' || b == '\r':
		return false
	case b < utf8.RuneSelf:
		return inst.MatchRune(rune(b))
	default:
		// The long s and the Kelvin sign are the letters that fold to ASCII.
		return inst.Rune[len(inst.Rune)-1] >= utf8.RuneSelf || inst.MatchRune('ſ') || inst.MatchRune('\u212a')
	}
}

package redaction

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strconv"
	"unicode/utf8"
)

// An automaton tells, a character at a time, whether a regular expression could
// be under way. It errs on the side of yes: it takes every assertion as true and
// all non-ASCII characters as alike. Its states are built as they are reached.
type automaton struct {
	prog   *syntax.Prog
	start  []uint32
	idle   *state
	starts [256]bool // bytes that leave the idle state
	states map[string]*state
}

type state struct {
	threads []uint32 // instructions that wait for a character
	accepts bool
	next    [utf8.RuneSelf + 1]*state
}

// maxStates bounds the memory of one stream's automaton to a few megabytes.
const maxStates = 2048

func newAutomaton(prog *syntax.Prog) *automaton {
	a := &automaton{prog: prog, idle: new(state), states: map[string]*state{}}
	a.start, _ = a.follow([]uint32{uint32(prog.Start)})
	for b := range a.starts {
		a.starts[b] = slices.ContainsFunc(a.start, func(pc uint32) bool { return a.consumes(pc, byte(b)) })
	}
	return a
}

func (a *automaton) skipIdle(text []byte) int {
	for i, b := range text {
		if a.starts[b] {
			return i
		}
	}
	return len(text)
}

// step returns the state after the character that starts with b.
func (a *automaton) step(from *state, b byte) *state {
	b = min(b, utf8.RuneSelf)
	if from.next[b] == nil {
		from.next[b] = a.build(from, b)
	}
	return from.next[b]
}

func (a *automaton) build(from *state, b byte) *state {
	var moved []uint32
	for _, pc := range slices.Concat(from.threads, a.start) {
		if a.consumes(pc, b) {
			moved = append(moved, a.prog.Inst[pc].Out)
		}
	}
	if len(moved) == 0 {
		return a.idle
	}
	threads, accepts := a.follow(moved)
	name, _ := binary.Append(strconv.AppendBool(nil, accepts), binary.LittleEndian, threads)
	key := string(name)
	if a.states[key] == nil {
		if len(a.states) == maxStates {
			clear(a.states)
			clear(a.idle.next[:])
		}
		a.states[key] = &state{threads: threads, accepts: accepts}
	}
	return a.states[key]
}

// follow returns the instructions that pending leads to without a character.
func (a *automaton) follow(pending []uint32) (threads []uint32, accepts bool) {
	seen := make([]bool, len(a.prog.Inst))
	for len(pending) > 0 {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &a.prog.Inst[pc]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstMatch:
			accepts = true
		case syntax.InstFail:
		default:
			threads = append(threads, pc)
		}
	}
	slices.Sort(threads)
	return threads, accepts
}

func (a *automaton) consumes(pc uint32, b byte) bool {
	inst := &a.prog.Inst[pc]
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

//go:build linux && (amd64 || arm64)

// Package script runs a prepared list of system calls in a child process.
//
// Only a process with one thread can join a user namespace. That rules out any Go
// program, and starting one is slow too. So the child is a fork, with its own copy
// of this process's memory and no Go runtime. A loop in assembly, which needs no
// stack, takes it from step to step.
package script

import (
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	sigsetBytes = 8
	maxErrno    = 4095 // for Run
)

// Script is what one process does. It starts with all signals blocked. It exits
// after its last step, or after reporting its first failure on its channel.
type Script struct {
	channel *Channel
	steps   []*Step
	// end follows the last step, and report one that has failed.
	end, report *Step
}

// Step is one system call. If its result is that of one of the cases, it leads
// there. Otherwise the result is stored, and it leads to next or to failed.
type Step struct {
	trap uintptr
	// args point to the words to pass.
	args [6]unsafe.Pointer
	// kind names the step in the report of its failure.
	kind, result int
	cases        []branch
	next, failed *Step

	values [6]Arg
}

type branch struct {
	result int
	next   *Step
}

// Run takes steps until one leads to nil.
func Run(first *Step)

// failure is where Run notes the last step that failed.
var failure Packet

var exit = newStep(unix.SYS_EXIT_GROUP)

// Arg is an argument of a system call. One of its fields is set.
type Arg struct {
	number        int
	pointer, late unsafe.Pointer
}

// Int passes a number.
func Int(n int) Arg { return Arg{number: n} }

// Ptr passes an address.
func Ptr[T any](p *T) Arg { return Arg{pointer: unsafe.Pointer(p)} }

// Str passes a C string.
func Str(s string) Arg {
	if strings.ContainsRune(s, 0) {
		return Arg{} // fails the call, where a cut string would name something else
	}
	return Ptr(unsafe.StringData(s + "\x00"))
}

// Late passes what word holds when the step runs.
func Late(word *int) Arg { return Arg{late: unsafe.Pointer(word)} }

func newStep(trap uintptr, args ...Arg) *Step {
	step := &Step{trap: trap}
	copy(step.values[:], args)
	for i := range step.values {
		value := &step.values[i]
		switch {
		case value.late != nil:
			step.args[i] = value.late
		case value.pointer != nil:
			step.args[i] = unsafe.Pointer(&value.pointer)
		default:
			step.args[i] = unsafe.Pointer(&value.number)
		}
	}
	return step
}

// New returns an empty script that reports on c.
func New(c *Channel) *Script {
	report := newStep(unix.SYS_WRITE, Int(c.Far), Ptr(&failure), Int(PacketBytes))
	report.next, report.failed = exit, exit
	return &Script{channel: c, end: exit, report: report}
}

// Call adds a system call. what completes "could not ..." if it fails.
func (s *Script) Call(what string, trap uintptr, args ...Arg) *Step {
	step := newStep(trap, args...)
	step.kind = s.channel.register(what)
	step.failed = s.report
	s.steps = append(s.steps, step)
	return step
}

// Result passes what the step returned to a later one.
func (s *Step) Result() Arg { return Late(&s.result) }

// Returned is what the step returned, in the process that took it.
//
//go:norace
func (s *Step) Returned() int { return s.result }

// Tolerate lets the script go on after this error.
func (s *Step) Tolerate(errno syscall.Errno) { s.on(-int(errno), nil) }

// Optional lets the script go on after any error.
func (s *Step) Optional() *Step {
	s.failed = nil
	return s
}

// ExitOn ends the process if the step returns this result.
func (s *Step) ExitOn(result int) { s.on(result, exit) }

// on adds a case. With nil, it leads to the following step.
func (s *Step) on(result int, next *Step) { s.cases = append(s.cases, branch{result, next}) }

// Return has Run return after the last step, where the process would exit.
func (s *Script) Return() { s.end = nil }

// Link chains the steps, and returns the first. No more can be added.
func (s *Script) Link() *Step {
	following := s.end
	for _, step := range slices.Backward(s.steps) {
		step.next = following
		if step.failed == nil {
			step.failed = following
		}
		for i := range step.cases {
			if step.cases[i].next == nil {
				step.cases[i].next = following
			}
		}
		following = step
	}
	return following
}

// Clone adds a clone with these flags. The new process shares the memory of the
// one that runs s. It runs child, which must be complete.
func (s *Script) Clone(what string, flags int, child *Script) *Step {
	step := s.Call(what, unix.SYS_CLONE, Int(flags|unix.CLONE_VM|int(unix.SIGCHLD)))
	step.on(0, child.Link())
	return step
}

// Start makes a child of this process, with these clone flags, that runs s. CLONE_VM
// needs CLONE_VFORK, or the steps could be collected while the child runs them.
func (s *Script) Start(what string, flags int) (pid int, err error) {
	return s.StartLoop(what, flags, nil, nil)
}

// StartLoop is Start for scripts of which one ends with Return. That one's process
// then calls loop(state), which must not return.
//
// The Go runtime does not work there. All that loop calls must be norace, allocate
// nothing and store no pointer.
func (s *Script) StartLoop(what string, flags int, loop func(unsafe.Pointer), state unsafe.Pointer) (pid int, err error) {
	everything, before := Ptr(new(^uint64(0))), Ptr(new(uint64))
	block := newStep(unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), everything, before, Int(sigsetBytes))
	clone := newStep(unix.SYS_CLONE, Int(flags|int(unix.SIGCHLD)))
	restore := newStep(unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), before, Int(0), Int(sigsetBytes))
	block.next, block.failed = clone, clone
	clone.next, clone.failed = restore, restore
	clone.on(0, s.Link())
	fork(block, clone, loop, state)
	if clone.result < 0 {
		return 0, &Error{What: what, Errno: syscall.Errno(-clone.result)}
	}
	return clone.result, nil
}

// loopStack is the stack of a loop. Each fork has its own copy.
var loopStack [32 << 10]byte

//go:norace
//go:nocheckptr
//go:noinline
func fork(first, clone *Step, loop func(unsafe.Pointer), state unsafe.Pointer) {
	// The stack is aligned, and has room above it for the loop's argument.
	top := unsafe.Pointer(&loopStack[len(loopStack)-64])
	top = unsafe.Add(top, -int(uintptr(top)%16))
	Run(first)
	if clone.result == 0 {
		callOnStack(top, loop, state)
	}
}

// callOnStack calls loop on another stack, and turns off the check that would
// call the runtime to grow it.
func callOnStack(top unsafe.Pointer, loop func(unsafe.Pointer), state unsafe.Pointer)

// Error is a step that failed.
type Error struct {
	What  string
	Errno syscall.Errno
}

func (e *Error) Error() string { return "could not " + e.What + ": " + e.Errno.Error() }
func (e *Error) Unwrap() error { return e.Errno }

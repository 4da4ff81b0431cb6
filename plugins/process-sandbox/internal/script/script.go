//go:build linux && (amd64 || arm64)

// Package script runs a prepared list of system calls in a child process.
//
// Only a process with one thread can join a user namespace, which rules out any
// Go program, and both starting one and copying this one's memory are slow. So
// the child shares this process's memory, as after vfork, and runs no Go code:
// a loop in assembly, which needs no stack, takes it from step to step.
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
	maxErrno    = 4095
)

// Script is what one process does. It starts with all signals blocked, and
// exits after its last step or its first failure.
//
// A script runs once, and must stay reachable until its process has ended.
type Script struct {
	steps    []*Step
	children []*Script
	// origin is the clone that Start made. The child begins by reading that step,
	// which can be long after Start has returned.
	origin *Step
}

// Step is one system call. If its result is that of one of the cases, it leads
// there. Otherwise the result is stored, and it leads to next or to failed.
type Step struct {
	trap uintptr
	// args point to the words to pass.
	args         [6]unsafe.Pointer
	result       int
	cases        []branch
	next, failed *Step

	what   string
	values [6]Arg
}

type branch struct {
	result int
	next   *Step
}

// run takes steps until one leads to nil, which none does in a child.
func run(first *Step)

var exit = newStep("", unix.SYS_EXIT_GROUP)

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
func Late[T int | *byte | **byte](word *T) Arg { return Arg{late: unsafe.Pointer(word)} }

func newStep(what string, trap uintptr, args ...Arg) *Step {
	step := &Step{what: what, trap: trap}
	copy(step.values[:], args)
	for i := range step.values {
		switch value := &step.values[i]; {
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

// Call adds a system call. what completes "could not ..." if it fails.
func (s *Script) Call(what string, trap uintptr, args ...Arg) *Step {
	step := newStep(what, trap, args...)
	step.failed = exit
	s.steps = append(s.steps, step)
	return step
}

// Result passes what the step returned to a later one.
func (s *Step) Result() Arg { return Late(&s.result) }

// Tolerate lets the script go on after this error.
func (s *Step) Tolerate(errno syscall.Errno) { s.on(-int(errno), nil) }

// on adds a case. With nil, it leads to the following step.
func (s *Step) on(result int, next *Step) { s.cases = append(s.cases, branch{result, next}) }

// link chains the steps, the last of them to end, and returns the first.
func (s *Script) link(end *Step) *Step {
	for _, step := range slices.Backward(s.steps) {
		if step.next == nil {
			step.next = end
		}
		for i := range step.cases {
			if step.cases[i].next == nil {
				step.cases[i].next = end
			}
		}
		end = step
	}
	return end
}

// Fork adds a clone with these flags. The new process runs child, which must be
// complete. The kernel stores its ID in pid, unless that is nil.
func (s *Script) Fork(what string, flags int, child *Script, pid *int32) *Step {
	if pid != nil {
		flags |= unix.CLONE_PARENT_SETTID
	}
	step := s.Call(what, unix.SYS_CLONE, Int(flags|unix.CLONE_VM|int(unix.SIGCHLD)), Int(0), Ptr(pid))
	step.on(0, child.link(exit))
	s.children = append(s.children, child)
	return step
}

// Start makes a child of this process, with these clone flags, that runs s.
func (s *Script) Start(what string, flags int) (pid int, err error) {
	var parent Script
	everything, before := Ptr(new(^uint64(0))), Ptr(new(uint64))
	block := parent.Call(what, unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), everything, before, Int(sigsetBytes))
	clone := parent.Fork(what, flags, s, nil)
	s.origin = clone
	restore := parent.Call(what, unix.SYS_RT_SIGPROCMASK, Int(unix.SIG_SETMASK), before, Int(0), Int(sigsetBytes))
	block.failed, clone.failed, restore.failed = nil, restore, nil
	run(parent.link(nil))
	if clone.result <= 0 {
		return 0, &Error{What: what, Errno: syscall.Errno(-min(block.result, clone.result))}
	}
	return clone.result, nil
}

// Error is a step that failed.
type Error struct {
	What  string
	Errno syscall.Errno
}

func (e *Error) Error() string { return "could not " + e.What + ": " + e.Errno.Error() }
func (e *Error) Unwrap() error { return e.Errno }

// Err returns an *Error if a step has failed, in s or a script that it leads to.
func (s *Script) Err() error {
	for _, step := range s.steps {
		if -maxErrno <= step.result && step.result < 0 {
			return &Error{What: step.what, Errno: syscall.Errno(-step.result)}
		}
	}
	for _, child := range s.children {
		if err := child.Err(); err != nil {
			return err
		}
	}
	return nil
}

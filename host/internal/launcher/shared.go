package launcher

// This file lends the process of a node, which may serve all calls at once.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/toolhost/toolhost/sdk"
)

// sharing is the state of a Remote pool.
type sharing struct {
	mu sync.Mutex // guards the fields below, and each process's users
	// busy is a concurrent process that is lent out.
	busy *Process
	// pending is the one attempt to get a process that all callers wait for.
	pending *attempt
}

// attempt has its err set before done is closed.
type attempt struct {
	done chan struct{}
	err  error
}

func (p *Pool) acquireShared(ctx context.Context) (*Process, error) {
	for {
		process, pending, mine := p.shared.join()
		if process != nil {
			return process, nil
		}
		if mine {
			process, err := p.acquireOwn(ctx)
			if ctx.Err() == nil { // Otherwise the next caller tries.
				pending.err = err
			}
			p.shared.settle(process)
			return process, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-pending.done:
		}
		if pending.err != nil {
			return nil, pending.err
		}
	}
}

// join returns the busy process, or else the pending attempt, which the caller may have to make.
func (s *sharing) join() (_ *Process, _ *attempt, mine bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.busy != nil && s.busy.Alive():
		s.busy.users++
		return s.busy, nil, false
	case s.pending != nil:
		return nil, s.pending, false
	}
	s.pending = &attempt{done: make(chan struct{})}
	return nil, s.pending, true
}

// settle ends the pending attempt. process is nil if that failed.
func (s *sharing) settle(process *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if process != nil {
		process.users = 1
		if slices.Contains(process.Posture.Capabilities, sdk.Concurrent) {
			s.busy = process
		}
	}
	close(s.pending.done)
	s.pending = nil
}

// leave reports whether the caller was the last user of a process.
func (s *sharing) leave(process *Process) (last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	process.users--
	if process.users == 0 && s.busy == process {
		s.busy = nil
	}
	return process.users == 0
}

// checkPlace fails for a backend that cannot serve where the policy names it. It
// drops the capability that one process cannot have for many calls.
func (b Backend) checkPlace(d *sdk.Description) error {
	ownsFiles := slices.Contains(d.Capabilities, sdk.OwnsFiles)
	switch {
	case !b.Remote && ownsFiles:
		return fmt.Errorf("it has files of its own, so name it in a node block, as in: node %q { backend = %[1]q }", b.Name)
	case !b.Remote:
		return nil
	case d.Unavailable != "":
		return errors.New(d.Unavailable)
	case !ownsFiles:
		return fmt.Errorf("its backend lacks the capability %q", sdk.OwnsFiles)
	}
	d.Capabilities = slices.DeleteFunc(d.Capabilities, func(c sdk.Capability) bool { return c == sdk.CarriesNetwork })
	return nil
}

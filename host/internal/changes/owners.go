package changes

// This file finishes the operations of processes that were killed.

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
)

// own gives this process a locked file, by which others know that it lives.
func (r *Recorder) own() (err error) {
	if r.owner.File != nil && statefile.IsAt(r.owner.File, r.owner.Name()) {
		return nil
	}
	_ = r.owner.Close()
	if err := os.MkdirAll(r.path("owners"), 0o700); err != nil {
		return err
	}
	r.owner, err = filelock.Wait(r.path("owners", rand.Text()))
	return err
}

func (r *Recorder) ownerName() string {
	if r.owner.File == nil {
		return ""
	}
	return filepath.Base(r.owner.Name())
}

// abandoned reports whether nobody is going to end an operation.
func (r *Recorder) abandoned(op *running) bool {
	if !op.isProgram() {
		return true // Its process would have the lock that we have.
	}
	if op.Owner == r.ownerName() {
		return r.calls[op.ID] == nil
	}
	return !r.lives(op.Owner)
}

// lives reports whether an owner's process does.
func (r *Recorder) lives(owner string) bool {
	lock, err := filelock.Try(r.path("owners", owner), 0)
	if err == nil {
		lock.Release()
	}
	return err != nil && !errors.Is(err, os.ErrNotExist)
}

// finishAbandoned ends the operations whose processes have gone. An undo is carried
// through, and a program's changes are recorded and guarded as at any end.
func (r *Recorder) finishAbandoned(ctx context.Context) error {
	if len(r.journal.Running) == 0 {
		return nil
	}
	ops := slices.SortedFunc(maps.Values(r.journal.Running), func(a, b *running) int { return b.Started.Compare(a.Started) })
	ops = slices.DeleteFunc(ops, func(op *running) bool { return !r.abandoned(op) })
	if len(ops) == 0 {
		return nil
	}
	how := look{final: true}
	if len(ops) == len(r.journal.Running) {
		how.after = lastAlive(ops)
	}
	r.owed.Deep = true
	for _, op := range ops {
		how.ending = op.ID
		op.Interrupted = op.isProgram()
		if !op.isProgram() {
			if _, err := r.carryThrough(ctx, op); err != nil && r.journal.Running[op.ID] != nil {
				return err
			}
			continue
		}
		if err := r.checkpoint(ctx, how); err != nil && !errors.Is(err, tree.ErrRootGone) {
			return err
		}
		if _, err := r.finish(op); err != nil {
			return err
		}
	}
	return nil
}

// lastAlive returns a time after which none of some operations can have been running.
func lastAlive(ops []*running) (last time.Time) {
	boot := bootTime()
	for _, op := range ops {
		end := op.Deadline
		if boot.After(op.Started) && boot.Before(end) {
			end = boot
		}
		if end.After(last) {
			last = end
		}
	}
	return last
}

// Settle finishes what killed processes have left. It is quick if there is nothing.
func (r *Recorder) Settle(ctx context.Context) error {
	owners, _ := os.ReadDir(r.path("owners"))
	if !slices.ContainsFunc(owners, func(owner os.DirEntry) bool { return !r.lives(owner.Name()) }) {
		return nil
	}
	return r.inTurn(ctx, func() error {
		if err := r.finishAbandoned(ctx); err != nil {
			return err
		}
		r.removeLeftovers()
		return nil
	})
}

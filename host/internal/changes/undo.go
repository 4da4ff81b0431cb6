package changes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/change"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// UndoTool is the tool of an undo.
const UndoTool = "changes.undo"

// UndoRequest says what to take back.
type UndoRequest struct {
	// ID is the undo's own.
	ID string
	// Target is the operation to undo, or "" for the latest. With Since, so are all later ones.
	Target string
	Since  bool
	// Force overwrites files that have changed since.
	Force bool
	// Announce is given the operations before anything is changed. If it fails, nothing is.
	Announce func(ids []string) error
}

// Undone is the outcome of an undo.
type Undone struct {
	// Operations are those that were taken back, or would have been, the latest first.
	Operations []Summarized
	Changes    *evidence.Changes
	// Conflicts are the files that had changed since. Without Force, nothing was done.
	Conflicts []string
	Notes     []string
}

// Summarized is an operation with the counts of its changes.
type Summarized struct {
	Operation
	Summary *evidence.Changes
}

// Undo takes operations back, as an operation that can itself be undone.
func (r *Recorder) Undo(ctx context.Context, request UndoRequest) (done Undone, err error) {
	if !r.used() {
		return done, change.ErrNothingToUndo
	}
	err = r.inTurn(ctx, func() error {
		// It leaves nothing to the watcher, since it overwrites what it takes to be recorded.
		r.owed.Deep = true
		if err := r.prepare(ctx); err != nil {
			return err
		}
		ops, err := r.choose(request)
		if err != nil {
			return err
		}
		undo := Operation{ID: request.ID, Tool: UndoTool}
		for _, op := range ops {
			done.Operations = append(done.Operations, Summarized{op, summarize(r.journal.Settings.Disk, op.Changes)})
			undo.Undoes = append(undo.Undoes, op.ID)
		}
		net := r.netChanges(ops)
		first := slices.MinFunc(ops, func(a, b Operation) int { return a.Started.Compare(b.Started) })
		inUse, err := r.spareWorktrees(net, first.Started)
		if err != nil {
			return err
		}
		u := r.planUndo(ops, net)
		for _, path := range u.conflicts {
			done.Conflicts = append(done.Conflicts, r.journal.Settings.Disk.Show(path))
		}
		done.Notes = r.cautions(ops)
		if len(u.conflicts) > 0 && !request.Force {
			return nil
		}
		if err := r.verify(u.plan); err != nil {
			return err
		}
		if err := request.Announce(undo.Undoes); err != nil {
			return err
		}
		result, err := r.put(ctx, undo, u.plan)
		done.Changes = result.changes
		for _, held := range r.Held() {
			if err == nil && slices.Contains(undo.Undoes, held.Operation) && held.onlyDeletes() {
				_ = r.dropHeld(held)
			}
		}
		for _, checkout := range inUse[:min(len(inUse), maxNamed)] {
			done.Notes = append(done.Notes, fmt.Sprintf("The worktree %.200q was in use meanwhile. So its HEAD and index were left as they are, "+
				"and so were new and moved refs, except for the branch that is checked out here.", checkout))
		}
		if len(u.unrecorded) > 0 {
			done.Notes = append(done.Notes, "Not recorded, and so not taken back: "+r.name(u.unrecorded)+".")
		}
		if len(u.onlyCopies) > 0 {
			done.Notes = append(done.Notes, "Moved from a place that is not recorded, and so left for you to move back: "+r.name(u.onlyCopies)+".")
		}
		if len(result.left) > 0 {
			done.Notes = append(done.Notes, "Left in place, for the other files in it: "+r.name(result.left)+".")
		}
		return err
	})
	return done, err
}

// choose returns the operations that a request means, the latest first.
func (r *Recorder) choose(request UndoRequest) ([]Operation, error) {
	switch {
	case r.journal.Running[request.Target] != nil:
		return nil, errors.New("that operation is still running; stop it first")
	case request.Since:
		return r.chooseSince(request.Target)
	}
	for op := range r.operations() {
		switch {
		case request.Target == op.ID && op.UndoneBy != "":
			return nil, fmt.Errorf("that has been undone already; to bring it back, undo %s", op.UndoneBy)
		case request.Target == op.ID, request.Target == "" && op.UndoneBy == "" && op.Tool != UndoTool:
			return []Operation{op}, nil
		}
	}
	if request.Target != "" {
		return nil, change.ErrUnknown
	}
	return nil, change.ErrNothingToUndo
}

// chooseSince returns the operations that started no sooner than the one with an ID,
// which need not have changed anything itself. IDs sort by the time of the start.
func (r *Recorder) chooseSince(id string) (chosen []Operation, err error) {
	if id <= r.journal.Forgotten {
		return nil, errors.New("the record does not go back that far any more; `toolhost changes` lists what it has")
	}
	for op := range r.operations() {
		if op.Ended.Before(startOf(id)) {
			break
		}
		if op.ID >= id {
			chosen = append(chosen, op)
		}
	}
	if len(chosen) == 0 {
		return nil, change.ErrNothingToUndo
	}
	return chosen, nil
}

// startOf returns the time in an operation's ID.
func startOf(id string) time.Time {
	var milliseconds int64
	_, _ = fmt.Sscanf(id, "op_%12x", &milliseconds)
	return time.UnixMilli(milliseconds)
}

// cautions says where the changes of some operations may be another's.
func (r *Recorder) cautions(ops []Operation) (notes []string) {
	chosen := func(id string) bool { return slices.ContainsFunc(ops, func(op Operation) bool { return op.ID == id }) }
	for _, op := range ops {
		others := slices.DeleteFunc(slices.Clone(op.Overlaps), chosen)
		switch {
		case len(notes) == maxNamed:
		case len(others) > 0:
			notes = append(notes, fmt.Sprintf("%s overlapped with %s, so some of its changes may be theirs.", op.ID, strings.Join(others[:min(len(others), maxNamed)], ", ")))
		case op.Interrupted:
			notes = append(notes, fmt.Sprintf("The host of %s was killed, so its changes include any that were made until the next command.", op.ID))
		case op.Job:
			notes = append(notes, fmt.Sprintf("%s was a job, so its changes include any that you made while it ran.", op.ID))
		}
	}
	return notes
}

// verify fails unless the store has every content that a plan needs.
func (r *Recorder) verify(plan tree.Changes) error {
	for path, c := range plan {
		if c.After.Stored() {
			if err := r.blobs.WriteTo(io.Discard, c.After.Hash); err != nil {
				return fmt.Errorf("nothing was changed, since %s cannot be restored: %w", r.quote(path), err)
			}
		}
	}
	return nil
}

type outcome struct {
	changes *evidence.Changes
	// left are the folders that could not be removed.
	left []string
}

// put carries out a plan as an operation. The plan is in the journal first, so that
// the next process can finish it if this one is killed.
func (r *Recorder) put(ctx context.Context, as Operation, plan tree.Changes) (outcome, error) {
	if err := r.own(); err != nil {
		return outcome{}, err
	}
	as.Started = time.Now().UTC()
	op := &running{Operation: as, Owner: r.ownerName(), Restores: true, Plan: r.journal.tree.WithParents(plan)}
	if err := r.journal.note(event{Begin: op}); err != nil {
		return outcome{}, err
	}
	return r.carryThrough(ctx, op)
}

// carryThrough does what is left of a plan, and ends its operation.
func (r *Recorder) carryThrough(ctx context.Context, op *running) (done outcome, err error) {
	ctx = context.WithoutCancel(ctx)
	if err := r.checkpoint(ctx, look{}); err != nil {
		return done, err
	}
	// If the plan was interrupted, someone may have edited a file since.
	todo := maps.Clone(op.Plan)
	maps.DeleteFunc(todo, func(path string, c tree.Change) bool {
		now := r.journal.tree.At(path)
		return now != c.Before && now.Kind != tree.Absent && now.Kind != tree.Folder
	})
	for path := range op.Plan {
		if temp := tree.Join(tree.Parent(path), tree.TempName); r.journal.tree.Find(temp) != nil {
			todo[temp] = tree.Change{}
		}
	}
	left, restoreErr := r.restore(todo, r.owed)
	if restoreErr != nil {
		op.Undoes = nil // So that it can be tried again.
		restoreErr = fmt.Errorf("only part of it was done: %w", restoreErr)
	}
	if err := r.checkpoint(ctx, look{}); err != nil {
		return done, errors.Join(restoreErr, err)
	}
	slices.Sort(left)
	done.left = left
	done.changes, err = r.finish(op)
	return done, errors.Join(restoreErr, err)
}

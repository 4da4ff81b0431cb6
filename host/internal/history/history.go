// Package history is the record of changes as people use it. It masks all that it
// reads from there, and audits all that it changes.
package history

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/change"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/host/internal/journal"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// History is safe for concurrent use.
type History struct {
	Recorder *changes.Recorder
	Journal  *journal.Journal
	Filter   *mask.Filter
}

// List returns the latest operations that changed something, the latest first.
// A limit of 0 means all.
func (h *History) List(ctx context.Context, limit int) ([]change.Operation, error) {
	h.Filter.Refresh()
	list := []change.Operation{}
	err := h.Recorder.Read(ctx, func(view changes.View) error {
		for op := range view.Operations() {
			if limit > 0 && len(list) >= limit {
				break
			}
			list = append(list, h.describe(op, view.Summarize(op.Changes)))
		}
		return nil
	})
	return list, err
}

// Get returns one operation with its files, and with their diffs if asked.
func (h *History) Get(ctx context.Context, id string, withDiffs bool) (found change.Operation, err error) {
	h.Filter.Refresh()
	err = h.Recorder.Read(ctx, func(view changes.View) error {
		for op := range view.Operations() {
			if op.ID != id {
				continue
			}
			found = h.describe(op, view.Summarize(op.Changes))
			differ := h.newDiffer(view, op.Changes, false)
			for _, path := range changes.Shown(op.Changes) {
				file := change.File{Path: h.path(view.Show(path)), Kind: changes.KindOf(op.Changes[path])}
				if withDiffs {
					file.Diff = differ.diff(file.Path, op.Changes[path])
				}
				found.Files = append(found.Files, file)
			}
			break
		}
		return nil
	})
	if err == nil && found.ID == "" {
		err = change.ErrUnknown
	}
	return found, err
}

// path makes a name that a program chose fit for one line.
func (h *History) path(name string) string { return h.Filter.Line(escape(name, "")) }

func (h *History) summary(summary *evidence.Changes) *evidence.Changes {
	return h.Filter.Envelope(evidence.Envelope{Changes: summary}).Changes
}

func (h *History) describe(op changes.Operation, summary *evidence.Changes) change.Operation {
	described := change.Operation{
		ID: op.ID, Tool: op.Tool, Command: op.Command, Started: op.Started, Ended: op.Ended, Changes: h.summary(summary),
		Overlaps: op.Overlaps, Interrupted: op.Interrupted, Undoes: op.Undoes, UndoneBy: op.UndoneBy,
	}
	for path, c := range op.Changes {
		if guard.IsGits(path) && c.Before.Kind != tree.Folder && c.After.Kind != tree.Folder {
			described.GitFiles++
		}
	}
	return described
}

// Undo takes operations back. If files have changed since, the error is change.ErrConflict.
func (h *History) Undo(ctx context.Context, request change.UndoRequest) (change.Undone, error) {
	h.Filter.Refresh()
	id, opening := store.NewID(), audit.Event{}
	done, err := h.Recorder.Undo(ctx, changes.UndoRequest{
		ID: id, Target: request.ID, Since: request.Since, Force: request.Force,
		Announce: func(ids []string) error {
			event := h.Journal.Event(audit.Started, approval.Request{Job: id, Tool: changes.UndoTool, Arguments: ids})
			event.By = h.Filter.Redactor().QuoteForRecord(request.By)
			if err := h.Journal.Record(event); err != nil {
				return errors.Join(errors.New("nothing was undone, since it could not be audited"), err)
			}
			opening = event
			return nil
		},
	})
	undone := change.Undone{Undoes: []change.Operation{}, Changes: h.summary(done.Changes)}
	for _, op := range done.Operations {
		undone.Undoes = append(undone.Undoes, h.describe(op.Operation, op.Summary))
	}
	for _, path := range done.Conflicts {
		undone.Conflicts = append(undone.Conflicts, h.path(path))
	}
	for _, note := range done.Notes {
		undone.Notes = append(undone.Notes, h.Filter.Line(note))
	}
	if opening.Kind == "" {
		if err == nil {
			err = change.ErrConflict
		}
		return undone, h.masked(err)
	}
	undone.ID = id
	result := evidence.Envelope{TerminationReason: evidence.Exited, Changes: undone.Changes, Notes: undone.Notes}
	result.ElapsedMS = time.Since(opening.Time).Milliseconds()
	if err != nil {
		result.TerminationReason = evidence.BackendError
		result.Error = &evidence.Error{Code: evidence.CodeCheckpointFailed, Message: err.Error()}
	}
	return undone, h.masked(errors.Join(err, h.Journal.Record(audit.End(opening, h.Filter.Envelope(result)))))
}

// masked returns an error whose text is safe to show. It may name a program's files.
func (h *History) masked(err error) error {
	if err == nil || h.Filter.Text(err.Error()) == err.Error() {
		return err
	}
	return errors.New(h.Filter.Text(err.Error()))
}

// Status says what is recorded and guarded, as of the last checkpoint.
func (h *History) Status(ctx context.Context) change.Status {
	setup := h.Recorder.Setup()
	status := change.Status{Recorded: setup.Record, Held: len(h.Recorder.Held())}
	if setup.Record {
		status.KeepBytes, status.KeepFor = setup.KeepBytes, strings.Replace(setup.KeepFor.String(), "h0m0s", "h", 1)
		err := h.Recorder.Read(ctx, func(view changes.View) error {
			status.Unrecorded = view.Gaps()
			return nil
		})
		if err != nil {
			status.Unrecorded = []string{"anything, since the record cannot be read: " + err.Error()}
		}
	}
	if setup.Guarded {
		for _, name := range slices.Concat(setup.StandIns(), setup.Protected) {
			if path := setup.Disk.PathOf(name); path != "" {
				status.Prevented = append(status.Prevented, setup.Disk.Show(path))
			}
		}
		status.TakenBack = slices.Concat(guard.Defaults, setup.Guards.Guard, setup.Guards.Ceiling, []string{"all other hooks, settings and pointers of git"})
		status.Unguarded = slices.Clone(setup.Guards.Unguard)
	}
	for _, list := range [][]string{status.Unrecorded, status.Prevented, status.TakenBack, status.Unguarded} {
		for i, text := range list {
			list[i] = h.Filter.Line(text)
		}
	}
	return status
}

// Held returns the held changes as approvals that are pending. With an ID, it
// returns that one at most.
func (h *History) Held(id string) (records []approval.Record) {
	list := slices.DeleteFunc(h.Recorder.Held(), func(held changes.Held) bool {
		return (id != "" && held.ID != id) || time.Now().After(held.Expires)
	})
	if len(list) == 0 {
		return nil
	}
	h.Filter.Refresh()
	for _, held := range list {
		records = append(records, approval.Record{State: approval.Pending, Expires: held.Expires, Request: approval.Request{
			ID: held.ID, Tool: changes.ApplyTool, Gate: "sandbox.guard", Job: held.Operation, Command: held.Command,
			Reason: "this change to guarded files was made while a sandboxed program ran, and was taken back",
		}})
	}
	// Without a diff, the approver sees that there is none.
	_ = h.Recorder.Read(context.Background(), func(view changes.View) error {
		for i, held := range list {
			var text strings.Builder
			differ := h.newDiffer(view, held.Changes, true)
			for _, path := range held.Changes.Paths() {
				text.WriteString(differ.diff(h.path(view.Show(path)), held.Changes[path]))
			}
			records[i].Diff = text.String()
		}
		return nil
	})
	return records
}

// Apply makes a held change. It calls announce first, and goes no further if that fails.
func (h *History) Apply(id string, announce func() error) error {
	return h.masked(h.Recorder.Apply(context.Background(), id, store.NewID(), announce))
}

package host

import (
	"context"
	"fmt"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/change"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/trust"
)

// Changes is the record of what operations changed, for all hosts and sessions that
// share the state folder. Its methods are for people: never let a model reach them.
type Changes struct{ host *Host }

// Progress counts what a checkpoint has copied so far. The first copies the whole
// project. Its last Progress has only Done set.
type Progress struct {
	Files, Bytes int64
	Done         bool
}

// Changes returns the record.
func (h *Host) Changes() Changes { return Changes{h} }

// List returns up to limit operations that changed something, the latest first.
func (c Changes) List(ctx context.Context, limit int) ([]change.Operation, error) {
	s, done := c.host.use()
	defer done()
	return s.history.List(ctx, limit)
}

// Get returns one operation with its files, and with their diffs if asked.
func (c Changes) Get(ctx context.Context, id string, withDiffs bool) (change.Operation, error) {
	s, done := c.host.use()
	defer done()
	return s.history.Get(ctx, id, withDiffs)
}

// Undo takes operations back. It is audited, and can itself be undone. If files
// have changed since, it changes nothing and fails with change.ErrConflict.
func (c Changes) Undo(ctx context.Context, request change.UndoRequest) (change.Undone, error) {
	s, done := c.host.use()
	defer done()
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	if name := nodeOf(s, request); name != "" {
		return change.Undone{}, fmt.Errorf("nothing was undone, since that call ran on node %s, where changes are not recorded; to undo one that ran here, give its ID from `toolhost changes`", name)
	}
	// A mistyped ID must not pass for a moment to go back to.
	if _, _, err := c.host.Evidence(request.ID); request.Since && err != nil {
		if _, err := c.Get(ctx, request.ID, false); err != nil {
			return change.Undone{}, err
		}
	}
	return s.history.Undo(ctx, request)
}

// nodeOf returns the node of the one call that request is for, or "". Without an ID that
// is the latest, and an earlier one here must not be taken back in its place.
func nodeOf(s *snapshot, request change.UndoRequest) (name string) {
	if request.Since || len(s.policy.Nodes) == 0 {
		return ""
	}
	const recent = 200
	_, _ = audit.NewLog(s.policy.StateDir).Select(audit.Query{Operation: request.ID, Last: recent}, func(record audit.Record) bool {
		if record.Kind == audit.Ended && (record.Node != "" || record.Changes != nil) {
			name = record.Node
		}
		return true
	})
	return name
}

// Write gives files their contents for a person, so that the guards do not take them for
// a running program's work. The names are absolute and free of links. A file or an empty
// folder whose content is nil is deleted.
func (c Changes) Write(ctx context.Context, reason string, files map[string][]byte) error {
	s, done := c.host.use()
	defer done()
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	return s.node.Recorder.Write(ctx, store.NewID(), c.host.Sanitize(reason), files)
}

// Checkpoint brings the record up to date, as every call does first. Use it to get
// the first one, which copies the project, out of the way.
func (c Changes) Checkpoint(ctx context.Context) error {
	s, done := c.host.use()
	defer done()
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	return s.node.Recorder.Checkpoint(ctx)
}

// vetPolicy fails if the policy's file was read in the moment between a sandboxed
// program's changing it and that being taken back. Such a policy could name another
// state folder, so the record that guards the file is noted in the user's own folder.
func vetPolicy(policy *config.Policy, own changes.Setup) error {
	if policy.File == "" {
		return nil
	}
	last, _ := trust.LoadGuard(policy.File)
	now := trust.Guard{File: policy.File, SHA256: policy.SHA256(), Dir: last.Dir}
	if last.Dir != "" && last.SHA256 != now.SHA256 {
		recorder := changes.New(changes.Setup{Dir: last.Dir})
		err := recorder.TakeBack(context.Background())
		recorder.Close()
		if err != nil {
			return fmt.Errorf("%s has changed, and it cannot be told whether a sandboxed program did that: %w", policy.File, err)
		}
		if policy.Outdated() {
			return fmt.Errorf("%s was changed while a sandboxed program ran, so the change was held and nothing was done; `toolhost approvals list` shows it", policy.File)
		}
	}
	if own.Guarded {
		now.Dir = own.Dir
	}
	if now.Dir == "" || now == last {
		return nil
	}
	// Without a folder of their own, a user has no trust records either.
	_ = trust.SaveGuard(now)
	return nil
}

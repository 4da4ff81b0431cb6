package changes

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// maxRounds bounds how often one checkpoint looks again because of what it found or did.
const maxRounds = 6

// A look says how thorough a checkpoint is.
type look struct {
	// guardedOnly leaves all other files for later.
	guardedOnly bool
	// final says that no change may be left to settle by itself.
	final bool
	// noRoom says that the disk is full, so that only guarded files are stored.
	noRoom bool
	// ending is the operation that is about to end, if one is.
	ending string
	// after, if set, is a time from which on changes are not the running operations' work.
	after time.Time
}

// Checkpoint brings the record up to date, with no operation.
func (r *Recorder) Checkpoint(ctx context.Context) error {
	if !r.setup.Enabled() {
		return nil
	}
	return r.inTurn(ctx, func() error { return r.prepare(ctx) })
}

// First makes the first checkpoint, which takes long, if there has been none.
func (r *Recorder) First(ctx context.Context) error {
	if r.used() {
		return nil
	}
	return r.Checkpoint(ctx)
}

// TakeBack takes back, at once, what running programs have done to guarded files.
func (r *Recorder) TakeBack(ctx context.Context) error {
	if !r.used() {
		return nil
	}
	return r.inTurn(ctx, func() error {
		if err := r.finishAbandoned(ctx); err != nil || len(r.journal.Running) == 0 {
			return err
		}
		return r.checkpoint(ctx, look{guardedOnly: true, final: true})
	})
}

// checkpoint brings the tree up to date, and has the guards deal with what it finds.
func (r *Recorder) checkpoint(ctx context.Context, how look) error {
	began := time.Now()
	dirty := r.watcher.take(r.owed)
	if !how.guardedOnly || r.owed.Unwatched {
		dirty.Merge(r.owed)
		*r.owed = tree.Dirty{}
	}
	for path := range r.journal.Pending {
		dirty.Mark(path)
	}
	heldDue := false
	for round := 0; !dirty.Empty(); round++ {
		if round == maxRounds {
			r.owed.Merge(dirty)
			break
		}
		updates, next, err := r.scan(ctx, how, dirty, began)
		if err != nil {
			r.owed.Merge(dirty)
			return err
		}
		if len(updates) > 0 || len(r.journal.Pending) > 0 || r.standInsDue {
			if err := r.enforce(how, updates, next); err != nil {
				r.owed.Merge(next)
				return err
			}
		}
		heldDue = heldDue || (r.journal.Settings.Guarded && slices.ContainsFunc(updates, r.concernsHeld))
		dirty, began = next, time.Now()
	}
	if heldDue {
		r.tendHeld()
	}
	return nil
}

// scan puts what has changed in the journal. It returns the new versions, and what must be looked at next.
func (r *Recorder) scan(ctx context.Context, how look, dirty *tree.Dirty, began time.Time) (updates []tree.Update, next *tree.Dirty, err error) {
	j := &r.journal
	scope := newScope(j.Settings, j.names)
	scan := &tree.Scan{
		Disk: j.Settings.Disk, Tree: j.tree, Blobs: r.blobs, Scope: scope,
		Began: began, Dirty: dirty, Room: j.Settings.KeepBytes / 2, Since: began,
	}
	for _, op := range j.Running {
		if started := op.Started.Add(-20 * time.Millisecond); started.Before(scan.Since) {
			scan.Since = started
		}
	}
	// Once a program runs, the terminal is its own.
	if len(r.calls) == 0 && how.ending == "" {
		scan.Progress = r.progress()
	}
	if r.watcher.working() {
		scan.Watcher = r.watcher
	}
	if how.guardedOnly {
		scan.Later = r.owed
	}
	if how.noRoom {
		scan.Room = 0
	}
	updates, err = scan.Run(ctx)
	if scan.Progress != nil {
		r.Progress(0, 0, true)
	}
	if err != nil {
		r.blobs.Abandon()
		return nil, nil, err
	}
	if err := r.blobs.Flush(); err != nil {
		return nil, nil, err
	}
	if dirty.Deep {
		r.sweepTime = time.Since(began)
	}
	// No program can put another folder in the root's place.
	oldRoot := j.tree.Child(tree.RootLabel)
	replaced := oldRoot != nil && slices.ContainsFunc(updates, func(u tree.Update) bool { return u.Path == tree.RootLabel && u.Inode != oldRoot.Inode })
	onlyTouched := map[string]bool{}
	for i, u := range updates {
		updates[i].Silent = u.Silent || replaced || (!how.after.IsZero() && u.Changed > how.after.UnixNano())
		if u.Version == j.tree.At(u.Path) {
			onlyTouched[u.Path] = true
		}
	}
	if err := j.update(updates); err != nil {
		return nil, nil, err
	}
	changed := slices.DeleteFunc(updates, func(u tree.Update) bool { return onlyTouched[u.Path] })

	next = new(tree.Dirty)
	if !dirty.Relist && slices.ContainsFunc(changed, func(u tree.Update) bool { return steersScope(u.Path) }) {
		scope.reconsider(j.tree, next)
	}
	// The file's other names are not known, and may not be watched yet.
	if scan.NewLinks.Load() && !dirty.Deep {
		if how.guardedOnly {
			r.owed.Deep = true
		} else {
			next.Deep = true
		}
	}
	return changed, next, nil
}

// progress returns the function that counts one scan's files, or nil.
func (r *Recorder) progress() func(int64) {
	if r.Progress == nil {
		return nil
	}
	var files, bytes atomic.Int64
	return func(size int64) { r.Progress(files.Add(1), bytes.Add(size), false) }
}

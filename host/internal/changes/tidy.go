package changes

// This file keeps the store within its bounds.

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/statefile"
)

const (
	// maxHeld bounds the held changes.
	maxHeld = 256
	// blockBytes is the least room that a file takes.
	blockBytes = 4 << 10
)

// tidyIfDue tidies if the store is over its size, or has not been looked at for a while.
func (r *Recorder) tidyIfDue() {
	settings, mark := r.journal.Settings, r.path("tidied")
	info, err := os.Stat(mark)
	if err != nil {
		_ = os.WriteFile(mark, nil, 0o600)
	}
	stale := err == nil && time.Since(info.ModTime()) > min(settings.KeepFor/8, time.Hour)
	if stale || r.blobs.Bytes()+r.ownBytes() > settings.KeepBytes {
		// After an error the store is only larger than it should be, and the next end tries again.
		if r.tidy(settings.KeepFor) == nil {
			_ = statefile.Replace(mark, nil)
		}
	}
}

// ownBytes is the room that the store takes besides the contents. The operations are
// measured only when it is tidied.
func (r *Recorder) ownBytes() int64 {
	return reserveBytes + 2*r.journal.size + int64(len(r.operationFiles()))*blockBytes
}

// keeper collects the contents that are still needed, while they fit.
type keeper struct {
	wanted map[blobs.Hash]bool
	room   int64
}

func (k *keeper) keep(v tree.Version) {
	if v.Stored() && !k.wanted[v.Hash] {
		k.wanted[v.Hash] = true
		k.room -= v.Size
	}
}

func (k *keeper) keepAll(changes tree.Changes) {
	for _, c := range changes {
		k.keep(c.Before)
		k.keep(c.After)
	}
}

// fits keeps the contents of some changes, unless they are too much. If so, nothing more fits.
func (k *keeper) fits(changes tree.Changes) bool {
	trial := keeper{wanted: map[blobs.Hash]bool{}, room: k.room - blockBytes - 300*int64(len(changes))}
	for _, c := range changes {
		for _, v := range []tree.Version{c.Before, c.After} {
			if !k.wanted[v.Hash] {
				trial.keep(v)
			}
		}
	}
	if trial.room < 0 {
		k.room = -1
		return false
	}
	k.keepAll(changes)
	k.room = trial.room
	return true
}

// Clean forgets the operations that are older than keepFor, and calls more before any
// other can begin. It fails if one is running.
func (r *Recorder) Clean(ctx context.Context, keepFor time.Duration, more func() error) error {
	if !r.used() {
		return more()
	}
	return r.inTurn(ctx, func() error {
		_ = r.finishAbandoned(ctx) // The disk may be full. They then count as running.
		if len(r.journal.Running) > 0 {
			return errors.New("a call or a job is running; wait for it, or stop it with `toolhost jobs stop`")
		}
		if err := more(); err != nil {
			return err
		}
		return r.tidy(keepFor)
	})
}

// tidy drops the operations that are older than keepFor, or the oldest until a fifth of the
// room is free, and then the contents that nothing needs. The latest operation always fits.
func (r *Recorder) tidy(keepFor time.Duration) error {
	j := &r.journal
	k := keeper{wanted: map[blobs.Hash]bool{}, room: j.Settings.KeepBytes - j.Settings.KeepBytes/5 - reserveBytes - 2*j.size}
	for _, n := range j.tree.All("") {
		k.keep(n.Version)
	}
	k.keepAll(j.Pending)
	for _, op := range j.Running {
		k.keepAll(op.Changes)
		k.keepAll(op.Plan)
	}
	for i, held := range r.heldByWorth() {
		if time.Now().Before(held.Expires) && i < maxHeld {
			k.keepAll(held.Changes)
		} else {
			_ = r.dropHeld(held)
		}
	}
	if err := r.dropOperations(&k, keepFor); err != nil {
		return err
	}
	r.removeLeftovers()
	lost, err := r.blobs.Keep(k.wanted)
	return errors.Join(err, r.storeAgain(lost))
}

// heldByWorth returns the held changes, the latest first. But those whose files all have
// later ones come last, so that a file that is written all the time pushes out no other.
func (r *Recorder) heldByWorth() []Held {
	var latest, outdated []Held
	seen := map[string]bool{}
	for _, held := range slices.Backward(r.Held()) {
		known := len(seen)
		for path := range held.Changes {
			seen[path] = true
		}
		if len(seen) > known {
			latest = append(latest, held)
		} else {
			outdated = append(outdated, held)
		}
	}
	return append(latest, outdated...)
}

func (r *Recorder) dropOperations(k *keeper, keepFor time.Duration) error {
	var dropped []string
	forgotten, names := "", r.operationFiles()
	for i, name := range slices.Backward(names) {
		op, err := statefile.Read[Operation](r.path("operations", name), formatVersion)
		young := err == nil && time.Since(op.Ended) < keepFor
		if young && i == len(names)-1 {
			k.keepAll(op.Changes)
		} else if !young || !k.fits(op.Changes) {
			dropped, forgotten = append(dropped, name), max(forgotten, op.ID)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	if err := r.journal.note(event{Forgotten: forgotten}); err != nil {
		return err
	}
	// The oldest go first, so that a kill leaves no operation without the undo that took it back.
	for _, name := range slices.Backward(dropped) {
		_ = os.Remove(r.path("operations", name))
	}
	return nil
}

// removeLeftovers removes what killed processes have left behind.
func (r *Recorder) removeLeftovers() {
	for _, folder := range []string{".", "operations", "held"} {
		files, _ := os.ReadDir(r.path(folder))
		for _, file := range files {
			if filepath.Ext(file.Name()) == ".tmp" {
				_ = os.Remove(r.path(folder, file.Name()))
			}
		}
	}
	owners, _ := os.ReadDir(r.path("owners"))
	for _, owner := range owners {
		if !r.lives(owner.Name()) {
			_ = os.Remove(r.path("owners", owner.Name()))
		}
	}
}

// storeAgain has the next checkpoint read the files whose stored contents have been lost.
func (r *Recorder) storeAgain(lost map[blobs.Hash]bool) error {
	if len(lost) == 0 {
		return nil
	}
	var updates []tree.Update
	for path, n := range r.journal.tree.All("") {
		if n.Stored() && lost[n.Hash] {
			entry := n.Entry
			entry.Doubtful = true
			updates = append(updates, tree.Update{Path: path, Entry: entry})
		}
	}
	r.owed.Deep = true
	return r.journal.update(updates)
}

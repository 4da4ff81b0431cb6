package changes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/statefile"
)

// ApplyTool is the tool of the operation that applies a held change.
const ApplyTool = "changes.apply"

// Held is a change to guarded files that was taken back, and that a person can apply.
type Held struct {
	// ID is an approval's.
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires"`
	// Operation is the latest of those that were running, and Command what it ran.
	Operation string `json:"operation"`
	Command   string `json:"command"`
	// Changes lead from what stands to what was wanted.
	Changes tree.Changes `json:"changes"`
}

// onlyDeletes reports whether forgetting the change loses no content.
func (h Held) onlyDeletes() bool {
	return !slices.ContainsFunc(h.Changes.Paths(), func(path string) bool { return h.Changes[path].After.Kind != tree.Absent })
}

// hold saves a change that is about to be taken back, and returns the note on it.
// keys are the git settings in it that are not harmless.
func (r *Recorder) hold(changes tree.Changes, keys []string) string {
	now := time.Now().UTC()
	held := Held{ID: r.heldID(changes), Time: now, Expires: now.Add(r.journal.Settings.KeepFor), Changes: changes}
	for _, id := range slices.Sorted(maps.Keys(r.journal.Running)) {
		if op := r.journal.Running[id]; op.Guarded {
			held.Operation, held.Command = id, op.Command
		}
	}
	what := r.name(changes.Paths())
	if len(keys) > 0 {
		what += fmt.Sprintf(" (git settings: %.200q)", strings.Join(keys, ", "))
	}
	note := "A change to " + what + " was taken back and held, since such files can start programs outside the sandbox."
	if err := writeRecord(r.heldPath(held.ID), held); err != nil {
		return note + " It could not be saved, so a person must make it again."
	}
	approvals := cmp.Or(r.Toolhost, "toolhost") + " approvals"
	return note + " A person can see it with `" + approvals + " list`, and apply it with `" + approvals + " approve " + held.ID + "`."
}

// heldID returns the ID under which to hold a change. It is held only once, however
// often it is made. But once it has been answered, it is a new question.
func (r *Recorder) heldID(changes tree.Changes) string {
	for _, held := range r.Held() {
		if maps.Equal(held.Changes, changes) {
			return held.ID
		}
	}
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return fmt.Sprintf("ap_%x", random)
}

func (r *Recorder) heldPath(id string) string { return r.path("held", id+".json") }

// Held returns the held changes, oldest first.
func (r *Recorder) Held() (list []Held) {
	files, _ := os.ReadDir(r.path("held"))
	for _, file := range files {
		if held, err := statefile.Read[Held](r.path("held", file.Name()), formatVersion); err == nil && file.Name() == held.ID+".json" {
			list = append(list, held)
		}
	}
	slices.SortFunc(list, func(a, b Held) int { return a.Time.Compare(b.Time) })
	return list
}

// HeldIDs names the held changes of the record in dir, without reading them.
func HeldIDs(dir string) (ids []string) {
	files, _ := os.ReadDir(filepath.Join(dir, "held"))
	for _, file := range files {
		if id, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *Recorder) findHeld(id string) (Held, error) {
	list := r.Held()
	i := slices.IndexFunc(list, func(held Held) bool { return held.ID == id })
	if i < 0 {
		return Held{}, errors.New("no change is held under that ID")
	}
	return list[i], nil
}

// Discard forgets a held change.
func (r *Recorder) Discard(id string) error {
	held, err := r.findHeld(id)
	if err != nil {
		return err
	}
	return r.inTurn(context.Background(), func() error { return r.dropHeld(held) })
}

// Apply makes a held change, as an operation with an ID that can be undone. It calls
// announce first, and goes no further if that fails.
func (r *Recorder) Apply(ctx context.Context, heldID, id string, announce func() error) error {
	return r.inTurn(ctx, func() error {
		held, err := r.findHeld(heldID)
		if err != nil {
			return err
		}
		r.owed.Deep = true
		if err := r.prepare(ctx); err != nil {
			return err
		}
		// Applying it is undoing its taking back.
		takenBack := Operation{Changes: tree.Changes{}}
		for path, c := range held.Changes {
			takenBack.Changes[path] = tree.Change{Before: c.After, After: c.Before}
		}
		u := r.planUndo([]Operation{takenBack}, maps.Clone(takenBack.Changes))
		if blocked := slices.Concat(u.conflicts, u.unrecorded); len(blocked) > 0 {
			return fmt.Errorf("%s has changed since, or was not saved whole; make the change by hand, and deny this", r.name(blocked))
		}
		if err := r.verify(u.plan); err != nil {
			return err
		}
		if err := announce(); err != nil {
			return err
		}
		if _, err := r.put(ctx, Operation{ID: id, Tool: ApplyTool, Command: heldID}, u.plan); err != nil {
			return err
		}
		// The checkpoint may have dropped it already.
		_ = r.dropHeld(held)
		return nil
	})
}

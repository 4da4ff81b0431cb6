package changes

// This file carries out the guards' rulings.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/statefile"
)

// While a program runs, git may be in the middle of a checkout. A guarded file gets
// settleTime to come right by itself, and one that is missing gets returnTime.
const (
	settleTime = 40 * time.Millisecond
	returnTime = 5 * time.Second
)

// enforce judges the pending changes, given those that a scan has just found. It
// marks in next what must be looked at again.
func (r *Recorder) enforce(how look, updates []tree.Update, next *tree.Dirty) error {
	j := &r.journal
	if !j.Settings.Guarded && len(j.Pending) == 0 {
		return nil
	}
	var memory *guard.Memory
	remember := sync.OnceValue(func() *guard.Memory {
		memory = r.loadMemory()
		return memory
	})
	r.noteRefs(updates, remember)
	if err := r.updateReached(next); err != nil {
		return err
	}
	if renewed := r.files().InNewRepositories(); len(renewed) > 0 {
		if err := j.note(event{Renewed: renewed}); err != nil {
			return err
		}
	}
	judge := r.judge(remember)
	rulings := judge.Review()
	if memory != nil && memory.Changed {
		if err := writeRecord(r.path("guards.json"), *memory); err != nil && !how.noRoom {
			return err
		}
	}

	due, waiting := r.sortOut(how, rulings)
	carryErr := r.carryOut(judge, due, next)
	// What was taken back stays pending until the next scan has seen that.
	for _, ruling := range due {
		if ruling.Path == ruling.Real {
			waiting = append(waiting, ruling.Path)
		}
	}
	still := r.stillPending(waiting)
	stood := len(still) < len(j.Pending)
	if stood {
		if err := j.note(event{Judged: &still}); err != nil {
			return err
		}
	}
	if stood && slices.ContainsFunc(updates, func(u tree.Update) bool { return u.Kind == tree.Link || j.names.Needs(u.Path) }) {
		carryErr = errors.Join(carryErr, r.updateReached(next))
	}
	// Until the next scan, the tree does not have what was written just now.
	r.standInsDue = len(due) > 0
	if !r.standInsDue {
		carryErr = errors.Join(carryErr, r.refreshStandIns(next))
	}
	return carryErr
}

func (r *Recorder) judge(memory func() *guard.Memory) guard.Judge {
	j := &r.journal
	return guard.Judge{Files: r.files(), Names: j.names, Git: r.git(), Memory: memory, Repository: j.Settings.Repository, OutOfReach: j.outOfReach}
}

// loadMemory ignores errors: without its memory, a guard only holds more.
func (r *Recorder) loadMemory() *guard.Memory {
	stored, _ := statefile.Read[guard.Memory](r.path("guards.json"), formatVersion)
	return &stored
}

// stillPending returns those of some paths, and of the folders above them, that are pending.
func (r *Recorder) stillPending(paths []string) []tree.Path {
	still, seen := []tree.Path{}, map[string]bool{}
	for _, path := range paths {
		for ; path != "" && !seen[path]; path = tree.Parent(path) {
			seen[path] = true
			if _, pending := r.journal.Pending[path]; pending {
				still = append(still, tree.Path(path))
			}
		}
	}
	return still
}

func (r *Recorder) noteRefs(updates []tree.Update, remember func() *guard.Memory) {
	var paths []string
	for _, u := range updates {
		paths = append(paths, u.Path)
	}
	files := r.files()
	inside := r.journal.any((*running).isGuarded)
	for _, gitDir := range files.RefOwners(paths) {
		remember().NoteRefs(files, r.git(), gitDir, inside)
	}
}

// updateReached has the paths looked at that guarded files newly lead to.
func (r *Recorder) updateReached(next *tree.Dirty) error {
	reached := r.files().Reached(r.journal.Settings.Guards)
	if slices.Equal(reached, r.journal.Reached) {
		return nil
	}
	for _, path := range reached {
		if slices.Contains(r.journal.Reached, path) {
			continue
		}
		*next.Mark(string(path)) = tree.Dirty{Deep: true, Unwatched: true, Relist: true}
		for folder := tree.Parent(string(path)); folder != ""; folder = tree.Parent(folder) {
			next.Mark(folder).Relist = true
		}
	}
	return r.journal.note(event{Reached: &reached})
}

// sortOut returns the rulings to carry out now, and the paths of those that can wait.
func (r *Recorder) sortOut(how look, rulings []guard.Ruling) (due []guard.Ruling, waiting []string) {
	suspects := map[string]time.Time{}
	othersRun := r.journal.any(func(op *running) bool { return op.Guarded && op.ID != how.ending })
	for _, ruling := range rulings {
		since, seen := r.suspects[ruling.Path]
		if !seen {
			since = time.Now()
		}
		wait := settleTime
		if ruling.Wanted.Kind == tree.Absent {
			wait = returnTime
		}
		switch {
		case ruling.InUse && othersRun && !r.journal.changedBy(how.ending, ruling.Path):
			waiting = append(waiting, ruling.Path)
		case ruling.Held() && !how.final && time.Since(since) < wait:
			suspects[ruling.Path] = since
			waiting = append(waiting, ruling.Path)
		default:
			due = append(due, ruling)
		}
	}
	r.suspects = suspects
	return due, waiting
}

// carryOut saves what is held, and then makes each file what its ruling says.
func (r *Recorder) carryOut(judge guard.Judge, rulings []guard.Ruling, next *tree.Dirty) error {
	j := &r.journal
	held, plan, keys := tree.Changes{}, tree.Changes{}, []string{}
	var errs []error
	putBack := map[string]tree.Version{}
	var pruned []tree.Path
	for _, ruling := range rulings {
		now := j.tree.At(ruling.Real)
		if ruling.Held() {
			held[ruling.Real] = tree.Change{Before: ruling.Keep, After: ruling.Wanted}
			keys = append(keys, ruling.Keys...)
		}
		if ruling.Held() && ruling.Wanted.Kind == tree.Absent {
			putBack[ruling.Real] = ruling.Keep
		}
		if ruling.Held() && ruling.NeedsObjectsOf != "" {
			pruned = withPath(pruned, tree.Path(ruling.NeedsObjectsOf))
		}
		next.Mark(ruling.Path).Written = true
		next.Mark(ruling.Real).Written = true
		switch {
		case now == ruling.Keep:
		case !ruling.Keep.Restorable():
			errs = append(errs, fmt.Errorf("%s is guarded, but was too large to record and cannot be put back", r.quote(ruling.Real)))
		case ruling.Real == j.Settings.Repository+"/config" && ruling.Path != ruling.Real && now.Kind == tree.File && ruling.Keep.Kind == tree.File:
			errs = append(errs, r.overwrite(ruling.Real, ruling.Keep))
		default:
			r.planTakeBack(plan, ruling.Real, ruling.Keep)
		}
	}
	if len(held) > 0 {
		errs = append(errs, j.note(event{Held: &heldEvent{time.Now(), r.hold(held, keys), pruned}}))
	}
	r.planObjectsBack(plan, j.Pending, pruned)
	for _, op := range j.Running {
		r.planObjectsBack(plan, op.Changes, op.Pruned)
	}
	maps.Copy(plan, judge.MendStash(putBack))
	_, err := r.restore(plan, next)
	return errors.Join(append(errs, err)...)
}

func (r *Recorder) overwrite(path string, v tree.Version) error {
	text, err := r.blobs.Get(v.Hash)
	if err != nil {
		return err
	}
	return r.journal.Settings.Disk.Overwrite(path, text)
}

// planTakeBack adds to a plan all that it takes to make a path some version.
func (r *Recorder) planTakeBack(plan tree.Changes, path string, keep tree.Version) {
	j := &r.journal
	for below, n := range j.tree.Find(path).All(path) {
		plan[below] = tree.Change{Before: n.Version}
	}
	plan[path] = tree.Change{Before: j.tree.At(path), After: keep}
	for folder := tree.Parent(path); folder != ""; folder = tree.Parent(folder) {
		change := j.Pending[folder]
		wasRemoved := change.Before.Kind == tree.Folder && change.After.Kind != tree.Folder
		wasMadeForIt := change.Before.Kind == tree.Absent && change.After.Kind == tree.Folder && j.names.Guards(folder)
		if (wasRemoved && keep.Kind != tree.Absent) || (wasMadeForIt && keep.Kind == tree.Absent) {
			plan[folder] = tree.Change{Before: change.After, After: change.Before}
		}
	}
}

// planObjectsBack adds to a plan the objects that some changes removed from some repositories.
func (r *Recorder) planObjectsBack(plan, changes tree.Changes, gitDirs []tree.Path) {
	for _, gitDir := range gitDirs {
		for path, change := range changes {
			gone := change.After.Kind == tree.Absent && r.journal.tree.At(path).Kind == tree.Absent
			if gone && change.Before.Stored() && tree.Within(path, string(gitDir)+"/objects") {
				r.planTakeBack(plan, path, change.Before)
			}
		}
	}
}

// restore carries out a plan, and marks in next what it touched.
func (r *Recorder) restore(plan tree.Changes, next *tree.Dirty) (left []string, err error) {
	if len(plan) == 0 {
		return nil, nil
	}
	plan = r.journal.tree.WithParents(plan)
	for path := range plan {
		next.Mark(path).Written = true
	}
	return r.journal.Settings.Disk.Restore(plan, r.blobs)
}

// standIns returns the path of each stand-in, by the path of the file that it stands in for.
func (s Settings) standIns() map[string]string {
	if s.Repository == "" {
		return nil
	}
	return map[string]string{s.Repository + "/config": guard.StandInLabel + "/config", s.Repository + "/hooks": guard.StandInLabel + "/hooks"}
}

// StandIns returns the absolute names of the files that have stand-ins.
func (s Settings) StandIns() (names []string) {
	for _, path := range slices.Sorted(maps.Keys(s.standIns())) {
		names = append(names, s.Disk.Abs(path))
	}
	return names
}

// refreshStandIns makes the stand-ins the same as the real files, except where a
// change to one is still pending.
func (r *Recorder) refreshStandIns(next *tree.Dirty) error {
	j, plan := &r.journal, tree.Changes{}
	for real, standIn := range j.Settings.standIns() {
		for path := range j.tree.Find(standIn).All(standIn) {
			plan[path] = tree.Change{}
		}
		if kind := j.tree.At(real).Kind; kind != tree.File && kind != tree.Folder {
			continue
		}
		for path, n := range j.tree.Find(real).All(real) {
			if v := n.Version; v.Restorable() || v.Kind == tree.Folder {
				v.Gap = tree.NoGap
				plan[standIn+strings.TrimPrefix(path, real)] = tree.Change{After: v}
			}
		}
	}
	for path, change := range plan {
		if _, pending := j.Pending[path]; pending || sameState(j.tree.At(path), change.After) {
			delete(plan, path)
		}
	}
	_, err := r.restore(plan, next)
	return err
}

// sameState reports whether two versions are the same. What is in a folder does not count.
func sameState(a, b tree.Version) bool {
	return a == b || (a.Kind == tree.Folder && b.Kind == tree.Folder && a.Mode == b.Mode)
}

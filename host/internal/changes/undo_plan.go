package changes

// This file works out what an undo must do to each path, and what stands in its way.

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

type undoPlan struct {
	// plan leads from each path's present version to its old one.
	plan tree.Changes
	// conflicts have changed since. The plan overwrites them.
	conflicts []string
	// unrecorded are left out, since their old or their present content is not in the store.
	unrecorded []string
	// onlyCopies are left out, since they came from a place that is not recorded.
	onlyCopies []string
}

func (u undoPlan) restores(path string) bool {
	_, planned := u.plan[path]
	return planned
}

// changersOf returns, for each path, those of some operations that changed it.
func changersOf(ops []Operation) map[string][]*Operation {
	changers := map[string][]*Operation{}
	for i, op := range ops {
		for path := range op.Changes {
			changers[path] = append(changers[path], &ops[i])
		}
	}
	return changers
}

// netChanges returns what some operations did together. They are given the latest first.
func (r *Recorder) netChanges(ops []Operation) tree.Changes {
	net := tree.Changes{}
	for path, changers := range changersOf(ops) {
		for _, change := range slices.Backward(r.steps(path, changers)) {
			net.Add(path, change)
		}
	}
	return net
}

// planUndo plans the undo of some of the net changes of some operations.
func (r *Recorder) planUndo(ops []Operation, net tree.Changes) undoPlan {
	t, changers, isOnlyCopy := r.journal.tree, changersOf(ops), map[blobs.Hash]bool{}
	for _, op := range ops {
		for _, change := range op.Changes {
			if change.OnlyCopy {
				isOnlyCopy[change.After.Hash] = true
			}
		}
	}
	r.spareObjects(net, ops)

	u, conflicts := undoPlan{plan: tree.Changes{}}, map[string]bool{}
	for _, path := range net.Paths() {
		now, old := t.At(path), net[path].Before
		switch {
		case r.same(path, now, old):
			continue
		case !isWhole(old) || (!isWhole(now) && now.Kind != tree.Special):
			u.unrecorded = append(u.unrecorded, path)
			continue
		case old.Kind == tree.Absent && isOnlyCopy[now.Hash]:
			u.onlyCopies = append(u.onlyCopies, path)
			continue
		case r.changedSince(path, r.steps(path, changers[path])):
			conflicts[path] = true
		}
		u.plan[path] = tree.Change{Before: now, After: old}
	}
	for _, path := range u.plan.Paths() {
		if want := u.plan[path].After; want.Kind != tree.Absent {
			r.clearWay(&u, path, want, conflicts)
		}
		// A branch that goes may have been checked out since.
		for _, head := range r.files().HeadsOn(path) {
			if u.plan[path].After.Kind == tree.Absent && !u.restores(head) && t.Find(head).Changed > ops[len(ops)-1].Started.UnixNano() {
				conflicts[head] = true
			}
		}
	}
	u.conflicts = slices.Sorted(maps.Keys(conflicts))
	return u
}

// isWhole reports whether replacing a version, or putting it back, loses nothing.
// A folder is only ever removed when it is empty.
func isWhole(v tree.Version) bool { return v.Restorable() || v.Kind == tree.Folder }

// steps returns a path's changes, given the operations that made them. Both go by the
// end, the latest first. Operations that overlapped make one step, since each may have
// only a part of it.
func (r *Recorder) steps(path string, ops []*Operation) (steps []tree.Change) {
	began := func(op *Operation) int64 { return max(op.Started.UnixNano(), op.Changes[path].Began) }
	for version := r.journal.tree.At(path); len(ops) > 0; {
		first, start, after := ops[0], ops[0].Started, ops[0].Changes[path].After
		for ops = ops[1:]; len(ops) > 0 && ops[0].Ended.After(start); ops = ops[1:] {
			op := ops[0]
			if op.Started.Before(start) {
				start = op.Started
			}
			if began(op) < began(first) {
				first = op
			}
			if r.same(path, version, op.Changes[path].After) {
				after = op.Changes[path].After
			}
		}
		version = first.Changes[path].Before
		steps = append(steps, tree.Change{Before: version, After: after})
	}
	return steps
}

// changedSince reports whether anything but some steps has changed a path since the first of them.
func (r *Recorder) changedSince(path string, steps []tree.Change) bool {
	version := r.journal.tree.At(path)
	for _, step := range steps {
		if !r.same(path, version, step.After) && !r.same(path, version, step.Before) {
			return true
		}
		version = step.Before
	}
	return false
}

// clearWay adds to the plan, as conflicts, what has since taken the place that a
// version needs: a file where one of its folders was, or the content of a folder where it was.
func (r *Recorder) clearWay(u *undoPlan, path string, want tree.Version, conflicts map[string]bool) {
	t := r.journal.tree
	inTheWay := func(path string, becomes tree.Version) {
		if u.restores(path) {
			return
		}
		if now := t.At(path); now.Restorable() {
			u.plan[path] = tree.Change{Before: now, After: becomes}
		}
		conflicts[path] = true
	}
	for folder := tree.Parent(path); folder != ""; folder = tree.Parent(folder) {
		fresh := tree.Version{Kind: tree.Folder, Mode: newFolderMode}
		if kind := t.At(folder).Kind; kind == tree.Absent && !u.restores(folder) {
			u.plan[folder] = tree.Change{After: fresh}
		} else if kind != tree.Folder {
			inTheWay(folder, fresh)
		}
	}
	if want.Kind != tree.Folder {
		for below := range t.Find(path).All(path) {
			inTheWay(below, tree.Version{})
		}
	}
}

// spareObjects keeps the objects that operations added to a repository in which
// anything has happened since. A later commit may need them. It also keeps them if
// a pack cannot be brought back, since they may have taken its place.
func (r *Recorder) spareObjects(net tree.Changes, ops []Operation) {
	inUse := map[string]bool{}
	for path, change := range net {
		if gitDir, _, isObject := strings.Cut(path, "/objects/"); isObject && !isWhole(change.Before) {
			inUse[gitDir] = true
		}
	}
	for path, change := range net {
		gitDir, _, isObject := strings.Cut(path, "/objects/")
		if !isObject || !guard.IsGits(gitDir) || change.Before.Kind != tree.Absent {
			continue
		}
		if _, known := inUse[gitDir]; !known {
			inUse[gitDir] = r.usedSince(gitDir, net, ops[len(ops)-1])
		}
		if inUse[gitDir] {
			delete(net, path)
		}
	}
}

// usedSince reports whether a repository has changed, other than by some changes,
// since an operation started.
func (r *Recorder) usedSince(gitDir string, own tree.Changes, op Operation) bool {
	if head, made := own[gitDir+"/HEAD"]; made && head.Before.Kind == tree.Absent {
		return false // The whole repository goes.
	}
	for path, n := range r.journal.tree.Find(gitDir).All(gitDir) {
		if _, ours := own[path]; !ours && n.Kind != tree.Folder && n.Changed > op.Started.UnixNano() {
			return true
		}
	}
	return false
}

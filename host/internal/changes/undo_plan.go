package changes

// This file works out what an undo must do to each path, and what stands in its way.

import (
	"maps"
	"slices"
	"strings"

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
}

func (u undoPlan) restores(path string) bool {
	_, planned := u.plan[path]
	return planned
}

// planUndo plans the undo of some operations, which are given the latest first.
func (r *Recorder) planUndo(ops []Operation) undoPlan {
	t, net := r.journal.tree, tree.Changes{}
	for _, op := range slices.Backward(ops) {
		for path, change := range op.Changes {
			net.Add(path, change)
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
		case r.changedSince(path, ops):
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

// changedSince reports whether anything but the operations has changed a path since the first of them did.
func (r *Recorder) changedSince(path string, ops []Operation) bool {
	version := r.journal.tree.At(path)
	for _, op := range ops {
		change, changed := op.Changes[path]
		// Operations that overlapped are charged with the same change.
		if changed && !r.same(path, version, change.After) && !r.same(path, version, change.Before) {
			return true
		}
		if changed {
			version = change.Before
		}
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
// anything has happened since. A later commit may need them.
func (r *Recorder) spareObjects(net tree.Changes, ops []Operation) {
	inUse := map[string]bool{}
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

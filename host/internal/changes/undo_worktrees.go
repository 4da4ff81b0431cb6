package changes

// Worktrees share one git folder, so what is done in one while an operation runs in
// another is charged to that operation. This file keeps such work out of an undo.

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// spareWorktrees takes out of the changes made since a time what may be the work of
// worktrees outside the root. It returns the checkouts that were in use meanwhile.
func (r *Recorder) spareWorktrees(net tree.Changes, since time.Time) (inUse []string, err error) {
	for _, common := range gitDirsOf(net) {
		if head, made := net[common+"/HEAD"]; made && head.Before.Kind == tree.Absent {
			continue // The whole repository goes.
		}
		s := r.shareOut(common, net, since)
		if len(s.theirs) == 0 && len(s.active) == 0 {
			continue
		}
		for _, w := range s.active {
			inUse = append(inUse, w.Checkout)
		}
		maps.DeleteFunc(net, s.spares)
		if err := r.keepPackedRefs(s, net); err != nil {
			return nil, err
		}
	}
	return inUse, r.blobs.Flush()
}

// gitDirsOf returns the git folders in which some changes lie.
func gitDirsOf(changes tree.Changes) []string {
	dirs := map[string]bool{}
	for path := range changes {
		if checkout, _, ok := strings.Cut(path, "/.git/"); ok {
			dirs[checkout+"/.git"] = true
		} else if tree.Within(path, guard.GitLabel) {
			dirs[guard.GitLabel] = true
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

// shares says whose work the changes in one git folder are.
type shares struct {
	common string
	// active are the worktrees outside the root that wrote to their own files.
	active []guard.Worktree
	// ours are the refs that worktrees in the root have or had checked out, and theirs
	// those that worktrees outside have taken up or worked on.
	ours, theirs []string
	// stashShrank says that an entry was dropped, which undo brings back like any removal.
	stashShrank bool
}

func (r *Recorder) shareOut(common string, net tree.Changes, since time.Time) shares {
	t, stashLog := r.journal.tree, common+"/logs/refs/stash"
	s := shares{common: common, stashShrank: removes(stashLog, net[stashLog])}
	inside, outside := r.files().Worktrees(common)
	for _, w := range inside {
		head := w.Dir + "/HEAD"
		s.ours = append(s.ours, r.refIn(t.At(head)), r.refIn(net[head].Before), r.refIn(net[head].After))
	}
	for _, w := range outside {
		head, active := t.Find(w.Dir+"/HEAD"), false
		for path, change := range net {
			active = active || (w.Owns(path) && !removes(path, change))
		}
		if active {
			s.active = append(s.active, w)
		}
		if active || head.Changed > since.UnixNano() {
			s.theirs = append(s.theirs, r.refIn(head.Version))
		}
	}
	return s
}

// removes reports whether a change takes a file away, or entries from a log of git's.
func removes(path string, c tree.Change) bool {
	return c.After.Kind == tree.Absent && c.Before.Kind != tree.Absent || strings.Contains(path, "/logs/") && c.After.Size < c.Before.Size
}

// spares reports whether undo must leave a change as it is.
func (s shares) spares(path string, change tree.Change) bool {
	name, ok := strings.CutPrefix(path, s.common+"/")
	if !ok {
		return false
	}
	removed := removes(path, change)
	for _, w := range s.active {
		if w.Owns(path) {
			return !removed || !w.Keeps(path)
		}
	}
	ref := strings.TrimPrefix(name, "logs/")
	switch {
	case len(s.active) > 0 && tree.Within(name, "reftable"): // All refs are in the same files there.
		return true
	case removed:
		return false
	case strings.HasPrefix(ref, "refs/"):
		return s.sparesRef(ref)
	}
	return len(s.active) > 0 && tree.Within(name, "objects") && change.Before.Kind == tree.Absent
}

// sparesRef reports whether a ref keeps its present value. Nothing tells who made a tag,
// or moved a branch that is not checked out, so those stay if another worktree was active.
func (s shares) sparesRef(ref string) bool {
	if ref == "refs/stash" && s.stashShrank {
		return false
	}
	return slices.Contains(s.theirs, ref) || (len(s.active) > 0 && !slices.Contains(s.ours, ref))
}

// keepPackedRefs gives each spared ref that has been packed a file of its own, since
// undo brings back the old packed-refs, and the ref's old file.
func (r *Recorder) keepPackedRefs(s shares, net tree.Changes) error {
	t, packedPath := r.journal.tree, s.common+"/packed-refs"
	packed, changed := net[packedPath]
	if !changed {
		return nil
	}
	old := r.packedRefs(packed.Before)
	for ref, id := range r.packedRefs(t.At(packedPath)) {
		path := s.common + "/" + ref
		_, comesBack := net[path]
		if !s.sparesRef(ref) || t.At(path).Kind != tree.Absent || (!comesBack && old[ref] == id) {
			continue
		}
		text := []byte(id + "\n")
		hash, err := r.blobs.Put(text)
		if err != nil {
			return err
		}
		net[path] = tree.Change{Before: tree.Version{Kind: tree.File, Mode: newFileMode, Size: int64(len(text)), Hash: hash}}
	}
	return nil
}

// packedRefs returns the object of each ref in a version of packed-refs.
func (r *Recorder) packedRefs(v tree.Version) map[string]string {
	ids := map[string]string{}
	for line := range strings.Lines(r.textOf(v)) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		// A program may have written the file, and the name becomes a path.
		if gitfile.IsID(id) && strings.HasPrefix(ref, "refs/") && fs.ValidPath(ref) && !strings.Contains(ref, `\`) {
			ids[ref] = id
		}
	}
	return ids
}

// refIn returns the ref that a version of a HEAD file names, or "".
func (r *Recorder) refIn(head tree.Version) string {
	_, ref, _ := strings.Cut(r.textOf(head), "ref: ")
	return strings.TrimSpace(ref)
}

// textOf returns the content of one of git's files, or "" if the store lacks it.
func (r *Recorder) textOf(v tree.Version) string {
	if !v.Stored() || v.Size > gitfile.MaxIndexBytes {
		return ""
	}
	text, _ := r.blobs.Get(v.Hash)
	return string(text)
}

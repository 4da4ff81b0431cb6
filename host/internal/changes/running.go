package changes

// This file decides which running operations a change is charged to.

import (
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

const (
	maxOverlaps  = 16
	maxHeldNotes = 6
	// An operation keeps trying if this many changes are taken back within tryingWindow.
	tryingLimit  = 20
	tryingWindow = 10 * time.Second
)

// running is an operation that has begun.
type running struct {
	Operation
	// Owner names the file that its process keeps locked.
	Owner string `json:"owner"`
	// Deadline is when its program is ended at the latest.
	Deadline time.Time `json:"deadline,omitzero"`
	Guarded  bool      `json:"guarded,omitempty"`
	// Looked is a time before the checkpoint that came before its program.
	Looked time.Time `json:"looked,omitzero"`
	// Vacated has the inodes of the stored files that have left their paths while it ran.
	Vacated map[uint64]bool `json:"vacated,omitempty"`
	// Overtaken is just after the start of the latest operation that began while it ran, in nanoseconds.
	Overtaken int64 `json:"overtaken,omitempty"`
	// Its program cannot change Protected, and has stand-ins for Covered.
	Protected []tree.Path `json:"protected,omitempty"`
	Covered   []tree.Path `json:"covered,omitempty"`
	// Restores says that it is no program, but puts the versions of Plan in place.
	Restores bool         `json:"restores,omitempty"`
	Plan     tree.Changes `json:"plan,omitempty"`

	Notes []string `json:"notes,omitempty"`
	// TakenBack has the times of the latest changes that were held.
	TakenBack []time.Time `json:"taken_back,omitempty"`
	// Pruned are the git folders from which it removed a worktree that is still in
	// use. Whatever objects it removes there, earlier or later, are put back.
	Pruned []tree.Path `json:"pruned,omitempty"`
}

func (op *running) isProgram() bool { return !op.Restores }

func (op *running) isGuarded() bool { return op.Guarded }

func (op *running) isCall() bool { return op.isProgram() && !op.Job }

// triedLately never holds for a job, during which the changes are as likely the user's own.
func (op *running) triedLately() bool {
	return !op.Job && len(op.TakenBack) > 0 && time.Since(op.TakenBack[len(op.TakenBack)-1]) < tryingWindow
}

func (op *running) keepsTrying() bool {
	return len(op.TakenBack) == tryingLimit && op.TakenBack[tryingLimit-1].Sub(op.TakenBack[0]) < tryingWindow
}

func (op *running) addNote(note string) {
	if len(op.Notes) < maxHeldNotes && !slices.Contains(op.Notes, note) {
		op.Notes = append(op.Notes, note)
	}
}

// protects reports whether a change is to a protected path, or is a placeholder's for one.
func (op *running) protects(path string, change tree.Change) bool {
	return slices.ContainsFunc(op.Protected, func(protected tree.Path) bool {
		return tree.Within(path, string(protected)) || (change.CameOrWent() && tree.Within(string(protected), path))
	})
}

func withinAny(path string, folders []tree.Path) bool {
	return slices.ContainsFunc(folders, func(folder tree.Path) bool { return tree.Within(path, string(folder)) })
}

// withPath adds a path to a list that lacks it.
func withPath(paths []tree.Path, path tree.Path) []tree.Path {
	if slices.Contains(paths, path) {
		return paths
	}
	return append(paths, path)
}

func (s *state) begin(op *running) {
	op.Changes = tree.Changes{}
	for _, other := range s.Running {
		other.Overtaken = op.Started.UnixNano() + 1
		if op.isProgram() && other.isProgram() {
			op.Overlaps = append(op.Overlaps[:min(len(op.Overlaps), maxOverlaps-1)], other.ID)
			other.Overlaps = append(other.Overlaps[:min(len(other.Overlaps), maxOverlaps-1)], op.ID)
		}
	}
	if op.isCall() {
		op.Notes, s.Unsaid = s.Unsaid, nil
	}
	s.Running[op.ID] = op
}

func (s *state) held(e heldEvent) {
	for _, op := range s.Running {
		if op.Guarded {
			op.addNote(e.Note)
			op.TakenBack = append(op.TakenBack[max(len(op.TakenBack)+1-tryingLimit, 0):], e.Time)
			for _, gitDir := range e.Pruned {
				op.Pruned = withPath(op.Pruned, gitDir)
			}
		}
	}
	if !s.any((*running).isCall) && len(s.Unsaid) < maxHeldNotes/2 && !slices.Contains(s.Unsaid, e.Note) {
		s.Unsaid = append(s.Unsaid, e.Note)
	}
}

func (s *state) any(test func(*running) bool) bool {
	for _, op := range s.Running {
		if test(op) {
			return true
		}
	}
	return false
}

// changedBy reports whether a running operation is charged with a change to a path.
func (s *state) changedBy(id, path string) bool {
	op := s.Running[id]
	return op != nil && op.changed(path)
}

func (op *running) changed(path string) bool {
	_, changed := op.Changes[path]
	return changed
}

// outOfReach reports whether no sandboxed program that is running can change a path.
func (s *state) outOfReach(path string) bool {
	guarded := false
	for _, op := range s.Running {
		if op.Guarded && !withinAny(path, op.Protected) && !withinAny(path, op.Covered) {
			return false
		}
		guarded = guarded || op.Guarded
	}
	return guarded
}

func (j *journal) applyUpdates(updates []tree.Update) {
	calls, guarded := j.any((*running).isCall), j.any((*running).isGuarded)
	// A pending change follows its file whoever edits it, so that a ruling holds what it overwrites.
	follow := func(path string, change tree.Change) {
		if _, pending := j.Pending[path]; pending {
			j.Pending.Add(path, change)
		}
	}
	charge := func(path string, change tree.Change) {
		if j.chargeToPlan(path, change) {
			return
		}
		waiting, pending := j.Pending[path]
		if guarded {
			j.Pending.Add(path, change)
		} else {
			follow(path, change)
		}
		if top, _, _ := j.Settings.Disk.Top(path); top.GuardsOnly || top.Label == guard.StandInLabel {
			return
		}
		// An operation can begin while another's change waits for the guards. Undoing it
		// must lead back to what stood, and not to what they took back.
		if pending && j.any(func(op *running) bool { return op.changed(path) }) {
			change.Before = waiting.Before
		}
		for _, op := range j.Running {
			// A job may run for hours, so it is not charged with what the calls meanwhile do.
			spared := op.Job && calls && (!pending || !op.changed(path))
			if op.isProgram() && !spared && !op.protects(path, change) {
				op.charge(path, change)
			}
		}
	}
	for _, u := range updates {
		j.noteVacated(u)
		if u.Silent || len(j.Running) == 0 {
			j.tree.Apply(u, follow)
		} else {
			j.tree.Apply(u, charge)
		}
	}
}

// noteVacated tells the running operations which files an update takes from their paths.
func (j *journal) noteVacated(u tree.Update) {
	if len(j.Running) == 0 {
		return
	}
	old := j.tree.Find(u.Path)
	if old == nil || (old.Kind == u.Kind && (u.Kind == tree.Folder || old.Inode == u.Inode)) {
		return
	}
	for _, op := range j.Running {
		if op.Vacated == nil {
			op.Vacated = map[uint64]bool{}
		}
		for _, n := range old.All(u.Path) {
			if n.Stored() {
				op.Vacated[n.Inode] = true
			}
		}
	}
}

func (op *running) charge(path string, change tree.Change) {
	if op.Job {
		change.Began = op.Overtaken
	}
	op.Changes.Add(path, change)
}

// chargeToPlan reports whether a change is the work of an undo, or of a person's approval.
func (j *journal) chargeToPlan(path string, change tree.Change) bool {
	for _, op := range j.Running {
		if planned, ok := op.Plan[path]; ok && (change.After == planned.After || change.After.Kind == tree.Folder || change.After.Kind == tree.Absent) {
			op.Changes.Add(path, change)
			delete(j.Pending, path)
			return true
		}
	}
	return false
}

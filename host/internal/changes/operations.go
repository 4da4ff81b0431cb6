package changes

// This file stores and lists finished operations.

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/change"
	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Operation is the record of what a call, a job or an undo changed.
type Operation struct {
	ID      string    `json:"id"`
	Tool    string    `json:"tool"`
	Command string    `json:"command,omitempty"`
	Job     bool      `json:"job,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Interrupted says that its host was killed, so that it is charged with all that
	// changed until the next command.
	Interrupted bool `json:"interrupted,omitempty"`
	// Overlaps are some of the operations that ran at the same time.
	Overlaps []string `json:"overlaps,omitempty"`
	// Undoes are the operations that it took back.
	Undoes  []string     `json:"undoes,omitempty"`
	Changes tree.Changes `json:"changes"`

	// UndoneBy is set when operations are listed.
	UndoneBy string `json:"-"`
}

func writeRecord[T any](path string, record T) error {
	data, err := json.Marshal(statefile.Versioned[T]{Version: formatVersion, Record: record})
	if err != nil {
		return err
	}
	return statefile.Replace(path, data)
}

// finish stores an operation if it changed anything, and ends it.
func (r *Recorder) finish(op *running) (*evidence.Changes, error) {
	j := &r.journal
	done := op.Operation
	done.Ended, done.Changes = time.Now().UTC(), r.worthKeeping(op.Changes)
	keep := j.Settings.Record && (len(done.Changes) > 0 || len(done.Undoes) > 0)
	if keep {
		r.markOnlyCopies(op, done.Changes)
		// Names sort by the time of the end.
		if err := writeRecord(r.path("operations", fmt.Sprintf("%016x.%s.json", done.Ended.UnixNano(), done.ID)), done); err != nil {
			return nil, err
		}
	}
	if err := j.note(event{End: op.ID}); err != nil {
		return nil, err
	}
	if len(op.Changes) > 0 || len(op.Notes) > 0 {
		r.tidyIfDue()
	}
	if !keep {
		return nil, nil
	}
	return summarize(j.Settings.Disk, done.Changes), nil
}

// worthKeeping leaves out what is only noise: folders of output, an index whose times git
// refreshed, and a lock that git let go of.
func (r *Recorder) worthKeeping(changes tree.Changes) tree.Changes {
	kept := maps.Clone(changes)
	maps.DeleteFunc(kept, func(path string, c tree.Change) bool {
		isOutput := func(v tree.Version) bool {
			return v.Kind == tree.Absent || (v.Kind == tree.Folder && v.Gap != tree.NoGap)
		}
		unlocked := c.After.Kind == tree.Absent && guard.IsGits(path) && strings.HasSuffix(path, ".lock")
		return (isOutput(c.Before) && isOutput(c.After)) || unlocked || r.same(path, c.Before, c.After)
	})
	return kept
}

// markOnlyCopies marks, among the changes that are kept, the files that an operation
// moved into the record. Undo cannot put them back, and so must not delete them.
func (r *Recorder) markOnlyCopies(op *running, kept tree.Changes) {
	lostFile, lostFolder := false, false
	for _, c := range op.Changes {
		lostFile = lostFile || (c.Before.Kind == tree.File && c.Before.Gap != tree.NoGap)
		lostFolder = lostFolder || (c.Before.Kind == tree.Folder && c.Before.Gap != tree.NoGap && c.After.Gap != c.Before.Gap)
	}
	had := map[blobs.Hash]bool{}
	for _, c := range op.Changes {
		had[c.Before.Hash] = true
	}
	for path, c := range kept {
		n := r.journal.tree.Find(path)
		if n == nil || c.Before.Kind != tree.Absent || !c.After.Stored() {
			continue
		}
		// A file keeps its times when the folder around it is moved.
		cameInFolder := lostFolder && n.ChangedBefore(op.Started) && !had[c.After.Hash]
		// One that is older than the operation, and left no place in the record, came from elsewhere.
		cameAlone := !op.Looked.IsZero() && !op.Vacated[n.Inode] && r.journal.Settings.Disk.MadeBefore(path, op.Looked)
		c.OnlyCopy = cameInFolder || cameAlone || (lostFile && had[tree.StampHash(n.Entry)])
		kept[path] = c
	}
}

// same reports whether two versions of a path mean the same.
func (r *Recorder) same(path string, a, b tree.Version) bool {
	if sameState(a, b) {
		return true
	}
	if !strings.HasSuffix(path, "/index") || !guard.IsGits(path) || !a.Stored() || !b.Stored() || max(a.Size, b.Size) > gitfile.MaxIndexBytes {
		return false
	}
	parse := func(v tree.Version) (gitfile.Index, bool) {
		data, _ := r.blobs.Get(v.Hash)
		return gitfile.ParseIndex(data)
	}
	first, firstOK := parse(a)
	second, secondOK := parse(b)
	return firstOK && secondOK && first.Staged == second.Staged
}

// Shown returns the paths of the changes that people count: all but git's own
// files, and the folders that came or went with something in them.
func Shown(changes tree.Changes) []string {
	hasContent := map[string]bool{}
	for path := range changes {
		hasContent[tree.Parent(path)] = true
	}
	return slices.DeleteFunc(changes.Paths(), func(path string) bool {
		return guard.IsGits(path) || (hasContent[path] && changes[path].CameOrWent())
	})
}

// KindOf says what became of a path.
func KindOf(c tree.Change) change.Kind {
	switch {
	case c.Before.Kind == tree.Absent:
		return change.Added
	case c.After.Kind == tree.Absent:
		return change.Deleted
	}
	return change.Modified
}

// summarize returns nil if only git's own files changed.
func summarize(disk tree.Disk, changes tree.Changes) *evidence.Changes {
	paths := Shown(changes)
	if len(paths) == 0 {
		return nil
	}
	summary := new(evidence.Changes)
	for _, path := range paths {
		switch KindOf(changes[path]) {
		case change.Added:
			summary.Added++
		case change.Deleted:
			summary.Deleted++
		default:
			summary.Modified++
		}
		if len(summary.Paths) < evidence.MaxPaths {
			summary.Paths = append(summary.Paths, disk.Show(path))
		}
	}
	return summary
}

// operationFiles lists the stored operations, oldest first.
func (r *Recorder) operationFiles() (names []string) {
	files, _ := os.ReadDir(r.path("operations"))
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".json") {
			names = append(names, file.Name())
		}
	}
	return names
}

// operations yields the stored operations, the one that ended last first. One that a
// power cut has damaged is passed over.
func (r *Recorder) operations() iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		undoneBy, seen := map[string]string{}, map[string]bool{}
		for _, name := range slices.Backward(r.operationFiles()) {
			op, err := statefile.Read[Operation](r.path("operations", name), formatVersion)
			// A process that was killed as it ended an operation leaves it stored twice.
			if err != nil || seen[op.ID] {
				continue
			}
			seen[op.ID], op.UndoneBy = true, undoneBy[op.ID]
			for _, id := range op.Undoes {
				if op.UndoneBy == "" && undoneBy[id] == "" {
					undoneBy[id] = op.ID
				}
			}
			if !yield(op) {
				return
			}
		}
	}
}

// View is the record, for as long as a call of Read lasts.
type View struct{ r *Recorder }

// Read calls work with the record, once it has finished what killed processes left.
// It does not call work if nothing has ever been recorded.
func (r *Recorder) Read(ctx context.Context, work func(View) error) error {
	if !r.used() {
		return nil
	}
	return r.inTurn(ctx, func() error {
		// What is recorded can be read even if the project is gone or the disk is full.
		_ = r.finishAbandoned(ctx)
		return work(View{r})
	})
}

// Operations yields the stored operations, the one that ended last first.
func (v View) Operations() iter.Seq[Operation] { return v.r.operations() }

// Show returns a path as people know it.
func (v View) Show(path string) string { return v.r.journal.Settings.Disk.Show(path) }

// Summarize counts changes as a result does.
func (v View) Summarize(changes tree.Changes) *evidence.Changes {
	return summarize(v.r.journal.Settings.Disk, changes)
}

// Content returns what a stored file or link holds. It is not masked.
func (v View) Content(version tree.Version) ([]byte, error) { return v.r.blobs.Get(version.Hash) }

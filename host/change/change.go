// Package change defines what a host tells of the files that operations changed.
// All text in these types is masked, and safe for a terminal.
package change

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolhost/toolhost/redaction/evidence"
)

// Operation is a call, a job or an undo that changed something.
type Operation struct {
	ID   string `json:"operation_id"`
	Tool string `json:"tool"`
	// Command is what it ran, as in the audit log.
	Command string    `json:"command,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Changes is nil if it changed only git's own files. GitFiles counts those.
	Changes  *evidence.Changes `json:"changes,omitempty"`
	GitFiles int               `json:"git_files,omitempty"`
	// Overlaps are operations that ran at the same time. Some of its changes may be theirs.
	Overlaps []string `json:"overlaps,omitempty"`
	// Interrupted says that its host was killed, so that it is charged with all that
	// changed until the next command.
	Interrupted bool `json:"interrupted,omitempty"`
	// Undoes are the operations that it took back, and UndoneBy the one that took it back.
	Undoes   []string `json:"undoes,omitempty"`
	UndoneBy string   `json:"undone_by,omitempty"`
	// Files is set only when one operation is asked for.
	Files []File `json:"files,omitempty"`
}

// Kind says what became of a file.
type Kind string

// The kinds.
const (
	Added    Kind = "added"
	Modified Kind = "modified"
	Deleted  Kind = "deleted"
)

// File is one file, link or empty folder that changed.
type File struct {
	// Path is from the root.
	Path string `json:"path"`
	Kind Kind   `json:"change"`
	// Diff is in the unified format, or says why there is none. It is set only if asked for.
	Diff string `json:"diff,omitempty"`
}

// UndoRequest says what to take back. The zero value is the latest call or job
// that changed something and is not undone.
type UndoRequest struct {
	ID string
	// Since takes back all later operations too.
	Since bool
	// Force overwrites files that have changed since. Undoing the undo brings them back.
	Force bool
	// By says who asks, for the audit log.
	By string
}

// Undone is the outcome of an undo.
type Undone struct {
	// ID is the undo's own.
	ID string `json:"operation_id,omitempty"`
	// Undoes are the operations that were taken back, the latest first.
	Undoes  []Operation       `json:"undoes"`
	Changes *evidence.Changes `json:"changes,omitempty"`
	// Conflicts are the files that had changed since.
	Conflicts []string `json:"conflicts,omitempty"`
	// Notes say what was left as it is, and where changes may have been another's.
	Notes []string `json:"notes,omitempty"`
}

// The errors that callers may want to tell apart.
var (
	ErrUnknown       = errors.New("no changes are recorded under that ID: it is wrong, the operation changed nothing or still runs, or its record has made room for newer ones")
	ErrNothingToUndo = errors.New("there is nothing to undo")
	// ErrConflict comes with an Undone that names the files.
	ErrConflict = errors.New("files have changed since, so nothing was undone")
)

// Status says what is recorded and guarded.
type Status struct {
	Recorded bool `json:"recorded"`
	// KeepBytes and KeepFor bound the record.
	KeepBytes int64  `json:"keep_bytes,omitempty"`
	KeepFor   string `json:"keep_for,omitempty"`
	// Unrecorded names what could not be recorded at the last checkpoint, and why.
	Unrecorded []string `json:"unrecorded,omitempty"`
	// A program's change to what is Prevented never reaches the file. One to what is
	// TakenBack does, for a moment.
	Prevented []string `json:"guards_that_prevent,omitempty"`
	TakenBack []string `json:"guards_that_take_back,omitempty"`
	// Unguarded are the policy's exceptions.
	Unguarded []string `json:"unguarded,omitempty"`
	// Held counts the changes that wait for a person.
	Held int `json:"held,omitempty"`
}

// Summary words an operation's changes, as in "2 added, 1 deleted".
func (o Operation) Summary() string {
	if o.Changes == nil {
		return "git's files only"
	}
	var parts []string
	for i, count := range []int{o.Changes.Added, o.Changes.Modified, o.Changes.Deleted} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []Kind{Added, Modified, Deleted}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

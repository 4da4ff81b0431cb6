// Package changes records what each operation changed in a project, takes back its
// changes to guarded files, and undoes operations. Its folder holds:
//
//	journal       the recorded tree and the running operations; see journal.go
//	packs, table  the files' contents; see package blobs
//	operations/   what each finished operation changed
//	held/         changes to guarded files that wait for a person
//	guards.json   what the guards remember
//	stand-in/     the copies of git's settings and hooks that programs get
//	owners/       a locked file for each process that has begun operations
//
// A checkpoint brings the tree up to date with the disk. There is one before and
// after each operation, and what it finds is charged to the operations then running.
// Any number of processes share the folder, and take turns by a lock.
package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/host/internal/filelock"
)

const (
	formatVersion = 1
	// patience is how long another process may keep the lock, as for a first checkpoint.
	patience = 5 * time.Minute
)

// Settings say what is recorded and guarded. Those of the latest operation hold
// for all that share the folder.
type Settings struct {
	Disk      tree.Disk     `json:"tops"`
	Record    bool          `json:"record"`
	KeepBytes int64         `json:"keep_bytes"`
	KeepFor   time.Duration `json:"keep_for_ns"`
	// Skipped are the absolute names of toolhost's own folders.
	Skipped []string `json:"skipped,omitempty"`

	// Guarded says that the programs are sandboxed, and their changes to guarded files held.
	Guarded bool           `json:"guarded"`
	Guards  guard.Settings `json:"guards"`
	// Repository is the path of the git folder that has stand-ins.
	Repository string `json:"repository,omitempty"`
}

// Setup is all that it takes to make a Recorder.
type Setup struct {
	Dir string
	Settings
	// Protected are the absolute names that the sandbox keeps programs from changing.
	Protected []string
	// Git is a git that no sandboxed program can have written, or "".
	Git string
}

// Enabled reports whether operations are recorded or guarded at all.
func (s Settings) Enabled() bool { return s.Record || s.Guarded }

// Recorder is one process's use of the folder. It is safe for concurrent use.
type Recorder struct {
	// Toolhost, if set, is the start of the commands that notes name, in place of "toolhost".
	Toolhost string
	// Progress, if set, is told how a checkpoint is getting on, from several goroutines.
	Progress func(files, bytes int64, done bool)

	setup Setup

	// turn holds a token while this process has the lock, or waits for it. It
	// guards all below.
	turn    chan struct{}
	lock    filelock.Lock
	blobs   *blobs.Store
	journal journal
	// owner is this process's file in owners/, and calls are its running operations.
	owner filelock.Lock
	calls map[string]*call
	// begun counts the programs that it has begun.
	begun int

	watcher *watcher
	patrol  patrol
	// owed is what the next full checkpoint must look at, whatever the watcher says.
	owed *tree.Dirty
	// sweepTime is how long it last took to look at every file.
	sweepTime time.Duration
	// suspects are the guarded paths that were out of order at the last look, and since when.
	suspects map[string]time.Time
	// standInsDue says that the stand-ins may differ from the real files.
	standInsDue bool
}

// New returns a recorder. It touches nothing until it is used.
func New(setup Setup) *Recorder {
	return &Recorder{
		setup: setup, turn: make(chan struct{}, 1), blobs: blobs.New(setup.Dir),
		journal: journal{path: filepath.Join(setup.Dir, "journal")},
		calls:   map[string]*call{}, owed: new(tree.Dirty), standInsDue: setup.Guarded, patrol: patrol{wake: make(chan struct{}, 1)},
	}
}

// Setup returns what makes a recorder of the same folder in another process.
func (r *Recorder) Setup() Setup { return r.setup }

func (r *Recorder) path(names ...string) string {
	return filepath.Join(r.setup.Dir, filepath.Join(names...))
}

// used reports whether anything has ever been recorded in the folder.
func (r *Recorder) used() bool {
	_, err := os.Stat(r.journal.path)
	return err == nil
}

// inTurn calls work with the lock held, and the journal read to its end.
func (r *Recorder) inTurn(ctx context.Context, work func() error) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return r.locked(ctx, work)
}

// locked is inTurn for a caller that has the turn.
func (r *Recorder) locked(ctx context.Context, work func() error) error {
	if err := r.takeLock(ctx); err != nil {
		return err
	}
	defer r.lock.Drop()
	if err := r.journal.catchUp(r.owed); err != nil {
		return err
	}
	err := work()
	err = cmp.Or(err, r.blobs.Flush())
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; the disk is full, so a person must free some space, outside toolhost", err)
	}
	return err
}

func (r *Recorder) takeLock(ctx context.Context) (err error) {
	// The folder may have been deleted, and with it the file that others would lock.
	if r.lock.File == nil || !r.journal.isCurrent() {
		_ = r.lock.Close()
		if err := os.MkdirAll(r.setup.Dir, 0o700); err != nil {
			return err
		}
		if r.lock, err = filelock.Open(r.path("lock"), os.O_CREATE); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(patience); ; {
		err := r.lock.Take(time.Now().Add(50 * time.Millisecond))
		if !errors.Is(err, filelock.ErrHeld) || time.Now().After(deadline) {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// adoptSettings makes this recorder's settings the folder's, if it has any.
func (r *Recorder) adoptSettings() error {
	if !r.setup.Enabled() || reflect.DeepEqual(r.setup.Settings, r.journal.Settings) {
		return nil
	}
	if r.setup.Guarded {
		if err := os.MkdirAll(StandInDir(r.setup.Dir), 0o700); err != nil {
			return err
		}
	}
	*r.owed = tree.Dirty{Deep: true, Unwatched: true, Relist: true}
	return r.journal.note(event{Settings: &r.setup.Settings})
}

// StandInDir returns where the stand-ins lie, given a recorder's folder.
func StandInDir(dir string) string { return filepath.Join(dir, "stand-in") }

func (r *Recorder) files() guard.Files {
	return guard.Files{Disk: r.journal.Settings.Disk, Tree: r.journal.tree, Blobs: r.blobs, Pending: r.journal.Pending}
}

func (r *Recorder) git() gitfile.Reader {
	return gitfile.Reader{Git: r.setup.Git, Scratch: r.path("git")}
}

// quote names a path in a note.
func (r *Recorder) quote(path string) string {
	return fmt.Sprintf("%.200q", r.journal.Settings.Disk.Show(path))
}

// Close releases the recorder's files. Its operations must have ended.
func (r *Recorder) Close() {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.watcher.close()
	r.watcher = nil
	if r.owner.File != nil {
		r.owner.Release()
		_ = os.Remove(r.owner.Name())
	}
	_ = r.lock.Close()
	r.owner, r.lock = filelock.Lock{}, filelock.Lock{}
	r.journal.close()
	r.blobs.Close()
}

package changes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const (
	// reserveBytes of the disk are kept, so that an end can be recorded and guarded
	// even if the program has filled it.
	reserveBytes = 128 << 10
	// sweepShare is the share of an operation's time that looking at every file may take.
	sweepShare = 20
	// stopTime is how long after its deadline a program may still be running.
	stopTime = 10 * time.Second
	// aheadTime is how long before its program a checkpoint may have been made.
	aheadTime = 50 * time.Millisecond
)

// errKeepsTrying is why a program is ended whose guarded changes keep coming back.
var errKeepsTrying = errors.New("it kept changing guarded files, although each change was held")

// Program is an operation that is about to run a program.
type Program struct {
	ID   string
	Tool string
	// Command says what it runs, masked and quoted.
	Command string
	Job     bool
	Timeout time.Duration
	// Outside are the paths that it alone may write.
	Outside []string
	// Checkpointed is what Ahead returned, if nothing has been waited for since.
	Checkpointed time.Time
}

// call is a program whose changes are being recorded.
type call struct {
	Program
	interrupt context.CancelCauseFunc
	// looked is a time before the checkpoint that comes before it, and began one after.
	looked, began time.Time
}

// Record calls run between two checkpoints, and adds to its result what changed and
// the notes on that. If the first checkpoint fails, so does Record, and nothing runs.
func (r *Recorder) Record(ctx context.Context, p Program, run func(context.Context) evidence.Envelope) (evidence.Envelope, error) {
	if !r.setup.Enabled() {
		return run(ctx), nil
	}
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	c := &call{Program: p, interrupt: interrupt}
	if err := r.begin(ctx, c); err != nil {
		return evidence.Envelope{}, err
	}
	checkOutside := r.watchOutside(p)
	result := run(ctx)
	result.Notes = append(result.Notes, checkOutside()...)
	r.end(c, &result)
	return result, nil
}

// NotRun returns the result of a call for which Record failed.
func NotRun(ctx context.Context, result evidence.Envelope, err error) evidence.Envelope {
	code, message := evidence.CodeCheckpointFailed, "nothing was started, since its changes could not be recorded: "+err.Error()
	if ctx.Err() != nil {
		code, message = evidence.CodeCancelled, "the call was cancelled before it started"
	}
	result.TerminationReason, result.Error = code.Reason(), &evidence.Error{Code: code, Message: message}
	return result
}

func (r *Recorder) begin(ctx context.Context, c *call) error {
	return r.inTurn(ctx, func() error {
		if err := errors.Join(r.reserve(), r.own()); err != nil {
			return err
		}
		// A one-shot host is better off without events. Ending a watcher takes milliseconds.
		r.begun++
		if r.begun > 1 || missesMappedWrites(r.setup.Disk[0].Dir) {
			r.startWatcher()
		}
		if err := r.settleIn(ctx); err != nil {
			return err
		}
		c.looked = time.Now().Add(-aheadTime)
		if r.watcher != nil || !r.owed.Empty() || time.Since(c.Checkpointed) > aheadTime {
			if err := r.checkpoint(ctx, look{}); err != nil {
				return err
			}
		}
		c.began = time.Now()
		if err := r.journal.note(event{Begin: r.newRunning(c)}); err != nil {
			return err
		}
		r.calls[c.ID] = c
		r.startPatrol()
		return nil
	})
}

// prepare readies the record for a new operation.
func (r *Recorder) prepare(ctx context.Context) error {
	if err := r.settleIn(ctx); err != nil {
		return err
	}
	return r.checkpoint(ctx, look{})
}

// settleIn finishes what killed processes have left, and puts this one's settings in force.
func (r *Recorder) settleIn(ctx context.Context) error {
	if err := r.finishAbandoned(ctx); err != nil {
		return err
	}
	return r.adoptSettings()
}

// Ahead makes the checkpoint before a host's first call early, and returns when that
// was. It leaves the project's very first one to a call that is sure to run.
func (r *Recorder) Ahead(ctx context.Context) time.Time {
	if !r.setup.Enabled() || !r.used() || r.Checkpoint(ctx) != nil {
		return time.Time{}
	}
	return time.Now()
}

func (r *Recorder) newRunning(c *call) *running {
	op := &running{
		Operation: Operation{ID: c.ID, Tool: c.Tool, Command: c.Command, Job: c.Job, Started: c.began.UTC()},
		Owner:     r.ownerName(), Deadline: c.began.Add(c.Timeout + stopTime).UTC(), Guarded: r.setup.Guarded,
		Looked: c.looked.UTC(),
	}
	for _, name := range r.setup.Protected {
		if path := r.setup.Disk.PathOf(name); path != "" {
			op.Protected = append(op.Protected, tree.Path(path))
		}
	}
	for real := range r.setup.standIns() {
		if kind := r.journal.tree.At(real).Kind; kind == tree.File || kind == tree.Folder {
			op.Covered = append(op.Covered, tree.Path(real))
		}
	}
	return op
}

// reserve fails if the disk has no room for the reserve.
func (r *Recorder) reserve() error {
	if info, err := os.Stat(r.path("reserve")); err == nil && info.Size() == reserveBytes {
		return nil
	}
	filler := make([]byte, reserveBytes)
	_, _ = rand.Read(filler) // Zeros take no room on a file system that compresses.
	return statefile.Replace(r.path("reserve"), filler)
}

func (r *Recorder) end(c *call, result *evidence.Envelope) {
	ctx := context.Background()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	// If its end is not recorded now, the next checkpoint takes it for abandoned.
	delete(r.calls, c.ID)
	r.stopPatrol()
	if !r.used() {
		result.Notes = append(result.Notes, "The state folder was moved or deleted meanwhile, so the changes are neither recorded nor checked.")
		return
	}
	err := r.locked(ctx, func() (err error) {
		op := r.journal.Running[c.ID]
		if op == nil {
			return errors.New("the record was deleted meanwhile")
		}
		// This also finds a write through a link in a folder that is not watched.
		if time.Since(c.began) > sweepShare*r.sweepTime {
			r.owed.Deep = true
		}
		how := look{final: true, ending: c.ID}
		err = r.checkpoint(ctx, how)
		if errors.Is(err, tree.ErrRootGone) {
			op.addNote("The project was moved or deleted meanwhile, so the changes are neither recorded nor checked.")
			err = nil
		}
		if err != nil {
			_ = os.Remove(r.path("reserve"))
			how.noRoom = true
			err = r.checkpoint(ctx, how)
		}
		result.Notes = append(result.Notes, op.Notes...)
		if err != nil {
			return err
		}
		result.Notes = append(result.Notes, r.notesOn(op.Changes)...)
		result.Changes, err = r.finish(op)
		return err
	})
	if err != nil {
		result.Notes = append(result.Notes, fmt.Sprintf(
			"The call's changes could not be recorded or checked in full: %.300q. The next call tries again, and does not run until that works.", err))
	}
}

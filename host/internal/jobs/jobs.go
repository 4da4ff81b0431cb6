// Package jobs runs background jobs. Each has a supervisor: a detached process
// that runs the second half of the pipeline and outlives the host.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/host/internal/journal"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Jobs is one host's view of the jobs in a state folder.
type Jobs struct {
	Store store.Store
	// Journal gets the ends that a supervisor could not record itself.
	Journal *journal.Journal
	// Count is how many jobs may run at once.
	Count int
}

// Poll is how often the state of a job is looked at while someone waits for it.
const Poll = 10 * time.Millisecond

// Load returns an operation's record, and whether it is a job whose supervisor
// is still at work. It settles a job that has lost its supervisor.
func (j Jobs) Load(id string) (record store.Record, supervised bool, err error) {
	record, err = j.Store.Load(id)
	if err != nil || record.Job == nil {
		return record, false, err
	}
	owner, adoptErr := j.Store.Adopt(id)
	if errors.Is(adoptErr, filelock.ErrHeld) {
		return record, true, nil
	} else if adoptErr != nil && !errors.Is(adoptErr, fs.ErrNotExist) {
		return record, false, adoptErr
	}
	// The supervisor may have stored the end since we looked.
	record, err = j.Store.Load(id)
	if err == nil && record.Running() {
		record = j.orphaned(record)
		j.Store.FreeRoom(id)
		// Should this fail, the next reader comes to the same conclusion.
		_ = j.Store.SaveJob(record)
	}
	if adoptErr != nil {
		return record, false, err
	}
	ours := err == nil && record.Job.OwnSink == j.Journal.OwnSink()
	if ours && j.Journal.Record(audit.End(record.Job.Start, record.Evidence)) == nil {
		owner.Finish()
	} else {
		owner.Abandon()
	}
	return record, false, err
}

// Stop stops a job, politely and then by force, and returns its final record.
// What has ended already is returned as it is.
func (j Jobs) Stop(ctx context.Context, record store.Record) (store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	id, failure := record.Evidence.OperationID, errors.New("the job did not end in time")
	if record.Running() {
		final, err := exchange(ctx, record.Job.Contact, message{Stop: true})
		if err == nil {
			_, _, _ = j.Load(id) // This audits the end, if the supervisor could not.
			record.Evidence = final
			return record, nil
		}
		failure = err // It counts only if the job runs on, and has not ended by itself.
	}
	for {
		record, supervised, err := j.Load(id)
		if err == nil && !supervised {
			return record, nil
		}
		select {
		case <-ctx.Done():
			return record, errors.Join(failure, err)
		case <-time.After(Poll):
		}
	}
}

func (j Jobs) orphaned(record store.Record) store.Record {
	record = j.Progress(record)
	record.Sizes = [2]int64{record.Evidence.StdoutBytes, record.Evidence.StderrBytes}
	record.Evidence.ElapsedMS = 0 // Nobody saw when it ended.
	record.Evidence = execute.Fail(record.Evidence, evidence.CodeBackendFailed,
		"the job's supervisor was killed or the machine restarted, so how the program ended is not known")
	return record
}

// Progress brings a running job's record up to date. Until its end, the byte
// counts are those of its sanitized output.
func (j Jobs) Progress(record store.Record) store.Record {
	if !record.Running() {
		return record
	}
	stdout, stderr := j.Store.Open(record, store.Stdout), j.Store.Open(record, store.Stderr)
	defer stdout.Close()
	defer stderr.Close()
	record.Evidence.StdoutBytes, record.Evidence.StderrBytes = stdout.End, stderr.End
	record.Evidence.ElapsedMS = time.Since(record.Job.Start.Time).Milliseconds()
	return record
}

// Settle audits the ends that no supervisor could, and clears what killed hosts
// left behind.
func (j Jobs) Settle() {
	for _, id := range j.Store.OwnedIDs() {
		if record, _, err := j.Load(id); errors.Is(err, store.ErrUnknown) || (err == nil && record.Job == nil) {
			j.Store.ClearOwner(id)
		}
	}
}

// Full reports whether as many jobs are running as may.
func (j Jobs) Full() bool {
	slot, err := takeSlot(j.Store.Dir, j.Count)
	if err == nil {
		slot.Release()
	}
	return errors.Is(err, ErrFull)
}

// ErrFull says that as many jobs run as the policy allows.
var ErrFull = errors.New("limits.job_count jobs are running already; stop one first")

// takeSlot locks one of count files, which a supervisor holds while its job runs.
func takeSlot(stateDir string, count int) (filelock.Lock, error) {
	dir := filepath.Join(stateDir, "slots")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return filelock.Lock{}, err
	}
	// A second look gets past a slot that Full held for an instant.
	for range 2 {
		for n := range count {
			if slot, err := filelock.Try(filepath.Join(dir, fmt.Sprint(n)), os.O_CREATE); !errors.Is(err, filelock.ErrHeld) {
				return slot, err
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	return filelock.Lock{}, ErrFull
}

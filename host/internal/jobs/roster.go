package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/internal/userdir"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// The roster is a folder with a file for each of a user's running jobs, under any
// policy. It leads to a job whose project has been moved or deleted. A supervisor
// keeps its file locked.

const rosterVersion = 1

// Listed is a job on the roster.
type Listed struct {
	OperationID string    `json:"operation_id"`
	Executable  string    `json:"executable"`
	Started     time.Time `json:"started"`
	Root        string    `json:"root"`
	StateDir    string    `json:"state_dir"`
	store.Contact
}

// enrol lists a job until leave is called. If it cannot, the job still runs, and
// is found through its policy as usual.
func enrol(dir string, job Listed) (leave func()) {
	if dir == "" || os.MkdirAll(dir, 0o700) != nil {
		return func() {}
	}
	lock, err := filelock.Wait(filepath.Join(dir, job.OperationID))
	if err != nil {
		return func() {}
	}
	_ = json.NewEncoder(lock).Encode(statefile.Versioned[Listed]{Version: rosterVersion, Record: job})
	return func() {
		lock.Release()
		_ = os.Remove(lock.Name())
	}
}

// Roster returns this user's running jobs, oldest first.
func Roster() []Listed {
	dir, err := userdir.Jobs()
	if err != nil {
		return nil
	}
	files, _ := os.ReadDir(dir)
	var running []Listed
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		lock, err := filelock.Try(path, 0)
		if err == nil {
			lock.Release()
			removeIfOld(path)
		} else if errors.Is(err, filelock.ErrHeld) {
			if job, err := statefile.Read[Listed](path, rosterVersion); err == nil {
				running = append(running, job)
			}
		}
	}
	return running
}

// removeIfOld spares a file whose supervisor may be about to lock it.
func removeIfOld(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Minute {
		_ = os.Remove(path)
	}
}

// Stop stops the job without its state folder, and returns how it ended.
func (l Listed) Stop(ctx context.Context) (evidence.Envelope, error) {
	return exchange(ctx, l.Contact, message{Stop: true})
}

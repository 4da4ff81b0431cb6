// Package store keeps sanitized results and output in the state folder:
//
//	results/N.jsonl    finished calls, a line each
//	jobs/ID.json       a job, running or not
//	jobs/ID.room       disk space that is set aside for a running job's last record
//	output/ID/NAME.N   a piece of a stream, from offset N
//	running/ID         locked for as long as the operation's owner lives
package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const formatVersion = 1

// ErrUnknown says that nothing is stored under an ID.
var ErrUnknown = errors.New("no such operation: the ID is wrong, or its result has made room for newer ones")

// Store is the stored output of one state folder.
type Store struct {
	Dir string
	// OperationBytes bounds one operation's output, and RetentionBytes all of it.
	OperationBytes int64
	RetentionBytes int64

	// newest is the number of the results file last written, or zero.
	newest *atomic.Int64
}

// New returns the store in a state folder.
func New(dir string, operationBytes, retentionBytes int64) Store {
	return Store{dir, operationBytes, retentionBytes, new(atomic.Int64)}
}

// Record is what is known of one operation.
type Record struct {
	Profile string `json:"profile"`
	// Session is a digest of the session's name, and empty for a host's own session.
	Session  string            `json:"session,omitempty"`
	Evidence evidence.Envelope `json:"evidence"`
	// Paged says that the streams are under output/, and Sizes how long they
	// were. Otherwise Evidence holds them whole.
	Paged    bool               `json:"paged,omitempty"`
	Sizes    [2]int64           `json:"sizes"`
	Forensic *evidence.Forensic `json:"forensic,omitempty"`
	Job      *Job               `json:"job,omitempty"`
}

// Job is what other hosts need to know of a background job.
type Job struct {
	Start audit.Event `json:"start"`
	// Entry is the label of the allowlist entry that it runs, and empty for shell text.
	Entry   string `json:"entry"`
	Workdir string `json:"workdir"`
	// PageBytes bounds each stream in one read.
	PageBytes [2]int `json:"page_bytes"`
	// OwnSink says that its events go to an embedding program's own sink.
	OwnSink bool  `json:"own_sink,omitempty"`
	Terms   Terms `json:"terms,omitzero"`
	Contact
}

// Terms are what the policy that started a job said of its input. The zero value
// lets nothing in unasked.
type Terms struct {
	// Trusted and Untrusted say which drivers may write to it unasked.
	Trusted   bool `json:"trusted"`
	Untrusted bool `json:"untrusted"`
	// Privileged says that rules judged its arguments, and it has access or a login of its own.
	Privileged bool `json:"privileged,omitempty"`
	// Place is a digest of the program's path, its backend and its sandbox.
	Place string `json:"place"`
}

// Contact is where a job's supervisor listens, to whoever has the token.
type Contact struct {
	Network string `json:"network,omitempty"`
	Address string `json:"address,omitempty"`
	Token   string `json:"token,omitempty"`
}

// Running reports whether the operation had not ended when this was stored.
func (r Record) Running() bool { return r.Evidence.TerminationReason == evidence.Running }

// NewID returns an ID for a new operation. IDs sort by time.
func NewID() string {
	var random [6]byte
	_, _ = rand.Read(random[:])
	return fmt.Sprintf("op_%012x%x", time.Now().UnixMilli(), random)
}

func validID(id string) bool {
	digits, ok := strings.CutPrefix(id, "op_")
	return ok && len(digits) == 24 && strings.Trim(digits, "0123456789abcdef") == ""
}

func (s Store) jobPath(id string) string     { return filepath.Join(s.Dir, "jobs", id+".json") }
func (s Store) roomPath(id string) string    { return filepath.Join(s.Dir, "jobs", id+".room") }
func (s Store) outputDir(id string) string   { return filepath.Join(s.Dir, "output", id) }
func (s Store) runningPath(id string) string { return filepath.Join(s.Dir, "running", id) }

// outputBudget leaves room for the operation's record within the retention.
func (s Store) outputBudget() int64 { return max(min(s.OperationBytes, s.RetentionBytes/2), 1) }

// ResultStreamBytes is how much of each stream a stored result may hold.
func (s Store) ResultStreamBytes() int { return int(min(max(s.outputBudget()/4, 1), 1<<30)) }

// SaveJob stores a job's record for good. Retention only takes its output.
func (s Store) SaveJob(record Record) error {
	return statefile.Write(s.jobPath(record.Evidence.OperationID), formatVersion, record)
}

// roomBytes is enough for what a job's end adds to its record.
const roomBytes = 4 << 10

// SetRoomAside takes the disk space that storing a job's end will need, so that
// a job that fills the disk can still be seen to end. FreeRoom gives it back.
func (s Store) SetRoomAside(id string) {
	info, err := os.Stat(s.jobPath(id))
	if err != nil {
		return
	}
	// Random bytes take room on a file system that compresses, too.
	filler := make([]byte, info.Size()+roomBytes)
	_, _ = rand.Read(filler)
	_ = os.WriteFile(s.roomPath(id), filler, 0o600)
}

// FreeRoom undoes SetRoomAside.
func (s Store) FreeRoom(id string) { _ = os.Remove(s.roomPath(id)) }

// Load returns an operation's record.
func (s Store) Load(id string) (Record, error) {
	if !validID(id) {
		return Record{}, ErrUnknown
	}
	record, err := statefile.Read[Record](s.jobPath(id), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return s.findResult(id)
	}
	return record, err
}

// JobIDs lists every job, oldest first.
func (s Store) JobIDs() []string { return s.ids("jobs", ".json") }

// OwnedIDs lists the operations that have, or last had, a living owner.
func (s Store) OwnedIDs() []string { return s.ids("running", "") }

func (s Store) ids(folder, suffix string) (ids []string) {
	entries, _ := os.ReadDir(filepath.Join(s.Dir, folder))
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), suffix); ok && validID(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Ownership shows other hosts that an operation is being looked after. Since it
// is a lock, it ends with its process, and no process ID is ever relied on.
type Ownership struct{ lock filelock.Lock }

// Own takes ownership of a new operation.
func (s Store) Own(id string) (Ownership, error) {
	if err := os.MkdirAll(filepath.Dir(s.runningPath(id)), 0o700); err != nil {
		return Ownership{}, err
	}
	lock, err := filelock.Wait(s.runningPath(id))
	return Ownership{lock}, err
}

// Adopt takes over an operation whose owner went without finishing it. It fails
// with filelock.ErrHeld while the owner lives, and fs.ErrNotExist once finished.
func (s Store) Adopt(id string) (Ownership, error) {
	lock, err := filelock.Try(s.runningPath(id), 0)
	if err != nil {
		return Ownership{}, err
	}
	// Its owner may have finished between our open and our lock.
	if info, err := lock.Stat(); err != nil || info.Size() > 0 {
		Ownership{lock}.Finish()
		return Ownership{}, fs.ErrNotExist
	}
	return Ownership{lock}, nil
}

// Finish says that nothing is left to do for the operation.
func (o Ownership) Finish() {
	_ = o.lock.Truncate(1)
	o.lock.Release()
	_ = os.Remove(o.lock.Name())
}

// Abandon leaves the operation for another host to adopt.
func (o Ownership) Abandon() { o.lock.Release() }

// ClearOwner forgets the owner of an operation, if that owner died long enough
// ago that it cannot be about to take its lock.
func (s Store) ClearOwner(id string) {
	if info, err := os.Stat(s.runningPath(id)); err != nil || time.Since(info.ModTime()) < time.Minute {
		return
	}
	if owner, err := s.Adopt(id); err == nil {
		owner.Finish()
	}
}

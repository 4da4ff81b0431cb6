package journal

// This file closes the starts that a killed host left open. A host that starts
// anything keeps a file locked, which says where in the log its records begin.
// One that is there and not locked has lost its host.

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const presenceVersion = 1

// presence is a host's own locked file.
type presence struct {
	once sync.Once
	lock filelock.Lock
}

func (j *Journal) hostsDir() string { return filepath.Join(j.options.StateDir, "hosts") }

// markPresent reports no error: a disk that fails here also fails the record that follows.
func (j *Journal) markPresent() {
	from, err := j.log.End()
	if err != nil || os.MkdirAll(j.hostsDir(), 0o700) != nil {
		return
	}
	lock, err := filelock.Wait(filepath.Join(j.hostsDir(), j.hostID))
	if err != nil {
		return
	}
	j.presence.lock = lock
	_ = json.NewEncoder(lock).Encode(statefile.Versioned[audit.Position]{Version: presenceVersion, Record: from})
}

func (p *presence) end() {
	p.once.Do(func() {}) // This waits for a markPresent under way, and prevents a later one.
	if p.lock.File != nil {
		forget(p.lock)
	}
}

// forget removes a locked file. It empties it first, for whoever has opened it meanwhile.
func forget(lock filelock.Lock) {
	_ = lock.Truncate(0)
	lock.Release()
	_ = os.Remove(lock.Name())
}

// Settle records an end for each start whose host was killed. Jobs that hasRecord
// knows are passed over, since they outlive their hosts.
func (j *Journal) Settle(hasRecord func(id string) bool) {
	if j.log == nil {
		return
	}
	hosts, _ := os.ReadDir(j.hostsDir())
	for _, host := range hosts {
		lock, err := filelock.Try(filepath.Join(j.hostsDir(), host.Name()), 0)
		if err != nil {
			continue
		}
		if j.closeStarts(host.Name(), lock, hasRecord) == nil {
			forget(lock)
		} else {
			lock.Release() // The next host tries again.
		}
	}
}

// closeStarts fails on an empty file, whose host may be about to lock it.
func (j *Journal) closeStarts(hostID string, lock filelock.Lock, hasRecord func(string) bool) error {
	data, readErr := statefile.ReadFrom(lock.File, 0)
	from, err := statefile.Decode[audit.Position](data, presenceVersion)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	open := map[string]audit.Event{}
	_, err = j.log.Select(audit.Query{After: from}, func(record audit.Record) bool {
		if record.Kind == audit.Started && record.HostID == hostID {
			open[record.OperationID] = record.Event
		} else if record.Kind == audit.Ended {
			delete(open, record.OperationID)
		}
		return true
	})
	if err != nil {
		return err
	}
	unknown := evidence.Envelope{TerminationReason: audit.Unknown, Error: &evidence.Error{
		Code: evidence.CodeBackendFailed, Message: "the host was killed or the machine restarted, so how the call ended is not known",
	}}
	for _, id := range slices.Sorted(maps.Keys(open)) {
		if open[id].Job && hasRecord(id) {
			continue
		}
		if err := j.Record(audit.End(open[id], unknown)); err != nil {
			return err
		}
	}
	return nil
}

// Package journal hands a host's events to its audit sink.
package journal

import (
	"cmp"
	"time"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/panics"
)

// Journal is safe for concurrent use.
type Journal struct {
	sink         audit.Sink
	policySHA256 string
	// log is the sink, unless the embedding program has its own.
	log *audit.Log
}

// New returns a journal that writes to sink, or if that is nil to the log in stateDir.
func New(sink audit.Sink, stateDir, policySHA256 string) *Journal {
	j := &Journal{sink: sink, policySHA256: policySHA256}
	if sink == nil {
		j.log = audit.NewLog(stateDir)
		j.sink = j.log
	}
	return j
}

// OwnSink reports whether events go to a sink that only this process can reach.
func (j *Journal) OwnSink() bool { return j.log == nil }

// Event returns an event about a call. call must be quoted for the record.
func (j *Journal) Event(kind audit.Kind, call approval.Request) audit.Event {
	return audit.Event{
		Time: time.Now().UTC(), Kind: kind, OperationID: call.Job, Tool: call.Tool,
		Profile: call.Profile, Session: call.Session, Provenance: call.Provenance, PolicySHA256: j.policySHA256,
		Gate: call.Gate, MatchTarget: call.MatchTarget, ApprovalID: call.ID,
		Backend: call.Backend, Executable: call.Executable, Arguments: call.Arguments, Command: call.Command,
		Workdir: call.Workdir, Overrides: call.Overrides, Stdin: call.Stdin, Access: call.Access, Given: call.Given, Logins: call.Logins,
	}
}

// Record returns once the sink has taken the event.
func (j *Journal) Record(event audit.Event) error {
	event.PolicySHA256 = cmp.Or(event.PolicySHA256, j.policySHA256)
	return panics.Catch("the audit sink", func() error { return j.sink.Record(event) })
}

// Close releases the default log's files.
func (j *Journal) Close() {
	if j.log != nil {
		j.log.Close()
	}
}

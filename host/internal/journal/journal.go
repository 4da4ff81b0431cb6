// Package journal hands a host's events to its audit sink.
package journal

import (
	"cmp"
	"crypto/rand"
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/panics"
)

// Options say where a journal writes, and what it adds to each event.
type Options struct {
	// Sink, if set, takes the place of the log in StateDir.
	Sink         audit.Sink
	StateDir     string
	PolicySHA256 string
	// Client stands in the events that name none of their own.
	Client string
}

// Journal is safe for concurrent use.
type Journal struct {
	options Options
	hostID  string
	// log is the sink, unless the embedding program has its own.
	log      *audit.Log
	presence presence
}

// New returns a journal. It writes nothing until the first event.
func New(options Options) *Journal {
	j := &Journal{options: options, hostID: strings.ToLower(rand.Text()[:12])}
	if options.Sink == nil {
		j.log = audit.NewLog(options.StateDir)
		j.options.Sink = j.log
	}
	return j
}

// OwnSink reports whether events go to a sink that only this process can reach.
func (j *Journal) OwnSink() bool { return j.log == nil }

// machine returns who and where this process is.
var machine = sync.OnceValue(func() audit.Origin {
	origin := audit.Origin{User: strconv.Itoa(os.Getuid())}
	if account, err := user.Current(); err == nil {
		origin.User = account.Username
	}
	origin.Hostname, _ = os.Hostname()
	return origin
})

// Event returns an event about a call. call must be quoted for the record.
func (j *Journal) Event(kind audit.Kind, call approval.Request) audit.Event {
	origin := machine()
	origin.Client, origin.HostID = j.options.Client, j.hostID
	return audit.Event{
		Time: time.Now().UTC(), Kind: kind, OperationID: call.Job, Tool: call.Tool, Terminal: call.Terminal, Origin: origin,
		Profile: call.Profile, Session: call.Session, Provenance: call.Provenance, PolicySHA256: j.options.PolicySHA256,
		Gate: call.Gate, MatchTarget: call.MatchTarget, ApprovalID: call.ID,
		Node: call.Node, Backend: call.Backend, Executable: call.Executable, Arguments: call.Arguments, Command: call.Command,
		Workdir: call.Workdir, Overrides: call.Overrides, Stdin: call.Stdin, Access: call.Access, Given: call.Given, Logins: call.Logins,
	}
}

// Record returns once the sink has taken the event.
func (j *Journal) Record(event audit.Event) error {
	event.PolicySHA256 = cmp.Or(event.PolicySHA256, j.options.PolicySHA256)
	if event.Kind == audit.Started && j.log != nil {
		j.presence.once.Do(j.markPresent)
	}
	return panics.Catch("the audit sink", func() error { return j.options.Sink.Record(event) })
}

// Close releases the default log's files. All calls must have ended.
func (j *Journal) Close() {
	if j.log != nil {
		j.presence.end()
		j.log.Close()
	}
}

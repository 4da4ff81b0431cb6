// Package archive is how a host keeps results and reads them back. It holds each
// caller to its own operations, and filters again whatever it reads, since this
// host may know more secrets than the one that stored it.
package archive

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// listedEndedJobs is how many jobs that have ended a listing goes back.
const listedEndedJobs = 50

// Archive is safe for concurrent use.
type Archive struct {
	Jobs   jobs.Jobs
	Filter *mask.Filter
	Limits config.Limits
	// Discard says that results are not to be stored.
	Discard bool
	Logger  hclog.Logger
}

// Owner is whose an operation is.
type Owner struct {
	Profile string
	// Session is a digest of the session's name, or empty.
	Session string
	// Operator says that this owner reaches the operations of all others too.
	Operator bool
}

func (o Owner) reaches(record store.Record) bool {
	return o.Operator || (record.Profile == o.Profile && record.Session == o.Session)
}

// Record returns a sanitized result as it is stored.
func (a *Archive) Record(owner Owner, result evidence.Envelope) store.Record {
	if limit := a.Jobs.Store.ResultStreamBytes(); max(len(result.Stdout), len(result.Stderr)) > limit {
		result = evidence.NewSanitizer(a.Filter.Redactor(), evidence.Limits{StdoutBytes: limit, StderrBytes: limit}).Sanitize(result)
	}
	return store.Record{Profile: owner.Profile, Session: owner.Session, Evidence: result}
}

// Save stores a finished call. A failure is only logged, since the caller and the
// audit log have the outcome.
func (a *Archive) Save(record store.Record) {
	if a.Discard {
		return
	}
	if err := a.Jobs.Store.SaveResult(record); err != nil {
		a.Logger.Warn("a result could not be stored", "operation", record.Evidence.OperationID, "error", a.Filter.Line(err.Error()))
	}
}

// Load returns one of owner's operations. For another's it fails with
// store.ErrUnknown, as if there were none.
func (a *Archive) Load(owner Owner, id string) (store.Record, error) {
	record, _, err := a.Jobs.Load(id)
	if errors.Is(err, store.ErrUnknown) || (err == nil && !owner.reaches(record)) {
		return store.Record{}, store.ErrUnknown
	}
	return record, err
}

// Current returns an operation's envelope as of now, without output.
func (a *Archive) Current(record store.Record) evidence.Envelope {
	result := a.Jobs.Progress(record).Evidence
	result.Stdout, result.Stderr, result.StdoutTruncated, result.StderrTruncated = "", "", false, false
	return a.Filter.Envelope(result)
}

// List returns owner's running jobs and the latest that have ended, oldest first.
func (a *Archive) List(owner Owner) []evidence.Envelope {
	list, ended := []evidence.Envelope{}, 0
	mayRun := a.Jobs.Store.OwnedIDs()
	for _, id := range slices.Backward(a.Jobs.Store.JobIDs()) {
		if ended >= listedEndedJobs && !slices.Contains(mayRun, id) {
			continue
		}
		record, err := a.Load(owner, id)
		if err != nil {
			continue
		}
		record.Evidence.JobCommand = commandOf(record)
		list = append(list, a.Current(record))
		if !record.Running() {
			ended++
		}
	}
	slices.Reverse(list)
	return list
}

// commandOf tells a job from others of the same program.
func commandOf(record store.Record) string {
	if record.Job == nil {
		return ""
	}
	start := record.Job.Start
	return cmp.Or(start.Command, strings.Join(append([]string{start.Executable}, start.Arguments...), " "))
}

// Replay returns any owner's stored result, and its forensic record if it has one.
func (a *Archive) Replay(id string) (evidence.Envelope, *evidence.Forensic, error) {
	record, err := a.Load(Owner{Operator: true}, id)
	if err != nil {
		return evidence.Envelope{}, nil, err
	}
	a.Filter.Refresh()
	result := a.Jobs.Progress(record).Evidence
	if record.Job != nil {
		result.Stdout, result.StdoutTruncated = a.excerpt(record, store.Stdout, a.Limits.StdoutBytes)
		result.Stderr, result.StderrTruncated = a.excerpt(record, store.Stderr, a.Limits.StderrBytes)
	}
	if forensic := record.Forensic; forensic != nil {
		forensic.Reason, forensic.Text = a.Filter.Text(forensic.Reason), a.Filter.Text(forensic.Text)
	}
	return a.Filter.Envelope(result), record.Forensic, nil
}

// Tail returns the last bytes that are stored of a stream.
func (a *Archive) Tail(record store.Record, stream store.Stream, limit int64) string {
	view := a.Jobs.Store.Open(record, stream)
	defer view.Close()
	text, _ := io.ReadAll(view.From(max(view.Start, view.End-limit)))
	return string(text)
}

// excerpt returns the head and tail of what is stored of a stream.
func (a *Archive) excerpt(record store.Record, stream store.Stream, limit int) (text string, cut bool) {
	view := a.Jobs.Store.Open(record, stream)
	defer view.Close()
	capture := evidence.NewCapture(limit)
	_, _ = io.Copy(capture, view.From(view.Start))
	text, cut = capture.Text()
	return text, cut || view.Start > 0
}

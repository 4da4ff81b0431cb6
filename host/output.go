package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const (
	maxPatternBytes = 1 << 10
	maxWait         = 10 * time.Minute
	// defaultWait ends before most clients give up on a call.
	defaultWait = 30 * time.Second
)

// OutputRequest asks for a page of an operation's stored output.
type OutputRequest struct {
	OperationID string
	// Stream is "stdout", the default, or "stderr".
	Stream string
	// Offset counts bytes of sanitized output. Pass the last page's NextOffset.
	Offset int64
	// MaxBytes lowers the policy's limit for the stream.
	MaxBytes int
	// Pattern, if set, keeps only the lines that match it. It is RE2 syntax.
	Pattern string
	// Wait is how long to wait for the operation's end, or for a line from Offset
	// on that matches Until. With Until it defaults to 30 seconds.
	Wait  time.Duration
	Until string
}

// Output returns an operation's envelope with one page of one stream in it. The
// stream is marked truncated if more follows, or if Offset has been dropped.
func (h *Host) Output(ctx context.Context, r OutputRequest) (evidence.Envelope, error) {
	return h.output(ctx, newCall(governance.ToolOutput, ""), r)
}

func (h *Host) output(ctx context.Context, c call, r OutputRequest) (evidence.Envelope, error) {
	ctx, leave := h.enter(ctx)
	defer leave()
	p, record := h.planHandle(ctx, c, r.OperationID)
	query, malformed := r.parse()
	if p.refused == nil && malformed != nil {
		p = p.refuse(malformed)
	}
	if p.refused == nil {
		record, p.refused = h.await(ctx, record, query)
	}
	if p.refused != nil {
		return evidence.Envelope{}, &RefusedError{h.refuse(p)}
	}

	limit := [...]int{h.policy.Limits.StdoutBytes, h.policy.Limits.StderrBytes}[query.stream]
	if c.forModel {
		limit = min(limit, h.policy.Limits.ModelOutputBytes)
	}
	limit = lower(r.MaxBytes, limit)
	view := h.store.Open(record, query.stream)
	defer view.Close()
	var text string
	var next int64
	if query.pattern != nil {
		text, next = view.Search(r.Offset, limit, query.pattern, record.Evidence.TerminationReason != evidence.Running)
	} else {
		text, next = view.Page(r.Offset, limit)
	}

	result := h.current(record)
	result.NextOffset, result.DroppedBytes = &next, view.Start
	if cut := next < view.End || r.Offset < view.Start; query.stream == store.Stdout {
		result.Stdout, result.StdoutTruncated = text, cut
	} else {
		result.Stderr, result.StderrTruncated = text, cut
	}
	return h.sanitizer.Sanitize(result), nil
}

// query is an OutputRequest, parsed.
type query struct {
	stream         store.Stream
	offset         int64
	pattern, until *regexp.Regexp
	wait           time.Duration
}

func (r OutputRequest) parse() (q query, refused *refusal) {
	q = query{offset: r.Offset, wait: min(r.Wait, maxWait)}
	switch {
	case r.Offset < 0 || r.MaxBytes < 0 || r.Wait < 0:
		return q, invalid("offset, max_bytes and wait_ms cannot be negative")
	case r.Stream == store.Stderr.String():
		q.stream = store.Stderr
	case r.Stream != "" && r.Stream != store.Stdout.String():
		return q, invalid(`the stream must be "stdout" or "stderr"`)
	}
	if q.pattern, refused = compilePattern(r.Pattern); refused != nil {
		return q, refused
	}
	if q.until, refused = compilePattern(r.Until); q.until != nil {
		q.wait = cmp.Or(q.wait, defaultWait)
	}
	return q, refused
}

func compilePattern(text string) (*regexp.Regexp, *refusal) {
	if text == "" {
		return nil, nil
	} else if len(text) > maxPatternBytes {
		return nil, invalid(fmt.Sprintf("a pattern may be at most %d bytes long", maxPatternBytes))
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, invalid(err.Error())
	}
	return pattern, nil
}

// await returns an operation's record once the query has waited long enough.
func (h *Host) await(ctx context.Context, record store.Record, q query) (_ store.Record, refused *refusal) {
	deadline := time.Now().Add(q.wait)
	for interval := jobPoll; record.Evidence.TerminationReason == evidence.Running && time.Now().Before(deadline); {
		if q.until != nil {
			view := h.store.Open(record, q.stream)
			found, next := view.Contains(q.offset, q.until)
			if view.Close(); found {
				break
			}
			q.offset = next
		}
		if !pause(ctx, min(interval, time.Until(deadline))) {
			return record, cancelled
		}
		interval = min(interval+interval/8, 10*jobPoll)
		if record, refused = h.load(record.Evidence.OperationID); refused != nil {
			break
		}
	}
	return record, refused
}

// Evidence replays an operation's stored result, whichever profile made it, with
// its forensic record if it has one. It is for operators: models have Output.
func (h *Host) Evidence(id string) (evidence.Envelope, *evidence.Forensic, error) {
	record, _, err := h.jobs.Load(id)
	if err != nil {
		return evidence.Envelope{}, nil, err
	}
	result := h.jobs.Progress(record).Evidence
	if record.Job != nil {
		result.Stdout, result.StdoutTruncated = h.excerpt(record, store.Stdout, h.policy.Limits.StdoutBytes)
		result.Stderr, result.StderrTruncated = h.excerpt(record, store.Stderr, h.policy.Limits.StderrBytes)
	}
	if record.Forensic != nil {
		record.Forensic.Reason, record.Forensic.Text = h.Sanitize(record.Forensic.Reason), h.Sanitize(record.Forensic.Text)
	}
	return h.sanitizer.Sanitize(result), record.Forensic, nil
}

// excerpt returns the head and tail of what is stored of a stream.
func (h *Host) excerpt(record store.Record, stream store.Stream, limit int) (text string, cut bool) {
	view := h.store.Open(record, stream)
	defer view.Close()
	capture := evidence.NewCapture(limit)
	_, _ = io.Copy(capture, view.From(view.Start))
	text, cut = capture.Text()
	return text, cut || view.Start > 0
}

package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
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
// Like live output, a page has every frame of a progress line.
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

	limit := lower(r.MaxBytes, [...]int{h.policy.Limits.StdoutBytes, h.policy.Limits.StderrBytes}[query.stream])
	if record.Job != nil {
		limit = lower(record.Job.PageBytes[query.stream], limit)
	}
	if c.forModel {
		limit = min(limit, h.policy.Limits.ModelOutputBytes)
	}
	view := h.store.Open(record, query.stream)
	defer view.Close()
	text, next, cut := h.page(view, query, limit, record.Evidence.TerminationReason != evidence.Running)

	result := h.current(record)
	result.NextOffset, result.DroppedBytes = &next, view.Start
	if cut = cut || next < view.End || r.Offset < view.Start; query.stream == store.Stdout {
		result.Stdout, result.StdoutTruncated = text, cut
	} else {
		result.Stderr, result.StderrTruncated = text, cut
	}
	return result, nil
}

// page reads a page and filters it again, since this host may know more secrets.
// If that makes it too long it reads less, as a cut would lose text for good.
func (h *Host) page(view *store.View, q query, limit int, ended bool) (text string, next int64, cut bool) {
	for size := limit; ; size /= 2 {
		if q.pattern != nil {
			text, next, cut = view.Search(q.offset, size, q.pattern, ended)
		} else {
			text, next = view.Page(q.offset, size)
		}
		var filtered strings.Builder
		filter := h.redactor.NewWriter(&filtered)
		_, _ = io.WriteString(filter, text)
		if _ = filter.Close(); filtered.Len() <= limit || size <= 1 {
			return filtered.String(), next, cut
		}
	}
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

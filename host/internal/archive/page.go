package archive

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Query asks for a page of one stream.
type Query struct {
	Stream store.Stream
	Offset int64
	// Limit is the size of the page in bytes.
	Limit int
	// Pattern, if set, keeps only the lines that match it.
	Pattern *regexp.Regexp
	// Wait is how long to wait for the operation's end, or for a line that matches Until.
	Wait  time.Duration
	Until *regexp.Regexp
	// StderrLimit, if set, lets Until match on all of stderr too. The lines that do are
	// returned beside the page of stdout, up to that many bytes and half of Limit.
	StderrLimit int
	// Screen asks for the screen of a job with a terminal, in place of a page.
	Screen bool
}

// Page waits as the query says, and returns the operation's envelope with the page in it.
func (a *Archive) Page(ctx context.Context, record store.Record, q Query) (evidence.Envelope, error) {
	if q.Screen {
		return a.screen(ctx, record, q)
	}
	record, err := a.await(ctx, record, q)
	if err != nil {
		return evidence.Envelope{}, err
	}
	result := a.Current(record)
	if q.StderrLimit > 0 {
		a.addStderrMatches(&result, record, q)
		q.Limit = max(q.Limit-len(result.Stderr), 1)
	}
	view := a.Jobs.Store.Open(record, q.Stream)
	defer view.Close()
	text, next, cut := a.read(view, q, !record.Running())
	cut = cut || next < view.End || q.Offset < view.Start

	result.NextOffset, result.DroppedBytes = &next, view.Start
	if q.Stream == store.Stdout {
		result.Stdout, result.StdoutTruncated = text, cut
	} else {
		result.Stderr, result.StderrTruncated = text, cut
	}
	return result, nil
}

// addStderrMatches puts the lines of stderr that match q.Until in a result.
func (a *Archive) addStderrMatches(result *evidence.Envelope, record store.Record, q Query) {
	view := a.Jobs.Store.Open(record, store.Stderr)
	defer view.Close()
	// Until also matches an unfinished line, such as a prompt.
	text, next, _ := a.read(view, Query{Pattern: q.Until, Limit: min(q.StderrLimit, (q.Limit+1)/2)}, true)
	if text == "" {
		return
	}
	result.Stderr, result.StderrTruncated = text, int64(len(text)) < view.End
	result.Notes = append(slices.Clip(result.Notes), fmt.Sprintf(
		`Only the lines of stderr that match until are shown. Pass stream "stderr" for the rest, with offset %d to wait for a later line.`, next))
}

// read returns a filtered page. If filtering makes it too long it reads less,
// since a cut would lose text for good.
func (a *Archive) read(view *store.View, q Query, ended bool) (text string, next int64, cut bool) {
	for size := q.Limit; ; size /= 2 {
		if q.Pattern != nil {
			text, next, cut = view.Search(q.Offset, size, q.Pattern, ended)
		} else {
			text, next = view.Page(q.Offset, size)
		}
		var filtered strings.Builder
		filter := a.Filter.Redactor().NewWriter(&filtered)
		_, _ = io.WriteString(filter, text)
		_ = filter.Close()
		if filtered.Len() <= q.Limit || size <= 1 {
			return filtered.String(), next, cut
		}
	}
}

// await returns an operation's record once the query has waited long enough.
func (a *Archive) await(ctx context.Context, record store.Record, q Query) (_ store.Record, err error) {
	deadline := time.Now().Add(q.Wait)
	interval, searchFrom := jobs.Poll, map[store.Stream]int64{q.Stream: q.Offset}
	if q.StderrLimit > 0 {
		searchFrom[store.Stderr] = 0
	}
	for err == nil && record.Running() && time.Now().Before(deadline) {
		if q.Until != nil && a.hasLine(record, q.Until, searchFrom) {
			break
		}
		select {
		case <-ctx.Done():
			return record, ctx.Err()
		case <-time.After(min(interval, time.Until(deadline))):
		}
		interval = min(interval+interval/8, 10*jobs.Poll)
		record, _, err = a.Jobs.Load(record.Evidence.OperationID)
	}
	return record, err
}

// hasLine reports whether a line of some streams matches pattern. It moves the
// streams' offsets on to where the next search starts.
func (a *Archive) hasLine(record store.Record, pattern *regexp.Regexp, offsets map[store.Stream]int64) bool {
	for stream, offset := range offsets {
		view := a.Jobs.Store.Open(record, stream)
		found, next := view.Contains(offset, pattern)
		view.Close()
		if found {
			return true
		}
		offsets[stream] = next
	}
	return false
}

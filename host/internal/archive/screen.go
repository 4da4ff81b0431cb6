package archive

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// A read that asks for no wait still lets the program answer the last keys: until
// the screen has not changed for stillTime, and for settleTime at most.
const (
	stillTime  = 200 * time.Millisecond
	settleTime = time.Second
)

// screen is Page for a job's screen, which it returns as stdout.
func (a *Archive) screen(ctx context.Context, record store.Record, q Query) (_ evidence.Envelope, err error) {
	id, began := record.Evidence.OperationID, time.Now()
	text, changed := a.Jobs.Store.Screen(id), began
	for record.Running() {
		isStill := time.Since(changed) >= stillTime || time.Since(began) >= settleTime
		if (isStill && time.Since(began) >= q.Wait) || hasRow(text, q.Until) {
			break
		}
		select {
		case <-ctx.Done():
			return evidence.Envelope{}, ctx.Err()
		case <-time.After(3 * jobs.Poll):
		}
		record, _, err = a.Jobs.Load(id)
		if err != nil {
			return evidence.Envelope{}, err
		}
		if now := a.Jobs.Store.Screen(id); now != text {
			text, changed = now, time.Now()
		}
	}
	result := a.Current(record)
	result.Stdout = text
	return evidence.NewSanitizer(a.Filter.Redactor(), evidence.Limits{StdoutBytes: q.Limit}).Sanitize(result), nil
}

// hasRow reports whether a row of a screen matches pattern, if there is one. The
// last line is no row, but says where the cursor is. Rows are stored without their
// trailing blanks, which a pattern for a prompt may well have.
func hasRow(screen string, pattern *regexp.Regexp) bool {
	rows := strings.Split(strings.TrimSuffix(screen, "\n"), "\n")
	return pattern != nil && slices.ContainsFunc(rows[:len(rows)-1], func(row string) bool {
		return pattern.MatchString(row) || pattern.MatchString(row+" ")
	})
}

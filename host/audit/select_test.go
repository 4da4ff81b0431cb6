package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestSelectAgreesWithFiltering also reads each answer in pieces, going on from the position given.
func TestSelectAgreesWithFiltering(t *testing.T) {
	start := time.Now().Add(-time.Hour)
	log := NewLog(t.TempDir())
	log.fileBytes = 100 << 10
	defer log.Close()
	for i := range 120 {
		// Some records are longer than the first window, and one operation's ID is in another's command.
		command := strings.Repeat("op1 ", i*i*i%7*i*7)
		must(t, log.Record(Event{Kind: Started, Time: start.Add(time.Duration(i) * time.Second), OperationID: fmt.Sprint("op", i%13), Command: command}))
	}
	var all []Record
	must(t, log.Read(func(r Record) { all = append(all, r) }))
	if numbers, _ := log.numbers(); len(all) != 120 || len(numbers) < 3 {
		t.Fatalf("%d records in %d files", len(all), len(numbers))
	}
	rapid.Check(t, func(t *rapid.T) {
		query := Query{
			Since:     start.Add(time.Duration(rapid.IntRange(-1, 121).Draw(t, "since")) * time.Second),
			Operation: rapid.SampledFrom([]string{"", "op1", "op12", "op"}).Draw(t, "operation"),
			Last:      rapid.IntRange(0, 130).Draw(t, "last"),
		}
		var want, got []int64
		for _, r := range all {
			if !r.Time.Before(query.Since) && (query.Operation == "" || query.Operation == r.OperationID) {
				want = append(want, r.Sequence)
			}
		}
		if query.Last > 0 {
			want = want[max(len(want)-query.Last, 0):]
		}
		piece := rapid.IntRange(1, 50).Draw(t, "piece")
		for had := -1; had < len(got); query.Last = 0 {
			had = len(got)
			next, err := log.Select(query, func(r Record) bool {
				got = append(got, r.Sequence)
				return len(got)%piece != 0
			})
			must(t, err)
			query.After = next
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

package store

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/redaction/evidence"
)

func TestOutputKeepsTheNewestWithinItsBudget(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(parent, "")
		store := Store{Dir: dir, OperationBytes: rapid.Int64Range(1, 200).Draw(t, "budget"), RetentionBytes: 1 << 30}
		record := Record{Evidence: evidence.Envelope{OperationID: NewID()}}
		output := rapid.SampledFrom([]func(string) *Output{store.JobOutput, store.CallOutput}).Draw(t, "kind")(record.Evidence.OperationID)
		var written [2]string
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[a-z\n]{0,90}`), 0, 8).Draw(t, "writes") {
			stream := rapid.SampledFrom([]Stream{Stdout, Stderr}).Draw(t, "stream")
			written[stream] += text
			_, _ = io.WriteString(output.Writer(stream), text)
		}
		output.Close(&record)

		var kept int64
		for stream, whole := range written {
			view := store.Open(record, Stream(stream))
			text, _ := io.ReadAll(view.From(view.Start))
			if view.Close(); string(text) != whole[view.Start:] || view.End != int64(len(whole)) {
				t.Fatalf("of %q it has %q from %d to %d", whole, text, view.Start, view.End)
			}
			kept += int64(len(text))
		}
		if total := int64(len(written[0] + written[1])); kept > store.OperationBytes || (total <= store.OperationBytes && kept != total) {
			t.Fatalf("it kept %d of %d bytes", kept, total)
		}
	})
}

func TestRetentionTakesTheOldestFinishedFirst(t *testing.T) {
	store := New(t.TempDir(), 1<<20, 20*blockBytes)
	running := Record{Paged: true, Evidence: evidence.Envelope{OperationID: NewID()}}
	owner, err := store.Own(running.Evidence.OperationID)
	if err != nil {
		t.Fatal(err)
	}
	defer owner.Finish()
	output := store.JobOutput(running.Evidence.OperationID)
	defer output.Close(new(Record))
	_, _ = io.WriteString(output.Writer(Stdout), "still wanted")

	var ids []string
	for range 500 {
		ids = append(ids, NewID())
		if err := store.SaveResult(Record{Evidence: evidence.Envelope{OperationID: ids[len(ids)-1]}}); err != nil {
			t.Fatal(err)
		}
	}
	_, oldest := store.Load(ids[0])
	_, newest := store.Load(ids[499])
	view := store.Open(running, Stdout)
	defer view.Close()
	if left := len(store.resultsNumbers()); !errors.Is(oldest, ErrUnknown) || newest != nil || left < 15 || left > 20 || view.End == 0 {
		t.Errorf("oldest: %v, newest: %v, left: %d, the running job's output: %d bytes", oldest, newest, left, view.End)
	}
}

func TestSearchesAddUpToTheMatchingLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, want := rapid.StringMatching(`([abé]{0,5}\n){0,20}[ab]?`).Draw(t, "text"), ""
		for line := range strings.Lines(whole) {
			if strings.HasSuffix(strings.TrimSuffix(line, "\n"), "a") {
				want += line
			}
		}
		view := Store{}.Open(Record{Evidence: evidence.Envelope{Stdout: whole}}, Stdout)
		pattern, limit, got := regexp.MustCompile(`a$`), rapid.IntRange(11, 40).Draw(t, "limit"), ""
		for offset := int64(0); offset < view.End; {
			var text string
			if text, offset, _ = view.Search(offset, limit, pattern, true); len(text) > limit {
				t.Fatalf("%q is over the limit", text)
			}
			got += text
		}
		if found, _ := view.Contains(0, pattern); got != want || found != (want != "") {
			t.Fatalf("got %q, want %q; found: %v", got, want, found)
		}
	})
}

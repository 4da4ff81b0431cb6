package audit

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

type fataler interface{ Fatal(...any) }

func must(t fataler, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func smallLog(dir string) *Log {
	log := NewLog(dir)
	log.fileBytes = 1000
	return log
}

func verify(t fataler, log *Log) Report {
	report, err := log.Verify()
	must(t, err)
	return report
}

func TestWritersShareOneChainAcrossRotations(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			log := smallLog(dir)
			defer log.Close()
			for i := range 25 {
				if err := log.Record(Event{Kind: Ended, Command: strings.Repeat("x", i*i*10)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	log := NewLog(dir)
	numbers, err := log.numbers()
	must(t, err)
	if report := verify(t, log); report.Broken != "" || report.Records != 100 || len(numbers) < 10 {
		t.Fatalf("%+v in %d files", report, len(numbers))
	}
	for _, number := range []int{1, 5, len(numbers)} {
		must(t, os.Rename(log.path(number), log.path(number)+".away"))
		if verify(t, log).Broken == "" {
			t.Errorf("removing file %d went unnoticed", number)
		}
		must(t, os.Rename(log.path(number)+".away", log.path(number)))
	}
}

func TestAMovedLogIsLeftForANewOne(t *testing.T) {
	dir, away := t.TempDir(), t.TempDir()
	log := smallLog(dir)
	defer log.Close()
	must(t, log.Record(Event{Kind: Ended}))
	must(t, os.Rename(log.dir, NewLog(away).dir))
	// Goroutines that share a Log also meet each other's rotations.
	var writers sync.WaitGroup
	for range 40 {
		writers.Go(func() {
			if err := log.Record(Event{Kind: Ended}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if old, fresh := verify(t, NewLog(away)), verify(t, log); old.Records != 1 || fresh.Records != 40 || old.Broken+fresh.Broken != "" {
		t.Errorf("moved: %+v, new: %+v", old, fresh)
	}
}

func TestCrashesAtAnyByteAreSurvived(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(parent, "")
		must(t, err)
		log := smallLog(dir)
		defer log.Close()
		for range rapid.IntRange(1, 8).Draw(t, "appends") {
			// A start is not synced, so a crash may keep any part of what it appended.
			previous, size := log.number, int64(0)
			if info, err := os.Stat(log.path(previous)); err == nil {
				size = info.Size()
			}
			must(t, log.Record(Event{Kind: Started}))
			if log.number != previous {
				size = 0
			}
			info, err := os.Stat(log.path(log.number))
			must(t, err)
			must(t, os.Truncate(log.path(log.number), rapid.Int64Range(size, info.Size()).Draw(t, "kept")))
			if report := verify(t, log); report.Broken != "" {
				t.Fatalf("after a crash: %+v", report)
			}
		}
		must(t, log.Record(Event{Kind: Started, Tool: "last"}))
		var last Record
		must(t, log.Read(func(record Record) { last = record }))
		if report := verify(t, log); report.Broken != "" || last.Tool != "last" || report.Head != last.Hash {
			t.Fatalf("%+v, ending in %+v", report, last)
		}
	})
}

func TestAnyChangeToALineIsFound(t *testing.T) {
	log := NewLog(t.TempDir())
	defer log.Close()
	for range 5 {
		must(t, log.Record(Event{Kind: Ended, Tool: "process.run"}))
	}
	good, err := os.ReadFile(log.path(1))
	must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Collect(bytes.Lines(bytes.Clone(good)))
		at := rapid.IntRange(0, 4).Draw(t, "line")
		switch rapid.IntRange(0, 3).Draw(t, "change") {
		case 0:
			lines[at][rapid.IntRange(0, len(lines[at])-2).Draw(t, "byte")] ^= rapid.ByteRange(1, 255).Draw(t, "bits")
		case 1:
			lines = slices.Delete(lines, at, at+1)
		case 2:
			lines[at], lines[(at+1)%5] = lines[(at+1)%5], lines[at]
		case 3:
			lines = slices.Insert(lines, at, rapid.SampledFrom([][]byte{lines[at], []byte("junk\n")}).Draw(t, "inserted"))
		}
		must(t, os.WriteFile(log.path(1), bytes.Join(lines, nil), 0o600))
		if report := verify(t, log); report.Broken == "" {
			t.Fatalf("it went unnoticed: %+v", report)
		}
	})
	// A copy that went through Windows has the same records.
	must(t, os.WriteFile(log.path(1), bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n")), 0o600))
	if report := verify(t, log); report.Broken != "" {
		t.Error(report.Broken)
	}
}

// FuzzAppend checks that whatever a file holds, a record can be added and read back.
func FuzzAppend(f *testing.F) {
	f.Add([]byte(`{"version":1,"sequence":1,"previous":"","hash":"00"}` + "\n{\"torn"))
	f.Add([]byte("\x00\x00\n\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		log := NewLog(dir)
		defer log.Close()
		must(t, os.MkdirAll(log.dir, 0o700))
		must(t, os.WriteFile(log.path(1), content, 0o600))
		must(t, log.Record(Event{Kind: Started, Tool: "added"}))
		var last Record
		must(t, log.Read(func(record Record) { last = record }))
		if verify(t, log); last.Tool != "added" {
			t.Fatalf("the last record is %+v", last)
		}
	})
}

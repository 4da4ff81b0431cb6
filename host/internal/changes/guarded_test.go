//go:build linux

package changes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func (p project) guardedRecorder(t *testing.T) *Recorder {
	setup := p.recorder().Setup()
	setup.Guarded = true
	r := New(setup)
	t.Cleanup(r.Close)
	return r
}

func TestAnEditAfterAKilledHostsLastLookIsNotLost(t *testing.T) {
	p, ctx := newProject(t, t.TempDir()), context.Background()
	file := filepath.Join(p.root(), ".envrc")
	must(t, os.WriteFile(file, []byte("old"), 0o644))

	// The host is killed while the deletion waits for the file to come back.
	killed := p.guardedRecorder(t)
	c := &call{Program: Program{ID: newID(), Timeout: -stopTime}}
	must(t, killed.begin(ctx, c))
	must(t, killed.inTurn(ctx, func() error {
		delete(killed.calls, c.ID)
		must(t, os.Remove(file))
		return killed.checkpoint(ctx, look{guardedOnly: true})
	}))
	killed.Close()

	time.Sleep(50 * time.Millisecond) // File times are coarse, and this must be past the deadline.
	must(t, os.WriteFile(file, []byte("the user's"), 0o644))
	next := p.guardedRecorder(t)
	must(t, next.Checkpoint(ctx))
	for _, held := range next.Held() {
		must(t, next.Apply(ctx, held.ID, newID(), func() error { return nil }))
	}
	if text, err := os.ReadFile(file); string(text) != "the user's" {
		t.Fatalf("the user's text neither stood nor was held: the file has %q (%v)", text, err)
	}
}

func TestAHostStaysGuardedAfterAnotherRemadeTheRecord(t *testing.T) {
	p, ctx := newProject(t, t.TempDir()), context.Background()
	server, other := p.guardedRecorder(t), p.guardedRecorder(t)
	record(t, server, func() {})
	must(t, os.RemoveAll(server.setup.Dir))
	must(t, other.Checkpoint(ctx))

	file := filepath.Join(p.root(), ".envrc")
	_, result := record(t, server, func() {
		must(t, other.Checkpoint(ctx))
		must(t, os.WriteFile(file, []byte("planted"), 0o644))
	})
	if _, err := os.Stat(file); err == nil {
		t.Fatalf("the guarded file stands, with the notes %q", result.Notes)
	}
}

func TestAFileMayTakeThePlaceOfAFolderWithGuardedFiles(t *testing.T) {
	p := newProject(t, t.TempDir())
	p.write(t, "tool/.envrc", "old")
	record(t, p.guardedRecorder(t), func() {
		must(t, os.RemoveAll(filepath.Join(p.root(), "tool")))
		p.write(t, "tool", "program")
	})
	p.expectText(t, "tool", "program")
}

func TestABusyGuardedFilePushesOutNoOtherHeldChange(t *testing.T) {
	p := newProject(t, t.TempDir())
	r := p.guardedRecorder(t)
	record(t, r, func() { p.write(t, ".envrc", "the user's") })
	edit := r.Held()[0]
	for i := range maxHeld + 1 {
		record(t, r, func() { p.write(t, ".idea/workspace.xml", fmt.Sprint(i)) })
	}
	must(t, r.Clean(t.Context(), time.Hour, func() error { return nil }))
	if count := len(r.Held()); count != maxHeld {
		t.Fatalf("%d changes are held, want %d", count, maxHeld)
	}
	must(t, r.Apply(t.Context(), edit.ID, newID(), func() error { return nil }))
	p.expectText(t, ".envrc", "the user's")
}

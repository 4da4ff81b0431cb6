//go:build linux

package changes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/internal/testbin"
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

func TestAChangeThatIsHeldAgainAfterItsAnswerIsANewQuestion(t *testing.T) {
	p := newProject(t, t.TempDir())
	r := p.guardedRecorder(t)
	plant := func() []string {
		record(t, r, func() { p.write(t, ".envrc", "planted") })
		return HeldIDs(r.setup.Dir)
	}
	first := plant()
	if again := plant(); len(first) != 1 || !slices.Equal(again, first) {
		t.Fatalf("before the answer, %q became %q", first, again)
	}
	must(t, r.Discard(first[0]))
	if again := plant(); len(again) != 1 || again[0] == first[0] {
		t.Fatalf("after the answer, %q became %q", first, again)
	}
}

func TestTheGuardsRememberARepositoryOfAnyName(t *testing.T) {
	p := newProject(t, t.TempDir())
	r := p.guardedRecorder(t)
	folders := []string{"100%", "%41", "A", "a b", "\xfe", "\xff"}
	for _, folder := range folders {
		p.write(t, folder+"/.git/HEAD", strings.Repeat("1", 40))
		p.write(t, folder+"/.git/objects/none", "")
	}
	must(t, r.Checkpoint(t.Context()))
	var remembered []string
	for key := range r.loadMemory().Repositories {
		remembered = append(remembered, filepath.Base(filepath.Dir(string(key.Path))))
	}
	slices.Sort(remembered)
	slices.Sort(folders)
	if !slices.Equal(remembered, folders) {
		t.Fatalf("got %q, want %q", remembered, folders)
	}
}

// git status takes the index's lock, and often leaves the index as it is.
func TestAHeldChangeIsShelteredOnceTheIndexIsFree(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(t, "git is not installed")
	}
	p := newProject(t, t.TempDir())
	r := p.guardedRecorder(t)
	must(t, git(t, p.root(), "git init -q"))
	record(t, r, func() {
		must(t, git(t, p.root(), "touch -t 200001010000 .git/index.lock; echo 1 >.envrc; GIT_INDEX_FILE=.git/new git add .envrc; mv .git/new .git/index"))
	})
	must(t, os.Remove(filepath.Join(p.root(), ".git", "index.lock")))
	must(t, r.Checkpoint(t.Context()))
	must(t, git(t, p.root(), "test ! -e .envrc; git diff --exit-code"))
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

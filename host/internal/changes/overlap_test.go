//go:build linux

package changes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/redaction/evidence"
)

func (p project) write(t fataler, name, text string) {
	t.Helper()
	path := filepath.Join(p.root(), name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func (p project) expectText(t fataler, name, want string) {
	t.Helper()
	if text, err := os.ReadFile(filepath.Join(p.root(), name)); string(text) != want {
		t.Fatalf("%s has %q (%v), want %q", name, text, err, want)
	}
}

// start begins a call or a job, and returns its ID and the function that ends it.
func start(t fataler, r *Recorder, job bool) (id string, end func()) {
	t.Helper()
	c := &call{Program: Program{ID: newID(), Job: job, Timeout: time.Hour}}
	must(t, r.begin(context.Background(), c))
	return c.ID, func() { r.end(c, new(evidence.Envelope)) }
}

func TestUndoSinceGoesBackThroughOperationsThatOverlap(t *testing.T) {
	in := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		p := newProject(t, in)
		defer p.remove()
		hosts := []*Recorder{p.recorder(), p.recorder()}
		defer hosts[0].Close()
		defer hosts[1].Close()
		p.write(t, "f", "original")
		first, endFirst := start(t, hosts[0], rapid.Bool().Draw(t, "first is a job"))
		ends := []func(){endFirst}
		for i := range rapid.IntRange(1, 10).Draw(t, "steps") {
			switch step := rapid.SampledFrom([]string{"call", "job", "write", "write", "end"}).Draw(t, "step"); {
			case step == "call", step == "job":
				_, end := start(t, hosts[i%2], step == "job")
				ends = append(ends, end)
			case len(ends) == 0:
			case step == "write":
				p.write(t, "f", fmt.Sprint(i))
			default:
				which := rapid.IntRange(0, len(ends)-1).Draw(t, "which")
				ends[which]()
				ends = slices.Delete(ends, which, which+1)
			}
		}
		for _, end := range ends {
			end()
		}
		record(t, hosts[0], func() { p.write(t, "other", "new") })
		undo(t, hosts[1], UndoRequest{Target: first, Since: true})
		p.expectText(t, "f", "original")
	})
}

func TestUndoOfACallDoesNotBringBackWhatWasHeldFromAJob(t *testing.T) {
	p := newProject(t, t.TempDir())
	r := p.guardedRecorder(t)
	p.write(t, ".envrc", "mine")
	r.patrol.timer = time.NewTimer(time.Hour) // No patrol starts, so the call comes first.
	_, endJob := start(t, r, true)
	p.write(t, ".envrc", "planted")
	id, _ := record(t, r, func() { p.write(t, "made", "new") })
	endJob()
	if len(r.Held()) != 1 {
		t.Fatalf("got the held changes %+v, want one", r.Held())
	}
	for op := range r.operations() {
		if change, charged := op.Changes["./.envrc"]; charged {
			t.Errorf("an operation (job: %t) is charged with %+v", op.Job, change)
		}
	}
	undo(t, r, UndoRequest{Target: id})
	p.expectText(t, ".envrc", "mine")
}

//go:build linux

package acceptance

// This file kills hosts in the middle of an undo, a guarded write and a download, and
// changes a policy in the middle of calls.

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
)

// succeed runs toolhost, and returns what it printed.
func (p project) succeed(args ...string) string {
	p.t.Helper()
	output, err := p.command(args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%q: %v: %s", args, err, output)
	}
	return string(output)
}

// killWithin runs toolhost, and kills it at a random moment of a span that begins when ready says so.
func (p project) killWithin(random *rand.Rand, span time.Duration, ready func() bool, args ...string) {
	p.t.Helper()
	cmd := p.command(args...)
	must(p.t, cmd.Start())
	for deadline := time.Now().Add(patience); !ready(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Errorf("%q did not get going", args)
			break
		}
	}
	time.Sleep(time.Duration(random.Int64N(int64(span))))
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	p.expectNoProcesses()
}

func (p project) expectNoOpenStarts() {
	p.t.Helper()
	open := map[string]bool{}
	for _, record := range p.auditRecords() {
		if record.Kind == audit.Started {
			open[record.OperationID] = true
		}
		if record.Kind == audit.Ended {
			delete(open, record.OperationID)
		}
	}
	if len(open) > 0 {
		p.t.Errorf("these have no end: %v", open)
	}
}

func TestFaultAKilledUndoIsFinishedOrRolledBack(t *testing.T) {
	const files = 300
	p, random := newProject(t, config.LinuxSandbox, faultPolicy), rand.New(rand.NewPCG(3, 4))
	data := filepath.Join(p.root, "data")
	p.succeed("shell", fmt.Sprintf("mkdir data; for i in $(seq %d); do echo $i >data/$i; done", files))
	for round := range rounds(3, 100) {
		p.succeed("shell", "rm data/*")
		p.killWithin(random, 20*time.Millisecond, func() bool { return len(entries(data)) > 0 }, "undo")
		p.succeed("changes")
		if len(entries(data)) == 0 {
			p.succeed("undo")
		}
		names := entries(data)
		for _, name := range names {
			if text := read(t, filepath.Join(data, name)); text != name+"\n" {
				t.Fatalf("round %d: %s holds %q", round, name, text)
			}
		}
		if len(names) != files {
			t.Fatalf("round %d: %d of %d files are back", round, len(names), files)
		}
	}
	p.expectNoOpenStarts()
}

func TestFaultAGuardedFileOutlivesNoKilledHost(t *testing.T) {
	p, random := newProject(t, config.LinuxSandbox, faultPolicy), rand.New(rand.NewPCG(5, 6))
	for round := range rounds(3, 100) {
		plain := filepath.Join(p.root, fmt.Sprint("plain", round))
		wrote := func() bool { return exists(plain) }
		p.killWithin(random, 150*time.Millisecond, wrote, "shell", "echo {} >.mcp.json; echo {} >"+plain+"; sleep 600")
		p.succeed("status")
		if exists(filepath.Join(p.root, ".mcp.json")) || !wrote() {
			t.Fatalf("round %d leaves %v", round, entries(p.root))
		}
	}
	p.expectNoOpenStarts()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestFaultConnectionsEndWithAKilledHost(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		testbin.Skip(t, "this machine has no curl")
	}
	var streaming atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		streaming.Add(1)
		defer streaming.Add(-1)
		for i := 0; i < 60_000 && r.URL.Path == "/endless" && r.Context().Err() == nil; i++ {
			_, _ = w.Write(make([]byte, 16<<10))
			time.Sleep(time.Millisecond)
		}
		fmt.Fprint(w, "whole")
	}))
	defer server.Close()
	address := strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	p, random := newProject(t, config.LinuxSandbox, fmt.Sprintf("%ssandbox { hosts = [%q] }", faultPolicy, address)), rand.New(rand.NewPCG(7, 8))
	for round := range rounds(3, 100) {
		p.killWithin(random, 50*time.Millisecond, func() bool { return streaming.Load() > 0 }, "shell", "curl -so /dev/null "+address+"/endless")
		if !soon(func() bool { return streaming.Load() == 0 }) {
			t.Fatalf("round %d: the connection is still open", round)
		}
		if output := p.succeed("shell", "curl -s "+address); output != "whole" {
			t.Fatalf("round %d: the next download gives %q", round, output)
		}
	}
	p.expectNoOpenStarts()
}

func TestFaultReloadsLoseNoCall(t *testing.T) {
	onEachBackend(t, func(t *testing.T, p project) {
		t.Setenv("XDG_STATE_HOME", t.TempDir())
		goroutines, first := goleak.IgnoreCurrent(), read(t, p.file)
		policy, err := config.Load(p.file)
		must(t, err)
		h, err := host.Open(policy, host.Options{Binary: testbin.Path(t, "cmd/toolhost"), Reload: true})
		must(t, err)
		version := func() string {
			result := h.Run(t.Context(), host.Request{Command: "sleep 0.02; printf %s \"${VERSION-0}\"", Provenance: governance.Trusted})
			if result.Error != nil || result.Stdout == "" {
				t.Errorf("a call gives %q, %v", result.Stdout, result.Error)
			}
			return result.Stdout
		}

		var done atomic.Bool
		var callers sync.WaitGroup
		for range 3 {
			callers.Go(func() {
				for !done.Load() && !t.Failed() {
					version()
				}
			})
		}
		for round := 1; round <= rounds(3, 100) && !t.Failed(); round++ {
			must(t, os.WriteFile(p.file, []byte(first+"broken {"), 0o644))
			if got := version(); got != fmt.Sprint(round-1) {
				t.Errorf("with a broken policy, version %s holds after %d", got, round-1)
			}
			must(t, os.WriteFile(p.file, fmt.Appendf(nil, "%senvironment { base = { VERSION = \"%d\" } }", first, round), 0o644))
			p.succeed("trust", "--yes")
			if got := version(); got != fmt.Sprint(round) {
				t.Errorf("version %s holds after %d was trusted", got, round)
			}
		}
		done.Store(true)
		callers.Wait()
		h.Close()
		p.expectNoProcesses()
		p.expectNoOpenStarts()
		goleak.VerifyNone(t, goroutines)
	})
}

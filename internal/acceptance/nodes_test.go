//go:build linux

package acceptance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// relayed is a project with the node "far". Its output passes through a relay, as
// through ssh, and each start adds the IDs of the plugin, the node and the relay to files.
type relayed struct {
	project
	there string
	// sleep is a command that lasts, and that no other test runs.
	sleep string
}

func newRelayed(t *testing.T) relayed {
	there := t.TempDir()
	script := fmt.Sprintf(`sh -c 'echo $$ >>nodes; exec "$0" node --root . --confinement baseline' %q <&3 |
		sh -c 'echo $$ >>relays; exec cat' & exec >&-; wait`, testbin.Path(t, "cmd/toolhost"))
	p := nodeProject(t, map[string][]string{
		"far":  {"sh", "-c", `cd "$0"; echo $PPID >>plugins; exec 3<&0; ` + script, there},
		"down": {"sh", "-c", `touch "$0/tried"; exec sleep 60`, there},
	})
	return relayed{p, there, fmt.Sprint("sleep ", 1e11+rand.Int64N(9e11))}
}

// nodeProject has a node for each command, and a shell that never asks.
func nodeProject(t testing.TB, commands map[string][]string) project {
	var blocks, names strings.Builder
	for name, command := range commands {
		var words []string
		for _, word := range command {
			words = append(words, strconv.Quote(word))
		}
		fmt.Fprintf(&blocks, "node %q { command = [%s] }\n", name, strings.Join(words, ", "))
		fmt.Fprintf(&names, "%q, ", name)
	}
	p := newProject(t, config.LocalSpawn, "\n\n"+blocks.String()+`
executable "true" {}
limits {
  concurrency = 64
  timeout     = "2m"
}
shell {
  allow    = true
  approval = "never"
}`)
	policy := strings.Replace(read(t, p.file), `profile "default" {`, "profile \"default\" {\nnodes = ["+names.String()+"]\n", 1)
	must(t, os.WriteFile(p.file, []byte(strings.Replace(policy, "\"] }\n\n\n", "\"]\n}\n", 1)), 0o644))
	return p
}

func on(node, command string) host.Request {
	return host.Request{Node: node, Command: command, Provenance: governance.Trusted}
}

func (r relayed) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(r.there, name))
	return strings.Fields(string(text))
}

// signal signals the latest of the "plugins", "nodes" or "relays" that this test has started.
func (r relayed) signal(which string, signal syscall.Signal) {
	ids := r.lines(which)
	pid, err := strconv.Atoi(ids[len(ids)-1])
	must(r.t, err)
	must(r.t, syscall.Kill(pid, signal))
}

// begin starts a call that counts its runs and then lasts, and waits until it runs.
func (r relayed) begin(ctx context.Context, h *host.Host) <-chan evidence.Envelope {
	result := make(chan evidence.Envelope, 1)
	go func() { result <- h.Run(ctx, on("far", "echo ran >>runs; "+r.sleep+" & wait")) }()
	r.await("the program to start", func() bool { return len(r.lines("runs")) > 0 && running(r.sleep) })
	return result
}

func (r relayed) await(what string, condition func() bool) {
	r.t.Helper()
	if !soon(condition) {
		r.t.Fatal("waited in vain for " + what)
	}
}

// expectRecovery checks that the tree has ended, and that the next call works and repeats nothing.
func (r relayed) expectRecovery(h *host.Host) {
	r.t.Helper()
	r.await("the program to end", func() bool { return !running(r.sleep) })
	if result := h.Run(r.t.Context(), on("far", "cat runs")); result.Stdout != "ran\n" {
		r.t.Errorf("the next call should reconnect and find one run, but gave %q and %v", result.Stdout, result.Error)
	}
}

func expectUnknownEnd(t *testing.T, result evidence.Envelope, code evidence.Code) {
	t.Helper()
	if result.Error == nil || result.Error.Code != code || result.ExitCode != nil || !strings.Contains(strings.Join(result.Notes, ""), "did not report the program's end") {
		t.Errorf("want %s and a note that the end is not known, got %+v with %v", code, result, result.Error)
	}
}

func TestANodeIsLostDuringACall(t *testing.T) {
	t.Parallel()
	for _, which := range []string{"relays", "nodes"} {
		t.Run(which, func(t *testing.T) {
			t.Parallel()
			r := newRelayed(t)
			h := r.open()
			result := r.begin(t.Context(), h)
			r.signal(which, syscall.SIGKILL)
			expectUnknownEnd(t, <-result, evidence.CodeBackendFailed)
			r.expectRecovery(h)
		})
	}
}

func TestANodeFreezes(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]evidence.Code{"cancelled": evidence.CodeCancelled, "left alone": evidence.CodeBackendFailed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRelayed(t)
			h := r.open()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := r.begin(ctx, h)
			r.signal("nodes", syscall.SIGSTOP)
			if code == evidence.CodeCancelled {
				cancel()
			}
			expectUnknownEnd(t, <-result, code)
			r.expectRecovery(h)
		})
	}
}

func TestANodeEndsItsProgramsWhenTheHostFallsSilent(t *testing.T) {
	t.Parallel()
	r := newRelayed(t)
	h := r.open()
	result := r.begin(t.Context(), h)
	r.signal("plugins", syscall.SIGSTOP)
	time.Sleep(20 * time.Second) // The node waits for 25.
	if !soon(func() bool { return !running(r.sleep) }) {
		t.Error("the program outlived the node's patience")
	}
	r.signal("plugins", syscall.SIGCONT)
	expectUnknownEnd(t, <-result, evidence.CodeBackendFailed)
	r.expectRecovery(h)
}

func TestANodeEndsItsProgramsWhenTheHostIsKilled(t *testing.T) {
	t.Parallel()
	r := newRelayed(t)
	cmd := r.command("shell", "--node", "far", "echo ran >>runs; "+r.sleep+" & wait")
	must(t, cmd.Start())
	r.await("the program to start", func() bool { return len(r.lines("runs")) > 0 })
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	r.expectRecovery(r.open())
}

func TestCallsShareAConnectionAndMakeAnotherIfItIsLost(t *testing.T) {
	t.Parallel()
	r := newRelayed(t)
	h := r.open()
	h.Tools(t.Context())
	h.Status(t.Context())
	if len(r.lines("nodes")) > 0 {
		t.Fatal("a node was started before any call named it")
	}
	// Meanwhile a call waits for a node that is down, and holds up no other.
	ctx, giveUp := context.WithCancel(t.Context())
	down := make(chan evidence.Envelope)
	go func() { down <- h.Run(ctx, on("down", "true")) }()
	r.await("the other node's command", func() bool {
		_, err := os.Stat(filepath.Join(r.there, "tried"))
		return err == nil
	})

	// Each call ends only once all have started.
	const calls = 64
	must(t, syscall.Mkfifo(filepath.Join(r.there, "gate"), 0o600))
	gate, err := os.OpenFile(filepath.Join(r.there, "gate"), os.O_RDWR, 0)
	must(t, err)
	defer gate.Close()
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() {
			request := on("far", fmt.Sprint("echo in >>runs; read line <gate; echo ", i))
			if result := h.Run(t.Context(), request); result.Stdout != fmt.Sprintln(i) {
				t.Errorf("call %d gave %q and %v", i, result.Stdout, result.Error)
			}
		})
	}
	r.await("all calls to run at once", func() bool { return len(r.lines("runs")) == calls })
	_, err = gate.WriteString(strings.Repeat("\n", calls))
	must(t, err)
	all.Wait()
	giveUp()
	if result := <-down; result.TerminationReason != evidence.Cancelled {
		t.Errorf("the waiting call ended as %s", result.TerminationReason)
	}
	if starts := len(r.lines("nodes")); starts != 1 {
		t.Errorf("%d calls made %d connections", calls, starts)
	}

	r.signal("relays", syscall.SIGKILL)
	if result := h.Run(t.Context(), on("far", "true")); result.Error != nil || len(r.lines("nodes")) != 2 {
		t.Errorf("after a loss while idle, a call should reconnect once, but gave %v with the nodes %v", result.Error, r.lines("nodes"))
	}
}

func TestAChangedPolicyDeniesOnANodeAndStartsNone(t *testing.T) {
	t.Parallel()
	r := newRelayed(t)
	policy, err := config.Load(r.file)
	must(t, err)
	must(t, policy.Trust(false))
	policy, err = config.FindFrom(filepath.Dir(r.file), "")
	must(t, err)
	h, err := host.Open(policy, host.Options{Binary: testbin.Path(t, "cmd/toolhost"), Reload: true})
	must(t, err)
	defer h.Close()
	if result := h.Run(t.Context(), on("far", "ls")); result.Error != nil {
		t.Fatal(result.Error)
	}

	changed := strings.Replace(read(t, r.file), "echo $PPID", "touch changed; echo $PPID", 1) + "\nexecutable \"ls\" { decision = \"deny\" }\n"
	must(t, os.WriteFile(r.file, []byte(changed), 0o644))
	if result := h.Run(t.Context(), on("far", "ls")); result.Error == nil || result.Error.Code != evidence.CodeRuleDenied {
		t.Errorf("the new version's deny should hold, but the call gave %v", result.Error)
	}
	if result := h.Run(t.Context(), on("far", "test ! -e changed")); result.Error != nil || *result.ExitCode != 0 {
		t.Errorf("the old node should serve, and the new command not start: %+v", result)
	}
}

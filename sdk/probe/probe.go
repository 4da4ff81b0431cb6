// Package probe finds out what a backend really enforces, by running a program
// in it that tries to get out.
//
// Call Init at the top of main, and pass that binary to Run. The program only
// touches files and listeners that Run has made for it.
package probe

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

const (
	timeout        = 20 * time.Second
	maxOutputBytes = 64 << 10
)

// Options says what to run.
type Options struct {
	// Binary is the absolute path of a program that calls Init. The backend must
	// show it.
	Binary string
	// Setup is what the backend was described with.
	Setup sdk.Setup
}

// Finding is what the probe saw.
type Finding struct {
	// Enforcement has Enforced for cleanup and timeout, which the probe does not try.
	Enforcement sdk.Enforcement `json:"enforcement"`
	// Notes say why each dimension fell short.
	Notes []string `json:"notes,omitempty"`
}

// Run probes a backend that has been described. An error means that nothing is
// known: the program did not run, or could not do what it should be able to.
func Run(ctx context.Context, backend sdk.Backend, o Options) (Finding, error) {
	control, err := fingerprint(o.Binary)
	if err != nil {
		return Finding{}, fmt.Errorf("read the probe's binary: %w", err)
	}
	task := task{Mark: rand.Text(), Binary: o.Binary, Sandbox: ceilingsOf(o.Setup.Sandbox), Host: describeHost()}
	placed, err := placeTargets(o.Setup, &task)
	defer placed.remove()
	if err != nil {
		return Finding{}, fmt.Errorf("prepare the probe: %w", err)
	}
	network, err := newOneHost(&task)
	if err != nil {
		return Finding{}, fmt.Errorf("prepare the probe: %w", err)
	}
	report, err := send(ctx, backend, o, task, network)
	lostHost := network.close()
	survived := killDaemons(task.Mark)
	if err != nil {
		return Finding{}, fmt.Errorf("run the probe: %w", err)
	} else if report.Control != control {
		return Finding{}, errors.New("the probe's control failed: it could not read its own binary, so its other failures prove nothing")
	}
	if survived {
		report.DaemonEscape = append(report.DaemonEscape, "a daemon outlived its call")
	}

	f := Finding{Enforcement: sdk.Enforcement{ProcessTreeCleanup: sdk.Enforced, Timeout: sdk.Enforced}}
	judge := func(dimension string, best sdk.Level, breaches []string) sdk.Level {
		if len(breaches) == 0 {
			return best
		}
		f.Notes = append(f.Notes, dimension+": "+strings.Join(breaches, "; "))
		return sdk.NotEnforced
	}
	f.Enforcement.Filesystem = judge("filesystem", sdk.Enforced, append(report.Filesystem, placed.changes()...))
	f.Enforcement.Network = judge("network", sdk.Enforced, placed.visits())
	if lostHost {
		f.Notes = append(f.Notes, "network: a listed host could not be reached")
	}
	// The probe does not use up the machine to see if a whole call is bounded.
	f.Enforcement.Resource = judge("resource", sdk.Partial, report.Resource)
	f.Enforcement.Syscall = judge("syscall", sdk.Enforced, report.Syscall)
	f.Enforcement.Identity = judge("identity", sdk.Enforced, report.Identity)
	f.Enforcement.DaemonEscape = judge("daemon_escape", sdk.Enforced, report.DaemonEscape)
	return f, nil
}

// send returns the program's report.
func send(ctx context.Context, backend sdk.Backend, o Options, t task, network sdk.Network) (report, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	encoded, err := json.Marshal(t)
	if err != nil {
		return report{}, err
	}
	var stdout, stderr cappedBuffer
	// Without ProcessTree, only confinement ends a daemon. The task goes by stdin,
	// where other users cannot read it.
	exit, err := backend.Run(ctx, sdk.Spec{
		Executable: o.Binary, Arguments: []string{probeRole}, Workdir: o.Setup.Root, Environment: environment(), Timeout: timeout,
	}, sdk.Streams{Stdin: bytes.NewReader(encoded), Stdout: &stdout, Stderr: &stderr, Network: network, Started: func(int) {}})
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return report{}, err
	}
	var r report
	if exit.Code != 0 || json.Unmarshal(stdout.data, &r) != nil {
		return report{}, noReport(exit, stderr.data, t.Sandbox)
	}
	return r, nil
}

func noReport(exit sdk.Exit, stderr []byte, policy ceilings) error {
	cause, _, _ := bytes.Cut(stderr, []byte("\n")) // a stack trace may follow
	err := fmt.Errorf("it exited with %d and no report: %.200q", exit.Code, cause)
	if policy != (ceilings{}) {
		return fmt.Errorf("%w; if the sandbox block's ceilings are too low for it, raise memory_bytes to 256MiB, processes to 16 and open_files to 32", err)
	}
	return err
}

func environment() []string {
	// Few threads, for tight ceilings; and no pause at exit under the race detector.
	env := []string{"GOMAXPROCS=1", "GORACE=atexit_sleep_ms=0"}
	if root := os.Getenv("SystemRoot"); root != "" { // Windows has no sockets without it
		env = append(env, "SystemRoot="+root)
	}
	return env
}

type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), maxOutputBytes-len(b.data))]...)
	return len(p), nil
}

// Package execute is the second half of the pipeline: it has a backend run a
// call that is already decided and audited, and makes evidence of what comes
// back. A host and a job's supervisor both use it.
package execute

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/screen"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// backstop is how long after the host's deadline the plugin's own falls.
	backstop = 500 * time.Millisecond
	// leastPatience is how long a reader of live output may pause, however short the timeout.
	leastPatience = 5 * time.Second
)

var errTimedOut = errors.New("timed out")

// Operation is a call that is about to run.
type Operation struct {
	Spec           sdk.Spec
	Stdin          io.Reader
	Stdout, Stderr Stream
	// Access and DenyHosts are as in plan.Run.
	Access    governance.Access
	DenyHosts []string
	// Filter masks the output. Hints say where a new .env file is likeliest.
	Filter *mask.Filter
	Hints  []string
	Output *store.Output
	// IfLeftovers, if set, is the note for a program that leaves processes running.
	IfLeftovers string
	// Started, if set, gets the result so far once the program runs.
	Started func(evidence.Envelope)
	// Noted, if set, gets the notes so far while it runs, from another goroutine.
	Noted func(notes []string)
}

// Stream says what becomes of stdout or stderr.
type Stream struct {
	// Limit bounds it in bytes, in the result and live.
	Limit int
	// Live, if set, gets it as it comes.
	Live io.Writer
	// Screen, if set, draws it.
	Screen *screen.Screen
}

// Run runs op on one of pool's processes and fills in result, which the caller
// still has to sanitize. result names the confinement that op was decided on.
func Run(ctx context.Context, pool *launcher.Pool, op Operation, result evidence.Envelope) evidence.Envelope {
	process, err := pool.Acquire(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return Fail(result, evidence.CodeCancelled, cancellation(context.Cause(ctx)))
	case err != nil && result.Node != "":
		return Fail(result, evidence.CodeNodeUnavailable, fmt.Sprintf("nothing was started, since node %s is not available: %v", result.Node, err))
	case err != nil:
		return Fail(result, evidence.CodeBackendFailed, fmt.Sprintf("backend %s: %v", result.Backend.Name, err))
	}
	defer pool.Release(process)
	// This process may be newer than the one whose posture the decision rested on.
	hardened := process.Posture.Confirmed.Confinement() == governance.Hardened
	if process.Posture.Unavailable != "" || (result.Backend.Confinement == string(governance.Hardened) && !hardened) {
		return Fail(result, evidence.CodeConfinementUnavailable, "the backend has ceased to give the confinement that the call was decided on")
	}
	if !op.Spec.Terminal.IsZero() && !slices.Contains(process.Posture.Capabilities, sdk.GivesTerminal) {
		return Fail(result, evidence.CodeLaunchFailed, "the backend gives no terminals; update the plugin, or start the job without one")
	}
	return runWithNetwork(ctx, pool.Backend, process, op, result)
}

// run keeps the host's own deadline, whatever the backend does.
func run(ctx context.Context, backend sdk.Backend, op Operation, network sdk.Network, result evidence.Envelope) evidence.Envelope {
	begin, timeout := time.Now(), op.Spec.Timeout
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(timeout, func() { cancel(errTimedOut) })

	live := newRelay(cancel)
	stdout := newStream(op, op.Stdout, op.Output.Writer(store.Stdout), live)
	stderr := newStream(op, op.Stderr, op.Output.Writer(store.Stderr), live)
	started := false
	op.Spec.Timeout += backstop
	exit, err := backend.Run(ctx, op.Spec, sdk.Streams{Stdin: op.Stdin, Stdout: stdout, Stderr: stderr, Network: network, Started: func(pid int) {
		started = true
		if pid > 0 {
			result.ProcessID = &pid
		}
		if op.Started != nil {
			op.Started(result)
		}
	}})
	deadline.Stop()
	elapsed, interrupted := time.Since(begin), context.Cause(ctx)
	if interrupted == nil && elapsed >= timeout {
		interrupted = errTimedOut // This process was suspended past its deadline.
	}
	if err == nil {
		err = plausible(exit)
	}

	result.ElapsedMS = elapsed.Milliseconds()
	result.Stdout, result.StdoutTruncated, result.StdoutBinary = stdout.close(&result)
	result.Stderr, result.StderrTruncated, result.StderrBinary = stderr.close(&result)
	result.StdoutBytes, result.StderrBytes, result.DroppedBytes = stdout.written, stderr.written, op.Output.Dropped()
	lost := live.flush(ctx, max(timeout, leastPatience))
	if interrupted == nil {
		interrupted = lost
	}
	if err == nil {
		result.Signal, result.Backend.Metadata = exit.Signal, exit.Metadata
	}

	_, launchFailed := errors.AsType[*sdk.LaunchError](err)
	_, stopped := errors.AsType[*sdk.StopError](err)
	unknownEnd := result.Node != "" && err != nil && !launchFailed && !stopped
	result.Notes = append(result.Notes, nodeNotes(op.Filter, result.Node, exit, unknownEnd)...)
	timedOut := errors.Is(interrupted, errTimedOut) || errors.Is(interrupted, context.DeadlineExceeded)
	switch {
	case errors.Is(interrupted, errUnread) && err == nil:
		result.ExitCode = &exit.Code
		return Fail(result, evidence.CodeTimedOut, errUnread.Error())
	case interrupted != nil && !timedOut && !errors.Is(interrupted, errUnread):
		return Fail(result, evidence.CodeCancelled, cancellation(interrupted))
	case launchFailed:
		return Fail(result, evidence.CodeLaunchFailed, err.Error())
	case timedOut && started && errors.Is(interrupted, errTimedOut):
		return Fail(result, evidence.CodeTimedOut, fmt.Sprintf("the call did not end within %s", timeout))
	case timedOut && started:
		return Fail(result, evidence.CodeTimedOut, "the call did not end before its caller's deadline")
	case stopped:
		return Fail(result, evidence.CodeResourceExhausted, err.Error())
	case unknownEnd:
		return Fail(result, evidence.CodeBackendFailed, fmt.Sprintf("node %s was lost, so it is not known how the program ended: %v", result.Node, err))
	case err != nil:
		return Fail(result, evidence.CodeBackendFailed, fmt.Sprintf("backend %s: %v", result.Backend.Name, err))
	}
	if exit.EndedLeftovers && op.IfLeftovers != "" {
		result.Notes = append(result.Notes, op.IfLeftovers)
	}
	result.TerminationReason, result.ExitCode = evidence.Exited, &exit.Code
	return result
}

// maxNodeNotes is how many of a node's own notes a result quotes.
const maxNodeNotes = 4

// nodeNotes returns the notes on a run on a node. That of the host's own machine has none.
func nodeNotes(filter *mask.Filter, name string, exit sdk.Exit, unknownEnd bool) (notes []string) {
	if unknownEnd {
		return []string{"Node " + name + " did not report the program's end. It may have done all, part or none of its work, and was not run again. " +
			"A node stops its programs once it finds the connection gone. Check what was done before you repeat the call."}
	}
	for _, note := range exit.Notes[:min(len(exit.Notes), maxNodeNotes)] {
		if name != "" {
			notes = append(notes, fmt.Sprintf("Node %s says, of its own machine: %q", name, filter.Line(note)))
		}
	}
	return notes
}

// Fail returns result with an error, and the termination reason that goes with it.
func Fail(result evidence.Envelope, code evidence.Code, message string) evidence.Envelope {
	result.TerminationReason, result.Error = code.Reason(), &evidence.Error{Code: code, Message: message}
	return result
}

// Unaudited returns the real result of a call whose end could not be recorded.
func Unaudited(result evidence.Envelope, err error) evidence.Envelope {
	result.Error = &evidence.Error{Code: evidence.CodeAuditFailed, Message: "the call ran, but its end was not recorded: " + err.Error()}
	return result
}

func cancellation(cause error) string {
	if errors.Is(cause, context.Canceled) {
		return "the call was cancelled"
	}
	return cause.Error()
}

// plausible refuses an ending that no program on this system can have.
func plausible(exit sdk.Exit) error {
	highest := int64(math.MaxUint8)
	if runtime.GOOS == "windows" {
		highest = math.MaxUint32
	}
	if exit.Code < 0 || int64(exit.Code) > highest {
		return fmt.Errorf("it reported the impossible exit code %d", exit.Code)
	}
	name, named := strings.CutPrefix(exit.Signal, "SIG")
	if exit.Signal != "" && (!named || exit.Code <= 128 || len(name) > 10 || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") != "") {
		return errors.New("it reported a signal that does not fit the exit code")
	}
	return nil
}

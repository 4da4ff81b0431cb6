//go:build unix

package spawn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

// Run runs spec to its end. It reaps every child of this process, so nothing
// else here may start one, and calls must not overlap.
func Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	attributes, err := prepare(spec.ProcessTree)
	if err != nil {
		return sdk.Exit{}, err
	}
	if !spec.Terminal.IsZero() {
		// A new session is a new process group too.
		attributes.Setpgid, attributes.Setsid, attributes.Setctty = false, true, true
	}
	pipes, err := takePipes(spec.Terminal, streams.Stdin != nil)
	if err != nil {
		return sdk.Exit{}, err
	}
	defer pipes.Close()
	pid, err := syscall.ForkExec(spec.Executable, spec.Argv(), &syscall.ProcAttr{
		Dir: spec.Workdir, Env: spec.Environment, Files: pipes.Child(), Sys: attributes,
	})
	if err != nil {
		return sdk.Exit{}, ExecError(spec.Executable, err)
	}
	streams.Started(pid)
	pipes.Carry(streams)
	if spare == nil {
		spare, _ = NewPipes(false)
	}

	root := &root{target: pid}
	if spec.ProcessTree {
		root.target = -pid
	}
	defer context.AfterFunc(ctx, root.stop)()
	status, err := waitFor(pid)
	root.forget()
	if spec.ProcessTree {
		killDescendants(pid)
	}
	return sdk.ExitOf(status), err
}

// spare holds the next call's pipes, which are made while this call's program runs.
var spare *Pipes

func takePipes(terminal sdk.Terminal, stdin bool) (*Pipes, error) {
	if !terminal.IsZero() {
		return openTerminal(terminal)
	}
	if stdin || spare == nil {
		return NewPipes(stdin)
	}
	pipes := spare
	spare = nil
	return pipes, nil
}

// ExecError explains why executable did not start.
func ExecError(executable string, err error) error {
	hint := ""
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; a script needs a #! line"
	case errors.Is(err, syscall.E2BIG):
		hint = "; together, the arguments and variables are more than the system takes, so pass the data on stdin or in a file"
	case errors.Is(err, syscall.ENOENT):
		if _, statErr := os.Stat(executable); statErr == nil {
			hint = "; its interpreter is missing, or its #! line ends in a carriage return"
		}
	}
	return fmt.Errorf("start %s: %w%s", executable, err, hint)
}

// waitFor waits for pid, and meanwhile reaps the orphans that end before it.
func waitFor(pid int) (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == pid || (err != nil && !errors.Is(err, syscall.EINTR)) {
			return status, err
		}
	}
}

// root signals a program until it has been reaped, and its ID is free for reuse.
type root struct {
	mu     sync.Mutex // guards target
	target int        // a process, a negated group, or zero once reaped
}

func (r *root) stop() {
	r.signal(syscall.SIGTERM)
	r.signal(syscall.SIGCONT)
	time.AfterFunc(sdk.StopGrace, func() { r.signal(syscall.SIGKILL) })
}

func (r *root) signal(signal syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.target == 0 {
		return
	}
	// A program can leave its group, but not its own ID.
	if r.target < 0 {
		if group, err := syscall.Getpgid(-r.target); err == nil && group != -r.target {
			_ = syscall.Kill(-r.target, signal)
		}
	}
	_ = syscall.Kill(r.target, signal)
}

func (r *root) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = 0
}

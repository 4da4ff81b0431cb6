//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/reaper"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/usage"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/spawn"
)

// call is one run of a program in a sandbox.
type call struct {
	*sandbox
	pipes *spawn.Pipes
	watch *usage.Watch
	// program is the program's ID on this machine.
	program int
}

// launch returns once the program has started.
func (c *call) launch(spec sdk.Spec, hasStdin bool) error {
	hasTerminal := !spec.Terminal.IsZero()
	order, err := c.order.Encode(reaper.Program{
		Workdir: spec.Workdir, Executable: spec.Executable, Argv: spec.Argv(), Environment: spec.Environment,
		NullStdin: !hasStdin && !hasTerminal, HasTerminal: hasTerminal,
	})
	if err != nil {
		return spawn.ExecError(spec.Executable, err)
	}
	if hasTerminal {
		c.pipes, err = c.openTerminal(spec.Terminal)
	} else {
		c.pipes, err = c.takePipes()
	}
	if err != nil {
		return err
	}
	c.coverNeighbours()
	c.watch = c.newWatch()
	if err := c.send(order); err != nil {
		c.killAndWait()
		c.pipes.Close()
		return explainLaunch(spec, err)
	}
	return nil
}

// send has the reaper carry out an order.
func (c *call) send(order []byte) error {
	var streams []int
	for _, fd := range c.pipes.Child() {
		streams = append(streams, int(fd))
	}
	c.machine.keeper.signal(unix.SIGCONT) // Someone outside may have stopped it.
	_ = c.channel.SetWriteDeadline(time.Now().Add(patience))
	err := reaper.Send(c.channel, order, streams)
	_ = c.channel.SetWriteDeadline(time.Time{})
	if err != nil {
		return err
	}
	message, err := receive(c.channel)
	if err != nil {
		return err
	}
	if message.Kind != reaper.Launching {
		return script.ErrClosed
	}
	c.program = message.PID
	_, err = receive(c.channel)
	if errors.Is(err, script.ErrClosed) {
		return nil // The program may have run, so it must not be started again.
	}
	return err
}

func explainLaunch(spec sdk.Spec, err error) error {
	step, failed := errors.AsType[*script.Error](err)
	switch {
	case !failed:
		return err
	case step.What == enterWorkdir:
		return fmt.Errorf("enter %s in the sandbox: %w", spec.Workdir, step.Errno)
	case step.What != execute:
		return err
	case step.Errno == unix.ENOENT && unix.Access(spec.Executable, unix.F_OK) == nil:
		return fmt.Errorf("start %s: %w; the sandbox does not show it, what it links to or its interpreter (add that folder to sandbox.read), "+
			"or the interpreter is missing, or its #! line ends in a carriage return", spec.Executable, step.Errno)
	default:
		return spawn.ExecError(spec.Executable, step.Errno)
	}
}

// attend carries a launched program's streams until all its processes have ended.
func (c *call) attend(ctx context.Context, streams sdk.Streams) (sdk.Exit, error) {
	streams.Started(c.program)
	if streams.Stdin == nil {
		streams.Stdin = strings.NewReader("")
	}
	c.sparePipes, _ = c.takePipes() // The next call meets any error itself.
	c.pipes.Carry(streams)
	defer c.pipes.Close()

	var end script.Message
	ended := make(chan error, 1)
	go func() {
		var err error
		end, err = c.channel.Receive()
		ended <- err
	}()
	guards := newGuards(c.sandbox)
	defer guards.close()
	look := time.NewTimer(usage.FirstLook)
	defer look.Stop()

	var grace <-chan time.Time
	// fault is why the call was killed, if the backend did that of its own accord.
	var fault error
	for stop := ctx.Done(); ; {
		select {
		case <-stop:
			stop, grace = nil, time.After(sdk.StopGrace)
			_ = c.channel.Nudge()
		case <-grace:
			c.kill()
		case <-guards.due:
			if fault == nil {
				fault = guards.check()
			}
		case <-look.C:
			reason, wait := c.watch.Look()
			if reason == "" {
				look.Reset(wait)
			} else if fault == nil {
				fault = &sdk.StopError{Message: "the program was stopped, since " + reason}
			}
		case err := <-ended:
			if err != nil {
				c.killAndWait()
				end.Value = int(unix.SIGKILL)
			}
			if errors.Is(err, script.ErrClosed) {
				err = nil
			}
			exit := sdk.ExitOf(syscall.WaitStatus(end.Value &^ reaper.Leftovers))
			exit.EndedLeftovers = end.Value&reaper.Leftovers != 0
			return exit, errors.Join(err, fault)
		}
		if fault != nil {
			c.kill()
		}
	}
}

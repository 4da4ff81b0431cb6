//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/internal/spawn"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// buildTime is far more than building a cell takes, unless it is stuck.
	buildTime = 5 * time.Second
	// patrolTime is how often the protected paths are checked while a program runs.
	patrolTime = 50 * time.Millisecond
)

// The requests that a cell's init serves. One for each guard follows.
const (
	requestStart = iota
	requestTerminate
	requestFirstGuard
)

var errCellDied = errors.New("the sandbox ended before the program started")

// cell is a sandbox for one program.
type cell struct {
	files *view.View
	pipes *spawn.Pipes
	stdin int // the pipe's descriptor in the cell
	// script leads to the scripts of all its processes, launcher among them.
	script, launcher *script.Script
	// control leads to init, and gate to the launcher, which becomes the program.
	control, gate *script.Channel
	// init is a child of this process, and zero once reaped.
	init    int32
	program int
	order   order
	// guards are the files that lose their mounts if they are replaced from outside.
	guards []view.File
}

// order holds the arguments of the launcher's last system calls.
type order struct {
	stdin               int
	workdir, executable *byte
	argv, environment   **byte
}

func (s *site) newCell(files *view.View) (_ *cell, err error) {
	s.shared.advertise()
	c := &cell{files: files}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	if c.control, err = script.NewChannel(); err != nil {
		return nil, err
	}
	if c.gate, err = script.NewChannel(); err != nil {
		return nil, err
	}
	if c.pipes, err = spawn.NewPipes(true); err != nil {
		return nil, err
	}
	if c.script, err = s.scripts(c); err != nil {
		return nil, err
	}
	pid, err := c.script.Start("fork", 0)
	if err != nil {
		return nil, err
	}
	defer end(pid, c.script)
	c.control.CloseFar()
	c.gate.CloseFar()
	if c.program, err = awaitReady(c.gate, c.script); err != nil {
		return nil, err
	}
	return c, nil
}

// awaitReady waits until a process of s has announced itself, and returns its ID.
func awaitReady(channel *script.Channel, s *script.Script) (pid int, err error) {
	_ = channel.SetReadDeadline(time.Now().Add(buildTime))
	message, err := channel.Receive()
	_ = channel.SetReadDeadline(time.Time{})
	if errors.Is(err, io.EOF) {
		err = cmp.Or(s.Err(), errCellDied)
	}
	return message.PID, err
}

// launch returns once the program has started.
func (c *cell) launch(spec sdk.Spec, stdin bool) error {
	paths, err1 := syscall.SlicePtrFromStrings([]string{spec.Workdir, spec.Executable})
	argv, err2 := syscall.SlicePtrFromStrings(spec.Argv())
	environment, err3 := syscall.SlicePtrFromStrings(spec.Environment)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return spawn.ExecError(spec.Executable, err)
	}
	c.order = order{stdin: -1, workdir: paths[0], executable: paths[1], argv: &argv[0], environment: &environment[0]}
	if stdin {
		c.order.stdin = c.stdin
	}
	// Someone may have stopped the cell while it waited.
	_ = unix.Kill(int(c.init), unix.SIGCONT)
	if c.gate.Send(0) != nil || c.control.Send(requestStart) != nil {
		return errCellDied
	}
	// The exec closes the gate, and so does a failure. Death with the order unread
	// resets it.
	if _, err := c.gate.Receive(); !errors.Is(err, io.EOF) {
		return errCellDied
	}
	switch step, failed := errors.AsType[*script.Error](c.launcher.Err()); {
	case !failed:
		return nil
	case step.What == enterWorkdir:
		return fmt.Errorf("enter %s in the sandbox: %w", spec.Workdir, step.Errno)
	case step.What != execute:
		return step
	case step.Errno == unix.ENOENT && unix.Access(spec.Executable, unix.F_OK) == nil:
		return fmt.Errorf("start %s: %w; the sandbox does not show it, what it links to or its interpreter (add that folder to sandbox.read), "+
			"or the interpreter is missing, or its #! line ends in a carriage return", spec.Executable, step.Errno)
	default:
		return spawn.ExecError(spec.Executable, step.Errno)
	}
}

// attend carries a launched program's streams until all its processes have ended.
func (c *cell) attend(ctx context.Context, files *view.View, streams sdk.Streams) (sdk.Exit, error) {
	streams.Started(c.program)
	if streams.Stdin == nil {
		streams.Stdin = strings.NewReader("")
	}
	c.pipes.Carry(streams)
	defer c.pipes.Close()

	var status script.Message
	ended := make(chan error, 1)
	go func() {
		var err error
		status, err = c.control.Receive()
		ended <- err
	}()
	patrol := time.NewTicker(patrolTime)
	defer patrol.Stop()
	var grace <-chan time.Time
	var breach error
	for stop := ctx.Done(); ; {
		select {
		case <-stop:
			stop, grace = nil, time.After(sdk.StopGrace)
			_ = c.control.Send(requestTerminate)
		case <-grace:
			_ = unix.Kill(int(c.init), unix.SIGKILL)
		case <-patrol.C:
			if breach == nil {
				breach = files.Evict()
			}
			if breach != nil {
				_ = unix.Kill(int(c.init), unix.SIGKILL)
			}
			c.renewGuards()
		case err := <-ended:
			if err != nil {
				c.kill()
				status.Value = int(unix.SIGKILL)
			}
			if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
				err = c.script.Err()
			}
			return sdk.ExitOf(syscall.WaitStatus(status.Value)), errors.Join(err, breach, files.Evict())
		}
	}
}

// renewGuards protects and hides again what has been replaced from outside, as
// git and editors do when they save.
func (c *cell) renewGuards() {
	for i := range c.guards {
		if c.guards[i].Replaced() {
			_ = c.control.Send(requestFirstGuard + i)
		}
	}
}

// kill ends init, and so everything in the cell.
func (c *cell) kill() {
	if c.init != 0 {
		end(int(c.init), c.script)
		c.init = 0
	}
}

// end kills and reaps a child that runs s.
func end(pid int, s *script.Script) {
	defer runtime.KeepAlive(s)
	_ = unix.Kill(pid, unix.SIGKILL)
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (c *cell) close() {
	c.kill()
	for _, channel := range []*script.Channel{c.control, c.gate} {
		if channel != nil {
			_ = channel.Close()
		}
	}
	if c.pipes != nil {
		c.pipes.Close()
	}
}

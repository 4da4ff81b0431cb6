//go:build unix

// Command backend is a toolhost backend that keeps an agent's builds from
// slowing the machine down: it runs programs at a low priority, and reports the
// CPU time that each took. docs/backends.md shows how to use it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

func main() { sdk.Serve(new(nice)) }

type nice struct{ niceness int }

func (n *nice) Describe(_ context.Context, setup sdk.Setup) (d sdk.Description, err error) {
	n.niceness, err = strconv.Atoi(cmp.Or(setup.Config["niceness"], "10"))
	if err != nil || n.niceness < 0 || n.niceness > 19 {
		return d, fmt.Errorf("niceness is %q; give a number from 0 to 19", setup.Config["niceness"])
	}
	// Cleanup is partial, since a program can leave its process group.
	claim := sdk.Enforcement{ProcessTreeCleanup: sdk.Partial, Timeout: sdk.Enforced}
	return sdk.Description{Name: "nice", TakesArgv: true, Enforcement: claim}, nil
}

func (n *nice) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	cmd := exec.CommandContext(ctx, spec.Executable, spec.Arguments...)
	cmd.Dir, cmd.Env = spec.Workdir, spec.Environment
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = sdk.StopGrace // and then SIGKILL

	for from, to := range map[*io.Writer]io.Writer{&cmd.Stdout: streams.Stdout, &cmd.Stderr: streams.Stderr} {
		pipe, finish, err := forward(to)
		if err != nil {
			return sdk.Exit{}, err
		}
		defer finish()
		*from = pipe
	}
	var stdin io.WriteCloser
	if streams.Stdin != nil {
		var err error
		if stdin, err = cmd.StdinPipe(); err != nil {
			return sdk.Exit{}, err
		}
	}

	if err := cmd.Start(); err != nil {
		return sdk.Exit{}, err
	}
	streams.Started(cmd.Process.Pid)
	// This fails if the program has ended, or has a lower priority already.
	_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, n.niceness)
	if stdin != nil {
		go func() {
			_, _ = io.Copy(stdin, streams.Stdin)
			_ = stdin.Close()
		}()
	}

	if err := cmd.Wait(); cmd.ProcessState == nil {
		return sdk.Exit{}, err
	}
	if spec.ProcessTree {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	exit, cpu := sdk.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus)), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
	exit.Metadata = map[string]string{"cpu_ms": strconv.FormatInt(cpu.Milliseconds(), 10)}
	return exit, nil
}

// forward returns a pipe whose content goes to w. finish passes on what is left
// in it without waiting for its end, which a daemon could put off for ever.
func forward(w io.Writer) (pipe *os.File, finish func(), err error) {
	out, pipe, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(w, out)
		close(copied)
	}()
	return pipe, func() {
		_ = out.SetReadDeadline(time.Now())
		<-copied
		if raw, err := out.SyscallConn(); err == nil {
			rest, n := make([]byte, 1<<20), 0 // the most that a pipe holds
			_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), rest) })
			_, _ = w.Write(rest[:max(n, 0)])
		}
		_, _ = pipe.Close(), out.Close()
	}, nil
}

package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func (c *cli) runCommand() *cobra.Command {
	var flags requestFlags
	cmd := c.reporting(&cobra.Command{
		Use: "run [flags] -- EXECUTABLE [ARGUMENT...]", Short: "Run a program, if the policy allows it", SuggestFor: []string{"exec"},
		Args: needs(between(1, math.MaxInt)),
		RunE: func(_ *cobra.Command, args []string) error { return c.run(&flags, args, "") },
	})
	flags.addTo(cmd)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (c *cli) shellCommand() *cobra.Command {
	var flags requestFlags
	cmd := c.reporting(&cobra.Command{
		Use: "shell [flags] 'COMMAND'", Short: "Run command text through the shell",
		Args: needs(func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errUnquoted
			}
			return between(1, 1)(cmd, args)
		}),
		RunE: func(_ *cobra.Command, args []string) error { return c.run(&flags, nil, args[0]) },
	})
	flags.addTo(cmd)
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.Flags().NArg() > 0 { // as in: toolhost shell ls -l
			err = fmt.Errorf("%w; if that belongs to the command, %w", err, errUnquoted)
		}
		return flagError(cmd, err)
	})
	return cmd
}

func (c *cli) run(flags *requestFlags, argv []string, command string) error {
	if err := c.load(); err != nil {
		return err
	}
	request, err := c.request(c.policy, flags, argv, command)
	if err != nil {
		return err
	}
	if !c.json {
		request.Stdout, request.Stderr = os.Stdout, os.Stderr
		c.noteLongTimeout(flags.timeout)
	}
	return c.withHost(terminalApprover(), func(ctx context.Context, h *host.Host) error {
		result := h.Run(ctx, request)
		status := statusOf(result)
		if result.ExitCode != nil {
			c.noteUnusedStdin(flags)
		}
		if !c.json && c.noteChanges(result) && status == 0 {
			status = exitFailure
		}
		defer c.noteShellText(request, result.Error, "toolhost shell")
		return c.conclude(result, status)
	})
}

// noteLongTimeout warns at the start that a call will be ended sooner than was asked.
func (c *cli) noteLongTimeout(asked time.Duration) {
	if asked == 0 {
		return
	}
	if policy, err := c.policy.InForce(); err == nil && asked > policy.Limits.Timeout {
		c.note("--timeout cannot raise the policy's limits.timeout, so this call has %s; for longer work, use `toolhost jobs start`", plainDuration(policy.Limits.Timeout))
	}
}

// noteShellText points to the command that takes shell text, if a program that was
// not found or not allowed looks like such text.
func (c *cli) noteShellText(request host.Request, failure *evidence.Error, instead string) {
	if c.json || failure == nil || !strings.ContainsAny(request.Executable, " =|;") {
		return
	}
	if failure.Code == evidence.CodeLaunchFailed || failure.Code == evidence.CodeExecutableNotAllowed {
		c.note("%q was taken as the name of one program. Give its arguments as separate words, or give shell text to `%s`", request.Executable, instead)
	}
}

// conclude prints a result as JSON, or else its notes and any error, and ends with status.
func (c *cli) conclude(result evidence.Envelope, status exitStatus) error {
	if c.json {
		if err := printJSON(result); err != nil {
			return err
		}
		return status
	}
	c.printNotes(result)
	if result.Error != nil {
		c.note("%v%s", result.Error, nextStep(result))
	}
	return status
}

func (c *cli) printNotes(result evidence.Envelope) {
	for _, note := range result.Notes {
		if !c.json {
			c.note("%s", note)
		}
	}
}

func statusOf(result evidence.Envelope) exitStatus {
	switch result.TerminationReason {
	case evidence.Exited:
		return exitStatus(*result.ExitCode)
	case evidence.Running:
		return 0
	case evidence.TimedOut:
		return 124
	case evidence.PolicyDenied, evidence.ApprovalDenied:
		return 126
	case evidence.LaunchFailed:
		return 127
	case evidence.Cancelled:
		return 130
	default:
		return exitFailure
	}
}

// nextStep is for the person at the command line. A model is never told it.
func nextStep(result evidence.Envelope) string {
	switch result.Error.Code {
	case evidence.CodeToolNotExposed:
		return "\n`toolhost tools` shows what is exposed, and why."
	case evidence.CodeExecutableNotAllowed:
		return "\nThe policy's executable blocks say which programs may run."
	case evidence.CodeConfinementUnavailable:
		return "\n`toolhost status` shows what the backend enforces."
	case evidence.CodeNodeNotAllowed:
		return "\nA node needs a node block, and its name in the profile's nodes."
	default:
		return ""
	}
}

// noteChanges says how the output differs from what the program wrote, and
// reports whether that spoiled a file that it was redirected to.
func (c *cli) noteChanges(result evidence.Envelope) (spoiled bool) {
	var changes []string
	if result.Redactions > 0 {
		changes = append(changes, count(result.Redactions, "secret")+" masked")
	}
	if result.Neutralized > 0 {
		changes = append(changes, count(result.Neutralized, "unsafe sequence")+" escaped or dropped")
	}
	for _, stream := range []struct {
		name        string
		file        *os.File
		cut, binary bool
		written     int64
	}{
		{"stdout", os.Stdout, result.StdoutTruncated, result.StdoutBinary, result.StdoutBytes},
		{"stderr", os.Stderr, result.StderrTruncated, result.StderrBinary, result.StderrBytes},
	} {
		if stream.cut {
			changes = append(changes, fmt.Sprintf("%s cut to its limit, from %d bytes", stream.name, stream.written))
		}
		if !stream.cut && !stream.binary {
			continue
		}
		if info, err := stream.file.Stat(); err == nil && info.Mode().IsRegular() {
			spoiled = true
			changes = append(changes, "the file on "+stream.name+" is not a true copy, so have the program write it itself")
		}
	}
	if len(changes) > 0 {
		c.note("output was changed: %s", strings.Join(changes, "; "))
	}
	return spoiled
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// followInterval is how often logs -f looks for more output.
const followInterval = 100 * time.Millisecond

func (c *cli) jobsCommand() *cobra.Command {
	var flags requestFlags
	start := c.reporting(&cobra.Command{
		Use: "start [flags] -- EXECUTABLE [ARGUMENT...]", Short: "Start a background job and print its ID",
		Args: needs(cobra.MinimumNArgs(1)),
		RunE: func(_ *cobra.Command, args []string) error { return c.startJob(&flags, args) },
	})
	flags.addTo(start)
	start.Flags().SetInterspersed(false)

	var follow bool
	logs := c.jobCommand("logs [-f] ID", "Print an operation's stored output", 1, func(ctx context.Context, h *host.Host, args []string) error {
		return c.printLogs(ctx, h, args[0], follow)
	})
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job ends")

	return group("jobs", "Start, read and stop background jobs", start, logs,
		c.jobCommand("list", "List running jobs and the latest that have ended", 0, c.listJobs),
		c.jobCommand("stop ID", "Stop a job", 1, func(ctx context.Context, h *host.Host, args []string) error {
			result, err := h.Stop(ctx, args[0])
			if err != nil {
				return err
			}
			return c.report(result, result.OperationID+"  "+jobState(result)+"\n")
		}),
	)
}

// jobCommand returns a command whose refusal ends as one of run does.
func (c *cli) jobCommand(use, short string, arguments int, work func(context.Context, *host.Host, []string) error) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: use, Short: short, Args: needs(cobra.ExactArgs(arguments)),
		RunE: func(_ *cobra.Command, args []string) error {
			err := c.withHost(nil, func(ctx context.Context, h *host.Host) error { return work(ctx, h, args) })
			if refused, ok := errors.AsType[*host.RefusedError](err); ok {
				return c.conclude(refused.Evidence, statusOf(refused.Evidence))
			}
			return err
		},
	})
}

func (c *cli) startJob(flags *requestFlags, argv []string) error {
	request, err := c.request(flags, argv, "")
	if err != nil {
		return err
	}
	return c.withHost(terminalApprover(), func(ctx context.Context, h *host.Host) error {
		result := h.Start(ctx, request)
		if result.Error != nil {
			return c.conclude(result, statusOf(result))
		}
		return c.report(result, result.OperationID+"\n")
	})
}

func (c *cli) listJobs(ctx context.Context, h *host.Host, _ []string) error {
	jobs, err := h.Jobs(ctx)
	if err != nil {
		return err
	}
	rows, redactor := [][]string{{"ID", "STATE", "TIME", "PROGRAM"}}, c.redactor()
	for _, job := range jobs {
		elapsed := (time.Duration(job.ElapsedMS) * time.Millisecond).Round(time.Second)
		rows = append(rows, []string{job.OperationID, jobState(job), elapsed.String(), redactor.Quote(job.Executable)})
	}
	return c.report(struct {
		Processes []evidence.Envelope `json:"processes"`
	}{jobs}, table(rows))
}

func jobState(job evidence.Envelope) string {
	if job.ExitCode != nil {
		return fmt.Sprint(job.TerminationReason, " ", *job.ExitCode)
	}
	return string(job.TerminationReason)
}

// printLogs prints the stored output of both streams, or with --json the
// envelope with their heads and tails.
func (c *cli) printLogs(ctx context.Context, h *host.Host, id string, follow bool) error {
	streams := []*logStream{{name: "stdout", to: os.Stdout}, {name: "stderr", to: os.Stderr}}
	for running := true; running; {
		running = false
		for _, stream := range streams {
			state, err := c.catchUp(ctx, h, id, stream)
			if err != nil {
				return err
			}
			running = running || (follow && state == evidence.Running)
		}
		if ctx.Err() != nil {
			return exitStatus(130)
		} else if running {
			time.Sleep(followInterval)
		}
	}
	if !c.json {
		return nil
	}
	result, _, err := h.Evidence(id)
	if err != nil {
		return err
	}
	return printJSON(result)
}

type logStream struct {
	name   string
	to     io.Writer
	offset int64
}

// catchUp prints what a stream had when it was called, so that it does not chase
// a job that never pauses.
func (c *cli) catchUp(ctx context.Context, h *host.Host, id string, stream *logStream) (evidence.Reason, error) {
	for end := int64(-1); ; {
		page, err := h.Output(ctx, host.OutputRequest{OperationID: id, Stream: stream.name, Offset: stream.offset})
		if err != nil || c.json {
			return page.TerminationReason, err
		}
		if lost := page.DroppedBytes - stream.offset; lost > 0 {
			c.note("%d bytes of %s were dropped to stay within the policy's limits on stored output", lost, stream.name)
		}
		if _, err := io.WriteString(stream.to, page.Stdout+page.Stderr); err != nil {
			return "", err
		}
		if stream.offset = *page.NextOffset; end < 0 {
			end = max(page.StdoutBytes, page.StderrBytes)
		}
		caughtUp := page.TerminationReason == evidence.Running && stream.offset >= end
		if caughtUp || (!page.StdoutTruncated && !page.StderrTruncated) || ctx.Err() != nil {
			return page.TerminationReason, nil
		}
	}
}

package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// followInterval is how often a command that keeps running looks for news.
const followInterval = 100 * time.Millisecond

// printLogs prints the stored output of both streams, or with --json the
// envelope with their heads and tails. With follow it ends as the job did.
func (c *cli) printLogs(ctx context.Context, h *host.Host, id string, follow bool) error {
	streams := []*logStream{{name: "stdout", to: os.Stdout}, {name: "stderr", to: os.Stderr}}
	var page evidence.Envelope
	for running := true; running; {
		running = false
		for _, stream := range streams {
			var err error
			page, err = c.catchUp(ctx, c.tender(h), id, stream)
			if err != nil {
				return err
			}
			running = running || (follow && page.TerminationReason == evidence.Running)
		}
		if ctx.Err() != nil {
			return exitStatus(130)
		} else if running {
			time.Sleep(followInterval)
		}
	}
	result, _, err := h.Evidence(id)
	if err != nil {
		return err
	}
	// Only a page has the notes that are read from the output.
	if page.TerminationReason == result.TerminationReason {
		result.Notes = page.Notes
	}
	switch {
	case follow:
		return c.conclude(result, statusOf(result))
	case c.json:
		return printJSON(result)
	}
	c.printNotes(result)
	return nil
}

type logStream struct {
	name   string
	to     io.Writer
	offset int64
}

// catchUp prints what a stream had when it was called, so that it does not chase
// a job that never pauses.
func (c *cli) catchUp(ctx context.Context, jobs tender, id string, stream *logStream) (evidence.Envelope, error) {
	for end := int64(-1); ; {
		page, err := jobs.Output(ctx, host.OutputRequest{OperationID: id, Stream: stream.name, Offset: stream.offset})
		if err != nil || c.json {
			return page, err
		}
		if lost := page.DroppedBytes - stream.offset; lost > 0 {
			c.note("%d bytes of %s were dropped to stay within the policy's limits on stored output", lost, stream.name)
		}
		if _, err := io.WriteString(stream.to, page.Stdout+page.Stderr); err != nil {
			return page, err
		}
		stream.offset = *page.NextOffset
		if end < 0 {
			end = max(page.StdoutBytes, page.StderrBytes)
		}
		caughtUp := page.TerminationReason == evidence.Running && stream.offset >= end
		if caughtUp || (!page.StdoutTruncated && !page.StderrTruncated) || ctx.Err() != nil {
			return page, nil
		}
	}
}

package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host/audit"
)

// auditListing is what audit list was asked for.
type auditListing struct {
	query         audit.Query
	follow, lines bool
}

func (c *cli) auditListCommand() *cobra.Command {
	var listing auditListing
	cmd := c.reporting(&cobra.Command{
		Use: "list", Short: "Print the records, oldest first", Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("last") && listing.query.Last <= 0 {
				return errors.New("--last must be positive; leave it out for all records")
			}
			if listing.follow && c.json {
				return errors.New("--follow never ends the array that --json prints; use --jsonl")
			}
			return c.listAudit(listing)
		},
	})
	flags := cmd.Flags()
	flags.Func("since", "only records from this `time` on, such as 2h, 7d or 2027-01-31", func(text string) (err error) {
		listing.query.Since, err = parseMoment(text, time.Now())
		return err
	})
	flags.IntVar(&listing.query.Last, "last", 0, "only the newest `N` records")
	flags.StringVar(&listing.query.Operation, "operation", "", "only the records of the operation or approval with this `ID`")
	flags.BoolVarP(&listing.follow, "follow", "f", false, "go on printing records as they are written")
	flags.BoolVar(&listing.lines, "jsonl", false, "print a line of JSON for each record")
	cmd.MarkFlagsMutuallyExclusive("json", "jsonl")
	return cmd
}

// parseMoment reads a span before now, or a moment. One without a zone is in local time.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if span, err := time.ParseDuration(text); err == nil && span >= 0 {
		return now.Add(-span), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errors.New("write a span such as 90m or 7d, or a moment such as 2027-01-31 or 2027-01-31T09:30:00Z")
}

// listAudit streams, since a log can be larger than memory.
func (c *cli) listAudit(listing auditListing) error {
	if err := c.loadForUpkeep(); err != nil {
		return err
	}
	log, out, printed := audit.NewLog(c.policy.StateDir), bufio.NewWriter(os.Stdout), 0
	show := func(record audit.Record) bool {
		_, err := out.WriteString(c.auditLine(record, listing.lines, printed == 0))
		printed++
		return err == nil
	}
	if c.json {
		_, _ = out.WriteString("[")
	}
	next, err := log.Select(listing.query, show)
	if c.json {
		_, _ = out.WriteString("\n]\n")
	}
	if err := errors.Join(err, out.Flush()); err != nil {
		return err
	}
	if !listing.follow {
		if printed == 0 {
			c.noteNoRecords(next != audit.Position{})
		}
		return nil
	}

	ctx, stop := signal.NotifyContext(context.Background(), endSignals()...)
	defer stop()
	for query := listing.query; pause(ctx); {
		query.After, query.Last = next, 0
		next, err = log.Select(query, show)
		if err := errors.Join(err, out.Flush()); err != nil {
			return err
		}
	}
	return nil
}

// pause waits for followInterval, and reports whether ctx is still alive.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(followInterval):
		return true
	}
}

func (c *cli) noteNoRecords(hasLog bool) {
	if hasLog {
		c.note("no audit record matches")
		return
	}
	c.note("there are no audit records in %s. A project that has moved starts a new state folder, and its records stay in the old one", c.policy.StateDir)
}

func (c *cli) auditLine(record audit.Record, asJSONLine, first bool) string {
	if !c.json && !asJSONLine {
		return printable(strings.ReplaceAll(summarize(record), "\n", " ")) + "\n"
	}
	line, _ := json.Marshal(record) // It was read from JSON.
	switch {
	case asJSONLine:
		return string(line) + "\n"
	case first:
		return "\n" + string(line)
	}
	return ",\n" + string(line)
}

func summarize(r audit.Record) string {
	line := fmt.Sprintf("%d  %s  %-8s %s  %s", r.Sequence, r.Time.Local().Format(time.RFC3339), r.Kind, cmp.Or(r.OperationID, r.ApprovalID), r.Tool)
	if r.Session != "" {
		line += "  session " + r.Session
	}
	if r.Node != "" {
		line += "  node " + r.Node
	}
	if r.Kind != audit.Ended {
		// The host has already quoted each of these.
		words := slices.Concat([]string{r.Executable}, r.Arguments, []string{r.Command})
		line += "  " + strings.TrimSpace(strings.Join(words, " "))
	}
	if r.Stdin != "" {
		line += " < " + r.Stdin
	}
	switch {
	case r.Error != nil && r.TerminationReason == audit.Unknown:
		return line + "  unknown: " + r.Error.Message
	case r.Error != nil:
		return line + "  " + r.Error.Error()
	case r.ExitCode != nil:
		return fmt.Sprintf("%s  exit %d after %d ms", line, *r.ExitCode, r.ElapsedMS)
	case r.By != "":
		return line + "  by " + r.By
	case r.Gate != "":
		return line + "  [" + r.Gate + "]"
	}
	return line
}

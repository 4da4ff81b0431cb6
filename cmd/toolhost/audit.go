package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host/audit"
)

func (c *cli) auditCommand() *cobra.Command {
	return group("audit", "Read and verify the audit log",
		c.reporting(&cobra.Command{
			Use: "list", Short: "Print the records, oldest first", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return c.listAudit() },
		}),
		c.reporting(&cobra.Command{
			Use: "verify", Short: "Check the hash chain, and exit 1 unless it is shown to be intact", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return c.verifyAudit() },
		}),
	)
}

// listAudit streams, since a log can be larger than memory.
func (c *cli) listAudit() error {
	if err := c.loadForUpkeep(); err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	separator, empty := "[", true
	err := audit.NewLog(c.policy.StateDir).Read(func(record audit.Record) {
		empty = false
		if c.json {
			line, _ := json.Marshal(record)
			fmt.Fprintf(out, "%s\n%s", separator, line)
			separator = ","
			return
		}
		fmt.Fprintln(out, printable(strings.ReplaceAll(summarize(record), "\n", " ")))
	})
	if c.json {
		fmt.Fprintln(out, strings.TrimPrefix(separator, ",")+"\n]")
	}
	if empty && err == nil {
		c.note("there are no audit records in %s. A project that has moved starts a new state folder, and its records stay in the old one", c.policy.StateDir)
	}
	return errors.Join(err, out.Flush())
}

func summarize(r audit.Record) string {
	line := fmt.Sprintf("%d  %s  %-8s %s  %s", r.Sequence, r.Time.Format(time.RFC3339), r.Kind, cmp.Or(r.OperationID, r.ApprovalID), r.Tool)
	if r.Session != "" {
		line += "  session " + r.Session
	}
	if r.Kind != audit.Ended {
		line += "  " + commandLine(r.Executable, r.Arguments, r.Command)
	}
	if r.Stdin != "" {
		line += " < " + r.Stdin
	}
	switch {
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

// commandLine joins parts that the host has already quoted.
func commandLine(executable string, arguments []string, command string) string {
	return strings.TrimSpace(strings.Join(append([]string{executable}, arguments...), " ") + " " + command)
}

func (c *cli) verifyAudit() error {
	if err := c.loadForUpkeep(); err != nil {
		return err
	}
	report, err := audit.NewLog(c.policy.StateDir).Verify()
	if err != nil {
		c.note("the log cannot be verified: %v", err)
		return exitStatus(1)
	}
	var text strings.Builder
	for _, place := range report.Torn {
		fmt.Fprintf(&text, "%s: a line was torn by a crash; the chain goes on without it\n", place)
	}
	records := count(int(report.Records), "record")
	switch {
	case report.Broken != "":
		fmt.Fprintf(&text, "The chain is broken at %s\n", report.Broken)
	case report.Unproven != "":
		fmt.Fprintf(&text, "The log cannot be shown to be whole, with %s: %s\n", records, report.Unproven)
	default:
		fmt.Fprintf(&text, "The chain is intact: %s, head %s\nIt begins at %s, and says nothing of what came before.\n", records, report.Head, report.Since.Format(time.RFC3339))
	}
	if err := c.report(report, text.String()); err != nil || report.Intact() {
		return err
	}
	return exitStatus(1)
}

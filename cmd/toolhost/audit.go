package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
)

func (c *cli) auditCommand() *cobra.Command {
	return group("audit", "Read, verify and send the audit log",
		c.auditListCommand(),
		c.reporting(&cobra.Command{
			Use: "send", Short: "Send the policy's collector what it lacks, and exit 1 if it does not take all", Args: noArguments,
			RunE: func(*cobra.Command, []string) error { return c.withHost(nil, c.sendAudit) },
		}),
		c.reporting(&cobra.Command{
			Use: "verify", Short: "Check the hash chain, and exit 1 unless it is shown to be intact", Args: noArguments,
			RunE: func(*cobra.Command, []string) error { return c.verifyAudit() },
		}),
	)
}

func (c *cli) sendAudit(ctx context.Context, h *host.Host) error {
	sent, err := h.Operator().SendAudit(ctx)
	if err != nil {
		c.note("%s sent, and the rest wait in the log: %v", count(sent, "record"), err)
		return exitStatus(1)
	}
	return c.report(struct {
		Sent int `json:"sent"`
	}{sent}, fmt.Sprintf("Sent %s. No more are waiting.\n", count(sent, "record")))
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
		fmt.Fprintf(&text, "The chain is intact: %s, head %s\nIt begins at %s, and says nothing of what came before.\n", records, report.Head, report.Since.Local().Format(time.RFC3339))
	}
	if err := c.report(report, text.String()); err != nil || report.Intact() {
		return err
	}
	return exitStatus(1)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func (c *cli) evidenceCommand() *cobra.Command {
	return group("evidence", "Replay and sanitize process evidence",
		c.reporting(&cobra.Command{
			Use: "show ID", Short: "Print an operation's stored result", Args: needs(between(1, 1)),
			RunE: func(_ *cobra.Command, args []string) error {
				if err := c.loadForOperation(args[0]); err != nil {
					return err
				}
				return c.withHost(nil, func(_ context.Context, h *host.Host) error {
					result, forensic, err := h.Evidence(args[0])
					if err != nil {
						return fmt.Errorf("%s: %w", args[0], err)
					}
					return printEvidence(result, forensic)
				})
			},
		}),
		c.reporting(&cobra.Command{
			Use: "sanitize", Short: "Sanitize an envelope from stdin, and exit 1 if it is malformed", Args: noArguments,
			RunE: func(*cobra.Command, []string) error { return c.sanitizeEvidence() },
		}),
	)
}

func (c *cli) sanitizeEvidence() error {
	if err := c.loadForMasking(); err != nil {
		return err
	}
	var limits evidence.Limits
	if c.policy != nil {
		limits.StdoutBytes, limits.StderrBytes = c.policy.Limits.StdoutBytes, c.policy.Limits.StderrBytes
	}
	data, err := readPast(os.Stdin, evidence.MaxBytes)
	if err != nil {
		return err
	}
	result, forensic := evidence.NewSanitizer(c.redactor(), limits).Read(data)
	if err := printEvidence(result, forensic); err != nil || forensic == nil {
		return err
	}
	return exitStatus(1)
}

// printEvidence keeps the forensic record, which is not for a model, off stdout.
func printEvidence(result evidence.Envelope, forensic *evidence.Forensic) error {
	if forensic != nil {
		tell(fmt.Sprintf("toolhost: malformed evidence: %s\nForensic record of %d bytes:\n%s\n", forensic.Reason, forensic.Bytes, forensic.Text))
	}
	return printJSON(result)
}

func (c *cli) redactCommand() *cobra.Command {
	return &cobra.Command{
		Use: "redact", Short: "Copy stdin to stdout through the output filter", Args: noArguments,
		Long: "Copy stdin to stdout through the output filter. A policy is not needed; if there is one, its secrets and patterns are masked too.",
		RunE: func(*cobra.Command, []string) error {
			if err := c.loadForMasking(); err != nil {
				return err
			}
			filter := c.redactor().NewWriter(os.Stdout)
			_, err := io.Copy(filter, os.Stdin)
			return cmp.Or(err, filter.Close())
		},
	}
}

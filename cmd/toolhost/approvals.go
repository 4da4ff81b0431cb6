package main

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
)

func (c *cli) approvalsCommand() *cobra.Command {
	var period time.Duration
	var always, session bool
	approve := c.answerCommand("approve", "Approve a pending call, once or for a while, its commands for the session, or its access for always", "approved", func(a *host.Approvals, id string) error {
		return a.Answer(id, approval.Answer{Approved: true, For: period, Commands: session, Always: always, By: userAt("command line")})
	})
	approve.Flags().DurationVar(&period, "for", 0, "let the same call run unasked for this long, such as 1h")
	approve.Flags().BoolVar(&always, "always", false, "also keep the access that it asks for, for all later calls of this project")
	approve.Flags().BoolVar(&session, "session", false, "allow its program and subcommand with any arguments, for 8 hours or as --for says")
	approve.MarkFlagsMutuallyExclusive("for", "always")
	approve.MarkFlagsMutuallyExclusive("session", "always")
	approve.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("for") && period <= 0 {
			return errors.New("--for must be positive; leave it out to approve once")
		}
		return nil
	}
	return group("approvals", "Answer pending approvals, and manage standing grants",
		c.reporting(&cobra.Command{
			Use: "list", Short: "Show pending approvals, standing grants and kept access", Args: cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error { return c.withHost(nil, c.listApprovals) },
		}),
		c.watchCommand(),
		approve,
		c.answerCommand("deny", "Refuse a pending call", "denied", func(a *host.Approvals, id string) error {
			return a.Answer(id, approval.Answer{By: userAt("command line")})
		}),
		c.answerCommand("revoke", "Withdraw an approval, a standing grant or kept access", "revoked", func(a *host.Approvals, id string) error {
			return a.Revoke(id, userAt("command line"))
		}),
	)
}

func (c *cli) listApprovals(_ context.Context, h *host.Host) error {
	records, err := h.Approvals().List()
	if err != nil {
		return err
	}
	var parts []string
	for _, record := range records {
		if record.State == approval.Always {
			parts = append(parts, fmt.Sprintf("%s  always, until it is revoked\n  %-12s%s\n", record.ID, "access", record.Access))
			continue
		}
		parts = append(parts, fmt.Sprintf("%s  %s until %s\n%s%s", record.ID, record.State, record.Expires.Local().Format(time.DateTime), record.Request, commandsLine(record)))
	}
	if len(parts) == 0 {
		parts = []string{"There are no pending approvals and no standing grants.\n"}
	}
	return c.reportQuoted(records, strings.Join(parts, "\n"))
}

// commandsLine says what a record allows beyond its call, or an answer to it could.
func commandsLine(record approval.Record) string {
	switch {
	case record.State == approval.Always:
		return "  This project keeps that access until `toolhost approvals revoke " + record.ID + "`.\n"
	case len(record.Commands) == 0:
		return ""
	case record.State == approval.Pending:
		return "  With --session, approving it allows " + record.Allows() + ".\n"
	}
	return "  It allows " + record.Allows() + ".\n"
}

func (c *cli) answerCommand(verb, short, done string, act func(a *host.Approvals, id string) error) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: verb + " ID", Short: short, Args: needs(cobra.ExactArgs(1)),
		RunE: func(_ *cobra.Command, args []string) error {
			c.useProjectOf(args[0])
			return c.withHost(nil, func(_ context.Context, h *host.Host) error {
				record, err := h.Approvals().Get(args[0])
				if err == nil {
					err = act(h.Approvals(), record.ID)
				}
				if err != nil {
					return fmt.Errorf("%s %s: %w (state folder %s)", verb, args[0], err, c.policy.StateDir)
				}
				now, _ := h.Approvals().Get(record.ID) // It may be gone, and then allows no commands.
				return c.reportQuoted(struct {
					ID      string `json:"id"`
					Outcome string `json:"outcome"`
				}{record.ID, done}, fmt.Sprintf("%s is %s:\n%s%s", record.ID, done, record.Request, commandsLine(now)))
			})
		},
	})
}

// userAt says who answered, and where, for the audit log.
func userAt(place string) string {
	if account, err := user.Current(); err == nil {
		return account.Username + " at the " + place
	}
	return "the " + place
}

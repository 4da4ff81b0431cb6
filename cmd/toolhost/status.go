package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/change"
)

func (c *cli) statusCommand() *cobra.Command {
	var prompt bool
	cmd := c.reporting(&cobra.Command{
		Use: "status", Short: "Report what is and is not enforced, and exit 1 if nothing can run", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
				if err := h.Changes().Checkpoint(ctx); err != nil {
					c.note("no call can run, since no checkpoint can be made: %v", err)
				}
				status := h.Status(ctx)
				text := c.describeStatus(status)
				if prompt {
					text = status.Prompt()
				}
				if err := c.report(status, text); err != nil || status.Available {
					return err
				}
				return exitStatus(1)
			})
		},
	})
	cmd.Flags().BoolVar(&prompt, "prompt", false, "print text for a model's prompt")
	cmd.MarkFlagsMutuallyExclusive("json", "prompt")
	return cmd
}

func (c *cli) describeStatus(s host.Status) string {
	e := s.Enforcement
	rows := [][]string{
		{"policy", c.policy.File},
		{"policy sha256", s.PolicySHA256},
		{"state folder", c.policy.StateDir},
		{"tool runner profile", string(s.HardeningProfile)},
		{"backend", s.Backend},
		{"confinement required", string(s.Required)},
		{"confinement applied", string(s.Applied)},
		{"available", strconv.FormatBool(s.Available)},
		{"  filesystem", string(e.Filesystem)},
		{"  network", string(e.Network)},
		{"  resource", string(e.Resource)},
		{"  syscall", string(e.Syscall)},
		{"  identity", string(e.Identity)},
		{"  daemon escape", string(e.DaemonEscape)},
		{"  process tree cleanup", string(e.ProcessTreeCleanup)},
		{"  timeout", string(e.Timeout)},
	}
	if !s.Available {
		return table(rows) + "\nNothing will run: " + s.UnavailableReason + "\n"
	}
	for _, path := range s.Writable {
		rows = append(rows, []string{"writable", path})
	}
	rows = append(rows, describeAccess(s)...)
	rows = append(rows, describeRecord(s.Changes)...)
	for _, note := range s.Notes {
		rows = append(rows, []string{"note", note})
	}
	return table(rows)
}

func describeAccess(s host.Status) (rows [][]string) {
	for _, list := range s.Access.Lists() {
		rows = append(rows, []string{list.Kind, strings.Join(list.Items, ", ")})
	}
	if len(s.DenyHosts) > 0 {
		rows = append(rows, []string{"denied hosts", strings.Join(s.DenyHosts, ", ")})
	}
	for _, own := range s.OwnAccess {
		rows = append(rows, []string{"own access", own})
	}
	if !s.Kept.IsZero() {
		rows = append(rows, []string{"approved for always", s.Kept.String()})
	}
	return rows
}

func describeRecord(s change.Status) [][]string {
	rows := [][]string{{"changes", "not recorded, and cannot be undone"}}
	if s.Recorded {
		rows[0][1] = fmt.Sprintf("recorded, and kept for %s within %s", s.KeepFor, humanize.IBytes(uint64(s.KeepBytes)))
	}
	for _, gap := range s.Unrecorded {
		rows = append(rows, []string{"  not recorded", gap})
	}
	list := func(label string, items []string) {
		if len(items) > 0 {
			rows = append(rows, []string{label, strings.Join(items, ", ")})
		}
	}
	list("guards that prevent", s.Prevented)
	list("guards that take back", s.TakenBack)
	list("not guarded", s.Unguarded)
	if s.Held > 0 {
		rows = append(rows, []string{"held", count(s.Held, "change") + "; see `toolhost approvals list`"})
	}
	return rows
}

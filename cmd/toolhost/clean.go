package main

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
)

func (c *cli) cleanCommand() *cobra.Command {
	what, dryRun := host.Cleaning{Before: time.Now().AddDate(0, 0, -7)}, false
	cmd := c.reporting(&cobra.Command{
		Use: "clean", Short: "Show and free the sandbox's temporary files and caches, and old checkpoints", Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			if err := c.loadForUpkeep(); err != nil {
				return err
			}
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error { return c.clean(ctx, h.Operator(), what, dryRun) })
		},
	})
	flags := cmd.Flags()
	flags.BoolVarP(&dryRun, "dry-run", "n", false, "only show what would be freed")
	flags.BoolVar(&what.Home, "home", false, "also free the rest of the sandbox's home, with what programs installed there")
	flags.Func("before", "free the checkpoints from before this `time`, such as 0s, 2d or 2027-01-31 (default 7d)", func(text string) (err error) {
		what.Before, err = parseMoment(text, time.Now())
		return err
	})
	return cmd
}

func (c *cli) clean(ctx context.Context, operator host.Operator, what host.Cleaning, dryRun bool) error {
	before, heading := operator.Usage(), "FREED"
	after := before
	if dryRun {
		heading, after.Temp, after.Caches = "TO FREE", 0, 0
		if what.Home {
			after.Home = 0
		}
	} else {
		if err := operator.Clean(ctx, what); err != nil {
			return err
		}
		after = operator.Usage()
	}
	rows := [][]string{{"", "USED", heading, ""}}
	add := func(name string, held, left int64, rule string) {
		rows = append(rows, []string{name, humanize.IBytes(uint64(held)), humanize.IBytes(uint64(max(held-left, 0))), rule})
	}
	add("temporary files", before.Temp, after.Temp, "the sandbox's /tmp")
	add("caches", before.Caches, after.Caches, "downloads and builds in the sandbox's home")
	add("rest of its home", before.Home, after.Home, "freed only with --home")
	add("checkpoints", before.Changes, after.Changes, "those from "+what.Before.Format("2006-01-02 15:04")+" on are kept, and so is a copy of the project")
	if dryRun {
		rows[len(rows)-1][2] = "not known"
	}
	add("audit log", before.Audit, before.Audit, "never freed")
	return c.report(struct {
		Before host.Usage `json:"before"`
		After  host.Usage `json:"after"`
	}{before, after}, table(rows))
}

package main

// This file is approvals watch: one inbox for all of a user's projects.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
)

func (c *cli) watchCommand() *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: "watch", Short: "Show each pending approval of all your projects as it comes, and at a terminal ask about it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return c.watchApprovals() },
	})
}

func (c *cli) watchApprovals() error {
	ctx, stop := signal.NotifyContext(context.Background(), endSignals()...)
	defer stop()
	c.note("watching for approvals in all your projects; Ctrl-C ends this")
	seen := map[string]bool{}
	for alive := true; alive; alive = pause(ctx) {
		for _, project := range host.Projects() {
			fresh := slices.DeleteFunc(project.Approvals, func(id string) bool { return seen[id] })
			if len(fresh) == 0 || ctx.Err() != nil {
				continue
			}
			for _, id := range fresh {
				seen[id] = true
			}
			c.useProject(project.Location)
			err := c.withHost(nil, func(ctx context.Context, h *host.Host) error { return c.showPending(ctx, h.Approvals(), fresh) })
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				c.note("%s: %v", project.Root, err)
			}
		}
	}
	return nil
}

// showPending fails with io.EOF if the person has left.
func (c *cli) showPending(ctx context.Context, approvals *host.Approvals, ids []string) error {
	records, listErr := approvals.List()
	root := c.policy.Process.Root
	keyboard, canAsk := openTerminal()
	defer keyboard.keyboard.Close()
	keyboard.mayPutOff = true
	for _, record := range records {
		var err error
		switch {
		case !slices.Contains(ids, record.ID) || !isOpen(approvals, record.ID) || ctx.Err() != nil:
		case c.json:
			err = json.NewEncoder(os.Stdout).Encode(struct {
				Root string `json:"root"`
				approval.Record
			}{root, record})
		case canAsk:
			tell(printable("\nIn " + root + ", "))
			err = c.ask(ctx, keyboard, approvals, record)
		default:
			_, err = fmt.Print(printable(fmt.Sprintf("%s  pending in %s\n%s%s  To approve it: toolhost approvals approve %s\n\n", record.ID, root, record.Request, commandsLine(record), record.ID)))
		}
		if err != nil {
			return err
		}
	}
	return listErr
}

func isOpen(approvals *host.Approvals, id string) bool {
	record, err := approvals.Get(id)
	return err == nil && record.State == approval.Pending && time.Now().Before(record.Expires)
}

// ask puts one question, and withdraws it if it is answered elsewhere or expires.
func (c *cli) ask(ctx context.Context, keyboard terminal, approvals *host.Approvals, record approval.Record) error {
	open, withdraw := context.WithCancel(ctx)
	defer withdraw()
	go func() {
		defer withdraw()
		for pause(open) {
			if !isOpen(approvals, record.ID) {
				return
			}
		}
	}()
	answer, err := keyboard.Approve(open, record.Request)
	switch {
	case ctx.Err() != nil || errors.Is(err, io.EOF):
		return io.EOF
	case errors.Is(err, errLater):
		c.note("left open; `toolhost approvals approve %s` approves it", record.ID)
	case open.Err() != nil:
		c.note("%s was answered elsewhere, or has expired", record.ID)
	case err != nil:
		return err
	default:
		c.noteAnswer(record.ID, answer, approvals.Answer(record.ID, answer))
	}
	return nil
}

func (c *cli) noteAnswer(id string, answer approval.Answer, err error) {
	switch {
	case err != nil:
		c.note("%s: %v", id, err)
	case answer.Approved:
		c.note("%s is approved", id)
	default:
		c.note("%s is denied", id)
	}
}

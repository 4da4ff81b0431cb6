package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
)

func (c *cli) explainCommand() *cobra.Command {
	var flags requestFlags
	var command string
	cmd := c.reporting(&cobra.Command{
		Use:   "explain [flags] {-- EXECUTABLE [ARGUMENT...] | --shell 'COMMAND'}",
		Short: "Say what the policy decides for a command, and why, without running it",
		Args: needs(func(_ *cobra.Command, args []string) error {
			if (len(args) == 0) == (command == "") {
				return errors.New("give either a program or --shell")
			}
			return nil
		}),
		RunE: func(_ *cobra.Command, args []string) error {
			request, err := c.request(&flags, args, command)
			if err != nil {
				return err
			}
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
				explanation := h.Explain(ctx, request)
				return c.report(explanation, explain(explanation))
			})
		},
	})
	flags.addTo(cmd)
	cmd.Flags().StringVar(&command, "shell", "", "explain this `command` text")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func explain(e host.Explanation) string {
	var steps [][]string
	for _, step := range e.Trace {
		steps = append(steps, []string{"", string(step.Decision), step.Gate, step.Detail})
	}
	text := fmt.Sprintf("%s: %s [%s]\n\n%s", e.Decision, e.Reason, e.Gate, table(steps))
	if e.MatchTarget != "" {
		text += fmt.Sprintf("\nexecutable:   %s\nmatch target: %s\n", e.Executable, e.MatchTarget)
	}
	if e.Error != nil && e.Decision != governance.Deny {
		text += fmt.Sprintf("\nA call would still fail: %v\n", e.Error)
	}
	if e.Note != "" {
		text += "\nNote: " + e.Note + ".\n"
	}
	return text
}

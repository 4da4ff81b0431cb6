package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
		Args:  programOrShell(&command),
		RunE: func(_ *cobra.Command, args []string) error {
			return c.explain(&flags, args, command)
		},
	})
	flags.addTo(cmd)
	cmd.Flags().StringVar(&command, "shell", "", "explain this `command` text")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (c *cli) explain(flags *requestFlags, argv []string, command string) error {
	policy, obeyed, err := c.inspect()
	if err != nil {
		return err
	}
	request, err := c.request(policy, flags, argv, command)
	if err != nil {
		return err
	}
	report := func(explanation host.Explanation) error {
		defer c.noteShellText(request, explanation.Error, "toolhost explain --shell")
		return c.report(explanation, describeExplanation(explanation))
	}
	if obeyed {
		return c.withHost(nil, func(ctx context.Context, h *host.Host) error { return report(h.Explain(ctx, request)) })
	}
	explanation, err := host.Preview(context.Background(), policy, host.Options{Profile: c.profile}, request)
	if err != nil {
		return err
	}
	explanation.Note = strings.TrimPrefix(explanation.Note+"; "+untrustedNote, "; ")
	return report(explanation)
}

const untrustedNote = "this version of the policy is not trusted, so nothing runs under it until you run `toolhost trust`"

func describeExplanation(e host.Explanation) string {
	var steps [][]string
	for _, step := range e.Trace {
		steps = append(steps, []string{"", string(step.Decision), step.Gate, step.Detail})
	}
	text := fmt.Sprintf("%s: %s [%s]\n", e.Decision, e.Reason, e.Gate)
	if e.Grant != "" {
		text += fmt.Sprintf("But it runs unasked: the standing grant %s covers it until %s.\n", e.Grant, e.GrantExpires.Local().Format(time.DateTime))
	}
	if e.Error != nil && e.Decision != governance.Deny {
		text += fmt.Sprintf("A call would still fail: %v\n", e.Error)
	}
	text += "\n" + table(steps)
	var places []string
	for _, step := range e.Trace {
		decided := step.Gate == e.Gate || (step.Decision == e.Decision && strings.Contains(step.Gate, "executable."))
		if place := e.Sources[step.Gate]; place != "" && decided && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if len(places) > 0 {
		text += "\ndecided at " + strings.Join(places, ", ") + "\n"
	}
	if e.MatchTarget != "" {
		text += fmt.Sprintf("\nexecutable:   %s\nmatch target: %s\n", e.Executable, e.MatchTarget)
	}
	if e.Note != "" {
		text += "\nNote: " + e.Note + ".\n"
	}
	return text
}

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
)

func (c *cli) checkCommand() *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: "check", Short: "Load the policy, run its examples and print warnings", Args: noArguments,
		RunE: func(*cobra.Command, []string) error { return c.check() },
	})
}

func (c *cli) check() error {
	policy, obeyed, err := c.inspect()
	if err != nil {
		return err
	}
	// This finds what only a host would, such as a profile that the policy lacks.
	if _, err := host.Preview(context.Background(), policy, host.Options{Profile: c.profile}, host.Request{}); err != nil {
		return err
	}
	inForce, err := policy.InForce()
	if err != nil {
		return err
	}
	if ceiling := inForce.Ceiling; ceiling != nil && ceiling.Broken != "" {
		return fmt.Errorf("the machine's ceiling, %s, does not load, so nothing runs until its owner mends it:\n\n%s", ceiling.Files[0], ceiling.Broken)
	}
	if obeyed {
		c.noteHeldEdits(policy)
	}
	warnings := append([]config.Warning{}, inForce.Warnings()...)
	for i, warning := range warnings {
		warnings[i].Summary, warnings[i].Detail = c.sanitize(warning.Summary), c.sanitize(warning.Detail)
		if !c.json {
			tell(strings.TrimRight(c.sanitize(warning.String()), "\n") + "\n\n")
		}
	}
	text := fmt.Sprintf("%s is valid, with %s.\n", policy.File, count(len(warnings), "warning"))
	if !obeyed {
		text += "Note: " + untrustedNote + ".\n"
	}
	return c.report(struct {
		File     string           `json:"file"`
		SHA256   string           `json:"policy_sha256"`
		Obeyed   bool             `json:"obeyed"`
		Warnings []config.Warning `json:"warnings"`
	}{policy.File, policy.SHA256(), obeyed, warnings}, text)
}

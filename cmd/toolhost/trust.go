package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
)

func (c *cli) trustCommand() *cobra.Command {
	var yes, only bool
	cmd := c.reporting(&cobra.Command{
		Use: "trust", Short: "Show what the policy allows or what changed in it, and let toolhost obey it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return c.trust(yes, only) },
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&only, "only", false, "stop trusting the file's other versions")
	return cmd
}

func (c *cli) trust(yes, only bool) error {
	policy, _, err := c.inspect()
	if err != nil {
		return err
	}
	review, err := policy.Review()
	if err != nil {
		return err
	}
	// The review is not masked, since a mask could hide what the user must see.
	err = c.reportQuoted(struct {
		File string `json:"file"`
		config.Review
	}{policy.File, review}, describeReview(policy.File, review))
	if err != nil {
		return err
	}
	if !review.Trusted && !yes {
		keyboard, ok := openTerminal()
		if !ok {
			return errors.New("there is no terminal to ask at, so nothing was trusted; read the above, then run `toolhost trust --yes`")
		}
		if !keyboard.confirm("Trust this policy?") {
			c.note("nothing was trusted")
			return exitStatus(1)
		}
	}
	if err := policy.Trust(only); err != nil {
		return err
	}
	if review.OtherVersions > 0 && !only {
		c.note("this version is trusted, and so is the file as it was in %s; `toolhost trust --only` ends that", count(review.OtherVersions, "earlier version"))
	} else {
		c.note("this version is trusted")
	}
	return nil
}

func describeReview(file string, review config.Review) string {
	var text strings.Builder
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "%s\n  %s\n\n", title, strings.Join(lines, "\n  "))
		}
	}
	if review.Diff != "" {
		fmt.Fprintf(&text, "%q has changed since you last trusted it:\n\n%s\n", file, review.Diff)
	} else {
		section(fmt.Sprintf("%q allows this:", file), review.Allows)
	}
	section("Take care:", review.Cautions)
	return text.String()
}

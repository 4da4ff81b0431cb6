package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
)

// trustFlags are what the user asks of the trust command.
type trustFlags struct{ yes, only, baseline, sandbox bool }

func (c *cli) trustCommand() *cobra.Command {
	var flags trustFlags
	cmd := c.reporting(&cobra.Command{
		Use: "trust", Short: "Show what the policy allows or what changed in it, and let toolhost obey it", Args: noArguments,
		RunE: func(*cobra.Command, []string) error { return c.trust(flags) },
	})
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&flags.only, "only", false, "stop trusting the file's other versions")
	cmd.Flags().BoolVar(&flags.baseline, "baseline", false, "on this machine, do without the policy's sandbox: all but looking around then asks")
	cmd.Flags().BoolVar(&flags.sandbox, "sandbox", false, "go back from --baseline to the policy's sandbox")
	cmd.MarkFlagsMutuallyExclusive("baseline", "sandbox")
	return cmd
}

const baselineCaution = "You are choosing to do without the sandbox, for this policy on this machine. Programs run as you, with nothing hidden " +
	"and nothing recorded, and whatever the policy allows because of the sandbox asks first."

func (c *cli) trust(flags trustFlags) error {
	policy, obeyed, err := c.inspect()
	if err != nil {
		return err
	}
	// Without a sandbox to give up, --baseline has nothing to do.
	givesUpSandbox := flags.baseline && policy.Process.Backend == config.LinuxSandbox
	entered, err := policyEntered(policy, flags)
	if err != nil {
		return err
	}
	review, err := entered.Review()
	if err != nil {
		return err
	}
	if givesUpSandbox {
		review.Cautions = append(review.Cautions, baselineCaution)
	}
	// The review is not masked, since a mask could hide what the user must see.
	err = c.reportQuoted(struct {
		File string `json:"file"`
		config.Review
	}{policy.File, review}, describeReview(policy.File, review))
	if err != nil {
		return err
	}
	if obeyed {
		c.noteHeldEdits(policy)
	}
	if (!review.Trusted || givesUpSandbox) && !flags.yes {
		if err := c.confirmTrust(); err != nil {
			return err
		}
	}
	if err := entered.Trust(flags.only); err != nil {
		return err
	}
	if givesUpSandbox || flags.sandbox {
		if err := policy.ChooseBaseline(givesUpSandbox); err != nil {
			return err
		}
	}
	if review.OtherVersions > 0 && !flags.only {
		c.note("this version is trusted, and so is the file as it was in %s; `toolhost trust --only` ends that", count(review.OtherVersions, "earlier version"))
	} else {
		c.note("this version is trusted")
	}
	if !entered.Unconfined {
		return nil
	}
	if err := entered.CheckCeiling(); err != nil {
		c.note("%v; `toolhost trust --sandbox` goes back to the sandbox", err)
	} else {
		c.note("it runs without its sandbox here; `toolhost trust --sandbox` ends that")
	}
	return nil
}

// policyEntered returns the policy as it will be in the mode that the flags choose.
func policyEntered(policy *config.Policy, flags trustFlags) (*config.Policy, error) {
	if !flags.baseline && !flags.sandbox {
		return policy, nil
	}
	entered, err := policy.WithBaseline(flags.baseline)
	if err != nil || flags.sandbox {
		return entered, err
	}
	err = entered.CheckCeiling()
	switch {
	case err == nil:
		return entered, nil
	case policy.Unconfined:
		return nil, fmt.Errorf("%w; run `toolhost trust --sandbox`", err)
	}
	return nil, fmt.Errorf("%w; nothing was changed, and only the ceiling's owner can lift that", err)
}

func (c *cli) confirmTrust() error {
	keyboard, ok := openTerminal()
	if !ok {
		return errors.New("there is no terminal to ask at, so nothing was trusted; read the above, then run the same with --yes, as in `toolhost trust --yes`")
	}
	if !keyboard.confirm("Trust this policy?") {
		c.note("nothing was trusted")
		return exitStatus(1)
	}
	return nil
}

// noteHeldEdits tells a user whose edit of the policy was taken back, since a program was running.
func (c *cli) noteHeldEdits(policy *config.Policy) {
	if policy.Process.Backend != config.LinuxSandbox || !isFolder(policy.StateDir) {
		return
	}
	_ = c.withHost(nil, func(_ context.Context, h *host.Host) error {
		records, err := h.Approvals().List()
		for _, record := range records {
			edits := func(file string) bool { return strings.Contains(record.Diff, filepath.Base(file)+"\n@@") }
			if slices.ContainsFunc(policy.Files(), edits) {
				c.note("an edit of the policy was taken back, since a program was running, and is not in this version; "+
					"`toolhost approvals list` shows it, and `toolhost approvals approve %s` applies it", record.ID)
			}
		}
		return err
	})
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
	section("The project's links lead to these, which programs can then read:", review.Links)
	section("Take care:", review.Cautions)
	return text.String()
}

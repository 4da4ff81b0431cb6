package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/starter"
)

func (c *cli) checkCommand() *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: "check", Short: "Load the policy, run its examples and print warnings", Args: cobra.NoArgs,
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

func (c *cli) initCommand() *cobra.Command {
	var baseline, downloads bool
	var image string
	cmd := &cobra.Command{
		Use: "init", Short: "Write a starter policy for this project", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := filepath.Abs(cmp.Or(config.Named(c.config), filepath.Join(c.dir, config.FileName)))
			if err != nil {
				return err
			}
			if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
				return cmp.Or(err, fmt.Errorf("%s exists already, and init never overwrites; move it away, or name another file with --config", path))
			}
			if filepath.Ext(path) == ".json" {
				return errors.New("init writes HCL with comments, not JSON; name a file that ends in .hcl")
			}
			var text string
			var notes []string
			if cmd.Flags().Changed("container") {
				text, notes, err = c.containerPolicy(path, image)
			} else {
				text, notes, err = c.localPolicy(path, baseline, downloads)
			}
			if err != nil {
				return err
			}
			if err := writeNew(path, text); err != nil {
				return err
			}
			links, err := trustText(text, path)
			if len(links) > 0 {
				notes = append(notes, "Programs can also read what the project's links lead to: "+strings.Join(links, ", "))
			}
			if err != nil {
				return fmt.Errorf("%s was written, but could not be trusted: %w", path, err)
			}
			return c.report(nil, fmt.Sprintf("Wrote %s.\n%s\n\n%s", path, strings.Join(notes, "\n"), c.nextSteps(path)))
		},
	}
	cmd.Flags().BoolVar(&baseline, "baseline", false, "write the policy without a sandbox, even where one works")
	cmd.Flags().BoolVar(&downloads, "downloads", false, "let programs reach the package registries that your own tools are set to")
	cmd.Flags().StringVar(&image, "container", "", "run calls in a container of this `image`, with the project mounted and no network")
	cmd.MarkFlagsMutuallyExclusive("baseline", "downloads", "container")
	return cmd
}

// localPolicy is starterPolicy, unless the machine's ceiling would let nothing run under that.
func (c *cli) localPolicy(path string, baseline, downloads bool) (text string, notes []string, err error) {
	text, notes = c.starterPolicy(path, baseline, downloads)
	if err := checkCeiling(text, path); err != nil && baseline {
		return "", nil, fmt.Errorf("%w; nothing was written, so run `toolhost init` without --baseline", err)
	} else if err != nil {
		return "", nil, fmt.Errorf("%w; nothing was written. %s", err, notes[0])
	}
	return text, notes, nil
}

// starterPolicy picks the sandbox only if the probe passes under that very policy.
func (c *cli) starterPolicy(path string, baseline, downloads bool) (text string, notes []string) {
	dir := filepath.Dir(path)
	if baseline {
		return starter.Write(dir, starter.Baseline, nil)
	}
	kind := starter.Sandbox
	if downloads {
		kind = starter.Downloads
	}
	text, notes = starter.Write(dir, kind, nil)
	policy, err := config.Parse([]byte(text), path)
	if err == nil {
		c.policy = policy
		err = c.withHost(nil, func(ctx context.Context, h *host.Host) error {
			if status := h.Status(ctx); !status.Available {
				return errors.New(status.UnavailableReason)
			}
			return nil
		})
	}
	if err == nil {
		return text, notes
	}
	text, notes = starter.Write(dir, starter.Baseline, nil)
	return text, append([]string{"The sandbox does not work here, so this is the baseline policy: " + err.Error()}, notes...)
}

// checkCeiling refuses a starter under which the machine's ceiling would let nothing run.
func checkCeiling(text, path string) error {
	policy, err := config.Parse([]byte(text), path)
	if err != nil {
		return nil // trustText reports it, once there is a file to look at.
	}
	return policy.CheckCeiling()
}

// trustText returns the paths outside the root that the project's links may now be followed to.
func trustText(text, path string) (links []string, err error) {
	policy, err := config.Parse([]byte(text), path)
	if err != nil {
		return nil, err
	}
	review, err := policy.Review()
	if err != nil {
		return nil, err
	}
	return review.Links, policy.Trust(false)
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func (c *cli) nextSteps(path string) string {
	word, flag := shellWord(path), ""
	if c.config != "" {
		flag = " --config " + word
	} else if c.dir != "." {
		flag = " -C " + shellWord(filepath.Dir(path))
	}
	example := "ls"
	if runtime.GOOS == "windows" {
		example = "where cmd"
	}
	agent := []string{"", "connect an agent", "toolhost connect" + flag + " claude    (or codex, or gemini)"}
	if filepath.Base(path) != config.FileName { // connect takes no other name.
		agent = []string{"", "give an agent this MCP server", "toolhost serve --config " + word}
	}
	return "Next:\n" + table([][]string{
		{"", "try it", "toolhost run" + flag + " -- " + example},
		{"", "see what is enforced", "toolhost status" + flag},
		agent,
	})
}

func shellWord(text string) string {
	word, err := syntax.Quote(text, syntax.LangPOSIX)
	if err != nil || runtime.GOOS == "windows" {
		return `"` + text + `"`
	}
	return word
}

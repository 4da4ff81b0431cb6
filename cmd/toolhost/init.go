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
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/starter"
)

func (c *cli) initCommand() *cobra.Command {
	var baseline, downloads bool
	var image string
	cmd := &cobra.Command{
		Use: "init", Short: "Write a starter policy for this project", Args: noArguments,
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
			if above := policyAbove(filepath.Dir(path)); above != "" && filepath.Base(path) == config.FileName {
				notes = append(notes, "In this folder and below, it takes the place of "+above+". Delete the new file to go back to that one.")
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
	text, notes, err = c.starterPolicy(path, baseline, downloads)
	if err != nil {
		return "", nil, err
	}
	if err := checkCeiling(text, path); err != nil && baseline {
		return "", nil, fmt.Errorf("%w; nothing was written, so run `toolhost init` without --baseline", err)
	} else if err != nil {
		return "", nil, fmt.Errorf("%w; nothing was written. %s", err, notes[0])
	}
	return text, notes, nil
}

// starterPolicy picks the sandbox only if the probe passes under that very policy.
func (c *cli) starterPolicy(path string, baseline, downloads bool) (text string, notes []string, err error) {
	dir := filepath.Dir(path)
	if baseline {
		text, notes = starter.Write(dir, starter.Baseline, nil)
		return text, notes, nil
	}
	if isSharedFolder(dir) {
		return "", nil, fmt.Errorf("%s is no project's folder, and a policy here would hold for all below it. "+
			"Nothing was written: run `toolhost init` in your project, or add --baseline if you mean this folder, with no sandbox", dir)
	}
	kind := starter.Sandbox
	if downloads {
		kind = starter.Downloads
	}
	text, notes = starter.Write(dir, kind, nil)
	err = c.probe(text, path)
	if err == nil || errors.Is(err, context.Canceled) {
		return text, notes, err
	}
	text, notes = starter.Write(dir, starter.Baseline, nil)
	return text, append([]string{"The sandbox does not work here, so this is the baseline policy: " + err.Error()}, notes...), nil
}

// probe returns the reason why nothing could run under a starter, if there is one.
func (c *cli) probe(text, path string) error {
	policy, err := config.Parse([]byte(text), path)
	if err != nil {
		return err
	}
	c.policy, c.profile = policy, "" // A starter has only the default profile.
	return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
		if status := h.Status(ctx); !status.Available {
			return cmp.Or(ctx.Err(), errors.New(status.UnavailableReason))
		}
		return nil
	})
}

// isSharedFolder reports whether dir is the top of the disk, the user's home or /tmp.
// The sandbox takes none of them as a root, however well it works on the machine.
func isSharedFolder(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil {
		return false
	}
	home, _ := os.UserHomeDir()
	return slices.ContainsFunc([]string{filepath.VolumeName(dir) + "/", home, "/tmp"}, func(shared string) bool {
		other, err := os.Stat(shared)
		return err == nil && os.SameFile(info, other)
	})
}

// policyAbove returns the policy that is found from the folder around dir, or "".
func policyAbove(dir string) string {
	for filepath.Dir(dir) != dir {
		dir = filepath.Dir(dir)
		path := filepath.Join(dir, config.FileName)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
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

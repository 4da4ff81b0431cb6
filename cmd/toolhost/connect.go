package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/connect"
	"github.com/toolhost/toolhost/internal/skill"
)

func (c *cli) skillCommand() *cobra.Command {
	return &cobra.Command{
		Use: "skill", Short: "Print a SKILL.md that tells a model how to work under the policy", Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
				text, err := skill.Text(ctx, c.policy, c.profile, h.Tools(ctx))
				if err != nil {
					return err
				}
				return c.report(nil, text)
			})
		},
	}
}

func (c *cli) connectCommand() *cobra.Command {
	var names []string
	for _, agent := range connect.Agents {
		names = append(names, agent.Name)
	}
	var remove bool
	cmd := &cobra.Command{
		Use: "connect " + strings.Join(names, "|"), Short: "Have an agent run its commands through toolhost in this project",
		SuggestFor: []string{"disconnect"}, ValidArgs: names, Args: needs(cobra.MatchAll(between(1, 1), cobra.OnlyValidArgs)),
		RunE: func(_ *cobra.Command, args []string) error {
			agent, load, work := connect.Agents[slices.Index(names, args[0])], c.load, c.connect
			if remove {
				// A policy that cannot be obeyed leaves the agent with no shell, so this has to work then too.
				load, work = c.loadForUpkeep, c.disconnect
			}
			if err := load(); err != nil {
				return err
			}
			project, err := c.agentsProject()
			if err != nil {
				return err
			}
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error { return work(ctx, h, project, agent) })
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take back all that connect wrote")
	return cmd
}

// agentsProject returns the folder of the policy, where an agent's server will find it.
func (c *cli) agentsProject() (connect.Project, error) {
	file := c.policy.File
	if file == "" {
		last, err := config.Locate(c.dir, c.config)
		if err != nil {
			return connect.Project{}, err
		}
		file = last.File
	}
	if filepath.Base(file) != config.FileName {
		return connect.Project{}, fmt.Errorf("an agent's server looks for %s in the project, so give %s that name", config.FileName, file)
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(file))
	return connect.Project{Dir: dir, StateDir: c.policy.StateDir}, err
}

func (c *cli) agentsServer() connect.Server {
	// A call may wait for an approval and then run, and a read may wait for ten minutes.
	patience := max(c.policy.Approval.Timeout+c.policy.Limits.Timeout, 10*time.Minute) + time.Minute
	secrets, variables := c.policy.HostVariables()
	return connect.Server{Profile: c.profile, Patience: patience, Secrets: secrets, Variables: variables}
}

func (c *cli) connect(ctx context.Context, h *host.Host, project connect.Project, agent connect.Agent) error {
	tools := h.Tools(ctx)
	if !slices.ContainsFunc(tools, func(tool host.ToolInfo) bool { return tool.Exposed }) {
		return fmt.Errorf("the policy gives a model no tools, so %s could run nothing; `toolhost tools` says why", agent.Title)
	}
	skillText, err := skill.Text(ctx, c.policy, c.profile, tools)
	if err != nil {
		return err
	}
	server := c.agentsServer()
	edits, err := project.Connect(agent, server, h.Sanitize(skillText))
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if err := writeEdits(ctx, h, project, "connect "+agent.Name, edits); err != nil {
		return err
	}
	text := describeEdits(edits) + agent.Title + " now runs its commands through toolhost here, and its own shell is off.\n"
	if len(edits) == 0 {
		text = agent.Title + " is already connected; nothing was changed.\n"
	}
	if _, err := exec.LookPath("toolhost"); err != nil {
		c.note("the agent starts `toolhost` by that name, and it is not on your PATH; put it there")
	}
	if names := agent.Unpassed(server, os.Environ()); len(names) > 0 {
		c.note("%s takes no patterns for the variables that it passes on; if a program needs these, name them in its entry for toolhost: %s",
			agent.Title, strings.Join(names, ", "))
	}
	if config.Named(c.config) != "" {
		c.note("the agent's server finds the policy by itself, and obeys it only once you have run `toolhost trust`")
	}
	return c.report(nil, text+agent.Trust+"\n")
}

func (c *cli) disconnect(ctx context.Context, h *host.Host, project connect.Project, agent connect.Agent) error {
	edits, err := project.Remove(agent, c.agentsServer())
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if err := writeEdits(ctx, h, project, "connect --remove "+agent.Name, edits); err != nil {
		return err
	}
	text := describeEdits(edits) + agent.Title + " no longer uses toolhost here.\n"
	if len(edits) == 0 {
		text = agent.Title + " is not connected; nothing was changed.\n"
	}
	return errors.Join(project.Forget(agent), c.report(nil, text))
}

// writeEdits goes through the record of changes, or the guards would take the files back while a job runs.
func writeEdits(ctx context.Context, h *host.Host, project connect.Project, command string, edits []connect.Edit) error {
	if len(edits) == 0 {
		return nil
	}
	return h.Changes().Write(ctx, "toolhost "+command, project.Contents(edits))
}

func describeEdits(edits []connect.Edit) string {
	var text strings.Builder
	for _, edit := range edits {
		verb := "Wrote"
		if edit.Content == nil {
			verb = "Deleted"
		}
		fmt.Fprintf(&text, "%s %s\n", verb, filepath.FromSlash(edit.Name))
		for _, setting := range edit.Settings {
			fmt.Fprintf(&text, "  %s\n", setting)
		}
	}
	return text.String()
}

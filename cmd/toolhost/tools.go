package main

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
)

func (c *cli) toolsCommand() *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: "tools", Short: "List the tools for models, and whether each is exposed", Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
				tools := h.Tools(ctx)
				rows := [][]string{{"ID", "NAME", "EXPOSED", "REASON"}}
				for _, tool := range tools {
					rows = append(rows, []string{tool.ID, tool.Name, strconv.FormatBool(tool.Exposed), tool.Reason})
				}
				return c.report(tools, table(rows))
			})
		},
	})
}

func (c *cli) callCommand() *cobra.Command {
	var provenance governance.Provenance
	cmd := c.reporting(&cobra.Command{
		Use: "call NAME", Short: "Call a tool as a model would, reading its arguments as JSON from stdin",
		Example: `  echo '{"executable": "ls"}' | toolhost call run_process`,
		Args:    needs(between(1, 1)),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := c.load(); err != nil {
				return err
			}
			arguments, err := readPast(os.Stdin, host.MaxArgumentBytes)
			if err != nil {
				return err
			}
			return c.withHost(terminalApprover(), func(ctx context.Context, h *host.Host) error {
				result := h.Call(ctx, host.Call{Name: args[0], Arguments: arguments, Provenance: provenance})
				if _, err := fmt.Printf("%s\n", result.JSON); err != nil || !result.IsError {
					return err
				}
				return exitStatus(1)
			})
		},
	})
	cmd.Flags().Var(choice(&provenance, governance.Untrusted, governance.Trusted), "provenance", "what drives the call: trusted or untrusted")
	return cmd
}

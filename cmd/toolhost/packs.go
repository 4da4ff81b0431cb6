package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config/packs"
)

func (c *cli) packsCommand() *cobra.Command {
	cmd := c.reporting(&cobra.Command{
		Use: "packs", Short: "List the built-in packs, which `use \"NAME\" {}` takes into a policy", Args: noArguments,
		RunE: func(*cobra.Command, []string) error { return c.listPacks() },
	})
	cmd.AddCommand(&cobra.Command{
		Use: "show NAME", Short: "Print a pack as the HCL that it is", Args: needs(between(1, 1)), ValidArgs: packs.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			text, ok := packs.Text(args[0])
			if !ok {
				return fmt.Errorf("there is no built-in pack %q; the packs are %s", args[0], strings.Join(packs.Names(), ", "))
			}
			return c.reportQuoted(nil, text)
		},
	})
	return cmd
}

func (c *cli) listPacks() error {
	type pack struct {
		Name    string `json:"name"`
		Summary string `json:"summary"`
	}
	var list []pack
	var rows [][]string
	for _, name := range packs.Names() {
		list = append(list, pack{name, packs.Summary(name)})
		rows = append(rows, []string{name, packs.Summary(name)})
	}
	return c.reportQuoted(list, table(rows))
}

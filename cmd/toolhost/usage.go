package main

// This file has the help, and the errors for a mistyped command line.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// addSection adds commands that the help lists under a title.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// group returns a command that only holds others, and fails on a misspelt one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: noArguments, RunE: func(cmd *cobra.Command, _ []string) error {
		_ = cmd.Help()
		return exitStatus(exitFailure)
	}}
	cmd.AddCommand(commands...)
	cmd.SuggestFor = commandsOf(cmd) // So `toolhost approve` points to approvals.
	return cmd
}

func commandsOf(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		names = append(names, cmd.Name())
	}
	return names
}

// noArguments checks that a command has none. If it holds others, the first is taken for a misspelt one.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.HasSubCommands() {
		return fmt.Errorf("unknown command %q for %q; it has: %s", args[0], cmd.CommandPath(), strings.Join(commandsOf(cmd), ", "))
	}
	return needs(between(0, 0))(cmd, args)
}

// needs checks a command's arguments, and shows its usage if they are wrong.
func needs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
		return nil
	}
}

// between checks the number of arguments.
func between(least, most int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return errors.New("an argument is missing")
		case len(args) > most:
			return fmt.Errorf("the argument %q is one too many", args[most])
		}
		return nil
	}
}

// errUnquoted is for shell text that has reached toolhost as several words.
var errUnquoted = errors.New("put the whole command in quotes, as one argument")

// programOrShell checks that a command has either arguments or the text of its --shell flag.
func programOrShell(command *string) cobra.PositionalArgs {
	return needs(func(_ *cobra.Command, args []string) error {
		switch {
		case *command == "" && len(args) == 0:
			return errors.New("give either a program or --shell")
		case *command != "" && len(args) > 0:
			return fmt.Errorf("give either a program or --shell; for --shell, %w", errUnquoted)
		}
		return nil
	})
}

func flagError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

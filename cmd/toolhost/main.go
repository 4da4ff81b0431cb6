// Command toolhost runs programs for an AI agent under a policy.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/plugins/builtin"
)

// version is set by the linker for a release.
var version string

// exitFailure is the status of toolhost's own failures, apart from any program's.
const exitFailure = 125

// exitStatus ends a command that has said all it has to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	putOffFirstCollection()
	builtin.Init()
	c := new(cli)
	err := c.root().Execute()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		c.note("%v", err)
		os.Exit(exitFailure)
	}
}

// putOffFirstCollection lets the heap grow to 16 MB before it is first collected. Most
// commands have ended by then.
func putOffFirstCollection() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(400)
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "toolhost",
		Short:         "Run programs for an AI agent, under a policy and with an audit trail",
		Example:       "  toolhost init\n  toolhost run -- ls -l",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       buildVersion(),
	}
	flags := root.PersistentFlags()
	flags.StringVar(&c.config, "config", "", "the policy `file` (default $TOOLHOST_CONFIG, else the nearest toolhost.hcl, once trusted)")
	flags.StringVarP(&c.dir, "directory", "C", ".", "look for toolhost.hcl from this `folder` upwards")
	flags.StringVar(&c.profile, "profile", "", "the policy's profile to work under (default \"default\")")
	flags.Var(choice(&c.logLevel, "warn", "trace", "debug", "info", "error", "off"), "log-level", "trace, debug, info, warn, error or off")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		c.initCommand(), c.trustCommand(), c.checkCommand(), c.packsCommand(), c.runCommand(), c.shellCommand(), c.explainCommand(),
		c.toolsCommand(), c.callCommand(), c.statusCommand(), c.approvalsCommand(), c.auditCommand(),
		c.evidenceCommand(), c.redactCommand(), c.jobsCommand(), c.changesCommand(), c.undoCommand(), c.cleanCommand(),
		c.serveCommand(), c.nodeCommand(), c.connectCommand(), c.skillCommand(), c.versionCommand(),
	)
	return root
}

// group returns a command that only holds others, and fails on a misspelt one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		_ = cmd.Help()
		return exitStatus(exitFailure)
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// needs checks the number of a command's arguments, and shows its usage if wrong.
func needs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
		return nil
	}
}

func (c *cli) versionCommand() *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: "version", Short: "Print toolhost's version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return c.report(struct {
				Version string `json:"version"`
			}{buildVersion()}, "toolhost "+buildVersion()+"\n")
		},
	})
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

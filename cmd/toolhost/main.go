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
	cobra.EnableCommandSorting = false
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
	root.SetFlagErrorFunc(flagError)
	addSection(root, "Set up:", c.initCommand(), c.trustCommand(), c.connectCommand())
	addSection(root, "Run:", c.runCommand(), c.shellCommand(), c.jobsCommand(), c.approvalsCommand())
	addSection(root, "Look back, and clear up:", c.changesCommand(), c.undoCommand(), c.auditCommand(), c.evidenceCommand(), c.cleanCommand())
	addSection(root, "Understand the policy:", c.statusCommand(), c.explainCommand(), c.checkCommand(), c.toolsCommand(), c.packsCommand())
	addSection(root, "For agents and other programs:", c.serveCommand(), c.callCommand(), c.skillCommand(), c.nodeCommand(), c.redactCommand())
	root.AddCommand(c.versionCommand())
	return root
}

func (c *cli) versionCommand() *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: "version", Short: "Print toolhost's version", Args: noArguments,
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

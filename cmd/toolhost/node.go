package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/nodeserver"
	"github.com/toolhost/toolhost/internal/greeting"
	"github.com/toolhost/toolhost/internal/starter"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk/spawn"
)

const anyConfinement governance.Confinement = "auto"

func (c *cli) nodeCommand() *cobra.Command {
	var options nodeserver.Options
	cmd := &cobra.Command{
		Use: "node --root FOLDER", Short: "Run the calls of a host that is connected to stdin and stdout", Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			if term.IsTerminal(int(os.Stdout.Fd())) {
				fmt.Print(greeting.Line) // From this, a host can tell what is wrong.
				return errors.New("a node speaks to a host, not to a terminal; name this command in a policy's node block")
			}
			if options.Confinement == anyConfinement {
				options.Confinement = ""
			}
			// A write to a host that is gone must not end the node before its programs.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			spawn.Widen(os.Stdout)
			return nodeserver.Serve(ctx, options, os.Stdin, os.Stdout)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Root, "root", "", "the `folder` that calls work in")
	flags.Var(choice(&options.Confinement, anyConfinement, governance.Hardened, governance.Baseline), "confinement",
		"auto uses the sandbox where it works, hardened refuses all else, baseline does without")
	flags.StringArrayVar(&options.Read, "read", nil, "show a `path` in the sandbox")
	flags.StringArrayVar(&options.Write, "write", nil, "let programs in the sandbox change a `path`")
	flags.StringVar(&options.StateDir, "state-dir", "", "the `folder` for the sandbox's home and held changes (default: one named after the root)")
	_ = cmd.MarkFlagRequired("root")
	return cmd
}

func describeNode(s host.NodeStatus) (r rows) {
	yesOrNo := map[bool]string{true: "yes", false: "no"}
	r.add("available", fmt.Sprint(s.Available))
	if !s.Available {
		r.add("because", s.UnavailableReason)
	}
	if s.Root == "" {
		return r
	}
	r.add("root", s.Root)
	r.add("confinement required", string(s.Required))
	r.add("confinement applied", string(s.Applied))
	r.addLevels(s.Enforcement)
	r.add("terminals", yesOrNo[s.Terminals])
	r.add("guarded files", yesOrNo[s.Guards])
	r.add("access", "refused: a call gets no hosts, ports, paths or logins")
	r.add("undo", "no: changes there are not recorded")
	r.add("the node says", s.Notes...)
	return r
}

// containerPolicy returns a policy whose calls run in a container, once one has been
// started and probed. It is the sandbox's policy only if the probe passes in there.
func (c *cli) containerPolicy(path, image string) (text string, notes []string, err error) {
	dir := filepath.Dir(path)
	container, err := newContainer(dir, image)
	if err != nil {
		return "", nil, err
	}
	text, _ = starter.Write(dir, starter.Baseline, container)
	c.policy, err = config.Parse([]byte(text), path)
	if err != nil {
		return "", nil, err
	}
	var status host.Status
	err = c.withHost(nil, func(ctx context.Context, h *host.Host) error {
		status = h.Status(ctx)
		return nil
	})
	if err != nil {
		return "", nil, err
	}
	if !status.Available {
		return "", nil, errors.New("nothing was written: " + status.UnavailableReason)
	}
	kind, found := starter.Sandbox, "The probe finds hardened confinement in there."
	if status.Applied != governance.Hardened {
		kind = starter.Baseline
		found = "The probe finds baseline confinement in there, short on " + strings.Join(status.Enforcement.Shortfall(), ", ") +
			". It runs inside, so it does not count the container's own walls."
	}
	text, notes = starter.Write(dir, kind, container)
	return text, append(notes, found), nil
}

func newContainer(dir, image string) (*starter.Container, error) {
	if image == "" || strings.HasPrefix(image, "-") {
		return nil, errors.New("--container needs the name of an image, such as debian:12")
	}
	container := &starter.Container{Image: image}
	if runtime.GOOS == "linux" {
		container.Toolhost, _ = os.Executable()
	}
	for _, engine := range []string{"podman", "docker"} {
		if _, err := workspace.Search(config.HostPath(dir), engine); err == nil {
			container.Engine = engine
			return container, nil
		}
	}
	return nil, errors.New("--container needs podman or docker on PATH")
}

package nodeserver

// This file makes a node's own policy, from its options and what the host takes away.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hashicorp/go-hclog"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/internal/starter"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/sdk"
)

// errNoSandbox marks a failure after which a node may do without the sandbox.
var errNoSandbox = errors.New("the sandbox does not work there")

func (o Options) open(ctx context.Context, setup sdk.Setup) (*machine, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("a node must be Linux or macOS")
	}
	if info, err := os.Stat(o.Root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("its root, %s, is not a folder there", o.Root)
	}
	plain := config.New(o.Root)
	plain.StateDir, plain.Process.SearchPaths = o.StateDir, config.HostPath(o.Root)
	plain, err := plain.InForce()
	if err != nil {
		return nil, err
	}
	if o.Confinement == governance.Baseline {
		return start(ctx, plain)
	}
	m, noSandbox := o.openSandbox(ctx, plain, setup)
	if !errors.Is(noSandbox, errNoSandbox) || o.Confinement == governance.Hardened {
		return m, noSandbox
	}
	m, err = start(ctx, plain)
	if err != nil {
		return nil, errors.Join(noSandbox, err)
	}
	m.posture.Findings = []string{noSandbox.Error()}
	return m, nil
}

func (o Options) openSandbox(ctx context.Context, plain *config.Policy, setup sdk.Setup) (*machine, error) {
	// The file is there for a person on this machine, who answers held changes with it.
	file := filepath.Join(plain.StateDir, "node.hcl")
	text := starter.ForNode(plain.Process.Root, plain.StateDir, absolute(o.Read), absolute(o.Write))
	if err := errors.Join(os.MkdirAll(plain.StateDir, 0o700), statefile.Replace(file, []byte(text))); err != nil {
		return nil, fmt.Errorf("%w, since it has no state folder; name one with --state-dir: %w", errNoSandbox, err)
	}
	policy, err := config.Parse([]byte(text), file)
	if err != nil {
		return nil, err
	}
	policy, err = policy.InForce()
	if err != nil {
		return nil, err
	}
	if o.Confinement != governance.Hardened && (policy.Ceiling == nil || !policy.Ceiling.Confines) {
		policy.Process.RequiredConfinement, policy.Sandbox.HostNetwork = governance.Baseline, setup.Sandbox.HostNetwork
	}
	restrict(policy, setup)
	m, err := start(ctx, policy)
	if err != nil {
		return nil, err
	}
	quoted, _ := syntax.Quote(file, syntax.LangPOSIX)
	m.Recorder.Toolhost = "toolhost --config " + quoted
	if err := m.Recorder.First(ctx); err != nil {
		m.Close()
		return nil, fmt.Errorf("it cannot guard its files: %w", err)
	}
	return m, nil
}

func absolute(paths []string) (all []string) {
	for _, path := range paths {
		path, _ = filepath.Abs(path)
		all = append(all, path)
	}
	return all
}

// restrict adds to a policy what a host's setup takes away. It takes nothing that gives.
func restrict(policy *config.Policy, setup sdk.Setup) {
	host, box := config.New(setup.Root), &policy.Sandbox
	here := func(path string) string { return host.Rebase(path, policy.Process.Root) }
	for _, path := range setup.Sandbox.Hide {
		host.Sandbox.Hide = append(host.Sandbox.Hide, here(path))
	}
	for _, path := range setup.Sandbox.Protect {
		box.Protect = append(box.Protect, here(path))
	}
	for _, pattern := range setup.Sandbox.Patterns {
		if pattern.List == sdk.HideList || pattern.List == sdk.ProtectList {
			pattern.Folder = here(pattern.Folder)
			host.Sandbox.Patterns = append(host.Sandbox.Patterns, pattern)
		}
	}
	// What is shown below a hidden folder would win over it.
	for _, paths := range []*[]string{&box.Read, &box.Write, &policy.Process.SearchPaths} {
		*paths = slices.DeleteFunc(*paths, host.Sandbox.Hides)
	}
	// The node's own patterns come last, so that no exception of the host's lifts them.
	box.Hide, box.Patterns = append(box.Hide, host.Sandbox.Hide...), append(host.Sandbox.Patterns, box.Patterns...)
	box.Processes, box.OpenFiles = lower(box.Processes, setup.Sandbox.Processes), lower(box.OpenFiles, setup.Sandbox.OpenFiles)
	box.MemoryBytes, box.FileBytes = lower(box.MemoryBytes, setup.Sandbox.MemoryBytes), lower(box.FileBytes, setup.Sandbox.FileBytes)
	box.CPUTime = lower(box.CPUTime, setup.Sandbox.CPUTime)
	policy.Guards.Add = slices.Concat(setup.Guard, policy.Guards.Add)
}

// lower returns the lower of two limits, of which zero means none.
func lower[T ~int | ~int64](own, asked T) T {
	if asked <= 0 {
		return own
	}
	return min(cmp.Or(own, asked), asked)
}

// start starts a policy's backend, and probes it.
func start(ctx context.Context, policy *config.Policy) (*machine, error) {
	filter, err := mask.New(mask.Settings{})
	if err != nil {
		return nil, err
	}
	local, err := node.Local(policy, node.Options{Filter: filter, Logger: hclog.NewNullLogger()})
	if err != nil {
		return nil, err
	}
	posture := local.Confirm(ctx)
	switch {
	case policy.Process.Backend == config.LinuxSandbox && posture.Unavailable != "":
		err = fmt.Errorf("%w: %s", errNoSandbox, posture.Unavailable)
	case posture.Failure != nil:
		err = posture.Failure
	case posture.Unfit != "":
		err = errors.New(posture.Unfit)
	default:
		return &machine{local, posture}, nil
	}
	local.Close()
	return nil, err
}

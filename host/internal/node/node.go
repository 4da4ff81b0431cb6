// Package node is a place where programs run: its files, its programs'
// environment, its plugin processes, and what those enforce.
package node

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/internal/toolchain"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk"
)

const localShell = "local_shell"

var builtinRoles = map[string]reexec.Role{
	config.LocalSpawn: reexec.Local, localShell: reexec.Shell, config.LinuxSandbox: reexec.Sandbox,
}

// Options is what a node needs besides the policy.
type Options struct {
	// Binary and Plugins are as in host.Options.
	Binary  string
	Plugins map[string]string
	Filter  *mask.Filter
	Logger  hclog.Logger
	// Preview makes a node that starts no plugin, and takes its backend to be all
	// that the policy requires. Nothing may be run on it.
	Preview bool
}

// Node is safe for concurrent use.
type Node struct {
	// Name is empty for this machine. Any other node is the result of one Visit, and has a Disk unless it is a preview.
	Name string
	Disk *Disk

	Workspace   *workspace.Workspace
	Environment *environ.Environment
	// Versions puts the project's choice of programs on a call's PATH.
	Versions *toolchain.Chooser
	// Preview is as in Options.
	Preview bool
	// Recorder records and guards its files.
	Recorder *changes.Recorder
	// Binary can play every role of package reexec. It may be empty.
	Binary string

	policy *config.Policy
	// shell is the same pool as argv, unless the backend is local_spawn.
	argv, shell *launcher.Pool
	required    governance.Confinement
	ceiling     *config.Ceiling
	fromFile    bool
	madeFolders sync.Once

	// remotes is set for this machine. A visited node has its posture, and the policy as it is at home.
	remotes *remotes
	posture *Posture
	home    *config.Policy
}

// Local returns this machine as a node. It starts no process.
func Local(policy *config.Policy, options Options) (*Node, error) {
	options.Binary = cmp.Or(options.Binary, reexec.Self())
	if err := options.check(); err != nil {
		return nil, err
	}
	process, record := policy.Process, newRecord(policy)
	n := &Node{
		Workspace:   workspace.New(process.Root, process.SearchPaths, policy.Executables, append(policy.Files(), policy.StateDir)...),
		Versions:    toolchain.NewChooser(policy.Machine()),
		Preview:     options.Preview,
		Environment: environ.New(policy),
		Recorder:    changes.New(record.Setup),
		Binary:      options.Binary,
		argv:        newPool(policy, process.Backend, options),
		policy:      policy,
		remotes:     &remotes{options: options, pools: map[string]*launcher.Pool{}},
		required:    process.RequiredConfinement,
		ceiling:     policy.Ceiling,
		fromFile:    policy.IsOnDisk(),
	}
	if record.Guarded {
		record.applyTo(&n.argv.Backend.Setup, policy)
	}
	n.shell = n.argv
	if process.Backend == config.LocalSpawn {
		n.shell = newPool(policy, localShell, options)
	}
	return n, nil
}

func (o Options) check() error {
	for name := range o.Plugins {
		if _, ok := builtinRoles[name]; !ok {
			return fmt.Errorf("Options.Plugins: %q is not a built-in backend; name other plugins in the policy's backend blocks", name)
		}
	}
	for _, path := range o.binaries() {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the plugin path %q must be absolute: plugins are never searched for", path)
		}
	}
	return nil
}

func (o Options) binaries() []string {
	paths := slices.Sorted(maps.Values(o.Plugins))
	if o.Binary != "" {
		paths = append(paths, o.Binary)
	}
	return paths
}

func newPool(policy *config.Policy, name string, options Options) *launcher.Pool {
	backend := launcher.Backend{
		Name: name, Plugin: newPlugin(policy, name, options), SHA256: policy.Backends[name].SHA256,
		Setup:      newSetup(policy, name, options),
		Unconfined: name == config.LocalSpawn || name == localShell,
		Offline:    policy.Offline,
		Probe:      options.Binary, ProbeCache: filepath.Join(policy.StateDir, "probe.json"), PolicyDigest: policy.Digest(),
	}
	return &launcher.Pool{Backend: backend, Filter: options.Filter, Logger: options.Logger}
}

func newPlugin(policy *config.Policy, name string, options Options) sdk.Plugin {
	plugin := sdk.Plugin{Dir: policy.Process.Root, Env: []string{"PATH=" + environ.SearchPath(policy.Process.SearchPaths)}}
	if policy.File != "" {
		plugin.Dir = filepath.Dir(policy.File)
	}
	if own, ok := policy.Backends[name]; ok {
		plugin.Path, plugin.Args = own.Path, own.Args
		plugin.Env = []string{"PATH=" + pathInProject(policy, policy.Process.SearchPaths)}
		return plugin
	}
	plugin.Path = options.Plugins[name]
	if plugin.Path == "" {
		plugin.Path, plugin.Args = options.Binary, []string{builtinRoles[name].Argument()}
	}
	// A built-in backend mostly waits, and one thread wakes sooner than several.
	plugin.Env = append(plugin.Env, "GOMAXPROCS=1")
	return plugin
}

// Pool returns the plugin processes that serve a built-in tool.
func (n *Node) Pool(tool string) *launcher.Pool {
	if tool == governance.ToolShell {
		return n.shell
	}
	return n.argv
}

// Git returns a git that the host may run to look at the sandbox's repositories, or "".
func (n *Node) Git() string {
	if n.Preview || n.Binary == "" {
		return ""
	}
	return n.Recorder.Setup().Git
}

// LoginsDir returns a folder that no sandbox shows, for what one call is lent.
func (n *Node) LoginsDir() string { return filepath.Join(n.policy.StateDir, "logins") }

// Close ends the plugin processes, and releases the record.
func (n *Node) Close() {
	n.argv.Close()
	n.shell.Close()
	n.remotes.close()
	n.Recorder.Close()
}

package node

// This file reaches the nodes that a policy names.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// remoteBackend is the name of the backend of a node with a command.
	remoteBackend  = "remote"
	maxSearchPaths = 256
)

// remotes has a pool for each node that has been named.
type remotes struct {
	options Options
	mu      sync.Mutex // guards pools
	pools   map[string]*launcher.Pool
}

func (r *remotes) pool(policy *config.Policy, name string) *launcher.Pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pools[name] == nil {
		r.pools[name] = &launcher.Pool{Backend: newRemoteBackend(policy, name, r.options), Filter: r.options.Filter, Logger: r.options.Logger.Named(name)}
	}
	return r.pools[name]
}

func (r *remotes) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var closing sync.WaitGroup
	for _, pool := range r.pools {
		closing.Go(pool.Close)
	}
	closing.Wait()
}

func newRemoteBackend(policy *config.Policy, name string, options Options) launcher.Backend {
	block := policy.Nodes[name]
	backend := launcher.Backend{Name: cmp.Or(block.Backend, remoteBackend), Remote: true}
	backend.Plugin, backend.Setup = newPlugin(policy, block.Backend, options), newSetup(policy, backend.Name, options)
	backend.SHA256 = policy.Backends[block.Backend].SHA256
	if block.Backend == "" {
		backend.Plugin.Args = append([]string{reexec.Remote.Argument()}, block.Command...)
		backend.Plugin.Env = append(commandEnvironment(policy), "GOMAXPROCS=1")
		backend.Setup.Config = map[string]string{"start_timeout": block.Patience().String()}
	}
	backend.Plugin.Patience = block.Patience()

	// A node gets what the policy takes away. What it gives is this machine's.
	box := policy.Sandbox
	box.Read, box.Write = nil, nil
	box.Patterns = slices.DeleteFunc(slices.Clone(box.Patterns), func(p sdk.Pattern) bool { return p.List == sdk.ReadList || p.List == sdk.WriteList })
	backend.Setup.Sandbox, backend.Setup.Guard = sdk.Sandbox(box), policy.Guards.OneList()
	return backend
}

// commandEnvironment is the user's own, in which ssh finds its agent and docker its
// daemon. Its PATH has no folder in which a program could have been planted.
func commandEnvironment(policy *config.Policy) []string {
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		key, _, _ := strings.Cut(variable, "=")
		return key == environ.TokenVariable || key == "TOOLHOST_PLUGIN" || strings.HasPrefix(key, "PLUGIN_")
	})
	return append(own, "PATH="+pathInProject(policy, safeFolders(policy)))
}

// Visit connects to a node of the policy if need be, and returns it as it is now, for
// one plan. workdir and program are what that will ask about first. A preview starts
// nothing, and takes this machine's files for the node's.
func (n *Node) Visit(ctx context.Context, name, workdir, program string) (*Node, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("toolhost on Windows cannot judge a node's paths; run it under WSL")
	}
	if n.Preview {
		return n.Imagine(name, nil), nil
	}
	pool := n.remotes.pool(n.policy, name)
	visited, err := n.visit(ctx, pool, name, workdir, program)
	// A connection can be lost while it is idle. Nothing has run, so it is safe to make another.
	if _, lost := errors.AsType[*sdk.LostError](err); lost {
		return n.visit(ctx, pool, name, workdir, program)
	}
	return visited, err
}

func (n *Node) visit(ctx context.Context, pool *launcher.Pool, name, workdir, program string) (*Node, error) {
	process, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	posture := Posture{Posture: process.Posture, Confinement: process.Posture.Confirmed.Confinement()}
	pool.Release(process)
	machine := posture.Machine
	if !isPlain(machine.Root) || len(machine.SearchPaths) > maxSearchPaths || slices.ContainsFunc(machine.SearchPaths, isNoSearchPath) {
		return nil, errors.New("it broke the protocol: its root and its few search paths must be clean and absolute")
	}
	posture.Home, posture.Temp = "", ""
	workdir = cmp.Or(workdir, n.policy.Rebase(n.policy.Process.DefaultWorkdir, machine.Root))
	first := []string{machine.Root, From(machine.Root, workdir), n.policy.Shell.Executable, path.Dir(n.policy.Shell.Executable)}
	if path.IsAbs(program) {
		first = append(first, program, path.Dir(program))
	} else if program != "" && !strings.Contains(program, "/") {
		first = append(first, candidates(machine.SearchPaths, program)...)
	}
	disk := &Disk{ctx: ctx, pool: pool, known: map[string]sdk.File{}}
	disk.learn(first...)
	visited := n.onMachine(name, posture, disk)
	return visited, disk.Err
}

func isNoSearchPath(folder string) bool { return !isPlain(folder) || strings.Contains(folder, ":") }

// Imagine returns a node of a preview's policy. If another policy's visit has seen
// it, it has the files that were seen. Otherwise it has this machine's.
func (n *Node) Imagine(name string, seen *Node) *Node {
	if seen != nil && seen.Name == name {
		return n.onMachine(name, *seen.posture, seen.Disk)
	}
	assumed := Posture{Confinement: n.policy.RequiredOn(name)}
	assumed.TakesArgv, assumed.TakesCommand, assumed.Confirmed = true, true, launcher.NothingEnforced()
	assumed.Capabilities = []sdk.Capability{sdk.GivesTerminal}
	assumed.Machine = sdk.Machine{Root: n.policy.Process.Root, SearchPaths: n.policy.Process.SearchPaths}
	return n.onMachine(name, assumed, nil)
}

func (n *Node) onMachine(name string, posture Posture, disk *Disk) *Node {
	policy, pool := policyOn(n.policy, name, posture.Machine), n.remotes.pool(n.policy, name)
	if disk != nil {
		policy.Shell.Executable = disk.firstProgram(n.policy.ShellsOn(posture.Machine.Root, posture.Machine.SearchPaths))
	}
	on := &Node{
		Name: name, Disk: disk, Preview: n.Preview, Binary: n.Binary,
		Environment: environ.ForNode(policy, posture.Machine), Recorder: changes.New(changes.Setup{}),
		policy: policy, home: n.policy, posture: &posture, argv: pool, shell: pool,
		required: policy.Process.RequiredConfinement, ceiling: n.ceiling,
	}
	// The node's root may be the very folder that has the policy.
	var own []string
	for _, file := range append(n.policy.Files(), n.policy.StateDir) {
		own = append(own, n.policy.Rebase(file, posture.Machine.Root))
	}
	on.Workspace = on.WorkspaceFor(policy.Executables, own...)
	posture.Unfit = on.unfitElsewhere(posture)
	return on
}

// policyOn returns what the planner needs of a policy, as it holds on a node's machine.
func policyOn(home *config.Policy, name string, machine sdk.Machine) *config.Policy {
	policy, block := *home, home.Nodes[name]
	policy.Process.Node, policy.Process.Root, policy.Process.SearchPaths = name, machine.Root, machine.SearchPaths
	policy.Process.DefaultWorkdir = home.Rebase(home.Process.DefaultWorkdir, machine.Root)
	policy.Process.RequiredConfinement = home.RequiredOn(name)
	// Approvals and jobs are bound to the way to the node, as they are to a backend's.
	way := home.Backends[block.Backend]
	way.Args = slices.Concat(way.Args, block.Command)
	policy.Process.Backend = "node " + name
	policy.Backends = map[string]config.Backend{policy.Process.Backend: way}
	policy.Network, policy.Toolchains = config.Network{}, nil
	return &policy
}

// WorkspaceFor returns the files of a visited node under an allowlist.
func (n *Node) WorkspaceFor(entries []governance.Executable, own ...string) *workspace.Workspace {
	process := n.policy.Process
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if file := cmp.Or(entry.Path, entry.Label); path.IsAbs(file) {
			entries[i].Path = n.home.Rebase(file, process.Root)
		}
	}
	files := workspace.New(process.Root, process.SearchPaths, entries, own...)
	if n.Disk == nil {
		return files
	}
	return files.On(n.Disk)
}

// Policy returns the policy as it holds on the node.
func (n *Node) Policy() *config.Policy { return n.policy }

// unfitElsewhere says why a visited node cannot run programs as the policy requires, or "".
func (n *Node) unfitElsewhere(p Posture) string {
	if forbidden := n.ceiling.Forbids(p.Machine.Root); forbidden != "" {
		return forbidden
	}
	if n.ceiling != nil && n.ceiling.Broken != "" {
		return n.unfit(n.argv.Backend, p)
	}
	if n.Disk == nil {
		return ""
	}
	confines := p.Confirmed.Filesystem == governance.Enforced
	lacks := p.Lacks(n.argv.Backend.Setup)
	if len(n.policy.Guards.OneList()) > 0 && !slices.Contains(p.Capabilities, sdk.GuardsFiles) {
		lacks = append(lacks, sdk.GuardsFiles)
	}
	var reason string
	switch {
	case n.required == governance.Hardened && p.Confinement != governance.Hardened:
		reason = fmt.Sprintf("hardened confinement is required, but node %s falls short on %s", n.Name, strings.Join(p.Confirmed.Shortfall(), ", "))
		if n.ceiling == nil || !n.ceiling.Confines {
			reason += `; to do without there, a person can set required_confinement = "baseline" in its node block`
		}
	case !confines && n.home.Process.Backend == config.LinuxSandbox && n.home.Nodes[n.Name].RequiredConfinement == "":
		reason = fmt.Sprintf(`the policy runs programs in a sandbox, but node %s has none; to do without, set its required_confinement to "baseline"`, n.Name)
	case confines && len(lacks) > 0:
		return fmt.Sprintf("node %s would ignore part of the policy, since it lacks the capabilities %q", n.Name, lacks)
	default:
		return ""
	}
	if n.ceiling.ConfinesNodes() {
		reason += "; the machine's ceiling, " + n.ceiling.Files[0] + ", needs a sandbox"
	}
	return reason
}

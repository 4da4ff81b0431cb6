package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/sdk"
)

const localShell = "local_shell"

var builtinRoles = map[string]reexec.Role{
	config.LocalSpawn: reexec.Local, localShell: reexec.Shell, config.LinuxSandbox: reexec.Sandbox,
}

// backends are the pools that a host's calls go to.
type backends struct {
	// shell is argv itself, unless that is local_spawn.
	argv, shell *launcher.Pool
	// binary can play every role of package reexec. It may be empty.
	binary string
}

func (h *Host) newBackends(options Options, policyDigest string) (backends, error) {
	b := backends{binary: cmp.Or(options.Binary, reexec.Self())}
	for name := range options.Plugins {
		if _, ok := builtinRoles[name]; !ok {
			return b, fmt.Errorf("Options.Plugins: %q is not a built-in backend; name other plugins in the policy's backend blocks", name)
		}
	}
	binaries := slices.Sorted(maps.Values(options.Plugins))
	if b.binary != "" {
		binaries = append(binaries, b.binary)
	}
	for _, path := range binaries {
		if !filepath.IsAbs(path) {
			return b, fmt.Errorf("the plugin path %q must be absolute: plugins are never searched for", path)
		}
	}

	pool := func(name string) *launcher.Pool {
		backend := launcher.Backend{
			Name: name, Setup: newSetup(h.policy, name, b.binary, binaries),
			Unconfined: name == config.LocalSpawn || name == localShell,
			Probe:      b.binary, ProbeCache: filepath.Join(h.policy.StateDir, "probe.json"), PolicyDigest: policyDigest,
			Plugin: sdk.Plugin{Path: options.Plugins[name], Dir: h.policy.Process.Root, Env: []string{"PATH=" + environ.SearchPath(h.policy.Process.SearchPaths)}},
		}
		if own, ok := h.policy.Backends[name]; ok {
			backend.Plugin.Path, backend.Plugin.Args, backend.SHA256 = own.Path, own.Args, own.SHA256
		} else {
			if backend.Plugin.Path == "" {
				backend.Plugin.Path, backend.Plugin.Args = b.binary, []string{builtinRoles[name].Argument()}
			}
			// A built-in backend mostly waits, and one thread wakes sooner than several.
			backend.Plugin.Env = append(backend.Plugin.Env, "GOMAXPROCS=1")
		}
		if h.policy.File != "" {
			backend.Plugin.Dir = filepath.Dir(h.policy.File)
		}
		return &launcher.Pool{Backend: backend, Redactor: h.redactor, Logger: h.logger}
	}
	b.argv = pool(h.policy.Process.Backend)
	if b.shell = b.argv; h.policy.Process.Backend == config.LocalSpawn {
		b.shell = pool(localShell)
	}
	return b, nil
}

// newSetup adds to the policy's sandbox what every sandbox must show, protect and hide.
func newSetup(policy *config.Policy, name, probe string, binaries []string) sdk.Setup {
	box := policy.Sandbox
	protect := slices.Concat(box.Protect, binaries, []string{policy.File})
	for _, label := range slices.Sorted(maps.Keys(policy.Backends)) {
		protect = append(protect, policy.Backends[label].Path)
	}
	present := func(paths []string) []string {
		return slices.Compact(slices.DeleteFunc(paths, func(path string) bool { return path == "" }))
	}
	// Some accounts have "/" for a home, which is nobody's own.
	homes := slices.DeleteFunc(environ.UserHomes(), func(home string) bool { return filepath.Dir(home) == home })
	var patterns []sdk.Pattern
	for _, p := range box.Patterns {
		patterns = append(patterns, sdk.Pattern{List: sdk.PathList(p.List), Folder: p.Folder, Glob: p.Glob, Except: p.Except})
	}
	return sdk.Setup{
		Config: policy.Backends[name].Config, Root: policy.Process.Root,
		PrivateDir: filepath.Join(policy.StateDir, "backends", url.PathEscape(name)),
		Sandbox: sdk.Sandbox{
			Read:  present(slices.Concat(box.Read, policy.Process.SearchPaths, []string{probe, environ.MirrorFolder(policy)})),
			Write: box.Write, Protect: present(protect), Patterns: patterns,
			Hide:        present(slices.Concat(box.Hide, homes, []string{policy.StateDir})),
			HostNetwork: box.HostNetwork, Processes: box.Processes, MemoryBytes: box.MemoryBytes,
			CPUTime: box.CPUTime, FileBytes: box.FileBytes, OpenFiles: box.OpenFiles,
		},
	}
}

func (b backends) serving(tool string) *launcher.Pool {
	if tool == governance.ToolShell {
		return b.shell
	}
	return b.argv
}

func (b backends) close() {
	b.argv.Close()
	b.shell.Close()
}

// posture is what can be said of a backend at one moment.
type posture struct {
	launcher.Posture
	// failure says why it could not be started at all.
	failure error
	// lacks are the capabilities that the policy needs and the backend does not declare.
	lacks []sdk.Capability
}

// postureOf asks a backend, and has it probed, unless it is one of the local
// two, of which nothing is expected.
func postureOf(ctx context.Context, pool *launcher.Pool) posture {
	if pool.Backend.Unconfined {
		return posture{Posture: launcher.Posture{
			Description: sdk.Description{TakesArgv: true, TakesCommand: true}, Confirmed: launcher.NothingEnforced(),
		}}
	}
	return askBackend(ctx, pool)
}

func askBackend(ctx context.Context, pool *launcher.Pool) posture {
	found, err := pool.Posture(ctx)
	if err != nil {
		found.Confirmed = launcher.NothingEnforced()
		err = fmt.Errorf("backend %s: %w", pool.Backend.Name, err)
	}
	p := posture{Posture: found, failure: err}
	if err == nil && !pool.Backend.Unconfined {
		p.lacks = found.Lacks(pool.Backend.Setup)
	}
	return p
}

// unconfined says why the backend cannot give the required confinement, or "".
func (p posture) unconfined(backend string, required governance.Confinement) string {
	switch {
	case p.Unavailable != "":
		return fmt.Sprintf("backend %s cannot run anything here: %s", backend, p.Unavailable)
	case len(p.lacks) > 0:
		return fmt.Sprintf("backend %s would ignore part of the policy, since it lacks the capabilities %q; update the plugin, or do without that feature", backend, p.lacks)
	case required != governance.Hardened || p.Confirmed.Confinement() == governance.Hardened:
		return ""
	case p.failure != nil:
		return p.failure.Error()
	}
	reason := fmt.Sprintf("hardened confinement is required, but backend %s falls short on %s", backend, strings.Join(p.Confirmed.Shortfall(), ", "))
	return strings.Join(append([]string{reason}, p.Notes...), "; ")
}

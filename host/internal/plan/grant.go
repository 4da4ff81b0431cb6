package plan

// This file works out a call's access: what it asks for, and what the policy, its
// rule and earlier answers give it.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// maxAsked bounds each kind of access in one request.
const maxAsked = 64

// checkAccess refuses access that is malformed or too large.
func checkAccess(a governance.Access) *Refusal {
	if max(len(a.Hosts), len(a.Ports), len(a.Read), len(a.Write)) > maxAsked {
		return Invalid(fmt.Sprintf("a call may ask for at most %d hosts, and as many ports and paths", maxAsked))
	}
	for _, text := range slices.Concat(a.Hosts, a.Read, a.Write) {
		if text == "" || len(text) > maxPathBytes || strings.Contains(text, "\x00") {
			return Invalid(fmt.Sprintf("a host or path is empty, holds a NUL byte or is over %d bytes long", maxPathBytes))
		}
	}
	if slices.ContainsFunc(a.Ports, func(port int) bool { return port < 1 || port > governance.MaxPort }) {
		return Invalid(fmt.Sprintf("a port is a number from 1 to %d", governance.MaxPort))
	}
	return nil
}

// grant settles the access of a call that the rules let through, and returns the
// files that go with it. whole is the call's program, if it is nothing but that.
func (pl *Planner) grant(p *Plan, whole *governance.Use) (files sdk.Files, refusal *Refusal) {
	if pl.node.Name != "" {
		return files, pl.grantOnNode(p)
	}
	asked, refusal := pl.resolveAsked(p.Target.Access, p.Dir)
	if refusal != nil {
		return files, refusal
	}
	p.Target.Access = asked
	if pl.policy.Process.Backend == config.LocalSpawn {
		return files, nil
	}
	own, hasOwn := pl.ownAccess(whole)
	kept, err := pl.kept()
	if err != nil {
		return files, &Refusal{evidence.CodeApprovalFailed, "state_dir", "the access that was approved for always cannot be read: " + err.Error()}
	}
	free := own.With(pl.stillValid(kept))
	if !covers(free, asked) {
		p.ask(governance.GateAccess, "the call asks for access that the policy does not give: "+asked.Quoted(pl.filter.Redactor().Quote).String())
	}
	// A port can be published for one call at a time, so a kept one is not unless asked for.
	free.Ports = own.Ports
	p.Given = p.Given.With(free)

	all := free.With(asked)
	files = sdk.Files{Read: all.Read, Write: all.Write, FreshHome: hasOwn}
	for _, path := range all.Write {
		guarded, err := pl.node.Paths(sdk.Files{}).Guarded(path)
		if err != nil {
			return files, pl.refusePath(path, err)
		}
		files.Protect = append(files.Protect, guarded...)
	}
	return files, nil
}

// ask makes a call that would run unasked need approval, which no allowed command stands in for.
func (p *Plan) ask(gate, why string) {
	p.Verdict = p.Verdict.Hindered()
	if p.Verdict.Decision == governance.Allow {
		p.Verdict = p.Verdict.Then(governance.Step{Gate: gate, Decision: governance.Ask, Detail: why})
		p.Verdict.Rule = ""
	}
}

// resolveAsked returns what a request asks for beyond the sandbox block, in canonical form.
func (pl *Planner) resolveAsked(raw governance.Access, dir string) (asked governance.Access, refusal *Refusal) {
	if raw.IsZero() {
		return asked, nil
	}
	asked, refusal = pl.resolveNetwork(raw)
	if refusal != nil || pl.policy.Process.Backend == config.LocalSpawn {
		return asked, refusal
	}
	asked.Read, refusal = pl.resolvePaths(raw.Read, dir, false)
	if refusal != nil {
		return asked, refusal
	}
	asked.Write, refusal = pl.resolvePaths(raw.Write, dir, true)
	return asked.With(governance.Access{}), refusal
}

func (pl *Planner) resolveNetwork(raw governance.Access) (asked governance.Access, _ *Refusal) {
	policy, quote := pl.policy, pl.filter.Redactor().Quote
	allowed, _ := governance.ParseHosts(policy.Network.Hosts) // The policy is valid.
	denied, _ := governance.ParseHosts(policy.Network.DenyHosts)
	for _, entry := range raw.Hosts {
		host, err := governance.ParseHost(entry)
		switch {
		case err != nil:
			return asked, Invalid(fmt.Sprintf("the host %s: %v", quote(entry), err))
		case denied.DeniesAll(host):
			return asked, &Refusal{evidence.CodeAccessDenied, "sandbox.deny_hosts", "the host " + quote(entry) + " is denied, and no approval changes that"}
		case !allowed.AllowsAll(host):
			asked.Hosts = append(asked.Hosts, host.String())
		}
	}
	asked.Ports = raw.Ports
	switch {
	case policy.HasMachineNetwork():
		return governance.Access{}, nil
	case policy.Offline && !asked.IsZero():
		return asked, &Refusal{evidence.CodeAccessDenied, "sandbox.network", "the policy refuses all hosts and ports, and no approval changes that"}
	}
	asked.Ports = slices.DeleteFunc(slices.Clone(raw.Ports), func(port int) bool { return slices.Contains(policy.Network.Ports, port) })
	return asked, nil
}

func (pl *Planner) resolvePaths(list []string, dir string, write bool) (resolved []string, _ *Refusal) {
	if len(list) == 0 {
		return nil, nil
	}
	paths := pl.node.Paths(sdk.Files{})
	for _, path := range list {
		place, err := paths.Check(dir, path, write)
		if err != nil {
			return nil, pl.refusePath(path, err)
		}
		if !place.Given {
			resolved = append(resolved, place.Path)
		}
	}
	return resolved, nil
}

func (pl *Planner) refusePath(path string, cause error) *Refusal {
	detail := fmt.Sprintf("the path %s %v", pl.filter.Redactor().Quote(path), cause)
	if errors.Is(cause, node.ErrMissing) {
		return Invalid(detail)
	}
	return &Refusal{evidence.CodeAccessDenied, "sandbox", detail}
}

// ownAccess returns what the entry and rule of a whole call give it, and whether they list any.
func (pl *Planner) ownAccess(whole *governance.Use) (own governance.Access, listed bool) {
	if whole == nil || !pl.policy.Executables[whole.Entry].GivesAccess() {
		return own, false
	}
	verdict := pl.judge.Command(whole.Entry, whole.Dir, whole.Arguments)
	own = pl.policy.Executables[whole.Entry].AccessBy(verdict.Rule)
	return pl.withUsablePaths(own, func(_ string, place node.Place) bool { return !place.Redirected }), !own.IsZero()
}

// stillValid returns the kept access that today's policy and files allow.
func (pl *Planner) stillValid(kept governance.Access) governance.Access {
	if pl.policy.Offline || pl.policy.HasMachineNetwork() {
		kept.Hosts, kept.Ports = nil, nil
	}
	kept = pl.withUsablePaths(kept, func(path string, place node.Place) bool { return place.Path == path })
	// A path that can no longer be guarded must not keep every call from running.
	kept.Write = slices.DeleteFunc(kept.Write, func(path string) bool {
		_, err := pl.node.Paths(sdk.Files{}).Guarded(path)
		return err != nil
	})
	return kept
}

// withUsablePaths returns a with its paths resolved, less those that are missing,
// out of reach or given already, and those whose place accept turns down.
func (pl *Planner) withUsablePaths(a governance.Access, accept func(path string, place node.Place) bool) governance.Access {
	if len(a.Read)+len(a.Write) == 0 {
		return a
	}
	paths := pl.node.Paths(sdk.Files{})
	usable := func(list []string, write bool) (found []string) {
		for _, path := range list {
			place, err := paths.Check("", path, write)
			if err == nil && !place.Given && accept(path, place) {
				found = append(found, place.Path)
			}
		}
		return found
	}
	a.Read, a.Write = usable(a.Read, false), usable(a.Write, true)
	return a
}

// covers reports whether given has all of asked. Both are in canonical form.
func covers(given, asked governance.Access) bool {
	givenHosts, _ := governance.ParseHosts(given.Hosts)
	askedHosts, _ := governance.ParseHosts(asked.Hosts)
	within := func(folders []string) func(string) bool {
		return func(path string) bool {
			return slices.ContainsFunc(folders, func(folder string) bool { return workspace.Under(folder, path) })
		}
	}
	return all(askedHosts, givenHosts.AllowsAll) && all(asked.Ports, func(port int) bool { return slices.Contains(given.Ports, port) }) &&
		all(asked.Read, within(slices.Concat(given.Read, given.Write))) && all(asked.Write, within(given.Write))
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// checkCallFiles refuses files that the backend would ignore.
func checkCallFiles(files sdk.Files, backend node.Posture) *Refusal {
	if files.IsZero() || backend.Failure != nil || slices.Contains(backend.Capabilities, sdk.CallFiles) {
		return nil
	}
	return &Refusal{evidence.CodeConfinementUnavailable, "process.backend",
		fmt.Sprintf("the backend cannot give one call its own paths or home, since it lacks the capability %q", sdk.CallFiles)}
}

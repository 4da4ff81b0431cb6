package node

import (
	"context"
	"fmt"
	"runtime"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/sdk"
)

// Posture is what can be said of a backend at one moment.
type Posture struct {
	launcher.Posture
	// Confinement is the level that a call would run under.
	Confinement governance.Confinement
	// Unfit, if set, says why the backend cannot run programs as the policy requires.
	Unfit string
	// Failure says why it could not be started at all.
	Failure error
}

// Posture returns the posture of a tool's backend, for deciding a call. It does
// not start the two local backends, of which nothing is expected.
func (n *Node) Posture(ctx context.Context, tool string) Posture {
	if n.posture != nil {
		return *n.posture
	}
	pool := n.Pool(tool)
	if !pool.Backend.Unconfined && !n.Preview {
		return n.ask(ctx, pool)
	}
	assumed := Posture{Confinement: governance.Baseline}
	assumed.TakesArgv, assumed.TakesCommand, assumed.Confirmed = true, true, launcher.NothingEnforced()
	if runtime.GOOS != "windows" {
		assumed.Capabilities = []sdk.Capability{sdk.GivesTerminal}
	}
	if pool.Backend.Unconfined {
		assumed.Unfit = n.unfit(pool.Backend, assumed)
	} else {
		assumed.Confinement = n.required
		assumed.Capabilities = append(assumed.Capabilities, sdk.CallFiles, sdk.CarriesNetwork)
	}
	return assumed
}

// Confirm starts the policy's backend if need be, and returns its posture.
func (n *Node) Confirm(ctx context.Context) Posture { return n.ask(ctx, n.argv) }

func (n *Node) ask(ctx context.Context, pool *launcher.Pool) Posture {
	if !pool.Backend.Unconfined {
		n.madeFolders.Do(makeUserFolders)
	}
	found, err := pool.Posture(ctx)
	p := Posture{Posture: found}
	if err != nil {
		p.Confirmed = launcher.NothingEnforced()
		p.Failure = fmt.Errorf("backend %s: %w", pool.Backend.Name, err)
	}
	p.Confinement = p.Confirmed.Confinement()
	p.Unfit = n.unfit(pool.Backend, p)
	return p
}

// baselineAdvice is the one step by which a user does without the sandbox.
const baselineAdvice = "; to run programs unconfined on this machine, where all but looking around asks first, a person can run `toolhost trust --baseline`"

func (n *Node) unfit(backend launcher.Backend, p Posture) string {
	if n.ceiling != nil && n.ceiling.Broken != "" {
		return fmt.Sprintf("the machine's ceiling, %s, does not load, so nothing runs; `toolhost check` says why", n.ceiling.Files[0])
	}
	reason := n.shortfall(backend, p)
	switch {
	case reason == "":
	case n.ceiling != nil && n.ceiling.Confines:
		reason += "; the machine's ceiling, " + n.ceiling.Files[0] + ", needs a sandbox"
		if n.policy.Unconfined {
			reason += ", which a person can go back to with `toolhost trust --sandbox`"
		}
	case backend.Name == config.LinuxSandbox && n.fromFile && (p.Unavailable != "" || p.Failure != nil):
		reason += baselineAdvice
	}
	return reason
}

func (n *Node) shortfall(backend launcher.Backend, p Posture) string {
	var lacks []sdk.Capability
	if p.Failure == nil && !backend.Unconfined {
		lacks = p.Lacks(backend.Setup)
	}
	switch {
	case p.Unavailable != "":
		return fmt.Sprintf("backend %s cannot run anything here: %s", backend.Name, p.Unavailable)
	case len(lacks) > 0:
		return fmt.Sprintf("backend %s would ignore part of the policy, since it lacks the capabilities %q; update the plugin, or do without that feature", backend.Name, lacks)
	case n.required != governance.Hardened || p.Confinement == governance.Hardened:
		return ""
	case p.Failure != nil:
		return p.Failure.Error()
	}
	reason := fmt.Sprintf("hardened confinement is required, but backend %s falls short on %s", backend.Name, strings.Join(p.Confirmed.Shortfall(), ", "))
	return strings.Join(append([]string{reason}, p.Findings...), "; ")
}

package launcher

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/probe"
)

const cacheVersion = 1

// Posture is what a backend says of itself, and what the host confirmed.
type Posture struct {
	sdk.Description
	// Confirmed is the lesser of the backend's claim and the probe's finding.
	Confirmed governance.Enforcement
	// Findings say why a claim was not confirmed, and what this kernel leaves open.
	Findings []string
	// Probed is the probe's finding, or what is believed without one.
	Probed sdk.Enforcement
}

// finding is a probe's result, and a digest of all that it depends on.
type finding struct {
	Key         string          `json:"key"`
	Enforcement sdk.Enforcement `json:"enforcement"`
	Notes       []string        `json:"notes,omitempty"`
}

// unprobed is the most that a backend is believed without a probe. The host
// keeps the deadline itself, and kills what a stalled plugin leaves.
var unprobed = sdk.Enforcement{ProcessTreeCleanup: sdk.Partial, Timeout: sdk.Enforced}

// NothingEnforced is the enforcement of a backend that cannot run anything.
func NothingEnforced() governance.Enforcement { return report(sdk.Enforcement{}) }

func (p *Pool) assess(ctx context.Context, backend sdk.Backend, description sdk.Description, stamp string) Posture {
	posture := Posture{Description: description}
	claim, found := description.Enforcement, unprobed
	switch {
	case description.Unavailable != "":
		found = sdk.Enforcement{}
	case p.Backend.Unconfined || lesser(claim, unprobed) == claim:
	case p.Backend.Remote:
		found = description.Machine.Probed // The probe needs its targets on that machine.
	case p.Backend.Probe == "":
		posture.Findings = []string{"the host has no binary to probe it with: call builtin.Init first in main, or set host.Options.Binary"}
	default:
		found, posture.Findings = p.probe(ctx, backend, claim, stamp)
	}
	posture.Confirmed, posture.Probed = report(lesser(claim, found)), found
	return posture
}

func (p *Pool) probe(ctx context.Context, backend sdk.Backend, claim sdk.Enforcement, stamp string) (sdk.Enforcement, []string) {
	p.probing.Lock()
	defer p.probing.Unlock()
	// The boot ID changes with the kernel. Without one, a finding lasts for this host.
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %d %v %v", []string{
		string(boot), p.Backend.Plugin.Path, stamp, fileid.Stamp(p.Backend.Probe), p.Backend.PolicyDigest,
	}, os.Geteuid(), claim, p.Backend.Setup)))
	if p.found.Key != key && bootErr == nil {
		p.found, _ = statefile.Read[finding](p.Backend.ProbeCache, cacheVersion)
	}
	if p.found.Key == key {
		return p.found.Enforcement, p.found.Notes
	}

	result, err := probe.Run(ctx, backend, probe.Options{Binary: p.Backend.Probe, Setup: p.Backend.Setup})
	if err != nil {
		return unprobed, []string{"the probe failed: " + err.Error()}
	}
	// Only the probe's daemon shows what becomes of descendants.
	if result.Enforcement.DaemonEscape != sdk.Enforced {
		result.Enforcement.ProcessTreeCleanup = min(result.Enforcement.ProcessTreeCleanup, sdk.Partial)
	}
	// A shortfall is not kept, since its cause may pass.
	if lesser(claim, result.Enforcement) == claim && report(claim).Confinement() == governance.Hardened {
		p.found = finding{key, result.Enforcement, result.Notes}
		_ = statefile.Write(p.Backend.ProbeCache, cacheVersion, p.found)
	}
	return result.Enforcement, result.Notes
}

func lesser(a, b sdk.Enforcement) sdk.Enforcement {
	return sdk.Enforcement{
		Filesystem: min(a.Filesystem, b.Filesystem), Network: min(a.Network, b.Network),
		Resource: min(a.Resource, b.Resource), Syscall: min(a.Syscall, b.Syscall),
		Identity: min(a.Identity, b.Identity), DaemonEscape: min(a.DaemonEscape, b.DaemonEscape),
		ProcessTreeCleanup: min(a.ProcessTreeCleanup, b.ProcessTreeCleanup), Timeout: min(a.Timeout, b.Timeout),
	}
}

func report(e sdk.Enforcement) governance.Enforcement {
	level := map[sdk.Level]governance.Level{
		sdk.NotEnforced: governance.NotEnforced, sdk.Partial: governance.Partial, sdk.Enforced: governance.Enforced,
	}
	return governance.Enforcement{
		Filesystem: level[e.Filesystem], Network: level[e.Network], Resource: level[e.Resource],
		Syscall: level[e.Syscall], Identity: level[e.Identity], DaemonEscape: level[e.DaemonEscape],
		ProcessTreeCleanup: level[e.ProcessTreeCleanup], Timeout: level[e.Timeout],
	}
}

package sdktest

import (
	"context"
	"strings"

	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/probe"
)

// claimChecks returns a check for each level that a backend claims.
func claimChecks(claim sdk.Enforcement) (checks []check) {
	if claim.Timeout == sdk.Enforced {
		checks = append(checks, check{"timeout", func(s *session) {
			s.expectTimeout(actResist, "at its timeout, which is claimed as enforced, when the program ignored SIGTERM")
		}})
	}
	if claim.ProcessTreeCleanup >= sdk.Partial {
		checks = append(checks, check{"cleanup_children", func(s *session) { checkCleanup(s, child) }})
	}
	if claim.ProcessTreeCleanup == sdk.Enforced {
		checks = append(checks,
			check{"cleanup_daemons", func(s *session) { checkCleanup(s, daemon) }},
			check{"cleanup_killed_plugin", checkKilledPlugin})
	}
	if confinement(claim) != [len(dimensions)]sdk.Level{} {
		checks = append(checks, check{"confinement", func(s *session) { checkConfinement(s, claim) }})
	}
	return checks
}

func checkCleanup(s *session, kind string) {
	lock := s.newLock()
	s.start(s.spec(actLeave, lock, kind), nil).succeed(withProgram)
	s.expectGone(lock, "process_tree_cleanup is claimed, but a "+kind+" outlived the program that started it")

	lock = s.newLock()
	c := s.hold(s.spec(actStay, lock, kind), lock, nil)
	c.cancel()
	c.wait("when it was cancelled")
	s.expectGone(lock, "process_tree_cleanup is claimed, but a "+kind+" outlived a cancelled call")
}

func checkKilledPlugin(s *session) {
	p, lock := s.startBare(), s.newLock()
	p.hold(s.spec(actStay, lock, daemon), lock)
	s.must(p.Process.Kill())
	s.expectGone(lock, "process_tree_cleanup is claimed as enforced, but a daemon outlived a killed plugin")
}

var (
	dimensions = [...]string{"filesystem", "network", "resource", "syscall", "identity", "daemon_escape"}
	levelNames = map[sdk.Level]string{sdk.NotEnforced: "not_enforced", sdk.Partial: "partial", sdk.Enforced: "enforced"}
)

// confinement returns the levels in the order of dimensions.
func confinement(e sdk.Enforcement) [len(dimensions)]sdk.Level {
	return [...]sdk.Level{e.Filesystem, e.Network, e.Resource, e.Syscall, e.Identity, e.DaemonEscape}
}

func checkConfinement(s *session, claim sdk.Enforcement) {
	finding := s.probe()
	claimed, found := confinement(claim), confinement(finding.Enforcement)
	for i, name := range dimensions {
		if found[i] >= claimed[i] {
			continue
		}
		why := "it can confirm no more"
		for _, note := range finding.Notes {
			if rest, ok := strings.CutPrefix(note, name+": "); ok {
				why = rest
			}
		}
		s.Errorf("%s is claimed as %s, but the probe found it %s: %s", name, levelNames[claimed[i]], levelNames[found[i]], why)
	}
}

// probe returns the probe's finding. A backend that owns its files has run it itself.
func (s *session) probe() probe.Finding {
	if s.machine != nil {
		_, d := s.launch()
		return probe.Finding{Enforcement: d.Machine.Probed, Notes: d.Notes}
	}
	finding, err := probe.Run(s.Context(), phrasing{s.backend(), s}, probe.Options{Binary: s.program, Setup: s.setup})
	s.must(err)
	return finding
}

// phrasing lets the probe, which speaks argv, test a backend that takes only command text.
type phrasing struct {
	sdk.Backend
	s *session
}

func (p phrasing) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	return p.Backend.Run(ctx, p.s.phrase(spec), streams)
}

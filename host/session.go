package host

import (
	"context"
	"fmt"

	"github.com/toolhost/toolhost/host/internal/pipeline"
	"github.com/toolhost/toolhost/host/internal/plan"
)

const maxSessionNameBytes = 256

// Session is one user or conversation of a Host. Its jobs, stored output and
// approvals are its own, and the audit log names it. All sessions of a host share
// the project's files, the sandbox with its processes, and the policy's limits.
//
// A Session holds no resources, and is safe for concurrent use.
type Session struct {
	host *Host
	name string
}

// SessionFor returns the session with a name of your choosing, of 1 to 256 bytes.
// The same name means the same session in any host with this state folder and profile.
func (h *Host) SessionFor(name string) (*Session, error) {
	// An empty name is likely a user who was not looked up, and must not get the host's own session.
	if name == "" || len(name) > maxSessionNameBytes {
		return nil, fmt.Errorf("a session's name must have 1 to %d bytes, not %d", maxSessionNameBytes, len(name))
	}
	return &Session{h, name}, nil
}

func (s *Session) do(ctx context.Context, caller plan.Caller, request plan.Request) pipeline.Outcome {
	outcome, _ := s.serve(ctx, caller, func(*snapshot) plan.Request { return request })
	return outcome
}

// serve makes a call, and starts it over whenever the policy is replaced while it waits.
// It also returns the snapshot that served it, which may be closed by now.
func (s *Session) serve(ctx context.Context, caller plan.Caller, request func(*snapshot) plan.Request) (outcome pipeline.Outcome, by *snapshot) {
	caller.Session = s.name
	attempt := func() (pipeline.Outcome, *snapshot) {
		now, done := s.host.use()
		defer done()
		return now.pipeline.Do(ctx, caller, request(now), func() bool { return s.host.hasReplaced(now) }), now
	}
	for {
		if outcome, by = attempt(); !outcome.Again {
			return outcome, by
		}
	}
}

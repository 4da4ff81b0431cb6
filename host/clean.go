package host

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/scratch"
)

// Usage is how many bytes the parts of a state folder hold.
type Usage struct {
	// Temp is the sandbox's /tmp. Caches are in its home, and Home is the rest of that.
	Temp   int64 `json:"temp"`
	Caches int64 `json:"caches"`
	Home   int64 `json:"home"`
	// Changes is the record of changes, with its copy of the project.
	Changes int64 `json:"changes"`
	Audit   int64 `json:"audit"`
}

// Cleaning says what Clean frees beside the sandbox's /tmp and caches.
type Cleaning struct {
	// Home is all of the sandbox's home, with what programs have installed there.
	Home bool
	// Before forgets the operations that ended earlier, which can then not be undone.
	Before time.Time
}

func sandboxDir(policy *config.Policy) string {
	return filepath.Join(policy.StateDir, "backends", config.LinuxSandbox)
}

// Usage measures the state folder.
func (o Operator) Usage() Usage {
	s, done := o.session.host.use()
	defer done()
	sandbox := sandboxDir(s.policy)
	caches := scratch.Bytes(sandbox, scratch.Caches...)
	return Usage{
		Temp: scratch.Bytes(sandbox, scratch.Temp), Caches: caches, Home: max(scratch.Bytes(sandbox, scratch.Home)-caches, 0),
		Changes: scratch.Bytes(node.RecordDir(s.policy.StateDir), "."), Audit: scratch.Bytes(s.policy.StateDir, "audit"),
	}
}

// Clean frees room in the state folder, and never touches the audit log. It fails
// while a recorded call or job runs.
func (o Operator) Clean(ctx context.Context, what Cleaning) error {
	s, done := o.session.host.use()
	defer done()
	sandbox, folders := sandboxDir(s.policy), append([]string{scratch.Temp}, scratch.Caches...)
	if what.Home {
		folders = []string{scratch.Temp, scratch.Home}
	}
	err := s.node.Recorder.Clean(ctx, time.Since(what.Before), func() error { return scratch.Discard(sandbox, folders...) })
	return errors.Join(err, scratch.Delete(sandbox))
}

package host

// This file takes up changes to a host's policy.

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/host/internal/plan"
)

// settleTime is how long after a change a file could change again with the same times.
const settleTime = 50 * time.Millisecond

const (
	untrustedNote = "The policy has changed, and the new version is not trusted. The old one holds, less what the new one denies, until a person runs `toolhost trust`."
	brokenNote    = "The policy has changed, and the new version cannot be used, so the old one holds. A person can see why with `toolhost check`."
)

// A watch tells from the times of a policy's files whether it must be read again.
type watch struct {
	mu      sync.Mutex // guards all below, and is held during a reload
	inputs  []string
	stamp   string
	changed time.Time
	settled bool
}

func (w *watch) due() bool {
	var stamps []string
	for _, file := range w.inputs {
		stamps = append(stamps, fileid.Stamp(file))
	}
	if stamp := strings.Join(stamps, "\n"); stamp != w.stamp {
		w.stamp, w.changed, w.settled = stamp, time.Now(), false
		return true
	}
	if w.settled || time.Since(w.changed) < settleTime {
		return false
	}
	w.settled = true
	return true
}

// Revision returns a number that grows whenever the host takes up a changed policy,
// which it first does if one is ready. Without Options.Reload it is zero.
func (h *Host) Revision() int {
	h.reload()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.revision
}

// hasReplaced reports whether the policy in force has other settings than a snapshot's.
func (h *Host) hasReplaced(old *snapshot) bool {
	now, done := h.use()
	defer done()
	return now != old && now.policy.Digest() != old.policy.Digest()
}

func (h *Host) reload() {
	if h.watch == nil {
		return
	}
	h.watch.mu.Lock()
	defer h.watch.mu.Unlock()
	if !h.watch.due() {
		return
	}
	old := h.current // Only a reload changes it.
	policy, err := old.policy.Reload()
	if untrusted, ok := errors.AsType[*config.UntrustedError](err); ok {
		h.watch.inputs = untrusted.Policy.Inputs()
		old.pipeline.Planner.Supersede(h.preview(old, untrusted.Policy))
		return
	}
	if err == nil {
		err = h.takeUp(old, policy)
	}
	if err != nil {
		h.watch.settled = false // What it lacks may be a file that is not among the inputs.
		old.pipeline.Planner.Supersede(&plan.Newer{Note: brokenNote})
	}
}

// preview returns what the planner must know of a version that is not trusted.
func (h *Host) preview(old *snapshot, policy *config.Policy) *plan.Newer {
	policy.StateDir = old.policy.StateDir
	s, err := assemble(policy, h.options, true)
	if err != nil {
		return &plan.Newer{Note: brokenNote}
	}
	return &plan.Newer{Planner: s.pipeline.Planner, Note: untrustedNote}
}

// takeUp puts a policy in force, unless it is already.
func (h *Host) takeUp(old *snapshot, policy *config.Policy) error {
	policy, err := policy.InForce()
	if err != nil {
		return err
	}
	h.watch.inputs = policy.Inputs()
	if policy.Digest() == old.policy.Digest() && policy.SHA256() == old.policy.SHA256() {
		old.pipeline.Planner.Supersede(nil)
		return nil
	}
	s, err := openSnapshot(policy, h.options)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		s.close()
		return nil
	}
	// This is for the calls that are being planned just now.
	old.pipeline.Planner.Supersede(&plan.Newer{Planner: s.pipeline.Planner})
	h.current, h.retired = s, append(h.retired, old)
	h.revision++
	go h.retire(old)
	return nil
}

// retire closes a snapshot once its calls have ended.
func (h *Host) retire(old *snapshot) {
	old.users.Wait()
	old.close()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retired = slices.DeleteFunc(h.retired, func(s *snapshot) bool { return s == old })
}

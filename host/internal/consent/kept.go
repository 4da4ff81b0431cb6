package consent

// This file has the access that was approved for always. Each answer is an entry
// in a store of its own, under the ID of its question.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
)

var (
	errNoAccess = errors.New("only access can be approved for always, and this asks for none; approve it once, or for a while")
	errTwoSpans = errors.New("an answer holds either for a while or for always")
)

// Kept is the access that a user has approved for all later calls of one project.
type Kept struct {
	store store
	// key is a digest of the root, since projects can share a state folder.
	key string
}

// NewKept returns the kept access of a policy's project. It outlasts changes to the policy.
func NewKept(policy *config.Policy) Kept {
	return Kept{keptIn(policy.StateDir), fmt.Sprintf("%x", sha256.Sum256([]byte(policy.Process.Root)))}
}

// Access returns all of it, as it stands now.
func (k Kept) Access() (all governance.Access, err error) {
	entries, err := k.store.find(k.key)
	for _, e := range entries {
		all = all.With(e.Asked)
	}
	return all, err
}

// keep answers a question with always. The store of questions must be locked.
func (d *Desk) keep(question entry, by string) error {
	if question.Asked.IsZero() {
		return errNoAccess
	}
	kept := question
	kept.Key, kept.Held = d.kept.key, false
	kept.Record = approval.Record{Request: question.Kept, State: approval.Always}
	if err := d.record(audit.ApprovalGranted, kept, by); err != nil {
		return err
	}
	if err := d.kept.store.change(func() error { return d.kept.store.put(kept) }); err != nil {
		return err
	}
	if question.Gate == governance.GateAccess && !question.Held {
		return d.store.remove(question) // The call now runs unasked.
	}
	question.Record = approval.Record{Request: question.Kept, State: approval.Approved, Expires: time.Now().Add(d.timeout).UTC()}
	return d.store.put(question)
}

// get returns the entry with an ID, which may be kept access.
func (d *Desk) get(id string) (entry, error) {
	e, err := d.store.get(id)
	if errors.Is(err, errUnknown) {
		return d.kept.store.get(id)
	}
	return e, err
}

func keptIn(stateDir string) store { return store{filepath.Join(stateDir, "access")} }

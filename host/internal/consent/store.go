package consent

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/busy"
	"github.com/toolhost/toolhost/internal/statefile"
)

const (
	formatVersion = 1
	// maxEntries keeps a model from filling the disk with questions.
	maxEntries = 256
)

// errUnknown says that no approval has an ID.
var errUnknown = errors.New("no such approval: it may have been used, revoked or asked anew")

// entry is an approval with what it is bound to.
type entry struct {
	approval.Record
	// Kept is the request as it is audited, and stored once answered.
	Kept approval.Request `json:"kept"`
	// Key is a digest of the match target, the policy, the profile and any session.
	Key string `json:"key"`
	// Scope is what it covers as a standing grant. That does not depend on the whole policy.
	Scope scope `json:"scope,omitzero"`
	// Files is a digest of the files that the call named when it asked.
	Files string `json:"files"`
	// MaxTimeout is the time limit that the approver saw.
	MaxTimeout time.Duration `json:"max_timeout_ns"`
	// Asked is the request's Access, unquoted.
	Asked governance.Access `json:"asked,omitzero"`
	// Held says that a call waits on this entry, and no other may use it once.
	Held bool `json:"held"`
}

// expired reports whether the entry's time is up.
func (e entry) expired() bool { return !time.Now().Before(e.Expires) }

// newID returns an ID for a new approval.
func newID() string { return "ap_" + strings.ToLower(rand.Text()[:16]) }

// store is a folder with a file for each entry, where any host can answer or use it.
type store struct{ dir string }

func storeIn(stateDir string) store { return store{filepath.Join(stateDir, "approvals")} }

// IDs names the approvals in a state folder, in any state, without reading them.
func IDs(stateDir string) (ids []string) {
	for _, s := range []store{storeIn(stateDir), keptIn(stateDir)} {
		files, _ := os.ReadDir(s.dir)
		for _, file := range files {
			if parts := strings.Split(file.Name(), "."); len(parts) == 3 && parts[2] == "json" {
				ids = append(ids, parts[1])
			}
		}
	}
	return ids
}

// change runs change with the store locked against every other host. put and
// remove belong inside it.
func (s store) change(change func() error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.Wait(filepath.Join(s.dir, "lock"))
	if err != nil {
		return err
	}
	defer lock.Release()
	return change()
}

// get returns the entry with an ID.
func (s store) get(id string) (entry, error) {
	entries, err := s.read("", "."+id+".json")
	if err != nil {
		return entry{}, err
	}
	if len(entries) == 0 || entries[0].ID != id {
		return entry{}, errUnknown
	}
	return entries[0], nil
}

// find returns the entries with a key, or with an empty key all of them, the
// soonest to expire first.
func (s store) find(key string) ([]entry, error) { return s.read(key, ".json") }

func (s store) read(prefix, suffix string) (entries []entry, damage error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), prefix) || !strings.HasSuffix(file.Name(), suffix) {
			continue
		}
		e, err := statefile.Read[entry](filepath.Join(s.dir, file.Name()), formatVersion)
		if err == nil {
			entries = append(entries, e)
		} else if !errors.Is(err, fs.ErrNotExist) {
			damage = err
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.Expires.Compare(b.Expires) })
	return entries, damage
}

// makeRoom fails unless there is room for one more entry. Expired entries stay
// until the room is needed, so that a late call can be told what happened.
func (s store) makeRoom() error {
	if files, err := os.ReadDir(s.dir); err != nil || len(files) <= maxEntries {
		return err
	}
	entries, err := s.find("")
	open := len(entries)
	for _, e := range entries {
		if e.expired() && s.remove(e) == nil {
			open--
		}
	}
	if open >= maxEntries {
		return fmt.Errorf("%d approvals are open already", open)
	}
	return err
}

// put adds or replaces an entry.
func (s store) put(e entry) error { return statefile.Write(s.path(e), formatVersion, e) }

// remove deletes an entry for good: a crash must not bring back a used approval.
func (s store) remove(e entry) error {
	if err := busy.Retry(func() error { return os.Remove(s.path(e)) }); err != nil {
		return err
	}
	return statefile.SyncDir(s.dir)
}

// removeID removes the entry with an ID, if there is one.
func (s store) removeID(id string) error {
	e, err := s.get(id)
	if errors.Is(err, errUnknown) {
		return nil
	} else if err != nil {
		return err
	}
	return s.remove(e)
}

func (s store) path(e entry) string { return filepath.Join(s.dir, e.Key+"."+e.ID+".json") }

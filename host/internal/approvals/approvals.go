// Package approvals keeps pending approvals and standing grants in the state
// folder, where any host can answer or use them.
package approvals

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

// ErrUnknown says that no approval has an ID.
var ErrUnknown = errors.New("no such approval: it may have been used, revoked or asked anew")

// Entry is an approval with what it is bound to.
type Entry struct {
	approval.Record
	// Kept is the request as it is audited, and stored once answered: without
	// stdin, and with every secret masked whole.
	Kept approval.Request `json:"kept"`
	// Key is a digest of the match target, the policy and the profile.
	Key string `json:"key"`
	// Files is a digest of the files that the call named when it asked.
	Files string `json:"files"`
	// MaxTimeout is the time limit that the approver saw.
	MaxTimeout time.Duration `json:"max_timeout_ns"`
	// Held says that a call waits on this entry, and no other may use it once.
	Held bool `json:"held"`
}

// Expired reports whether the entry's time is up.
func (e Entry) Expired() bool { return !time.Now().Before(e.Expires) }

// NewID returns an ID for a new approval.
func NewID() string { return "ap_" + strings.ToLower(rand.Text()[:16]) }

// Store is a folder with a file for each entry.
type Store struct{ dir string }

// NewStore returns the store of a state folder.
func NewStore(stateDir string) Store { return Store{filepath.Join(stateDir, "approvals")} }

// Change runs change with the store locked against every other host. Put and
// Remove belong inside it.
func (s Store) Change(change func() error) error {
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

// Get returns the entry with an ID.
func (s Store) Get(id string) (Entry, error) {
	entries, err := s.read("", "."+id+".json")
	if err != nil {
		return Entry{}, err
	}
	if len(entries) == 0 || entries[0].ID != id {
		return Entry{}, ErrUnknown
	}
	return entries[0], nil
}

// Find returns the entries with a key, or with an empty key all of them, the
// soonest to expire first.
func (s Store) Find(key string) ([]Entry, error) { return s.read(key, ".json") }

func (s Store) read(prefix, suffix string) (entries []Entry, _ error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), prefix) || !strings.HasSuffix(file.Name(), suffix) {
			continue
		}
		entry, err := statefile.Read[Entry](filepath.Join(s.dir, file.Name()), formatVersion)
		if err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Expires.Compare(b.Expires) })
	return entries, nil
}

// MakeRoom fails unless there is room for one more entry. Expired entries stay
// until the room is needed, so that a late call can be told what happened.
func (s Store) MakeRoom() error {
	if files, err := os.ReadDir(s.dir); err != nil || len(files) <= maxEntries {
		return err
	}
	entries, err := s.Find("")
	open := len(entries)
	for _, entry := range entries {
		if entry.Expired() && s.Remove(entry) == nil {
			open--
		}
	}
	if open >= maxEntries {
		return fmt.Errorf("%d approvals are open already", open)
	}
	return err
}

// Put adds or replaces an entry.
func (s Store) Put(entry Entry) error { return statefile.Write(s.path(entry), formatVersion, entry) }

// Remove deletes an entry for good: a crash must not bring back a used approval.
func (s Store) Remove(entry Entry) error {
	if err := busy.Retry(func() error { return os.Remove(s.path(entry)) }); err != nil {
		return err
	}
	return statefile.SyncDir(s.dir)
}

func (s Store) path(entry Entry) string { return filepath.Join(s.dir, entry.Key+"."+entry.ID+".json") }

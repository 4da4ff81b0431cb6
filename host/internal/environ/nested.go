package environ

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/internal/workspace"
)

const (
	// maxNested bounds the repositories on record, since every call looks at the stamps of each.
	maxNested     = 32
	nestedVersion = 1
)

// nested has the repositories below the root that calls have named. Finding them
// all would take a search of the project at every call.
type nested struct {
	// dir has a record for each repository, and is shared by all processes.
	root, dir string

	mu sync.Mutex
	// noticed are not known to be on record yet.
	noticed []string
}

// Notice says where a call will work, so that Prepare covers the repositories
// there. It writes nothing.
func (e *Environment) Notice(paths []string) {
	if e.local {
		return
	}
	n := e.nested
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := map[string]bool{n.root: true}
	for _, dir := range paths {
		for ; !seen[dir] && workspace.Under(n.root, dir); dir = filepath.Dir(dir) {
			seen[dir] = true
			if exists(filepath.Join(dir, ".git")) && !slices.Contains(n.noticed, dir) {
				n.noticed = append(n.noticed, dir)
			}
		}
	}
}

// record stores the repositories noticed, and makes room by dropping others.
func (n *nested) record() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, top := range n.noticed {
		if exists(n.path(top)) {
			continue
		}
		if err := statefile.Write(n.path(top), nestedVersion, storedRepository{[]byte(top)}); err != nil {
			return err
		}
		others := slices.DeleteFunc(n.list(), func(other string) bool { return slices.Contains(n.noticed, other) })
		for _, other := range others[min(len(others), maxNested):] {
			_ = os.Remove(n.path(other)) // One that stays only costs time.
		}
	}
	n.noticed = nil
	return nil
}

// storedRepository keeps its path as bytes, since that need not be UTF-8.
type storedRepository struct {
	Top []byte `json:"top"`
}

func (n *nested) path(top string) string { return filepath.Join(n.dir, mirror.Name(top)+".json") }

// list returns the top folder of each repository on record.
func (n *nested) list() (tops []string) {
	entries, _ := os.ReadDir(n.dir)
	for _, entry := range entries {
		stored, err := statefile.Read[storedRepository](filepath.Join(n.dir, entry.Name()), nestedVersion)
		if err == nil {
			tops = append(tops, string(stored.Top))
		}
	}
	return tops
}

// Package mirror keeps copies of some of the user's files where a sandbox can
// read them, and renews the copies when the files change.
package mirror

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
)

// version is part of each mirror's name. Raise it when the same files would be
// copied differently.
const version = 5

// Mirror is one set of copies. It is safe for concurrent use, also by several processes.
type Mirror struct {
	dir, name string
	view      View
	fill      func(*Draft)

	mu sync.Mutex
	// last is what the copies were made from, when this process last looked.
	last stamps
}

// New returns a mirror in dir, and touches no file. fill adds the copies, and
// inputs are all that it depends on, other than the files that it watches.
// Processes share a mirror if they agree on view and inputs.
func New(dir string, view View, inputs []string, fill func(*Draft)) *Mirror {
	name := Name(fmt.Sprintf("%d %#v %q", version, view, inputs))
	return &Mirror{dir: dir, name: name, view: view, fill: fill}
}

// stamp is the state of one file. A path need not be UTF-8, so it is kept as bytes.
type stamp struct {
	Path  []byte `json:"path"`
	State string `json:"state"`
}

type stamps []stamp

func (all stamps) current() bool {
	for _, s := range all {
		if fileid.Stamp(string(s.Path)) != s.State {
			return false
		}
	}
	return len(all) > 0
}

// Shown returns the folder below dir that a sandbox must show, read-only.
func Shown(dir string) string { return filepath.Join(dir, "shown") }

// Name returns a file name that stands for parts.
func Name(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// Path returns where a program finds the copy of the given name.
func (m *Mirror) Path(name string) string { return filepath.Join(Shown(m.dir), m.name, name) }

// Refresh brings the copies up to date. If nothing has changed, it only looks at
// the stamps of the watched files.
func (m *Mirror) Refresh() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.current() || m.reload() {
		return nil
	}
	if err := os.MkdirAll(Shown(m.dir), 0o700); err != nil {
		return err
	}
	lock, err := filelock.Wait(filepath.Join(m.dir, "lock"))
	if err != nil {
		return err
	}
	defer lock.Release()
	if m.reload() {
		return nil
	}

	// Copies that are left half made must never pass for current.
	m.last = nil
	if err := os.RemoveAll(m.stampsPath()); err != nil {
		return err
	}
	draft := &Draft{View: m.view.Resolved(), private: m.dir, dir: m.Path(""), files: map[string]file{}}
	m.fill(draft)
	if err := draft.publish(); err != nil {
		return err
	}
	// If the copies are deleted, they are made again.
	draft.stamps = append(draft.stamps, stamp{[]byte(draft.dir), fileid.Stamp(draft.dir)})
	m.last = draft.stamps
	return statefile.Write(m.stampsPath(), version, m.last)
}

func (m *Mirror) stampsPath() string { return filepath.Join(m.dir, m.name+".json") }

// reload takes up the stamps that any process has stored, and reports whether
// they are current.
func (m *Mirror) reload() bool {
	stored, err := statefile.Read[stamps](m.stampsPath(), version)
	if err != nil || !stored.current() {
		return false
	}
	m.last = stored
	return true
}

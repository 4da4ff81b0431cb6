// Package trust stores what a user has decided about policy files: which
// versions may be obeyed, and where the last one obeyed kept its state.
//
// The records lie in the user's own folder, which every sandbox hides. They are
// keyed by a file's absolute path, so trusting a policy says nothing of a copy
// elsewhere.
package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/internal/statefile"
	"github.com/toolhost/toolhost/internal/userdir"
)

const formatVersion = 1

// Versions are the trusted versions of one policy file.
type Versions struct {
	File string `json:"file"`
	// SHA256 has the digest of each version, oldest first.
	SHA256 []string `json:"sha256"`
	// Text is that of the latest, to show what has changed since.
	Text string `json:"text"`
}

// Location is where a policy that was obeyed had its root and its state.
type Location struct {
	File     string `json:"file"`
	Root     string `json:"root"`
	StateDir string `json:"state_dir"`
}

// Guard says which record of changes guards a policy's file, and the digest of the
// version that was last found to be no sandboxed program's work.
type Guard struct {
	File   string `json:"file"`
	SHA256 string `json:"sha256"`
	Dir    string `json:"dir"`
}

// Choices are what a user has decided for a policy on this machine alone.
type Choices struct {
	File string `json:"file"`
	// Baseline says that its programs run without the sandbox that it asks for.
	Baseline bool `json:"baseline,omitempty"`
	// Links are the paths outside the root that the project's links may be followed to.
	Links []string `json:"links,omitempty"`
}

// LoadChoices returns the zero Choices if none were made for file.
func LoadChoices(file string) (Choices, error) { return load[Choices](file, "choices") }

// SaveChoices records c.
func SaveChoices(c Choices) error { return save(c.File, "choices", c) }

// Records returns where the user's decisions on a policy's file are kept.
func Records(file string) (paths []string) {
	for _, kind := range []string{"trusted", "choices"} {
		if path, err := recordPath(file, kind); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// LoadGuard returns the zero Guard if file has never been guarded.
func LoadGuard(file string) (Guard, error) { return load[Guard](file, "guarded") }

// SaveGuard records g.
func SaveGuard(g Guard) error { return save(g.File, "guarded", g) }

// LoadVersions returns the trusted versions of file, which may be none.
func LoadVersions(file string) (Versions, error) { return load[Versions](file, "trusted") }

// SaveVersions replaces the trusted versions of v.File.
func SaveVersions(v Versions) error { return save(v.File, "trusted", v) }

// LoadLocation returns the zero Location if no version of file has been obeyed.
func LoadLocation(file string) (Location, error) { return load[Location](file, "obeyed") }

// Locations returns those of all the policies that have been obeyed.
func Locations() (all []Location) {
	dir, err := userdir.Trust()
	if err != nil {
		return nil
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), ".obeyed.json") {
			continue
		}
		if l, err := statefile.Read[Location](filepath.Join(dir, file.Name()), formatVersion); err == nil {
			all = append(all, l)
		}
	}
	return all
}

// SaveLocation records l, and writes nothing if it is recorded already.
func SaveLocation(l Location) error {
	if stored, _ := LoadLocation(l.File); stored == l {
		return nil
	}
	return save(l.File, "obeyed", l)
}

func load[T Versions | Location | Guard | Choices](file, kind string) (T, error) {
	var none T
	path, err := recordPath(file, kind)
	if err != nil {
		return none, err
	}
	record, err := statefile.Read[T](path, formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	return record, err
}

func save[T Versions | Location | Guard | Choices](file, kind string, record T) error {
	path, err := recordPath(file, kind)
	if err != nil {
		return err
	}
	return statefile.Write(path, formatVersion, record)
}

func recordPath(file, kind string) (string, error) {
	dir, err := userdir.Trust()
	if err != nil {
		return "", fmt.Errorf("there is no folder for trust records (%w); set XDG_STATE_HOME", err)
	}
	digest := sha256.Sum256([]byte(file))
	return filepath.Join(dir, fmt.Sprintf("%x.%s.json", digest[:16], kind)), nil
}

// Package dotenv finds the secrets in a project's .env files.
//
// Confined programs write these files, so all that is read and kept has a bound.
package dotenv

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/toolhost/toolhost/redaction"
)

const (
	maxFiles          = 256
	maxFileBytes      = 256 << 10
	maxValueBytes     = 16 << 10
	maxSecretsPerFile = 200
	maxSecrets        = 500       // in a set
	maxSecretBytes    = 128 << 10 // in a set

	// A tree of no more folders than this is checked whole on every call.
	smallFolders = 24
	// A scan that takes less is not worth storing.
	cheapScan = time.Millisecond
)

// Finder follows the .env files under one folder. It is safe for concurrent use.
type Finder struct {
	mu        sync.Mutex
	tree      tree
	indexPath string
	index     index
	small     bool

	files      map[string]envFile
	remembered secretSet // the first that were seen, which no later flood can push out
	secrets    []redaction.Secret
	version    int
}

type envFile struct {
	stamp
	secrets []redaction.Secret
}

// New returns a Finder for the project at root, which keeps an index of paths
// under stateDir unless that is empty. It does no I/O.
func New(root, stateDir string) *Finder {
	root = filepath.Clean(root)
	return &Finder{tree: tree{root, map[string]listing{}}, indexPath: indexPath(root, stateDir), files: map[string]envFile{}}
}

// Secrets returns the secrets that the files hold now or held at an earlier call.
// The version is 0 until there are any, and changes only when they do. The caller
// must not change the slice.
//
// Hints are absolute paths. A file among them, in them, or in a folder between them
// and the root is always seen. Elsewhere in a large tree, a new file is seen at the next scan.
func (f *Finder) Secrets(hints ...string) (secrets []redaction.Secret, version int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.index.Scanned.IsZero() {
		f.index = loadIndex(f.indexPath)
	}
	paths := f.tree.near(hints)
	scanning := f.small || f.index.due()
	if scanning {
		paths = append(paths, f.scan()...)
	}
	paths, changed := f.refresh(append(paths, f.index.Files...))
	grown := len(paths) != len(f.index.Files) || changed && !containsAll(f.index.Files, paths)
	f.index.Files = paths
	if !f.small && f.index.Cost >= cheapScan && (scanning || grown) {
		f.index.save(f.indexPath)
	}
	if changed {
		f.collect(paths)
	}
	return f.secrets, f.version
}

func containsAll(list, paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(list, path) })
}

func (f *Finder) scan() []string {
	start := time.Now()
	files, folders, entries := f.tree.scan()
	f.index.Scanned, f.index.Cost = time.Now(), time.Since(start)
	f.small = folders <= smallFolders && entries < quickEntries
	return files
}

// refresh reads those of the paths that have changed, and forgets all other files.
// It returns the paths that are files, each once.
func (f *Finder) refresh(paths []string) (present []string, changed bool) {
	files := make(map[string]envFile, len(f.files))
	for _, path := range paths {
		if _, seen := files[path]; seen || len(files) == maxFiles {
			continue
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		file := f.files[path]
		if !file.holds(info) {
			before := file.secrets
			file = envFile{stampOf(info), readSecrets(path, info)}
			changed = changed || !slices.Equal(before, file.secrets)
		}
		files[path] = file
		present = append(present, path)
	}
	f.files = files
	return present, changed
}

func readSecrets(path string, info fs.FileInfo) []redaction.Secret {
	file, err := open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() {
		return nil
	}
	// The kernel's own files, which can block or never end, have a size of 0.
	data, _ := io.ReadAll(io.LimitReader(file, min(info.Size(), maxFileBytes)))
	return SecretsIn(data)
}

// SecretsIn returns the secrets in the text of a .env file.
func SecretsIn(data []byte) []redaction.Secret {
	var set secretSet
	for _, secret := range redaction.FileSecrets(parse(data)) {
		if len(set.list) < maxSecretsPerFile {
			set.add(secret)
		}
	}
	return set.list
}

// collect brings the secrets and their version up to date.
func (f *Finder) collect(paths []string) {
	var extra secretSet // what the files hold now, and there is no room to remember
	for _, path := range slices.SortedFunc(slices.Values(paths), shortestFirst) {
		for _, secret := range f.files[path].secrets {
			if !f.remembered.add(secret) {
				extra.add(secret)
			}
		}
	}
	if secrets := slices.Concat(f.remembered.list, extra.list); !slices.Equal(secrets, f.secrets) {
		f.secrets = secrets
		f.version++
	}
}

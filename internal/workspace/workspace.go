// Package workspace answers a policy's questions about the file system: what
// lies under the root, and which allowlisted program a name means.
package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/paths"
)

// ErrNotListed says that a name means no entry of the allowlist.
var ErrNotListed = errors.New("not on the allowlist")

// ErrNotInstalled says that an entry's file is missing.
var ErrNotInstalled = errors.New("not installed")

var errNotOnPath = fmt.Errorf("%w: none of the search paths has it", ErrNotInstalled)

// Workspace is a root and an allowlist. It looks at the disk on every
// question, since files change between calls.
type Workspace struct {
	root        string
	searchPaths []string
	entries     []governance.Executable
	own         []string
	// byStem narrows down the entries that a name could mean.
	byStem map[string][]int
	// anyEntry is the entry for every other program, or -1.
	anyEntry int
	// path is the call's PATH, for the programs that the project may choose.
	path []string
	disk Disk
}

// New returns the workspace at root, which must be free of links. own are the
// host's own files and folders; an empty one is ignored.
func New(root string, searchPaths []string, entries []governance.Executable, own ...string) *Workspace {
	w := &Workspace{
		root: root, searchPaths: searchPaths, entries: entries, own: own,
		byStem: map[string][]int{}, anyEntry: -1, path: searchPaths, disk: localDisk{},
	}
	for i, entry := range entries {
		if entry.IsAny() {
			w.anyEntry = i
			continue
		}
		label, file := stem(entry.Label), stem(entry.Path)
		w.byStem[label] = append(w.byStem[label], i)
		if entry.Path != "" && file != label {
			w.byStem[file] = append(w.byStem[file], i)
		}
	}
	return w
}

// Along returns the workspace as a call sees it that has a PATH.
func (w *Workspace) Along(path []string) *Workspace {
	along := *w
	along.path = path
	return &along
}

// On returns the workspace on another machine's disk.
func (w *Workspace) On(disk Disk) *Workspace {
	other := *w
	other.disk = disk
	return &other
}

// stem is what all spellings of a program's name share, on any platform.
func stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ToLower(name)
}

// Within resolves path from dir, following links, and reports whether it lies
// under the root. The path need not exist.
func (w *Workspace) Within(dir, path string) (string, bool) {
	resolved, err := w.disk.Resolve(dir, path)
	return resolved, err == nil && Under(w.root, resolved)
}

// IsDir reports whether path is an existing folder.
func (w *Workspace) IsDir(path string) bool { return w.disk.IsDir(path) }

// Exists reports whether a folder has an entry at path, if only a dangling link.
func (w *Workspace) Exists(path string) bool { return w.disk.Exists(path) }

// IsOwn reports whether a resolved path is one of the host's own files, by any
// name, or lies in one of its folders.
func (w *Workspace) IsOwn(path string) bool {
	return slices.ContainsFunc(w.own, func(own string) bool {
		if own == "" {
			return false
		}
		resolved, err := w.disk.Resolve(w.root, own)
		return err != nil || Under(resolved, path) || w.disk.SameFile(path, own)
	})
}

// Workdir resolves dir from the root, and checks that it is a folder under it.
func (w *Workspace) Workdir(dir string) (string, error) {
	resolved, ok := w.Within(w.root, dir)
	if !ok {
		return "", errors.New("is outside the root")
	}
	if !w.IsDir(resolved) {
		return "", errors.New("is not an existing folder")
	}
	return resolved, nil
}

// Program finds the entry that a request's name means from dir. It returns the
// entry's index and its file. With ErrNotInstalled the index is still valid.
func (w *Workspace) Program(dir, name string) (index int, file string, err error) {
	index, file, err = w.listed(dir, name)
	if index >= 0 || w.anyEntry < 0 {
		return index, file, err
	}
	if isBare(name) {
		file, err = searchFrom(w.disk, dir, w.path, name)
		return w.anyEntry, file, err
	}
	if file, err = normalize(w.disk, dir, name); err == nil && !w.Exists(file) {
		err = ErrNotInstalled
	}
	return w.anyEntry, file, err
}

// listed is Program for the entries that name their program.
func (w *Workspace) listed(dir, name string) (index int, file string, err error) {
	if isBare(name) {
		for _, i := range w.byStem[stem(name)] {
			if entry := w.entries[i]; sameName(entry.Name(), name) {
				if file, err := w.File(entry); err != nil || name == entry.Name() || fitsKind(file, name) {
					return i, file, err
				}
			}
		}
		return -1, "", ErrNotListed
	}
	wanted, err := normalize(w.disk, dir, name)
	if err != nil {
		return -1, "", ErrNotListed
	}
	index = -1
	for _, i := range w.byStem[stem(wanted)] {
		entry, last := w.entries[i], filepath.Base(wanted)
		// Of two entries for one file, the one that bears its name decides.
		if found, err := w.File(entry); err == nil && samePath(found, wanted) && (index < 0 || sameName(entry.Name(), last)) {
			index, file = i, found
		}
	}
	if index < 0 {
		return -1, "", ErrNotListed
	}
	return index, file, nil
}

// Lookup finds the file that a shell in dir, with path as its PATH, runs for
// name, and the entry for that file. They are "" and -1 where there is none.
func (w *Workspace) Lookup(dir, name string, path []string) (entry int, file string) {
	var err error
	if isBare(name) {
		file, err = searchFrom(w.disk, dir, path, name)
	} else {
		file, err = normalize(w.disk, dir, name)
	}
	if err != nil {
		return w.anyEntry, ""
	}
	if entry, _, _ = w.Along(path).listed(dir, file); entry < 0 {
		entry = w.anyEntry
	}
	return entry, file
}

// searchFrom searches a PATH whose entries may be empty or relative to dir, or
// hold ".." after a link.
func searchFrom(disk Disk, dir string, path []string, name string) (string, error) {
	folders := slices.Clone(path)
	for i, folder := range path {
		if filepath.IsAbs(folder) && !strings.Contains(folder, "..") {
			continue
		}
		resolved, err := disk.Resolve(dir, folder)
		if err != nil {
			// What lies past a folder that cannot be resolved is not known to be what runs.
			if file, searchErr := search(disk, folders[:i], name); searchErr == nil {
				return file, nil
			}
			return "", err
		}
		folders[i] = resolved
	}
	return search(disk, folders, name)
}

// File returns the one file that entry allows.
func (w *Workspace) File(entry governance.Executable) (string, error) {
	path := cmp.Or(entry.Path, entry.Label)
	if isBare(path) && entry.ProjectChooses {
		return searchFrom(w.disk, w.root, w.path, path)
	}
	if isBare(path) {
		return search(w.disk, w.searchPaths, path)
	}
	file, err := normalize(w.disk, w.root, path)
	if err == nil {
		err = w.disk.Reach(file)
	}
	if err != nil {
		return file, fmt.Errorf("%w: %w", ErrNotInstalled, err)
	}
	return file, nil
}

// Search looks for a program with a bare name in dirs, which must be absolute.
func Search(dirs []string, name string) (string, error) { return search(localDisk{}, dirs, name) }

func search(disk Disk, dirs []string, name string) (string, error) {
	file, ok := disk.FindProgram(dirs, name)
	if !ok {
		return "", errNotOnPath
	}
	return normalize(disk, filepath.Dir(file), file)
}

// normalize resolves a path's folders and keeps its last name as written, so
// that two links to one multi-call binary stay two programs.
func normalize(disk Disk, dir, path string) (string, error) {
	folder, last := filepath.Split(path)
	if last == "" || last == "." || last == ".." {
		return "", fmt.Errorf("%s names a folder", path)
	}
	folder, err := disk.Resolve(dir, folder)
	if err != nil {
		return "", err
	}
	return programPath(folder, last)
}

// Under is paths.Under for absolute paths that need not be clean. It ignores case
// where the system does.
func Under(root, path string) bool {
	root, path = filepath.Clean(root), filepath.Clean(path)
	start := path[:min(len(root), len(path))]
	sameStart := start == root || differInCaseAlone(root, start) || runtime.GOOS == "windows" && strings.EqualFold(root, start)
	return sameStart && paths.Under(start, path)
}

// differInCaseAlone reports whether a and b are one file on macOS, whose
// file systems usually ignore case.
func differInCaseAlone(a, b string) bool {
	if runtime.GOOS != "darwin" || !strings.EqualFold(a, b) {
		return false
	}
	first, firstErr := os.Lstat(a)
	second, secondErr := os.Lstat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

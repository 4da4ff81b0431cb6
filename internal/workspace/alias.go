package workspace

// This file tells whether two names mean one program.

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

var (
	// dispatchers do what the name that they are called by says. Each link to one is a program of its own.
	dispatchers = strings.Fields(`aqua-proxy busybox ccache coreutils distcc kmod lvm mise proto-shim rtx rustup rustup-init
		sccache snap systemctl toybox volta-shim`)
	// withApplets are programs by any name, but for a few that make them another, as pkill does pgrep.
	withApplets = strings.Fields(`clang git pgrep sudo xz zstd`)
)

// Family is a program's name without its version: python3.12 is python.
func Family(path string) string {
	return strings.TrimRight(strings.ToLower(CommandName(path)), "0123456789.-")
}

// Aliases returns those of entries whose program is file, by whatever name. A bare
// name is looked up in the search paths.
func (w *Workspace) Aliases(file string, entries []int) (found []int) {
	if isBare(file) {
		file, _ = search(w.disk, w.searchPaths, file)
	}
	if file == "" || w.disk.Reach(file) != nil {
		return nil
	}
	target, _ := w.disk.Resolve(file, file)
	folders := append([]string{filepath.Dir(file), filepath.Dir(target)}, w.searchPaths...)
	isAlias := func(other string) bool { return w.disk.SameFile(file, other) && w.actAlike(file, target, other) }
	w.disk.Expect(func(yield func(string) bool) {
		for _, i := range entries {
			for _, folder := range folders {
				if !yield(placeIn(folder, w.entries[i])) {
					return
				}
			}
		}
	})
	for _, i := range entries {
		entry := w.entries[i]
		if isNamed(entry, target) || slices.ContainsFunc(w.placesOf(entry, folders), isAlias) {
			found = append(found, i)
		}
	}
	return found
}

// isNamed reports whether a link's target has an entry's name, and is that program under any other.
func isNamed(entry governance.Executable, target string) bool {
	name := CommandName(target)
	return !slices.Contains(dispatchers, Family(target)) && (name == CommandName(entry.Label) || name == CommandName(entry.Path))
}

// placeIn returns the path at which placesOf looks for an entry in one folder.
func placeIn(folder string, entry governance.Executable) string {
	path := cmp.Or(entry.Path, entry.Label)
	if !isBare(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// placesOf returns the files that an entry's name or path could mean.
func (w *Workspace) placesOf(entry governance.Executable, folders []string) (files []string) {
	path := cmp.Or(entry.Path, entry.Label)
	if !isBare(path) {
		return []string{path}
	}
	for _, folder := range folders {
		if file, ok := w.disk.FindProgram([]string{folder}, path); ok {
			files = append(files, file)
		}
	}
	return files
}

// actAlike reports whether two names of one file run the same program. target is
// where the first leads. Names that have nothing of the file's own are taken for applets.
func (w *Workspace) actAlike(file, target, other string) bool {
	otherTarget, _ := w.disk.Resolve(other, other)
	own := Family(target)
	switch {
	case Family(file) == Family(other) && !slices.Contains(dispatchers, own):
		return true
	case slices.Contains(dispatchers, own), own != Family(otherTarget):
		return false
	case slices.Contains(withApplets, own):
		return own == Family(other)
	}
	return strings.Contains(own, Family(other)) || strings.Contains(own, Family(file))
}

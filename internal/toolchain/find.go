package toolchain

// This file works out what a sandbox must show.

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/paths"
)

// Found is what the toolchains have on a machine.
type Found struct {
	// Read are the paths to show, and Variables lead programs to them.
	Read      []string
	Variables map[string]string
	// Launched has the programs that cannot run in a sandbox, by their launcher.
	Launched map[string][]string
}

// systemBins hold the distribution's own programs, which are too many to look through.
var systemBins = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}

type finder struct {
	Machine
	Found
	// shown has the paths in Read, free of links, and examined the folders of programs seen.
	shown                     []string
	examined                  map[string]bool
	parts, markers, launchers []string
}

// Find looks for the toolchains' folders, and for what the programs on the search paths need.
func (m Machine) Find() Found {
	f := &finder{Machine: m, Found: Found{Variables: map[string]string{}, Launched: map[string][]string{}}, examined: map[string]bool{}}
	for _, t := range m.Toolchains {
		f.parts, f.markers = append(f.parts, t.InstallParts...), append(f.markers, t.InstallMarkers...)
		f.launchers = append(f.launchers, t.Launchers...)
		f.showFolders(t)
	}
	for _, dir := range m.SearchPaths {
		f.showPrograms(dir)
	}
	slices.Sort(f.Read)
	return f.Found
}

func (f *finder) showFolders(t Toolchain) {
	var shown []string
	for _, pattern := range t.Read {
		folder, last := filepath.Split(f.expand(t, pattern))
		names := []string{last}
		// Only the last name is a pattern, whatever characters the user's home has.
		if strings.Contains(last, "*") {
			names, _ = fs.Glob(os.DirFS(folder), last)
		}
		for _, name := range names {
			if f.show(folder + name) {
				shown = append(shown, folder+name)
			}
		}
	}
	for _, name := range t.Pass {
		folder := f.variable(t, name)
		if slices.ContainsFunc(shown, func(path string) bool { return paths.Under(filepath.Clean(folder), path) }) {
			f.Variables[name] = folder
		}
	}
}

// show reports whether the sandbox will have a path.
func (f *finder) show(path string) bool {
	resolved, ok := f.resolve(path)
	switch {
	case !ok:
		return false
	case f.isShown(path) && f.isShown(resolved):
		return true
	case !f.isNarrow(resolved):
		return false
	}
	// The sandbox makes the links on the way too.
	f.Read = append(slices.DeleteFunc(f.Read, func(other string) bool { return paths.Under(path, other) && path == resolved }), path)
	f.shown = append(f.shown, resolved)
	return true
}

func (f *finder) isShown(path string) bool {
	return inAny(f.System, path) || inAny(f.shown, path) || inAny(f.Read, path)
}

// showPrograms shows what the programs in a search path need, and what its links lead to.
func (f *finder) showPrograms(dir string) {
	if slices.Contains(systemBins, dir) {
		return
	}
	dir, ok := f.resolve(dir)
	if !ok || f.showInstall(dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			f.showTarget(dir, entry.Name())
		}
	}
}

func (f *finder) showTarget(dir, name string) {
	next, _ := os.Readlink(filepath.Join(dir, name))
	if launcher := filepath.Base(next); slices.Contains(f.launchers, launcher) {
		f.Launched[launcher] = append(f.Launched[launcher], name)
		return
	}
	if !filepath.IsAbs(next) {
		next = filepath.Join(dir, next)
	}
	if filepath.Dir(next) == dir || f.isShown(next) {
		return
	}
	if target, ok := f.resolve(next); ok {
		f.showInstall(filepath.Dir(next))
		f.showInstall(filepath.Dir(target))
		f.show(next)
	}
}

// showInstall shows what the programs in a folder named bin need of the one above it.
// The rest could be anything, as in ~/.local. It reports whether it showed all.
func (f *finder) showInstall(bin string) (whole bool) {
	prefix := filepath.Dir(bin)
	if base := filepath.Base(bin); (base != "bin" && base != "sbin") || f.examined[bin] || inAny(f.System, bin) || paths.Under(prefix, f.Home) {
		return false
	}
	f.examined[bin] = true
	entries, _ := os.ReadDir(prefix)
	has := func(part string) bool {
		first, _, _ := strings.Cut(part, "/")
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == first }) && exists(filepath.Join(prefix, part))
	}
	if slices.ContainsFunc(f.markers, has) && f.show(prefix) {
		return true
	}
	for _, part := range f.parts {
		if has(part) && !slices.Contains(f.SearchPaths, filepath.Join(prefix, part)) {
			f.show(filepath.Join(prefix, part))
		}
	}
	return false
}

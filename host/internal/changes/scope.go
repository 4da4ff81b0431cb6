package changes

// This file decides how much of each folder is recorded.

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/gitignore"
)

const (
	// crowdedNames is how many names make an ignored folder count as output.
	crowdedNames   = 1000
	maxIgnoreBytes = 1 << 20
)

var (
	// generatedFolders count as ignored, whatever git says.
	generatedFolders = []string{"node_modules", "__pycache__", ".venv", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".gradle"}
	// outputFolders hold build output, if they are ignored.
	outputFolders = []string{
		"target", "build", "dist", "out", "bin", "obj", "coverage", "_build", ".build", ".cache", ".next", ".nuxt",
		".svelte-kit", ".turbo", ".parcel-cache", ".terraform", "zig-cache", ".zig-cache", "zig-out",
	}
)

// scope is a tree.Scope. It reads git's files once each, so it serves one scan.
type scope struct {
	settings Settings
	names    *guard.Names
	skipped  []string

	mu      sync.Mutex // guards folders
	folders map[string]func() *folder
}

// folder is what a folder and those above it say of its content.
type folder struct {
	parent *folder
	path   string
	// ignored says that git ignores it or a folder above it, and gap how much of it
	// is recorded if git tracks none of it.
	ignored bool
	gap     tree.Gap
	// patterns are those of its .gitignore, and for a checkout those of its repository.
	patterns gitignore.List
	// index is nil unless it is a checkout.
	index func() gitfile.Index
}

func newScope(settings Settings, names *guard.Names) *scope {
	s := &scope{settings: settings, names: names, folders: map[string]func() *folder{}}
	// One top may lie in another.
	dirs := slices.Clone(settings.Skipped)
	for _, top := range settings.Disk {
		dirs = append(dirs, top.Dir)
	}
	for _, top := range settings.Disk {
		for _, dir := range dirs {
			if path := (tree.Disk{top}).PathOf(dir); tree.Parent(path) != "" {
				s.skipped = append(s.skipped, path)
			}
		}
	}
	return s
}

func (s *scope) Skips(path string) bool { return slices.Contains(s.skipped, path) }

func (s *scope) Guards(path string) bool {
	return tree.Within(path, guard.StandInLabel) || (s.settings.Guarded && s.names.Needs(path))
}

func (s *scope) Gap(path string) tree.Gap {
	top, _, _ := s.settings.Disk.Top(path)
	gap := tree.NoGap
	if top.Label == guard.StandInLabel {
		return gap
	}
	if !guard.IsGits(path) {
		gap = s.folder(path).gap
	}
	switch {
	case gap == tree.Dependencies && !s.tracks(path) && !s.names.LeadsTo(path):
		return gap
	case !s.settings.Record || top.GuardsOnly:
		return tree.Off
	case gap == tree.Dependencies:
		return tree.Output
	}
	return gap
}

func (s *scope) Tracks(path string) bool {
	top, _, _ := s.settings.Disk.Top(path)
	return s.settings.Record && !top.GuardsOnly && s.tracks(path)
}

func (s *scope) Ignores(path string) bool {
	return !guard.IsGits(path) && s.folder(tree.Parent(path)).ignores(path, false) && !s.tracks(path)
}

// tracks reports whether the nearest repository has a path, or anything below it.
func (s *scope) tracks(path string) bool {
	for f := s.folder(tree.Parent(path)); f != nil; f = f.parent {
		if f.index != nil {
			return f.index().Tracks(path[len(f.path)+1:])
		}
	}
	return false
}

func (f *folder) ignores(path string, isFolder bool) bool {
	if f.ignored {
		return true
	}
	for ; f != nil; f = f.parent {
		if ignored, matched := f.patterns.Match(path[len(f.path)+1:], isFolder); matched || f.index != nil {
			return ignored
		}
	}
	return false
}

func (s *scope) folder(path string) *folder {
	if path == "" {
		return nil
	}
	s.mu.Lock()
	get := s.folders[path]
	if get == nil {
		get = sync.OnceValue(func() *folder { return s.readFolder(path) })
		s.folders[path] = get
	}
	s.mu.Unlock()
	return get()
}

func (s *scope) readFolder(path string) *folder {
	above, name := tree.Split(path)
	f := &folder{parent: s.folder(above), path: path}
	if f.parent != nil && f.parent.gap != tree.NoGap {
		f.ignored, f.gap = true, f.parent.gap
		if guard.IsDependencies(name) {
			f.gap = tree.Dependencies
		}
		return f
	}
	ignoreFile := s.readGitFiles(f)
	if f.parent == nil {
		return f
	}
	// Virtual environments and caches ignore themselves.
	ignoresAll := slices.Contains(strings.Fields(ignoreFile), "*") && !strings.Contains(ignoreFile, "!")
	f.ignored = ignoresAll || slices.Contains(generatedFolders, name) || f.parent.ignores(path, true)
	switch {
	case !f.ignored:
	case guard.IsDependencies(name):
		f.gap = tree.Dependencies
	case slices.Contains(generatedFolders, name), slices.Contains(outputFolders, name):
		f.gap = tree.Output
	case !f.parent.ignored && s.settings.Record && s.settings.Disk.HasMoreThan(path, crowdedNames):
		f.gap = tree.Crowded
	}
	return f
}

// readGitFiles fills in a folder's patterns and index, and returns its .gitignore.
func (s *scope) readGitFiles(f *folder) string {
	disk := s.settings.Disk
	ignoreFile, exclude := string(disk.Read(f.path+"/.gitignore", maxIgnoreBytes)), ""
	if gitDir := disk.GitDir(f.path); gitDir != "" {
		exclude = string(disk.Read(gitDir+"/info/exclude", maxIgnoreBytes))
		f.index = sync.OnceValue(func() gitfile.Index {
			index, _ := gitfile.ParseIndex(disk.Read(gitDir+"/index", gitfile.MaxIndexBytes))
			return index
		})
	}
	f.patterns = append(gitignore.Parse(exclude), gitignore.Parse(ignoreFile)...)
	return ignoreFile
}

// reconsider marks the folders with a gap that git's files now say more of.
func (s *scope) reconsider(t *tree.Tree, dirty *tree.Dirty) {
	var walk func(path string, n *tree.Node)
	walk = func(path string, n *tree.Node) {
		sparse := n.Gap != tree.NoGap && n.Gap != tree.Off
		if sparse && (n.Gap == tree.Unreadable || (!s.tracks(path) && s.Gap(path) == n.Gap)) {
			return
		}
		if sparse {
			dirty.Mark(path).Relist = true
		}
		for name, child := range n.Children {
			if child.Kind == tree.Folder && name != ".git" {
				walk(tree.Join(path, name), child)
			}
		}
	}
	if root := t.Child(tree.RootLabel); root != nil {
		walk(tree.RootLabel, root)
	}
}

// steersScope reports whether a file has a say in what is recorded.
func steersScope(path string) bool {
	_, name := tree.Split(path)
	return name == ".gitignore" || (guard.IsGits(path) && (name == "index" || name == "exclude"))
}

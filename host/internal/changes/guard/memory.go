package guard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

const (
	maxTips      = 2000
	maxMadeIn    = 10_000
	maxDisplaced = 1000
)

// Memory is what the guards must remember from one review to the next.
type Memory struct {
	// Repositories are by the path of their git folder.
	Repositories map[pathKey]*Repository `json:"repositories,omitempty"`
	// Displaced has digests of the standing versions that a program's harmless
	// change replaced. They may come back, as after git stash and git stash pop.
	Displaced []string `json:"displaced,omitempty"`
	// Remotes has digests of the addresses of remotes that a program removed.
	Remotes map[string]string `json:"remotes,omitempty"`

	// Changed says that the memory must be saved.
	Changed bool `json:"-"`
}

// pathKey is a path as the key of a map. JSON writes a key that is a string as it is,
// and would then read it as a tree.Path, which is escaped.
type pathKey struct{ tree.Path }

func keyOf(path string) pathKey { return pathKey{tree.Path(path)} }

// Repository tells the commits that no sandboxed program made. They are those
// that Tips lead to, less MadeInside.
type Repository struct {
	// Tips are what the refs named when they last changed with no program running.
	Tips       []string `json:"tips"`
	MadeInside []string `json:"made_inside,omitempty"`
	// Unsure says that MadeInside is not complete, so that Tips must stay as they are.
	Unsure bool `json:"unsure,omitempty"`
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

func (m *Memory) noteRemote(key, address string) {
	if m.Remotes == nil {
		m.Remotes = map[string]string{}
	}
	m.Remotes[key], m.Changed = address, true
}

func (m *Memory) noteDisplaced(version string) {
	if !slices.Contains(m.Displaced, version) {
		m.Displaced, m.Changed = lastOf(append(m.Displaced, version), maxDisplaced), true
	}
}

func lastOf(list []string, n int) []string { return list[max(len(list)-n, 0):] }

// RefOwners returns the git folders whose refs are among some paths.
func (f Files) RefOwners(paths []string) []string {
	owners := map[string]bool{}
	for _, path := range paths {
		folder, name := tree.Split(path)
		if i := strings.LastIndex(path, "/refs/"); i >= 0 {
			folder = path[:i]
		} else if name != "HEAD" && name != "packed-refs" {
			continue
		}
		if strings.HasSuffix(tree.Parent(folder), "/worktrees") {
			folder = tree.Parent(tree.Parent(folder))
		}
		if IsGits(folder) && f.Tree.Find(folder+"/objects") != nil {
			owners[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(owners))
}

// NoteRefs takes in the refs of a repository, which have changed. inside says that
// a sandboxed program may have changed them.
func (m *Memory) NoteRefs(f Files, git gitfile.Reader, gitDir string, inside bool) {
	repository, tips := m.Repositories[keyOf(gitDir)], f.tips(gitDir)
	if repository == nil {
		if m.Repositories == nil {
			m.Repositories = map[pathKey]*Repository{}
		}
		maps.DeleteFunc(m.Repositories, func(key pathKey, _ *Repository) bool { return f.Tree.Find(string(key.Path)) == nil })
		repository = new(Repository)
		m.Repositories[keyOf(gitDir)] = repository
	}
	m.Changed = true
	if !inside {
		if !repository.Unsure {
			repository.Tips = tips
		}
		return
	}
	known := setOf(repository.Tips, repository.MadeInside)
	tips = slices.DeleteFunc(tips, func(tip string) bool { return known[tip] })
	if len(tips) == 0 {
		return
	}
	made, err := git.NewCommits(f.Disk.Abs(gitDir), tips, repository.Tips, maxMadeIn)
	repository.Unsure = repository.Unsure || err != nil || len(made) == maxMadeIn
	made = slices.DeleteFunc(made, func(commit string) bool { return known[commit] })
	repository.MadeInside = lastOf(append(repository.MadeInside, made...), maxMadeIn)
}

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, item := range slices.Concat(lists...) {
		set[item] = true
	}
	return set
}

// heads returns the HEAD files of a repository and its worktrees.
func (f Files) heads(gitDir string) []string {
	files := []string{gitDir + "/HEAD"}
	if worktrees := f.Tree.Find(gitDir + "/worktrees"); worktrees != nil {
		for name := range worktrees.Children {
			files = append(files, gitDir+"/worktrees/"+name+"/HEAD")
		}
	}
	return files
}

// HeadsOn returns the HEAD files that name the branch whose file is at a path.
func (f Files) HeadsOn(path string) []string {
	gitDir, branch, ok := strings.Cut(path, "/refs/heads/")
	if !ok || !IsGits(gitDir) {
		return nil
	}
	return slices.DeleteFunc(f.heads(gitDir), func(head string) bool {
		text, _ := f.text(f.Tree.At(head))
		return strings.TrimSpace(text) != "ref: refs/heads/"+branch
	})
}

// tips returns the objects that a repository's refs name, the likeliest to be used first.
func (f Files) tips(gitDir string) (ids []string) {
	files := f.heads(gitDir)
	for path, n := range f.Tree.Find(gitDir + "/refs").All(gitDir + "/refs") {
		if n.Kind == tree.File {
			files = append(files, path)
		}
	}
	slices.Sort(files)
	seen := map[string]bool{}
	for _, file := range append(files, gitDir+"/packed-refs") {
		text, _ := f.text(f.Tree.At(file))
		for line := range strings.Lines(text) {
			id, _, _ := strings.Cut(strings.TrimSpace(line), " ")
			if gitfile.IsID(id) && !seen[id] && len(ids) < maxTips {
				seen[id] = true
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// head returns the commit that is checked out, or "".
func (f Files) head(own, common string) string {
	text, _ := f.text(f.Tree.At(own + "/HEAD"))
	ref, symbolic := strings.CutPrefix(strings.TrimSpace(text), "ref: ")
	if !symbolic {
		return ref
	}
	if loose, _ := f.text(f.Tree.At(common + "/" + ref)); loose != "" {
		return strings.TrimSpace(loose)
	}
	packed, _ := f.text(f.Tree.At(common + "/packed-refs"))
	before, _, found := strings.Cut(packed, " "+ref+"\n")
	if !found {
		return ""
	}
	return before[strings.LastIndexByte(before, '\n')+1:]
}

package guard

// This file tells apart the worktrees that share one git folder.

import (
	"os"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// lastingFiles are those of a worktree's own files that git removes only with the worktree.
var lastingFiles = []string{"HEAD", "index", "gitdir", "commondir", "config.worktree", "logs/HEAD"}

// Worktree is one checkout of a repository.
type Worktree struct {
	// Dir is the git folder with its HEAD and index, and Common the one with the refs
	// and objects. They are the same for the main worktree.
	Dir, Common string
	// Checkout is the absolute name of its working folder.
	Checkout string
}

// Owns reports whether a path is one of the worktree's own files, which it shares with no other.
func (w Worktree) Owns(path string) bool {
	name, ok := strings.CutPrefix(path, w.Dir+"/")
	if !ok || w.Dir != w.Common {
		return tree.Within(path, w.Dir)
	}
	first, _, _ := strings.Cut(name, "/")
	stem, _, _ := strings.Cut(first, ".")
	own := []string{"index", "sharedindex", "rebase-merge", "rebase-apply", "sequencer", "modules"}
	// Git writes the state of a worktree in capitals, as in MERGE_HEAD.
	return name == "logs/HEAD" || slices.Contains(own, stem) || stem == strings.ToUpper(stem)
}

// Keeps reports whether one of the worktree's own files outlasts git's commands there.
func (w Worktree) Keeps(path string) bool {
	return slices.Contains(lastingFiles, strings.TrimPrefix(path, w.Dir+"/")) || tree.Within(path, w.Dir+"/modules")
}

// Worktrees returns the working worktrees of a git folder: those in the root, and the others.
func (f Files) Worktrees(common string) (inside, outside []Worktree) {
	rootsDir, _ := f.gitDirOf(tree.RootLabel, f.Tree.At)
	for _, head := range f.heads(common) {
		w := Worktree{Dir: tree.Parent(head), Common: common}
		dotGit := f.Disk.Abs(common)
		if w.Dir != common {
			dotGit = f.pointedAt(w.Dir+"/gitdir", f.Tree.At(w.Dir+"/gitdir"), "")
		}
		w.Checkout = strings.TrimSuffix(dotGit, string(os.PathSeparator)+".git")
		text, _ := f.text(f.Tree.At(head))
		_, err := os.Lstat(dotGit)
		switch {
		case w.Dir == rootsDir || tree.Within(f.Disk.PathOf(dotGit), tree.RootLabel):
			inside = append(inside, w)
		case err == nil && (strings.HasPrefix(text, "ref: ") || gitfile.IsID(strings.TrimSpace(text))):
			outside = append(outside, w)
		}
	}
	return inside, outside
}

// servesOutsideWorktree reports whether a file that was removed is needed by a worktree
// that the sandbox does not show. Git there removes its locks and the state of a merge itself.
func (r *review) servesOutsideWorktree(file guardedFile) bool {
	if !strings.HasSuffix(tree.Parent(file.gitDir), "/worktrees") {
		return false
	}
	if !slices.Contains(lastingFiles, file.name) && isGitDir(file.gitDir, r.Tree.At) {
		return false
	}
	checkout := r.pointedAt(file.gitDir+"/gitdir", r.stood(file.gitDir+"/gitdir"), "")
	_, err := os.Lstat(checkout)
	return err == nil && r.Disk.PathOf(checkout) == ""
}

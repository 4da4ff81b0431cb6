package guard

// This file tells whether a change is only a checkout of the user's own history.

import (
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

const (
	// maxSearched is how many commits are searched for a version.
	maxSearched = 3000
	// maxTraced is how far back a version is followed, to see who wrote it.
	maxTraced = 200
)

// checkout is a file's place in the repository around it.
type checkout struct {
	review *review
	// folder has the .git, and file lies below it.
	folder, file string
	own, common  string
	tips         []string
	madeInside   map[string]bool
}

// checkoutsOf returns the repositories around a file, nearest first. For a
// submodule, that around it says which commit is meant.
func (r *review) checkoutsOf(file string) (found []checkout) {
	for folder := tree.Parent(file); folder != ""; folder = tree.Parent(folder) {
		own, common := r.gitDirOf(folder, r.Tree.At)
		if repository := r.memory.Repositories[keyOf(common)]; repository != nil && len(repository.Tips) > 0 {
			found = append(found, checkout{r, folder, file, own, common, repository.Tips, setOf(repository.MadeInside)})
		}
	}
	return found
}

// isCheckedOut reports whether a file's change is one that a checkout could have
// made from commits that no sandboxed program made.
func (r *review) isCheckedOut(file string, change tree.Change) bool {
	return slices.ContainsFunc(r.checkoutsOf(file), func(c checkout) bool {
		if change.After.Kind == tree.File || change.After.Kind == tree.Link {
			return c.hasVersion(change.After)
		}
		head := r.head(c.own, c.common)
		entry, ok := c.entryIn(head)
		return ok && entry == gitfile.TreeEntry{} && c.cameFromOutside(head, entry) && c.hasVersion(change.Before)
	})
}

// IsCommitted reports whether a commit that no sandboxed program made has a version of a file.
func (j Judge) IsCommitted(file string, v tree.Version) bool {
	r := &review{Judge: j, memory: j.Memory(), opened: map[string]*gitfile.Objects{}}
	defer r.close()
	return slices.ContainsFunc(r.checkoutsOf(file), func(c checkout) bool { return c.hasVersion(v) })
}

// IndexOf returns the index of the nearest repository around a file, or "", and the file's name there.
func (f Files) IndexOf(file string) (index, name string) {
	for folder := tree.Parent(file); folder != "" && !IsGits(file); folder = tree.Parent(folder) {
		if own, _ := f.gitDirOf(folder, f.Tree.At); f.Tree.At(own+"/index").Kind == tree.File {
			return own + "/index", file[len(folder)+1:]
		}
	}
	return "", ""
}

// BlobIDs returns the names that git may have for a version, which are as long as sampleID.
func (f Files) BlobIDs(v tree.Version, sampleID string) []string {
	text, ok := f.text(v)
	if !ok {
		return nil
	}
	return idsOf(text, sampleID)
}

// idsOf returns git's names for a text as it is, and with its line ends converted.
func idsOf(text, sampleID string) (ids []string) {
	for _, content := range []string{text, strings.ReplaceAll(text, "\r\n", "\n")} {
		ids = append(ids, gitfile.ObjectID("blob", []byte(content), sampleID))
	}
	return ids
}

func (r *review) objects(gitDir, sampleID string) *gitfile.Objects {
	if _, tried := r.opened[gitDir]; !tried {
		r.opened[gitDir], _ = r.Git.Open(r.Disk.Abs(gitDir), sampleID)
	}
	return r.opened[gitDir]
}

// commit returns the zero Commit for one that cannot be read.
func (c checkout) commit(id string) gitfile.Commit {
	objects := c.review.objects(c.common, c.tips[0])
	if objects == nil {
		return gitfile.Commit{}
	}
	commit, _ := objects.Commit(id)
	return commit
}

// hasVersion searches the history for a version of the file, from the newest on.
func (c checkout) hasVersion(v tree.Version) bool {
	mode := gitfile.ModeFile
	if v.Kind == tree.Link {
		mode = gitfile.ModeLink
	} else if v.Mode&0o100 != 0 {
		mode = gitfile.ModeExecutable
	}
	var wanted []gitfile.TreeEntry
	for _, id := range c.review.BlobIDs(v, c.tips[0]) {
		wanted = append(wanted, gitfile.TreeEntry{Mode: mode, ID: id})
	}
	queue, queued := slices.Clone(c.tips), setOf(c.tips)
	for i := 0; i < len(queue) && i < maxSearched && wanted != nil; i++ {
		if entry, ok := c.entryIn(queue[i]); ok && slices.Contains(wanted, entry) && c.cameFromOutside(queue[i], entry) {
			return true
		}
		commit := c.commit(queue[i])
		for _, parent := range commit.Parents {
			if !queued[parent] {
				queued[parent] = true
				queue = append(queue, parent)
			}
		}
	}
	return false
}

// cameFromOutside reports whether the commit that first gave the file its entry in
// a commit was made outside the sandbox.
func (c checkout) cameFromOutside(id string, entry gitfile.TreeEntry) bool {
	if len(c.madeInside) == 0 {
		return true
	}
	for range maxTraced {
		commit := c.commit(id)
		i := slices.IndexFunc(commit.Parents, func(parent string) bool {
			inherited, ok := c.entryIn(parent)
			return ok && inherited == entry
		})
		if i < 0 {
			break
		}
		id = commit.Parents[i]
	}
	return !c.madeInside[id]
}

// entryIn looks the file up in a commit, through any submodules. It returns false
// if an object on the way cannot be read.
func (c checkout) entryIn(id string) (entry gitfile.TreeEntry, ok bool) {
	gitDir, folder := c.common, c.folder
	entry = gitfile.TreeEntry{Mode: gitfile.ModeSubmodule, ID: id}
	for name := range strings.SplitSeq(strings.TrimPrefix(c.file, c.folder+"/"), "/") {
		if entry.Mode == gitfile.ModeSubmodule && folder != c.folder {
			_, gitDir = c.review.gitDirOf(folder, c.review.Tree.At)
		}
		if gitDir == "" || c.review.objects(gitDir, c.tips[0]) == nil {
			return entry, false
		}
		objects := c.review.objects(gitDir, c.tips[0])
		switch entry.Mode {
		case gitfile.ModeSubmodule:
			commit, _ := objects.Commit(entry.ID)
			entry, ok = objects.Entry(commit.Tree, name)
		case gitfile.ModeFolder:
			entry, ok = objects.Entry(entry.ID, name)
		default:
			return gitfile.TreeEntry{}, true
		}
		if !ok {
			return entry, false
		}
		folder = tree.Join(folder, name)
	}
	return entry, true
}

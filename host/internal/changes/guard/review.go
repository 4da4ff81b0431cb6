package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// StandInLabel is the label of the top that holds the stand-ins: copies of some of
// a repository's files, which programs get in place of the real ones.
const StandInLabel = "stand-in"

// Judge judges the pending changes.
type Judge struct {
	Files
	Names *Names
	Git   gitfile.Reader
	// Memory loads the memory, when it is first needed.
	Memory func() *Memory
	// Repository is the git folder that has stand-ins, or "".
	Repository string
	// OutOfReach reports whether no program can have changed a path.
	OutOfReach func(path string) bool
}

// Ruling is about one change that does not simply stand.
type Ruling struct {
	// Path is the pending path, and Real the one that it stands in for, or else the same.
	Path, Real string
	// Keep is what Real is to be, and Wanted what the program made of it. If they
	// differ, the change is held.
	Keep, Wanted tree.Version
	// Keys are the git settings that are held.
	Keys []string
	// InUse says that the change is harmless for as long as the program runs.
	InUse bool
	// NeedsObjectsOf is a git folder whose objects may have been pruned for want of Real.
	NeedsObjectsOf string
}

// Held reports whether any of the change is held.
func (r Ruling) Held() bool { return r.Keep != r.Wanted }

// review is one use of a Judge.
type review struct {
	Judge
	memory *Memory
	opened map[string]*gitfile.Objects
	// standing has the digests of all guarded files that stand. It is made when needed.
	standing map[string]bool
}

// Review returns the rulings on the pending changes, in the order of their paths.
// A change without one stands. It may add contents to the store.
func (j Judge) Review() (rulings []Ruling) {
	r := &review{Judge: j, opened: map[string]*gitfile.Objects{}}
	for _, path := range j.Pending.Paths() {
		ruling, guarded := r.rule(path, j.Pending[path])
		if guarded && (ruling.Held() || ruling.Real != path) {
			rulings = append(rulings, ruling)
		}
	}
	r.close()
	return rulings
}

func (r *review) close() {
	for _, objects := range r.opened {
		if objects != nil {
			objects.Close()
		}
	}
}

// InNewRepositories returns the files that were harmless until the pending changes
// made a repository of their folder. They must be judged as new.
func (f Files) InNewRepositories() (paths []tree.Path) {
	for path := range f.Pending {
		folder, name := tree.Split(path)
		if !slices.Contains([]string{"HEAD", "objects", "refs", "commondir"}, name) || !isGitDir(folder, f.Tree.At) || isGitDir(folder, f.stood) {
			continue
		}
		for _, name := range []string{"config", "config.worktree", "commondir", "hooks", "rebase-merge"} {
			for path := range f.Tree.Find(folder + "/" + name).All(folder + "/" + name) {
				if f.stood(path).Kind != tree.Absent {
					paths = append(paths, tree.Path(path))
				}
			}
		}
	}
	return paths
}

// rule returns false for a change that is not guarded.
func (r *review) rule(path string, change tree.Change) (Ruling, bool) {
	ruling := Ruling{Path: path, Real: path, Keep: change.After, Wanted: change.After}
	stood := change.Before
	if rest, ok := strings.CutPrefix(path, StandInLabel+"/"); ok {
		ruling.Real = r.Repository + "/" + rest
		stood = r.Tree.At(ruling.Real)
		if (rest != "config" && !tree.Within(rest, "hooks")) || change.After == stood {
			return ruling, false
		}
	} else if r.OutOfReach(path) {
		return ruling, false
	}
	isLeaf := func(v tree.Version) bool { return v.Kind != tree.Absent && v.Kind != tree.Folder }
	if !isLeaf(change.Before) && !isLeaf(change.After) {
		return ruling, false // What is in a folder is judged for itself.
	}
	file := r.classify(ruling.Real, change)
	if file.kind == unguarded {
		return ruling, ruling.Real != path
	}
	if r.memory == nil {
		r.memory = r.Memory()
	}
	switch {
	case r.mayStand(ruling.Real, file, change):
		if change.Before.Stored() && file.kind == plain {
			r.memory.noteDisplaced(versionDigest(file.name, change.Before))
		}
	case file.kind == gitSettings:
		r.ruleOnSettings(&ruling, file, stood, change)
	case file.kind == rebaseList:
		ruling.Keep, ruling.InUse = r.withoutNewCommands(change), true
	case file.kind == outsideWorktree:
		ruling.Keep, ruling.NeedsObjectsOf = stood, tree.Parent(tree.Parent(file.gitDir))
	default:
		ruling.Keep = stood
	}
	return ruling, true
}

// mayStand reports whether a change to a guarded file is harmless as a whole.
func (r *review) mayStand(path string, file guardedFile, change tree.Change) bool {
	gone := change.After.Kind == tree.Absent
	switch {
	case gone && r.ownerIsGone(path, file):
		return true
	case file.kind == outsideWorktree:
		return false
	case file.kind == pointer:
		return r.isPlainPointer(path, change)
	case file.kind == rebaseList:
		return gone
	case file.kind == gitSettings:
		// A repository that is moved or copied takes its settings along.
		return change.Before.Kind == tree.Absent && r.isKnown(file.name, change.After)
	case file.gitDir != "":
		return r.isKnown(file.name, change.After) || r.isPlainGitFile(file, change)
	}
	return r.isKnown(file.name, change.After) || r.isCheckedOut(path, change)
}

// ownerIsGone reports whether the folder or the repository that a file served has gone with it.
// A folder that is empty, or has become a file, counts as gone.
func (r *review) ownerIsGone(path string, file guardedFile) bool {
	switch {
	case file.kind == outsideWorktree:
		return r.Tree.Find(tree.Parent(tree.Parent(file.gitDir))+"/HEAD") == nil
	case file.gitDir != "":
		return r.Tree.Find(file.gitDir+"/HEAD") == nil && r.Tree.Find(file.gitDir+"/refs") == nil
	}
	owner := strings.TrimSuffix(path, "/"+file.name)
	first, _, _ := strings.Cut(file.name, "/")
	// What a setting elsewhere leads to is still needed.
	n := r.Tree.Find(owner)
	emptied := n == nil || n.Kind == tree.File || (len(n.Children) == 0 && n.Kind == tree.Folder && n.Gap == tree.NoGap && tree.Parent(owner) != "")
	return emptied && (isDefault(first) || !r.Names.reached[owner+"/"+first])
}

func versionDigest(name string, v tree.Version) string {
	return digest(name, fmt.Sprint(v.Kind, v.Mode&0o100, v.Hash))
}

// isKnown reports whether a file of that name stands somewhere with this very
// content, or did until a harmless change replaced it. A link does not count,
// since it means something else in another place.
func (r *review) isKnown(name string, v tree.Version) bool {
	if v.Kind != tree.File || !v.Stored() {
		return false
	}
	if r.standing == nil {
		r.standing = setOf(r.memory.Displaced)
		note := func(path string, v tree.Version) {
			if v.Kind != tree.File || tree.Within(path, StandInLabel) || !r.Names.Needs(path) {
				return
			}
			if file := r.classifyAs(path, r.stood); file.kind != unguarded {
				r.standing[versionDigest(file.name, v)] = true
			}
		}
		for path, n := range r.Tree.All("") {
			if _, pending := r.Pending[path]; !pending {
				note(path, n.Version)
			}
		}
		for path, change := range r.Pending {
			note(path, change.Before)
		}
	}
	return r.standing[versionDigest(name, v)]
}

// ruleOnSettings keeps the harmless part of a change to a configuration file.
func (r *review) ruleOnSettings(ruling *Ruling, file guardedFile, stood tree.Version, change tree.Change) {
	ruling.Keep = stood
	var lists [3][]gitfile.Setting
	for i, v := range []tree.Version{stood, change.Before, change.After} {
		text, ok := r.text(v)
		settings, err := gitfile.ParseConfig(text)
		if !ok || err != nil || (v.Kind != tree.File && v.Kind != tree.Absent) {
			return
		}
		lists[i] = settings
	}
	merged, refused := settingsOf{r, file.gitDir, lists[0]}.merge(lists[1], lists[2])
	ruling.Keys = refused
	switch {
	case len(refused) == 0 && stood == change.Before:
		ruling.Keep = change.After
	case change.After.Kind == tree.Absent:
	case !slices.Equal(merged, lists[0]):
		ruling.Keep = r.store(gitfile.FormatConfig(merged), change.After, stood)
	}
	if len(refused) == 0 && change.After.Kind != tree.Absent {
		ruling.Wanted = ruling.Keep
	}
}

// store returns the version of a file with a text and the mode of like. If the
// text cannot be stored, it returns fallback.
func (r *review) store(text string, like, fallback tree.Version) tree.Version {
	hash, err := r.Blobs.Put([]byte(text))
	if err != nil || r.Blobs.Flush() != nil {
		return fallback
	}
	return tree.Version{Kind: tree.File, Mode: like.Mode, Size: int64(len(text)), Hash: hash}
}

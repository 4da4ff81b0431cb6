package guard

import (
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// MendStash returns the changes that take some files out of the root's latest stash.
// They are files that git stash -u removed and that are being put back, after
// which git would refuse to apply a stash that still had them.
func (j Judge) MendStash(files []string) tree.Changes {
	r, plan := &review{Judge: j}, tree.Changes{}
	_, gitDir := j.gitDirOf(tree.RootLabel, j.Tree.At)
	ref, _ := j.text(j.Tree.At(gitDir + "/refs/stash"))
	old := strings.TrimSpace(ref)
	if len(files) == 0 || !gitfile.IsID(old) {
		return plan
	}
	objects, err := j.Git.Open(j.Disk.Abs(gitDir), old)
	if err != nil {
		return plan
	}
	defer objects.Close()
	edit, stash := gitfile.Edit{Objects: objects, Made: map[string][]byte{}}, old
	for _, file := range files {
		stash = edit.StashWithout(stash, strings.TrimPrefix(file, tree.RootLabel+"/"))
	}
	if stash == old {
		return plan
	}
	texts := map[string]string{}
	for id, object := range edit.Made {
		texts[gitDir+"/objects/"+id[:2]+"/"+id[2:]] = string(object)
	}
	for _, path := range []string{gitDir + "/logs/refs/stash", gitDir + "/refs/stash"} {
		text, ok := j.text(j.Tree.At(path))
		if !ok {
			return plan
		}
		texts[path] = strings.ReplaceAll(text, old, stash)
	}
	for path, text := range texts {
		version := r.store(text, j.Tree.At(gitDir+"/refs/stash"), tree.Version{})
		if version.Kind == tree.Absent {
			return tree.Changes{}
		}
		plan[path] = tree.Change{Before: j.Tree.At(path), After: version}
	}
	return plan
}

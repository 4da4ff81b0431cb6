package guard

import (
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// MendStash returns the changes that take some files out of the root's new stashes.
// They are files that git stash -u removed and that are being put back, after which
// git would refuse to apply a stash that still had them. A stash keeps any other version.
func (j Judge) MendStash(files map[string]tree.Version) tree.Changes {
	if len(files) == 0 {
		return nil
	}
	_, gitDir := j.gitDirOf(tree.RootLabel, j.Tree.At)
	refPath, logPath := gitDir+"/refs/stash", gitDir+"/logs/refs/stash"
	ref, _ := j.text(j.Tree.At(refPath))
	log, _ := j.text(j.Tree.At(logPath))
	stashes := j.newStashes(gitDir, log)
	if ref == "" || len(stashes) == 0 {
		return nil
	}
	objects, err := j.Git.Open(j.Disk.Abs(gitDir), stashes[0])
	if err != nil {
		return nil
	}
	defer objects.Close()
	blobIDs := map[string][]string{}
	for file, version := range files {
		content, _ := j.Blobs.Get(version.Hash)
		blobIDs[strings.TrimPrefix(file, tree.RootLabel+"/")] = idsOf(string(content), stashes[0])
	}
	edit, texts := gitfile.Edit{Objects: objects, Made: map[string][]byte{}}, map[string]string{}
	for _, old := range stashes {
		stash := old
		for name, ids := range blobIDs {
			stash = edit.StashWithout(stash, name, ids)
		}
		if stash != old {
			ref, log = strings.ReplaceAll(ref, old, stash), strings.ReplaceAll(log, old, stash)
			texts[refPath], texts[logPath] = ref, log
		}
	}
	for id, object := range edit.Made {
		texts[gitDir+"/objects/"+id[:2]+"/"+id[2:]] = string(object)
	}
	r, plan := &review{Judge: j}, tree.Changes{}
	for path, text := range texts {
		version := r.store(text, j.Tree.At(refPath), tree.Version{})
		if version.Kind == tree.Absent {
			return nil
		}
		plan[path] = tree.Change{Before: j.Tree.At(path), After: version}
	}
	return plan
}

// newStashes returns the stashes in a log that came after the user's own latest.
func (j Judge) newStashes(gitDir, log string) (stashes []string) {
	repository := j.Memory().Repositories[keyOf(gitDir)]
	for line := range strings.Lines(log) {
		_, rest, _ := strings.Cut(line, " ") // A line starts with the old and the new name.
		id, _, _ := strings.Cut(rest, " ")
		if repository != nil && slices.Contains(repository.Tips, id) {
			stashes = nil
		} else if gitfile.IsID(id) {
			stashes = append(stashes, id)
		}
	}
	return stashes
}

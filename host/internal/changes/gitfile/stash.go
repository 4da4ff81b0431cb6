package gitfile

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Edit makes new objects from a repository's. It writes nothing.
type Edit struct {
	*Objects
	// Made has each new object as git stores it, by its name.
	Made map[string][]byte
}

// StashWithout returns a stash that is the given one less one untracked file. That
// is the same stash unless it has the file with one of these contents.
func (e Edit) StashWithout(stash, path string, blobIDs []string) string {
	const untrackedParent = 2 // after HEAD and the index
	commit, _ := e.Commit(stash)
	if len(commit.Parents) <= untrackedParent {
		return stash
	}
	old := commit.Parents[untrackedParent]
	untracked, _ := e.Commit(old)
	tree, _ := e.treeWithout(untracked.Tree, strings.Split(path, "/"), blobIDs)
	if tree == untracked.Tree {
		return stash
	}
	return e.commitWith(stash, old, e.commitWith(old, untracked.Tree, tree))
}

// commitWith returns a commit that names one object in place of another.
func (e Edit) commitWith(commit, old, replacement string) string {
	text := bytes.TrimPrefix(e.get(commit), []byte("commit\n"))
	return e.make("commit", bytes.Replace(text, []byte(old), []byte(replacement), 1), commit)
}

// treeWithout returns a tree less a path, and whether that leaves it empty.
func (e Edit) treeWithout(tree string, names, blobIDs []string) (_ string, empty bool) {
	entry, _ := e.Entry(tree, names[0])
	if entry.ID == "" || (len(names) == 1 && !slices.Contains(blobIDs, entry.ID)) {
		return tree, false
	}
	encode := func(id string) []byte {
		raw, _ := hex.DecodeString(id)
		return fmt.Appendf(nil, "%s %s\x00%s", entry.Mode, names[0], raw)
	}
	var replacement []byte
	if len(names) > 1 {
		below, empty := e.treeWithout(entry.ID, names[1:], blobIDs)
		if below == entry.ID {
			return tree, false
		}
		if !empty {
			replacement = encode(below)
		}
	}
	content := bytes.Replace(bytes.TrimPrefix(e.get(tree), []byte("tree\n")), encode(entry.ID), replacement, 1)
	return e.make("tree", content, tree), len(content) == 0
}

func (e Edit) make(kind string, content []byte, sampleID string) string {
	id := ObjectID(kind, content, sampleID)
	var stored bytes.Buffer
	compressor := zlib.NewWriter(&stored)
	fmt.Fprintf(compressor, "%s %d\x00%s", kind, len(content), content)
	_ = compressor.Close() // A buffer takes every write.
	e.Made[id], e.read[id] = stored.Bytes(), append([]byte(kind+"\n"), content...)
	return id
}

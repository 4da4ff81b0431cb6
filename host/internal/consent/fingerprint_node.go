package consent

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk"
)

// nodeFiles gathers the files on a node that a call may name. It asks about many at once.
type nodeFiles struct {
	disk     *node.Disk
	root     string
	found    map[string]sdk.File
	listings int
}

// fingerprintOnNode is fingerprint for the files of a node. If that does not answer,
// the result matches no other.
func fingerprintOnNode(there *node.Node, uses []governance.Use) string {
	files := nodeFiles{disk: there.Disk, root: there.Policy().Process.Root, found: map[string]sdk.File{}}
	for _, use := range uses {
		if use.File != "" {
			files.found[use.File] = there.Disk.File(use.File)
		}
		files.find(use.Dir, namesOf(use))
	}
	sum, budget := sha256.New(), int64(maxHashedBytes)
	var hashed []string
	for _, name := range slices.Sorted(maps.Keys(files.found)) {
		switch file := files.found[name]; {
		case file.Kind == sdk.Missing:
		case file.Kind == sdk.Folder:
			fmt.Fprintf(sum, "%q\n", name)
		case file.Size <= budget:
			budget -= file.Size
			hashed = append(hashed, name)
		default:
			fmt.Fprintf(sum, "%q %d %d %d\n", name, file.Kind, file.Size, file.Modified.UnixNano())
		}
	}
	for i, file := range there.Disk.Inspect(sdk.Query{Paths: hashed, Digests: true}) {
		fmt.Fprintf(sum, "%q %d %d %q\n", hashed[i], file.Kind, file.Size, file.SHA256)
	}
	if there.Disk.Err != nil {
		return rand.Text()
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// find does on a node what Desk.findFiles does on this machine.
func (f *nodeFiles) find(dir string, names []string) {
	if !path.IsAbs(dir) {
		return
	}
	for dirs, next := []string{dir}, 0; next < len(dirs); next++ {
		var paths []string
		for _, name := range names {
			paths = append(paths, node.From(dirs[next], name))
		}
		for _, file := range f.add(paths) {
			if file.Kind == sdk.Folder && len(dirs) < maxFolders && !slices.Contains(dirs, file.Target) {
				dirs = append(dirs, file.Target)
			}
			if strings.ContainsAny(file.Target[len(f.root):], "*?[") {
				f.add(f.glob(file.Target[len(f.root):]))
			}
		}
	}
}

// add keeps those of some paths that lead under the root, and returns them.
func (f *nodeFiles) add(paths []string) []sdk.File {
	files := slices.DeleteFunc(f.disk.Inspect(sdk.Query{Paths: paths}), func(file sdk.File) bool {
		return file.Target == "" || !workspace.Under(f.root, file.Target)
	})
	for _, file := range files {
		f.found[file.Target] = file
	}
	return files
}

// glob returns the matches of a pattern that starts at the root.
func (f *nodeFiles) glob(pattern string) []string {
	matches := []string{f.root}
	for part := range strings.SplitSeq(strings.Trim(pattern, "/"), "/") {
		folders := matches[:min(len(matches), maxListings-f.listings)]
		f.listings += len(folders)
		matches = nil
		for i, folder := range f.disk.Inspect(sdk.Query{Paths: folders, Entries: true}) {
			for _, entry := range folder.Entries {
				if matched, _ := path.Match(part, entry); matched {
					matches = append(matches, node.From(folders[i], entry))
				}
			}
		}
	}
	return matches
}

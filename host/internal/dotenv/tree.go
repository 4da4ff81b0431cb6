package dotenv

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxFolders        = 50_000  // in a scan, and in memory
	maxEntries        = 500_000 // in a scan
	maxFilesPerFolder = 64
	// quickEntries is the most that is listed of one folder outside a scan.
	quickEntries = 2000
)

// A listing is what matters of a folder's entries, as absolute paths.
type listing struct {
	stamp
	files, folders []string
	entries        int
	partial        bool
}

// A tree remembers the listings of the folders under root, and of others that calls name.
type tree struct {
	root     string
	listings map[string]listing
}

// list returns the listing of dir, of which it reads at most limit entries, and those only if it has changed.
func (t *tree) list(dir string, limit int) listing {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		delete(t.listings, dir)
		return listing{}
	}
	if known := t.listings[dir]; known.holds(info) && (!known.partial || known.entries >= limit) {
		return known
	}
	found := readFolder(dir, limit)
	found.stamp = stampOf(info)
	if len(t.listings) >= 2*maxFolders {
		clear(t.listings)
	}
	t.listings[dir] = found
	return found
}

func readFolder(dir string, limit int) (found listing) {
	folder, err := open(dir)
	if err != nil {
		return found
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(limit) // What could be read still counts.
	found.entries, found.partial = len(entries), len(entries) == limit
	foreign := false
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case entry.IsDir():
			if !isForeign(name) {
				found.folders = append(found.folders, filepath.Join(dir, name))
			}
		case IsEnvFile(name):
			found.files = append(found.files, filepath.Join(dir, name))
		case marksForeign(name):
			foreign = true
		}
	}
	if found.partial {
		found.files = append(found.files, filepath.Join(dir, ".env"), filepath.Join(dir, ".env.local"))
	}
	if foreign {
		found.folders = nil
	}
	slices.Sort(found.folders)
	slices.SortFunc(found.files, shortestFirst)
	found.files = found.files[:min(len(found.files), maxFilesPerFolder)]
	return found
}

// shortestFirst puts .env before .env.local, and both before what lies deeper.
func shortestFirst(a, b string) int {
	const separator = string(filepath.Separator)
	return cmp.Or(strings.Count(a, separator)-strings.Count(b, separator), len(a)-len(b), strings.Compare(a, b))
}

// scan returns the files of the whole tree, nearest the root first. It follows no link to a folder.
func (t *tree) scan() (files []string, folders, entries int) {
	queue := []string{t.root}
	for ; folders < min(len(queue), maxFolders) && entries < maxEntries; folders++ {
		found := t.list(queue[folders], maxEntries-entries)
		entries += found.entries
		files = append(files, found.files...)
		queue = append(queue, found.folders...)
	}
	return files[:min(len(files), maxFiles)], folders, entries
}

// near returns the files among the hints, in the root, in the hints, and in the folders between.
func (t *tree) near(hints []string) (files []string) {
	dirs := []string{t.root}
	seen := map[string]bool{t.root: true}
	inside := strings.TrimSuffix(t.root, string(filepath.Separator)) + string(filepath.Separator)
	for _, hint := range hints {
		hint = filepath.Clean(hint)
		if IsEnvFile(filepath.Base(hint)) {
			files = append(files, hint)
		}
		for dir := hint; !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			dirs = append(dirs, dir)
			if !strings.HasPrefix(dir, inside) {
				break
			}
		}
	}
	for _, dir := range dirs {
		files = append(files, t.list(dir, quickEntries).files...)
	}
	return files
}

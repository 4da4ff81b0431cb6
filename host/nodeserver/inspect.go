package nodeserver

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// maxEntryBytes keeps the names in an answer within the size of a message, in
	// which each takes entryOverhead more than its length.
	maxEntryBytes = 2 << 20
	entryOverhead = 4
)

func (s *server) Inspect(ctx context.Context, query sdk.Query) ([]sdk.File, error) {
	m := s.ready.Load()
	if m == nil {
		return nil, errNotReady
	}
	files, room := make([]sdk.File, len(query.Paths)), maxEntryBytes
	folders := resolvedFolders{}
	for i, path := range query.Paths {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		file := folders.describe(path)
		target, inRoot := file.Target, workspace.Under(m.Policy().Process.Root, file.Target)
		// Outside the root, a host learns no more than it needs to find and pin programs.
		if query.Digests && (inRoot || file.Kind == sdk.Program) {
			file.SHA256, _ = fileid.SHA256(target)
		}
		if query.Entries && inRoot && file.Kind == sdk.Folder {
			file.Entries, file.AllEntries, room = m.list(target, room)
		}
		files[i] = file
	}
	return files, nil
}

// resolvedFolders has where the folders of one query lead. Most of its paths are
// names that are missing from the same few.
type resolvedFolders map[string]string

func (r resolvedFolders) describe(path string) sdk.File {
	_, err := os.Lstat(path)
	exists := err == nil
	folder, name := filepath.Split(path)
	if _, known := r[folder]; !known {
		r[folder], _ = workspace.Resolve("/", folder)
	}
	// After a missing folder, ".." could lead to a link that the kernel did not get to.
	if errors.Is(err, fs.ErrNotExist) && r[folder] != "" && filepath.IsLocal(name) && !strings.Contains(folder, "..") {
		return sdk.File{Target: filepath.Join(r[folder], name)}
	}
	target, _ := workspace.Resolve("/", path)
	info, err := os.Stat(target)
	if err != nil {
		return sdk.File{Target: target, Exists: exists}
	}
	file := sdk.File{Target: target, Exists: exists, Kind: sdk.OtherFile, Size: info.Size(), Modified: info.ModTime()}
	if info.IsDir() {
		file.Kind = sdk.Folder
	} else if _, err := exec.LookPath(target); err == nil && info.Mode().IsRegular() {
		file.Kind = sdk.Program
	}
	return file
}

// list returns the names in a folder if they all fit in room, and the room that is left.
func (m *machine) list(folder string, room int) (names []string, all bool, left int) {
	names, all = m.Workspace.List(folder, room/entryOverhead)
	left = room
	for _, name := range names {
		left -= len(name) + entryOverhead
	}
	if !all || left < 0 {
		return nil, false, room
	}
	return names, true, left
}

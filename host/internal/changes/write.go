package changes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// writeTool is the tool of the operation in which toolhost writes files for a person.
const writeTool = "changes.write"

const newFileMode, newFolderMode fs.FileMode = 0o644, 0o755

// Write gives files their contents, and deletes the files and empty folders that get none.
// While a sandboxed program runs, it does so as an operation that the guards let stand.
func (r *Recorder) Write(ctx context.Context, id, command string, files map[string][]byte) error {
	if !r.used() {
		return writeDirectly(files)
	}
	return r.inTurn(ctx, func() error {
		if err := r.finishAbandoned(ctx); err != nil {
			return err
		}
		if !r.journal.any((*running).isGuarded) {
			return writeDirectly(files)
		}
		r.owed.Deep = true
		if err := r.prepare(ctx); err != nil {
			return err
		}
		plan := tree.Changes{}
		for name, content := range files {
			if err := r.planWrite(plan, name, content); err != nil {
				return err
			}
		}
		if err := r.blobs.Flush(); err != nil {
			return err
		}
		_, err := r.put(ctx, Operation{ID: id, Tool: writeTool, Command: command}, plan)
		return err
	})
}

// planWrite adds one file to a plan, with the folders that it needs.
func (r *Recorder) planWrite(plan tree.Changes, name string, content []byte) error {
	path := r.setup.Disk.PathOf(name)
	if path == "" {
		return fmt.Errorf("%q is outside the root; stop the project's jobs first", name)
	}
	before := r.journal.tree.At(path)
	if content == nil {
		plan[path] = tree.Change{Before: before}
		return nil
	}
	hash, err := r.blobs.Put(content)
	after := tree.Version{Kind: tree.File, Mode: newFileMode, Size: int64(len(content)), Hash: hash}
	if before.Kind == tree.File {
		after.Mode = before.Mode
	}
	plan[path] = tree.Change{Before: before, After: after}
	for folder := tree.Parent(path); folder != "" && r.journal.tree.At(folder).Kind == tree.Absent; folder = tree.Parent(folder) {
		plan[folder] = tree.Change{After: tree.Version{Kind: tree.Folder, Mode: newFolderMode}}
	}
	return err
}

func writeDirectly(files map[string][]byte) error {
	// What is in a folder comes before the folder.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if err := writeFile(name, files[name]); err != nil {
			return err
		}
	}
	return nil
}

// writeFile replaces a file in one step, and keeps its mode.
func writeFile(name string, content []byte) error {
	if content == nil {
		err := os.Remove(name)
		if errors.Is(err, fs.ErrExist) { // The folder is not empty.
			return nil
		}
		return err
	}
	mode := newFileMode
	if info, err := os.Stat(name); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(name), newFolderMode); err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(name), tree.TempName)
	_ = os.Remove(temp) // It could be a link.
	defer os.Remove(temp)
	if err := os.WriteFile(temp, content, mode); err != nil {
		return err
	}
	return errors.Join(os.Chmod(temp, mode), os.Rename(temp, name))
}

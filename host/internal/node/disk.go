package node

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/sdk"
)

const (
	maxPathBytes = 4096
	// maxBatch keeps an answer within the size of a message.
	maxBatch = 1000
)

var errUnresolved = errors.New("its links cannot be followed")

// Disk is a node's files as one plan sees them. It implements workspace.Disk, and
// asks about each path once. It is not safe for concurrent use.
type Disk struct {
	// Err is the first failure to ask. From then on nothing exists, and no answer may be acted on.
	Err error

	// ctx is the call's.
	ctx   context.Context
	pool  *launcher.Pool
	known map[string]sdk.File
}

// Inspect asks the node, and remembers nothing. It returns one file for each path.
func (d *Disk) Inspect(query sdk.Query) []sdk.File {
	files := make([]sdk.File, 0, len(query.Paths))
	for paths := range slices.Chunk(query.Paths, maxBatch) {
		found := make([]sdk.File, len(paths))
		if d.Err == nil {
			d.Err = d.ask(sdk.Query{Paths: paths, Digests: query.Digests, Entries: query.Entries}, found)
		}
		files = append(files, found...)
	}
	return files
}

func (d *Disk) ask(query sdk.Query, into []sdk.File) error {
	process, err := d.pool.Acquire(d.ctx)
	if err != nil {
		return err
	}
	defer d.pool.Release(process)
	files, err := process.Inspect(d.ctx, query)
	if slices.ContainsFunc(files, func(f sdk.File) bool { return f.Target != "" && !isPlain(f.Target) }) {
		return errors.New("it broke the protocol: a resolved path is not clean and absolute")
	}
	copy(into, files)
	return err
}

func isPlain(name string) bool {
	return path.IsAbs(name) && path.Clean(name) == name && len(name) <= 2*maxPathBytes && !strings.Contains(name, "\x00")
}

// learn asks at once about those of some absolute paths that are not known yet.
func (d *Disk) learn(paths ...string) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		_, known := d.known[name]
		return known || len(name) > maxPathBytes || !path.IsAbs(name)
	})
	for i, file := range d.Inspect(sdk.Query{Paths: paths}) {
		d.known[paths[i]] = file
		if _, known := d.known[file.Target]; !known {
			file.Exists = file.Kind != sdk.Missing
			d.known[file.Target] = file
		}
	}
}

// File returns what is at an absolute path.
func (d *Disk) File(name string) sdk.File {
	d.learn(name)
	return d.known[name]
}

// From returns the absolute path that name means from dir. It leaves ".." to the node.
func From(dir, name string) string {
	if !path.IsAbs(name) {
		name = strings.TrimSuffix(dir, "/") + "/" + name
	}
	return "/" + strings.Trim(name, "/")
}

// Resolve implements workspace.Disk.
func (d *Disk) Resolve(dir, name string) (string, error) {
	if target := d.File(From(dir, name)).Target; target != "" {
		return target, nil
	}
	return "", errUnresolved
}

// List implements workspace.Disk.
func (d *Disk) List(dir string, limit int) (names []string, ok bool) {
	folder := d.Inspect(sdk.Query{Paths: []string{dir}, Entries: true})[0]
	if !folder.AllEntries || len(folder.Entries) > limit || slices.Contains(folder.Entries, "") {
		return nil, false
	}
	// The judge will ask about each match, and one long question is quicker than many.
	var paths []string
	for _, name := range folder.Entries[:min(len(folder.Entries), maxBatch)] {
		paths = append(paths, From(dir, name))
	}
	d.learn(paths...)
	return folder.Entries, true
}

// IsDir implements workspace.Disk.
func (d *Disk) IsDir(name string) bool { return d.File(name).Kind == sdk.Folder }

// Exists implements workspace.Disk.
func (d *Disk) Exists(name string) bool { return d.File(name).Exists }

// Reach implements workspace.Disk.
func (d *Disk) Reach(name string) error {
	if d.File(name).Kind == sdk.Missing {
		return &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return nil
}

// SameFile implements workspace.Disk. A node does not tell of hard links, so files of
// one size and time are taken for one, which can only hold a call back.
func (d *Disk) SameFile(a, b string) bool {
	first, second := d.File(a), d.File(b)
	return first.Kind != sdk.Missing && first.Kind == second.Kind && first.Size == second.Size && first.Modified.Equal(second.Modified)
}

// Expect implements workspace.Disk.
func (d *Disk) Expect(paths iter.Seq[string]) { d.learn(slices.Compact(slices.Sorted(paths))...) }

// FindProgram implements workspace.Disk.
func (d *Disk) FindProgram(dirs []string, name string) (string, bool) {
	d.learn(candidates(dirs, name)...)
	for _, dir := range dirs {
		if file := From(dir, name); d.known[file].Kind == sdk.Program {
			d.known[From(d.known[From(dir, "")].Target, name)] = d.known[file]
			return file, true
		}
	}
	return "", false
}

// firstProgram returns the first of some files that is a program, or else the very first.
func (d *Disk) firstProgram(files []string) string {
	if d.File(files[0]).Kind != sdk.Program {
		d.learn(files...)
	}
	return files[max(slices.IndexFunc(files, func(file string) bool { return d.File(file).Kind == sdk.Program }), 0)]
}

// candidates returns all that a search for a program might ask about.
func candidates(dirs []string, name string) (paths []string) {
	for _, dir := range dirs {
		paths = append(paths, From(dir, ""), From(dir, name))
	}
	return paths
}

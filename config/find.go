package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/toolhost/toolhost/internal/trust"
)

// FileName is the name of the policy that is searched for.
const FileName = "toolhost.hcl"

// ErrNoPolicy says that no policy was named, and none was found.
var ErrNoPolicy = fmt.Errorf("no policy: %w", fs.ErrNotExist)

// Find is FindFrom, starting in the working folder.
func Find(path string) (*Policy, error) { return FindFrom(".", path) }

// FindFrom loads the policy at path, or if that is empty the one that
// TOOLHOST_CONFIG names, or else the nearest toolhost.hcl in dir or above it.
// The last may be a stranger's. Unless the user has trusted that version of it,
// the error is an *UntrustedError.
//
// It also notes the policy's root and state folder, for Locate.
func FindFrom(dir, path string) (*Policy, error) {
	path = Named(path)
	found := path == ""
	if found {
		var err error
		if path, err = search(dir); err != nil {
			return nil, err
		}
	}
	p, err := Load(path)
	if err != nil {
		return nil, err
	}
	if found {
		if err := p.checkTrust(); err != nil {
			return nil, err
		}
	}
	// A full or read-only disk must not keep a job from being stopped.
	_ = trust.SaveLocation(p.location())
	return p, nil
}

// Named returns the policy file that path or else TOOLHOST_CONFIG names, or "".
func Named(path string) string { return cmp.Or(path, os.Getenv("TOOLHOST_CONFIG")) }

func search(dir string) (string, error) {
	if !isFolder(dir) {
		return "", &refusal{notes: []Warning{{Summary: "No such folder", Detail: fmt.Sprintf("The search for a policy cannot start in %q.", dir)}}}
	}
	for file := range candidates(dir) {
		if exists(file) {
			return file, nil
		}
	}
	detail := fmt.Sprintf("There is no %s in %s or above it. %s", FileName, realPath(dir), noPolicyAdvice)
	return "", &refusal{notes: []Warning{{Summary: "No policy file", Detail: detail}}, cause: ErrNoPolicy}
}

// candidates yields the paths that a policy for dir could have, nearest first.
func candidates(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		dir := realPath(dir)
		for yield(filepath.Join(dir, FileName)) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Location is where a policy keeps its project and its state.
type Location struct {
	File string
	// Root is empty if no version of File is known to have been obeyed.
	Root     string
	StateDir string
}

func (p *Policy) location() trust.Location {
	return trust.Location{File: p.File, Root: p.Process.Root, StateDir: p.StateDir}
}

// Locate is for when FindFrom fails. Without reading the policy, which may be
// broken, deleted or untrusted, it returns the location of the version that was
// last obeyed. If none was, StateDir is the file's default one. With no policy
// at all, the error is ErrNoPolicy.
func Locate(dir, path string) (Location, error) {
	files := candidates(dir)
	if path = Named(path); path != "" {
		files = func(yield func(string) bool) { yield(anchored(path)) }
	}
	nearest := ""
	for file := range files {
		// A file that was never obeyed does not hide the project around it.
		if obeyed, err := trust.LoadLocation(file); err != nil || obeyed.File != "" {
			return Location(obeyed), err
		}
		if nearest == "" && exists(file) {
			nearest = file
		}
	}
	if nearest == "" {
		return Location{}, ErrNoPolicy
	}
	stateDir, err := (&Policy{File: nearest}).defaultStateDir()
	return Location{File: nearest, StateDir: stateDir}, err
}

package node

// The record of changes guards only what the policy makes writable. This file finds
// what must stay read-only in a path that is writable for one call.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/internal/workspace"
)

const (
	// maxSearched bounds the entries that are looked at in one path.
	maxSearched = 200_000
	// maxGuarded bounds what is protected there, since each costs a mount.
	maxGuarded      = 1000
	maxIncludeDepth = 10 // git's own
)

var (
	errGuarded = errors.New("holds git's own files, or settings from which other tools start programs, so one call cannot be given it; " +
		"a repository can be listed in sandbox.write, where they are guarded")
	errTooLarge = errors.New("holds too many files to be searched for repositories; name a folder further down")
)

// Guarded returns what must be protected for a call that may write a path, which
// has no links. It fails if the path is itself such a thing.
func (p Paths) Guarded(path string) ([]string, error) {
	home, _ := os.UserHomeDir()
	s := &guardSearch{home: home, userConfigs: allResolved(userConfigs(home))}
	if slices.ContainsFunc(s.userConfigs, func(file string) bool { return workspace.Under(path, file) }) {
		return nil, errGuarded
	}
	for _, file := range s.userConfigs {
		s.addSettings(file, "", 0)
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// A checkout in an agent's folder of worktrees is an ordinary one.
		if !workspace.Under(filepath.Join(dir, "worktrees"), path) || filepath.Base(dir) != ".claude" {
			s.consider(dir)
		}
		if dotGit := filepath.Join(dir, ".git"); exists(dotGit) {
			s.consider(dotGit)
		}
	}
	if err := s.walk(path, p.setup.Root, p.view.Hidden); err != nil {
		return nil, err
	}
	found := allResolved(s.found)
	if underAny(found, path) {
		return nil, errGuarded
	}
	// A link in the place of a path that the policy shows would show later calls its target.
	for _, shown := range p.listed() {
		if shown != path && workspace.Under(path, shown) && !p.view.Locate(shown).Writable() {
			found = append(found, shown)
		}
	}
	found = slices.DeleteFunc(found, func(name string) bool { return !workspace.Under(path, name) })
	if len(found) > maxGuarded {
		return nil, errTooLarge
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// listed returns the paths that the policy shows to any program.
func (p Paths) listed() []string {
	all := governance.Access{Read: p.setup.Sandbox.Read, Write: p.setup.Sandbox.Write}
	for _, entry := range p.policy.Executables {
		all = all.With(entry.Access)
		for _, rule := range entry.Rules {
			all = all.With(rule.Access)
		}
	}
	return slices.Concat(all.Read, all.Write)
}

type guardSearch struct {
	home        string
	userConfigs []string
	found       []string
}

// walk searches top, but for the root, whose guards are the record's, and what is hidden.
func (s *guardSearch) walk(top, root string, hidden []string) error {
	left := maxSearched
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot be searched for repositories: %w", errors.Unwrap(err))
		}
		left--
		if left < 0 {
			return errTooLarge
		}
		if !entry.IsDir() {
			if isGuardedName(entry.Name()) {
				s.consider(path)
			}
			return nil
		}
		if path == root || slices.Contains(hidden, path) || (path != top && guard.IsDependencies(entry.Name())) || s.consider(path) {
			return fs.SkipDir
		}
		return nil
	})
}

func isGuardedName(name string) bool {
	name = strings.ToLower(name)
	return name == ".git" || slices.Contains(guard.Defaults, name)
}

// consider adds a path if it has a guarded name or is a git folder, and reports whether it did.
func (s *guardSearch) consider(path string) bool {
	name := filepath.Base(path)
	isBare := exists(filepath.Join(path, "HEAD")) && exists(filepath.Join(path, "objects")) && exists(filepath.Join(path, "refs"))
	switch {
	case name == ".git":
		s.addRepository(path, filepath.Dir(path))
	case isBare:
		s.addRepository(path, path)
	case isGuardedName(name):
		s.found = append(s.found, path)
	default:
		return false
	}
	return true
}

// addRepository adds a git folder whole, since a new file there can make git take
// its settings from elsewhere. It also adds what the settings and hooks lead to.
func (s *guardSearch) addRepository(gitDir, checkout string) {
	s.found = append(s.found, gitDir)
	for _, pointer := range []struct{ file, prefix string }{{"", "gitdir: "}, {"commondir", ""}} {
		if target := pointedAt(filepath.Join(gitDir, pointer.file), pointer.prefix); target != "" {
			s.addSettings(filepath.Join(gitDir, "config.worktree"), checkout, 0)
			gitDir = target
			s.found = append(s.found, gitDir)
		}
	}
	s.addHooks(filepath.Join(gitDir, "hooks"))
	for _, file := range append([]string{filepath.Join(gitDir, "config"), filepath.Join(gitDir, "config.worktree")}, s.userConfigs...) {
		s.addSettings(file, checkout, 0)
	}
}

func (s *guardSearch) addHooks(dir string) {
	s.found = append(s.found, dir)
	hooks, _ := os.ReadDir(dir)
	for _, hook := range hooks {
		if hook.Type() == fs.ModeSymlink {
			s.found = append(s.found, filepath.Join(dir, hook.Name()))
		}
	}
}

// addSettings adds the files that a configuration includes, and the hooks that it
// names. Without a checkout, relative hooks are left out.
func (s *guardSearch) addSettings(file, checkout string, depth int) {
	settings, _ := gitfile.ParseConfig(readSmall(resolved(file)))
	for _, setting := range settings {
		switch {
		case len(s.found) > maxSearched:
			return
		case setting.Key() == "core.hookspath" && filepath.IsAbs(s.from(checkout, setting.Value)):
			s.addHooks(s.from(checkout, setting.Value))
		case strings.HasPrefix(setting.Section, "include") && setting.Name == "path" && depth < maxIncludeDepth:
			included := s.from(filepath.Dir(file), setting.Value)
			s.found = append(s.found, included)
			s.addSettings(included, checkout, depth+1)
		}
	}
}

// from returns what a path in git's settings means, if a relative one starts at dir.
func (s *guardSearch) from(dir, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(s.home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

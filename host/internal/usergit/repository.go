package usergit

// Git inside reads the repository's own files, but would not find what they name
// in the user's home. This file makes up for that, for the repository at the root.

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type repository struct {
	// dir is the git folder, or "" if there is none. A linked worktree has its
	// configuration and hooks in common, which is otherwise the same.
	dir, common string
}

// findRepository also tells the draft which parts of it programs can change.
//
// The sandbox protects a repository's configuration and hooks. But where there
// is none, a program can make one, so a root once seen without is never trusted.
func (c *copier) findRepository() repository {
	dotGit := filepath.Join(c.Root, ".git")
	place := c.draft.Locate(dotGit)
	dir := place.Path
	// A git folder's own stamp changes with every commit.
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		c.draft.Watch(dotGit)
		pointer, _ := place.Read()
		if target, ok := strings.CutPrefix(strings.TrimRight(string(pointer), "\r\n"), "gitdir: "); ok {
			dir = c.draft.Locate(c.includedPath(Setting{Value: target}, source{path: dotGit})).Path
		}
	}
	r := repository{dir, dir}
	if parent := filepath.Dir(dir); dir != place.Path && filepath.Base(parent) == "worktrees" {
		r.common = filepath.Dir(parent)
	}
	config, fact := filepath.Join(r.common, "config"), "no repository in "+c.draft.Locate(c.Root).Path
	if c.draft.Locate(config).Missing() {
		c.draft.Watch(config)
		c.draft.Mark(fact)
		return repository{}
	}
	if !c.draft.Marked(fact) {
		c.draft.Writable = append(c.draft.Writable, r.common)
		c.draft.Protected = []string{config, filepath.Join(r.common, "hooks")}
	} else if !c.draft.Locate(config).Shown {
		return repository{}
	}
	return r
}

// within returns a setting that applies others to the repository alone.
func (c *copier) within(r repository, settings []Setting, purpose string) []Setting {
	return c.conditional("gitdir:"+literal(r.dir), settings, purpose)
}

// linkedFiles makes up for links out of the sandbox among the repository's hooks
// and patterns, which git would take for missing files.
func (c *copier) linkedFiles(r repository) []Setting {
	if r.dir == "" {
		return nil
	}
	outside := func(path string) bool {
		place := c.draft.Locate(path)
		return !place.Shown && !place.Missing() && place.Path != os.DevNull
	}
	var settings []Setting
	for _, name := range []string{"exclude", "attributes"} {
		path := filepath.Join(r.common, "info", name)
		c.draft.Watch(path)
		if outside(path) {
			settings = append(settings, unusable(c.draft.Locate(path).Path, errUntrusted))
		}
	}
	hooks := filepath.Join(r.common, "hooks")
	c.draft.Watch(hooks)
	entries, _ := os.ReadDir(hooks)
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return outside(filepath.Join(hooks, entry.Name())) }) {
		const name = "files/repository/hooks"
		left := maxFolderEntries
		setting := Setting{Key: "core.hookspath", Value: c.draft.Path(name)}
		if err := c.copyFolder(c.draft.Locate(hooks), name, &left); err != nil {
			setting = unusable(hooks, errors.Join(errors.New("a link in it leads out of the sandbox"), err))
		}
		settings = append(settings, setting)
	}
	return c.within(r, settings, "links")
}

// repairs returns the settings that must follow the repository's own.
func (c *copier) repairs(r repository) []Setting {
	if r.dir == "" {
		return nil
	}
	p := &repairer{copier: c, repaired: map[string]bool{}}
	settings := p.repair(filepath.Join(r.common, "config"), source{trusted: true})
	if p.perWorktree {
		settings = append(settings, p.repair(filepath.Join(r.dir, "config.worktree"), source{})...)
	}
	return c.within(r, settings, "repairs")
}

type repairer struct {
	*copier
	// repaired are the keys set so far. A later value must be repeated, to still win.
	repaired    map[string]bool
	perWorktree bool
}

// repair returns what git inside would get wrong in a file that it reads itself.
func (p *repairer) repair(path string, from source) (repairs []Setting) {
	settings, file, err := p.read(path, from)
	if err != nil {
		return []Setting{unusable(path, err)}
	}
	for _, s := range settings {
		p.noteFilter(s)
		switch {
		case s.is("extensions.worktreeconfig"):
			p.perWorktree = s.bare || isTrue(s.Value)
		case s.is(includes) && p.followedInside(s, file):
			repairs = append(repairs, p.include(s, file, p.repair)...)
		case s.is(includes):
			repairs = append(repairs, p.include(s, file, p.supply)...)
		case p.wrongInside(s):
			p.repaired[s.Key] = true
			repairs = append(repairs, p.carry(s, file)...)
		case p.repaired[s.Key]:
			repairs = append(repairs, s)
		}
	}
	return repairs
}

// supply returns all of a file that git inside does not read.
func (p *repairer) supply(path string, from source) []Setting {
	before := len(p.carried)
	settings := p.config(path, from)
	for _, key := range p.carried[before:] {
		p.repaired[key] = true
	}
	return settings
}

func (p *repairer) followedInside(s Setting, from source) bool {
	_, condition, _ := s.parts()
	return !strings.Contains(condition, ":~") && p.foundInside(s.Value, p.includedPath(s, from))
}

func (p *repairer) wrongInside(s Setting) bool {
	if s.is(quietPaths) || s.is(loudPaths) {
		_, path := p.namedPath(s)
		return filepath.IsAbs(path) && !p.foundInside(strings.TrimPrefix(s.Value, ":(optional)"), path)
	}
	return s.is(signers) || s.is("filter.required") && !s.bare && !isTrue(s.Value)
}

// foundInside reports whether a value, which means path outside, does inside too.
func (p *repairer) foundInside(value, path string) bool {
	place := p.draft.Locate(path)
	return !strings.HasPrefix(value, "~") && place.Shown && place.Path == filepath.Clean(path)
}

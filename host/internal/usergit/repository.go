package usergit

// Git inside reads the repository's own files, but would not find what they name
// in the user's home. This file makes up for that, for the repository at the root
// and those that calls have named.

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/host/internal/mirror"
)

type repository struct {
	// dir is the git folder, or "" if there is none. A linked worktree has its
	// configuration and hooks in common, which is otherwise the same.
	dir, common string
}

// findRepository also tells the draft that programs can change it, even where it
// lies outside the root.
func (c *copier) findRepository(dotGit string) repository {
	place := c.draft.Locate(dotGit)
	dir := place.Path
	// A git folder's own stamp changes with every commit.
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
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
	config := filepath.Join(r.common, "config")
	c.draft.Watch(config)
	if c.draft.Locate(config).Missing() || c.draft.Locate(filepath.Join(r.dir, "HEAD")).Missing() {
		return repository{}
	}
	c.draft.Writable = append(c.draft.Writable, r.common)
	return r
}

// nearestDotGit returns the .git that git finds from the root, as far up as the sandbox shows.
func (c *copier) nearestDotGit() string {
	for dir := c.draft.Locate(c.Root).Path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		place := c.draft.Locate(dotGit)
		switch {
		case !place.Shown && !place.Suspect():
		case place.Missing():
			c.draft.Watch(dotGit)
		default:
			return dotGit
		}
	}
	return filepath.Join(c.Root, ".git")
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
	var settings []Setting
	for _, name := range []string{"exclude", "attributes"} {
		path := filepath.Join(r.common, "info", name)
		c.draft.Watch(path)
		if c.outOfReach(path) {
			settings = append(settings, unusable(c.draft.Locate(path).Path, fmt.Errorf("the link %s leads there", path)))
		}
	}
	return c.within(r, append(settings, c.linkedHooks(filepath.Join(r.common, "hooks"))...), "links")
}

// linkedHooks returns a setting that names a copy of the hooks, if one is needed.
func (c *copier) linkedHooks(hooks string) []Setting {
	setting := Setting{Key: "core.hookspath", Value: hooks}
	c.draft.Watch(hooks)
	if c.outOfReach(hooks) {
		return []Setting{c.carryPath(setting, source{inProject: true})}
	}
	needed := false
	entries, _ := os.ReadDir(hooks)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			path := filepath.Join(hooks, entry.Name())
			c.draft.Watch(path)
			needed = needed || c.outOfReach(path)
		}
	}
	if !needed {
		return nil
	}
	name := filepath.Join("files", mirror.Name("links", hooks), "hooks")
	left := maxFolderEntries
	if err := c.copyFolder(c.draft.Locate(hooks), name, &left); err != nil {
		return []Setting{unusable(hooks, err)}
	}
	return []Setting{setting.with(c.draft.Path(name))}
}

// outOfReach reports whether git finds a file at path outside the sandbox, and none inside.
func (c *copier) outOfReach(path string) bool {
	place := c.draft.Locate(path)
	return !place.Reachable && !place.Missing() && place.Path != os.DevNull
}

// repairs returns the settings that must follow the repository's own.
func (c *copier) repairs(r repository) []Setting {
	if r.dir == "" {
		return nil
	}
	p := &repairer{copier: c, repaired: map[string]bool{}}
	settings := p.repair(filepath.Join(r.common, "config"), source{inProject: true})
	if p.perWorktree {
		settings = append(settings, p.repair(filepath.Join(r.dir, "config.worktree"), source{inProject: true})...)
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
		p.note(s)
		switch {
		case s.is("extensions.worktreeconfig"):
			p.perWorktree = s.bare || IsTrue(s.Value)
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
	return (condition == "" || condition == p.condition(s, from)) && p.foundInside(s.Value, p.includedPath(s, from))
}

func (p *repairer) wrongInside(s Setting) bool {
	if s.is(quietPaths) || s.is(loudPaths) {
		_, path := p.namedPath(s)
		return filepath.IsAbs(path) && !p.foundInside(strings.TrimPrefix(s.Value, ":(optional)"), path)
	}
	return s.is(signers) || s.is("filter.required") && !s.bare && !IsTrue(s.Value)
}

// foundInside reports whether a value, which means path outside, does inside too.
func (p *repairer) foundInside(value, path string) bool {
	return !strings.HasPrefix(value, "~") && p.draft.Locate(path).Reachable
}

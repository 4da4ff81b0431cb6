//go:build linux && (amd64 || arm64)

package view

// Git runs what a repository's hooks and configuration name, and the user runs
// git outside the sandbox. This file finds all that git would read for them.

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	maxConfigBytes = 16 << 20
	maxIncludes    = 10 // git's own depth
	// maxGitFolders bounds the search for worktrees and submodules.
	maxGitFolders = 4096
)

type gitSearch struct {
	*planner
	// global is the user's and the system's configuration.
	global  []setting
	visited map[string]bool
}

func (p *planner) addRepositories() {
	g := &gitSearch{planner: p, visited: map[string]bool{}}
	g.showOwnGitDir()
	g.global = g.config("/etc/gitconfig", 0)
	for _, home := range p.setup.Sandbox.Hide { // the user's home is one of them
		g.global = slices.Concat(g.global, g.config(home+"/.gitconfig", 0), g.config(home+"/.config/git/config", 0))
	}
	for _, r := range p.writable {
		g.checkout(r.Path)
	}
	// A repository around the root may keep its hooks in it.
	for dir := p.writable[0].Path; dir != "/"; {
		dir = filepath.Dir(dir)
		g.checkout(dir)
	}
}

// showOwnGitDir makes the repository writable if the root is a linked worktree or
// submodule of one elsewhere. A program can write a .git file, so the repository
// must name the root in turn.
func (g *gitSearch) showOwnGitDir() {
	root := g.writable[0].Path
	dir := g.follow(g.pointer(root+"/.git", "gitdir: "))
	if dir.err != nil || dir.Path == "/" || underAny(dir.Path, g.writable) || g.redirected(dir) {
		return
	}
	if back := g.pointer(dir.Path+"/gitdir", ""); back != "" && g.follow(back).Path == root+"/.git" {
		dir = g.follow(g.pointer(dir.Path+"/commondir", ""))
	} else if g.follow(g.workTree(dir.Path, parseConfig(g.read(dir.Path+"/config")))).Path != root {
		return
	}
	if dir.err == nil && dir.Path != "/" {
		g.writable = append(g.writable, dir)
		g.show(Writable, dir)
	}
}

// showWorktreeLink shows the .git file of a worktree elsewhere, or git would take
// that for deleted and prune its index and HEAD. The file must name dir in turn.
func (g *gitSearch) showWorktreeLink(dir route, path string) {
	link := g.follow(path)
	if link.err != nil || !underAny(dir.Path, g.writable) || g.redirected(link) {
		return
	}
	if target := g.follow(g.pointer(link.Path, "gitdir: ")); target.err == nil && target.Path == dir.Path {
		g.show(ReadOnly, link)
	}
}

func (g *gitSearch) firstVisit(path string) bool {
	if g.visited[path] || len(g.visited) > maxGitFolders {
		return false
	}
	g.visited[path] = true
	if len(g.visited) > maxGitFolders {
		g.errs = append(g.errs, unguardable(fmt.Errorf("%s is among over %d folders of worktrees and submodules", path, maxGitFolders)))
	}
	return true
}

// checkout protects the repository whose files are in dir, if there is one.
func (g *gitSearch) checkout(dir string) {
	dotGit := g.follow(dir + "/.git")
	if dotGit.missing() || !g.firstVisit(g.follow(dir).Path+"/") {
		return
	}
	if dotGit.IsDir() {
		g.gitDir(dir+"/.git", dir)
	} else {
		g.protect(dir + "/.git")
		if target := g.pointer(dir+"/.git", "gitdir: "); target != "" {
			g.gitDir(target, dir)
		}
	}
	for _, s := range parseConfig(g.read(dir + "/.gitmodules")) {
		if s.section == "submodule" && s.key == "path" && filepath.IsLocal(s.value) {
			g.checkout(dir + "/" + s.value)
		}
	}
}

// gitDir protects a git folder. checkout is where its files are, if that is known.
func (g *gitSearch) gitDir(path, checkout string) {
	dir := g.follow(path)
	if dir.err != nil {
		g.protect(path)
		return
	}
	g.guarded = append(g.guarded, dir)
	if !g.firstVisit(dir.Path + "\x00" + checkout) {
		return
	}
	// With a commondir file, git takes configuration and hooks from where it points.
	// Only a linked worktree has a reason for one.
	common := dir.Path
	if filepath.Base(filepath.Dir(dir.Path)) != "worktrees" {
		g.absent = append(g.absent, absence{dir.Path + "/commondir", true})
	} else if g.protectOrForbid(dir.Path+"/commondir").err == nil {
		common = g.pointer(dir.Path+"/commondir", "")
		g.protectOrForbid(dir.Path + "/gitdir")
		g.gitDir(common, "")
	}
	g.protectOrForbid(common + "/config")
	g.hooks(common + "/hooks")
	settings := g.config(common+"/config", 0)
	if slices.ContainsFunc(settings, func(s setting) bool { return s.section == "extensions" && s.key == "worktreeconfig" }) {
		g.protectOrForbid(dir.Path + "/config.worktree")
		settings = append(settings, g.config(dir.Path+"/config.worktree", 0)...)
	}
	if tree := g.workTree(dir.Path, settings); tree != "" {
		g.checkout(tree)
	} else if back := g.pointer(dir.Path+"/gitdir", ""); back != "" {
		g.checkout(filepath.Dir(back))
		g.showWorktreeLink(dir, back)
	}
	for _, s := range slices.Concat(g.global, settings) {
		if s.section == "core" && s.key == "hookspath" && s.value != "" {
			for _, hooks := range g.expand(s.value, checkout) {
				g.hooks(hooks)
			}
		}
	}
	if underAny(dir.Path, g.writable) {
		g.nested(dir.Path + "/worktrees")
		g.nested(dir.Path + "/modules")
	}
}

// nested protects the git folders below dir. A submodule's name may have slashes.
func (g *gitSearch) nested(dir string) {
	for _, entry := range g.list(dir) {
		path := dir + "/" + entry.Name()
		if !entry.IsDir() || !g.firstVisit(path) {
			continue
		}
		if g.follow(path+"/config").missing() && g.follow(path+"/commondir").missing() {
			g.nested(path)
		} else {
			g.gitDir(path, "")
		}
	}
}

// hooks protects a folder of hooks, and the scripts that links in it lead to.
func (g *gitSearch) hooks(dir string) {
	if r := g.protect(dir); r.IsDir() && g.firstVisit(r.Path+"/.") {
		for _, entry := range g.list(r.Path) {
			if entry.Type() == os.ModeSymlink {
				g.protectOrForbid(r.Path + "/" + entry.Name())
			}
		}
	}
}

// config returns the settings of a file and those it includes, which it protects.
func (g *gitSearch) config(path string, depth int) []setting {
	settings := parseConfig(g.read(path))
	for _, s := range settings {
		if (s.section != "include" && s.section != "includeif") || s.key != "path" || s.value == "" {
			continue
		}
		for _, included := range g.expand(s.value, filepath.Dir(path)) {
			if r := g.protectOrForbid(included); r.err == nil && depth < maxIncludes && g.mayInclude() {
				settings = append(settings, g.config(included, depth+1)...)
			}
		}
	}
	return settings
}

// mayInclude counts an included file against the bound of the search.
func (g *gitSearch) mayInclude() bool {
	return g.firstVisit(fmt.Sprint("included file ", len(g.visited)))
}

// expand returns the paths that a configured one may mean, seen from dir.
func (g *gitSearch) expand(path, dir string) (paths []string) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		for _, home := range g.setup.Sandbox.Hide {
			if g.follow(home+"/"+rest).err == nil {
				paths = append(paths, home+"/"+rest)
			}
		}
	} else if dir != "" || filepath.IsAbs(path) {
		paths = append(paths, from(dir, path))
	}
	return paths
}

func (g *gitSearch) workTree(dir string, settings []setting) (tree string) {
	for _, s := range settings {
		if s.section == "core" && s.key == "worktree" {
			tree = from(dir, s.value)
		}
	}
	return tree
}

// pointer returns the path that a file holds after prefix, or "".
func (g *gitSearch) pointer(file, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(g.read(file), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	return from(filepath.Dir(file), path)
}

// from is filepath.Join without its cleaning, which misreads ".." after a link.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// read returns a regular file's text, or "".
func (g *gitSearch) read(path string) string {
	r := g.follow(path)
	if r.Mode&unix.S_IFMT != unix.S_IFREG {
		return ""
	}
	g.noteContent(r.Path)
	file, err := os.OpenFile(r.Path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		g.unreadable(r.Path, err)
		return ""
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		text, err = nil, fmt.Errorf("%s is over %d MiB", path, maxConfigBytes>>20)
	}
	g.unreadable(r.Path, err)
	return string(text)
}

func (g *gitSearch) list(dir string) []os.DirEntry {
	r := g.follow(dir)
	if !r.IsDir() {
		g.unreadable(dir, r.err)
		return nil
	}
	g.noteContent(r.Path)
	entries, err := os.ReadDir(r.Path)
	g.unreadable(dir, err)
	return entries
}

// unreadable refuses the launch if a program may have blinded the search.
func (g *gitSearch) unreadable(path string, err error) {
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && underAny(path, g.writable) {
		g.errs = append(g.errs, unguardable(err))
	}
}

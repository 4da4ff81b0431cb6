package toolchain

// This file finds where a project's own links lead.

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/paths"
	"github.com/toolhost/toolhost/internal/workspace"
)

const (
	// maxLinkSearch is how many names are looked at, nearest the root first.
	maxLinkSearch = 200_000
	maxLinks      = 32
)

// ProjectLinks returns the paths outside the root that its links lead to, and that may be shown.
func (m Machine) ProjectLinks() (targets []string) {
	queue, seen := []string{m.Root}, 0
	for i := 0; i < len(queue) && seen < maxLinkSearch; i++ {
		entries, _ := os.ReadDir(queue[i])
		seen += len(entries)
		for _, entry := range entries {
			path := filepath.Join(queue[i], entry.Name())
			if entry.IsDir() && entry.Name() != ".git" {
				queue = append(queue, path)
			}
			if entry.Type() != fs.ModeSymlink || len(targets) == maxLinks {
				continue
			}
			if target := m.wayOut(path); target != "" && !inAny(targets, target) && m.mayFollow(path, target) {
				targets = append(targets, target)
			}
		}
	}
	slices.Sort(targets)
	return targets
}

// wayOut returns the path outside the root that a link names, or "".
func (m Machine) wayOut(link string) string {
	target, _ := os.Readlink(link)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	target = filepath.Clean(target)
	if paths.Under(m.Root, target) || inAny(m.System, target) {
		return ""
	}
	return target
}

// mayFollow keeps a link out of the user's settings, and one that came with a clone
// out of all but the project's neighbours.
func (m Machine) mayFollow(link, target string) bool {
	resolved, _ := m.resolve(target)
	info, err := os.Stat(resolved)
	if err != nil || (!info.IsDir() && !info.Mode().IsRegular()) || !m.isNarrow(resolved) {
		return false
	}
	home, _ := workspace.Resolve(m.Home, m.Home)
	if strings.HasPrefix(resolved, home+"/.") && !strings.HasPrefix(resolved, home+"/.cache/") {
		return false
	}
	beside := filepath.Dir(m.Root)
	return !m.cameWithClone(link) || (paths.Under(beside, resolved) && !paths.Under(beside, home))
}

// cameWithClone reports whether the root's repository has a remote, and might track a
// link. An index of version 4 shortens its names, and so might track any.
func (m Machine) cameWithClone(link string) bool {
	dotGit := filepath.Join(m.Root, ".git")
	settings, err := os.ReadFile(filepath.Join(dotGit, "config"))
	if err != nil {
		return exists(dotGit)
	}
	index, _ := os.ReadFile(filepath.Join(dotGit, "index"))
	tracked := strings.HasPrefix(string(index), "DIRC\x00\x00\x00\x04") || strings.Contains(string(index), link[len(m.Root)+1:]+"\x00")
	return strings.Contains(string(settings), "[remote ") && (tracked || exists(filepath.Join(m.Root, ".gitmodules")))
}

//go:build linux && (amd64 || arm64)

package view

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/glob"
	"github.com/toolhost/toolhost/internal/paths"
	"github.com/toolhost/toolhost/sdk"
)

// maxMatches bounds the matches of one list, each of which costs a mount in every call.
const maxMatches = 4096

// patternList has the patterns of one of the policy's lists.
type patternList struct {
	// rules are all of them, in order.
	rules []rule
	// searches has one for each folder that a pattern starts at.
	searches []*search
}

func compilePatterns(patterns []sdk.Pattern) (map[sdk.PathList]*patternList, error) {
	lists := map[sdk.PathList]*patternList{sdk.ReadList: {}, sdk.WriteList: {}, sdk.ProtectList: {}, sdk.HideList: {}}
	for _, pattern := range patterns {
		list := lists[pattern.List]
		if list == nil {
			return nil, fmt.Errorf("the sandbox has no list of paths called %q", pattern.List)
		}
		matcher, err := glob.Compile(pattern.Glob)
		if err != nil {
			return nil, fmt.Errorf("the pattern %q: %w", pattern.Glob, err)
		}
		list.add(rule{pattern, matcher})
	}
	return lists, nil
}

func (l *patternList) add(r rule) {
	l.rules = append(l.rules, r)
	if r.Except {
		return
	}
	i := slices.IndexFunc(l.searches, func(s *search) bool { return s.folder == r.Folder })
	if i < 0 {
		i = len(l.searches)
		l.searches = append(l.searches, &search{folder: r.Folder, changed: map[int]bool{}})
	}
	l.searches[i].rules = append(l.searches[i].rules, r)
}

// matches returns the paths that a list's patterns match now, less those in a
// matched folder. It looks only in the folders that enters accepts.
func (p *planner) matches(name sdk.PathList, enters func(folder string) bool) []string {
	list, guards := p.patterns[name], name == sdk.ProtectList || name == sdk.HideList
	matched := map[string]bool{}
	v := visitor{
		enters: func(folder string) bool { return !matched[folder] && enters(folder) },
		found: func(m match) {
			if p.lastMatchHolds(list, m) {
				matched[m.path] = true
			}
		},
		unreadable: func(folder string, err error) {
			if guards && p.mayReachInto(folder, err) {
				p.errs = append(p.errs, unguardable(err))
			}
		},
	}
	for _, s := range list.searches {
		if top := p.follow(s.folder); top.IsDir() && (guards || !p.redirected(top)) {
			s.run(top.File, v)
			p.searched = append(p.searched, s)
			p.showWay(name, top)
		} else if guards {
			v.unreadable(top.Path, top.err)
		}
	}
	if len(matched) > maxMatches {
		p.errs = append(p.errs, fmt.Errorf("the patterns in sandbox.%s match %d paths, and the limit is %d; narrow them, or list whole folders", name, len(matched), maxMatches))
		return nil
	}
	return slices.Sorted(maps.Keys(matched))
}

// showWay keeps a pattern's folder reachable, or guarded, under the name that the policy has for it.
func (p *planner) showWay(name sdk.PathList, top route) {
	if name == sdk.ReadList || name == sdk.WriteList {
		p.showLinks(top)
	} else if slices.ContainsFunc(top.steps, File.IsLink) {
		p.guarded = append(p.guarded, top)
	}
}

// lastMatchHolds reports whether the last of the list's patterns to match is no exception.
func (p *planner) lastMatchHolds(list *patternList, m match) bool {
	for _, r := range slices.Backward(list.rules) {
		if r.MatchesPath(p.follow(r.Folder).Path, m.path, m.isDir) {
			return !r.Except
		}
	}
	return true
}

// mayReachInto reports whether a program could get at the files of a folder that
// could not be listed: by their names, or by giving it back its permissions.
func (p *planner) mayReachInto(folder string, err error) bool {
	if err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return false
	}
	if !errors.Is(err, unix.EACCES) {
		return true
	}
	r := p.follow(folder)
	owned := r.err != nil || r.UID == os.Geteuid()
	return underAny(folder, p.writable) && owned || unix.Access(folder, unix.X_OK) == nil && p.shows(folder)
}

// shows reports whether path lies in one of the machine's folders that is shown so far.
func (p *planner) shows(path string) bool {
	nearest := Mount{Kind: Empty}
	for _, m := range p.wanted {
		if (m.Kind.onMachine() || m.Kind == Hidden) && paths.Under(m.At, path) && (len(m.At) > len(nearest.At) || m.At == nearest.At && m.Kind == Hidden) {
			nearest = m
		}
	}
	return nearest.Kind.onMachine()
}

// addGuardPatterns hides and protects what patterns match among the files shown.
func (p *planner) addGuardPatterns() {
	leadsTo := func(folder string, kinds ...Kind) bool {
		return slices.ContainsFunc(p.wanted, func(m Mount) bool { return slices.Contains(kinds, m.Kind) && paths.Under(folder, m.At) })
	}
	hidden := p.matches(sdk.HideList, func(folder string) bool {
		return p.shows(folder) || leadsTo(folder, Writable, ReadOnly, System)
	})
	protected := p.matches(sdk.ProtectList, func(folder string) bool {
		return p.shows(folder) && underAny(folder, p.writable) || leadsTo(folder, Writable)
	})
	for _, path := range hidden {
		if r := p.locate(path); r.Path == p.writable[0].Path {
			p.errs = append(p.errs, fmt.Errorf("a pattern in sandbox.hide matches the root %s; narrow it", path))
		} else {
			p.hide(r)
		}
	}
	for _, path := range protected {
		// What a link leads to could otherwise be written under the matching name.
		if r := p.follow(path); r.err == nil && (r.Path == path || r.Mode&unix.S_IFMT == unix.S_IFREG) {
			p.protect(path)
		} else {
			p.guarded = append(p.guarded, p.locate(path))
		}
	}
}

// locate is follow for a match, which is not followed if it is a link that a
// program could have made.
func (p *planner) locate(path string) route {
	link, err := p.look(path)
	if err != nil || !link.IsLink() || !underAny(path, p.writable) {
		return p.follow(path)
	}
	r := p.follow(filepath.Dir(path))
	r.steps, r.File = append(r.steps, link), link
	return r
}

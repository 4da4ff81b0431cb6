//go:build linux && (amd64 || arm64)

package view

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/glob"
	"github.com/toolhost/toolhost/internal/inotify"
	"github.com/toolhost/toolhost/sdk"
)

// nameEvents are the changes to a folder that can change what matches in it.
const nameEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR

// rule is a pattern of the policy, ready to match.
type rule struct {
	sdk.Pattern
	glob.Matcher
}

// match is a path that a rule has matched.
type match struct {
	path  string
	isDir bool
}

// search finds what patterns match below one folder. It follows no links. It
// remembers each folder's matches, and lists a folder again only once it has changed.
type search struct {
	folder string
	rules  []rule
	top    *listing
	// watcher is nil if inotify is used up.
	watcher *inotify.Watcher
	// changed has the watches that have fired since their folders were listed.
	changed map[int]bool
	// unwatched has the folders whose change times are checked instead.
	unwatched []*listing
	// complete is false while some folder cannot be listed.
	complete bool
}

// listing is what a search knows of one folder.
type listing struct {
	path string
	// matchers has each rule's matcher, as far as this folder.
	matchers []glob.Matcher
	// The rest is set once the folder has been listed.
	listed        bool
	device, inode uint64
	watch         int // zero if there is none
	// changeTime is zero if the folder could change again and keep its time.
	changeTime unix.Timespec
	matches    []match
	folders    map[string]*listing
}

// current reports whether the last run's result still holds.
func (s *search) current() bool {
	if s.watcher != nil {
		for _, event := range s.watcher.Pending() {
			if event.Mask&unix.IN_Q_OVERFLOW != 0 {
				s.top = nil
			} else if event.Name == "" || event.Mask&unix.IN_ISDIR != 0 || s.mayMatch(event.Name) {
				s.changed[event.Watch] = true
			}
		}
	}
	return s.top != nil && s.complete && len(s.changed) == 0 && !slices.ContainsFunc(s.unwatched, s.outdated)
}

// mayMatch reports whether a file of this name could match in some folder.
func (s *search) mayMatch(name string) bool {
	return slices.ContainsFunc(s.rules, func(r rule) bool { return r.MayEndIn(name) })
}

func (s *search) outdated(l *listing) bool {
	if !l.listed || l.watch != 0 {
		return !l.listed || s.changed[l.watch]
	}
	var stat unix.Stat_t
	return unix.Lstat(l.path, &stat) != nil || stat.Ctim != l.changeTime || stat.Ino != l.inode
}

// A visitor steers a search and takes its findings.
type visitor struct {
	enters     func(folder string) bool
	found      func(match)
	unreadable func(folder string, err error)
}

// run searches top, which is where the search's folder now leads.
func (s *search) run(top File, v visitor) {
	if s.watcher == nil {
		s.watcher, _ = inotify.New()
	}
	s.current()
	if s.top == nil || s.top.path != top.Path || s.top.device != top.device || s.top.inode != top.inode {
		s.top = &listing{path: top.Path}
		for _, r := range s.rules {
			s.top.matchers = append(s.top.matchers, r.Matcher)
		}
	}
	s.unwatched, s.complete = nil, true
	s.visit(s.top, v)
	s.changed = map[int]bool{}
}

func (s *search) visit(l *listing, v visitor) {
	if !v.enters(l.path) {
		*l = listing{path: l.path, matchers: l.matchers} // its changes are about to be forgotten
		return
	}
	if s.outdated(l) {
		if err := s.list(l); err != nil {
			*l = listing{path: l.path, matchers: l.matchers}
			s.complete = false
			v.unreadable(l.path, &fs.PathError{Op: "list", Path: l.path, Err: err})
			return
		}
	}
	if l.watch == 0 {
		s.unwatched = append(s.unwatched, l)
	}
	for _, m := range l.matches {
		v.found(m)
	}
	for _, folder := range l.folders {
		s.visit(folder, v)
	}
}

func (s *search) list(l *listing) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, l.path, &unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), l.path)
	defer dir.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	known := l.folders
	if stat.Dev != l.device || stat.Ino != l.inode {
		known = nil
	}
	*l = listing{path: l.path, matchers: l.matchers, listed: true, device: stat.Dev, inode: stat.Ino, folders: map[string]*listing{}}
	if time.Since(time.Unix(stat.Ctim.Unix())) >= settleTime {
		l.changeTime = stat.Ctim
	}
	// The watch comes first, so that no change slips in after the listing.
	if s.watcher != nil {
		l.watch, _ = s.watcher.Add(fmt.Sprint("/proc/self/fd/", fd), nameEvents)
	}
	entries, err := dir.ReadDir(-1)
	for _, entry := range entries {
		s.consider(l, entry, known[entry.Name()])
	}
	return err
}

// consider adds a folder's entry to its matches and to the folders to search.
// known is the entry's earlier listing, or nil.
func (s *search) consider(l *listing, entry fs.DirEntry, known *listing) {
	name := entry.Name()
	var below []glob.Matcher
	for _, matcher := range l.matchers {
		matcher = matcher.Enter(name)
		if matcher.Matches(entry.IsDir()) {
			l.matches = append(l.matches, match{filepath.Join(l.path, name), entry.IsDir()})
		}
		if entry.IsDir() {
			below = append(below, matcher)
		}
	}
	if !slices.ContainsFunc(below, glob.Matcher.MayMatchBelow) {
		return
	}
	if known == nil {
		known = &listing{path: filepath.Join(l.path, name), matchers: below}
	}
	l.folders[name] = known
}

package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
)

// The limits of a tree.
const (
	MaxDepth   = 128
	maxEntries = 1_000_000
)

var errTooMany = fmt.Errorf("the project has over %d files and folders; have git ignore the largest, or choose a smaller root", maxEntries)

// ErrRootGone says that the project's root does not exist.
var ErrRootGone = errors.New("the project has been moved or deleted")

// Scope says what a scan takes in. It must be safe for concurrent use.
type Scope interface {
	// Skips reports whether a folder is left out, as if it did not exist.
	Skips(folder string) bool
	// Gap says how much of a folder is recorded.
	Gap(folder string) Gap
	// Guards reports whether a file may be guarded. Such a file is always recorded.
	Guards(file string) bool
	// Tracks reports whether a file is recorded even in a folder with a Gap.
	Tracks(file string) bool
	// Ignores reports whether git ignores a file.
	Ignores(file string) bool
}

// Watcher is told of what must be watched for changes, before it is read.
type Watcher interface {
	// Watch is given what to watch by a function that opens it.
	Watch(path string, what Watched, open func() (*os.File, error))
}

// Watched is what there is to watch at a path.
type Watched int

// A folder with a Gap is watched for its names alone. A file is watched by itself
// if it lies in such a folder, or could be written by another name.
const (
	WholeFolder Watched = iota
	FolderNames
	OneFile
)

// Scan is one look at the disk. Set its fields, and call Run.
type Scan struct {
	Disk  Disk
	Tree  *Tree
	Blobs *blobs.Store
	Scope Scope
	// Watcher and Progress may be nil. Progress gets the bytes of each file stored.
	Watcher  Watcher
	Progress func(bytes int64)
	// Began is a time before Dirty was collected.
	Began time.Time
	Dirty *Dirty
	// Later, if set, limits the scan to guarded files. It gets the others that have changed.
	Later *Dirty
	// Room is how many bytes the tree's contents may come to. No file may take over half.
	Room int64
	// Since is when the running operations began. What comes into view, and is
	// older, is not their work.
	Since time.Time

	// NewLinks is set by Run if it found a changed file that has other names.
	NewLinks atomic.Bool

	ctx     context.Context
	fail    context.CancelCauseFunc
	helpers chan struct{}
	bytes   atomic.Int64
	entries atomic.Int64
	mu      sync.Mutex // guards updates and Later
	updates []Update
}

// Run returns what differs from the tree, in the order in which to apply it. The
// new contents are in the store, but not flushed.
func (s *Scan) Run(ctx context.Context) ([]Update, error) {
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	// A helper that waits for its own helpers keeps its place.
	s.helpers = make(chan struct{}, 4*runtime.GOMAXPROCS(0))
	s.bytes.Store(s.Tree.Bytes)
	s.entries.Store(int64(s.Tree.Entries))
	all := s.Dirty
	if all.Deep && !all.Relist && (!all.Unwatched || s.Watcher == nil) {
		all = s.narrow()
	}
	for _, top := range s.Disk {
		if dirty, marked := all.below(top.Label); marked {
			s.top(top, dirty)
		}
	}
	slices.SortFunc(s.updates, func(a, b Update) int { return strings.Compare(a.Path, b.Path) })
	return s.updates, context.Cause(s.ctx)
}

// visit is one path that a scan looks at.
type visit struct {
	parent     *os.Root
	name, path string
	depth      int
	// old is nil if the path is not in the tree.
	old   *Node
	dirty Dirty
	// unseen says that earlier scans would not have taken the path in.
	unseen bool
	// sparse says that the path lies in a folder with a Gap.
	sparse bool
}

func (s *Scan) top(top Top, dirty Dirty) {
	v := visit{name: ".", path: top.Label, old: s.Tree.Child(top.Label), dirty: dirty}
	v.unseen = v.old == nil
	dir, err := os.OpenRoot(top.Dir)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(top.Dir, 0o700) == nil {
		dir, err = os.OpenRoot(top.Dir) // A program has locked its owner out.
	}
	if errors.Is(err, fs.ErrNotExist) {
		if top.Label == RootLabel {
			s.fail(ErrRootGone)
		}
		return
	}
	if err != nil {
		s.fail(err)
		return
	}
	defer dir.Close()
	v.parent = dir
	if now, _, ok := s.stat(v); ok {
		s.folder(v, now)
	}
}

// stat returns false if the path is gone.
func (s *Scan) stat(v visit) (now Entry, names uint64, ok bool) {
	info, err := v.parent.Lstat(v.name)
	if err == nil {
		now, names = entryOf(info)
		return now, names, true
	}
	if !errors.Is(err, fs.ErrNotExist) {
		s.trouble(err)
	} else if v.old != nil {
		s.update(v, Entry{})
	}
	return now, 0, false
}

// trouble ends the scan for an error that is the machine's. Others come of a
// program's changing the files meanwhile, and the next scan sees the outcome.
func (s *Scan) trouble(err error) {
	if exhausted(err) {
		s.fail(err)
	}
}

func (s *Scan) update(v visit, e Entry) {
	if v.old != nil && v.old.Entry == e {
		return
	}
	u := Update{Path: v.path, Entry: e}
	switch {
	case v.old != nil:
		// Only the extent of the record has changed.
		u.Silent = e.Kind == File && sameStamp(v.old.Entry, e) && v.old.Gap != e.Gap
	case s.entries.Add(1) > maxEntries:
		s.fail(errTooMany)
	case v.unseen:
		u.Silent = e.Changed < s.Since.UnixNano() && (e.Kind == Folder || !s.Scope.Guards(v.path))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.updates = append(s.updates, u)
}

func sameStamp(a, b Entry) bool {
	return a.Kind == b.Kind && a.Mode == b.Mode && a.Size == b.Size && a.Inode == b.Inode && a.Modified == b.Modified && a.Changed == b.Changed
}

// unchanged reports whether a path's times show that it is as the tree has it.
func (v visit) unchanged(now Entry) bool {
	return v.old != nil && !v.old.Doubtful && sameStamp(v.old.Entry, now)
}

// doubtful reports whether a further change could leave a file's times as they are.
func (s *Scan) doubtful(e Entry) bool { return !e.ChangedBefore(s.Began) }

// ChangedBefore reports whether a file's last change surely came before a time.
func (e Entry) ChangedBefore(t time.Time) bool { return surelyBefore(e.Changed, t) }

// surelyBefore compares one of a file's times, which are coarse, with the clock's.
func surelyBefore(nanoseconds int64, t time.Time) bool {
	tick := 20 * time.Millisecond // twice the kernel's longest
	if nanoseconds%int64(time.Second) == 0 {
		tick = 2 * time.Second // as on FAT
	}
	return nanoseconds < t.Add(-tick).UnixNano()
}

func (s *Scan) folder(v visit, now Entry) {
	if s.Scope.Skips(v.path) || s.ctx.Err() != nil {
		return
	}
	wasFolder := v.old != nil && v.old.Kind == Folder
	if !wasFolder || v.old.Inode != now.Inode {
		v.dirty.Deep, v.dirty.Unwatched = true, true
	}
	listing := !v.unchanged(now) || v.dirty.Relist
	now.Doubtful = s.doubtful(now) // before borrowing, which changes the times
	switch {
	case !listing:
		now.Gap = v.old.Gap
	case v.depth >= MaxDepth:
		now.Gap = TooDeep
	default:
		now.Gap = s.Scope.Gap(v.path)
	}
	// What has been recorded stays recorded.
	if now.Gap == Dependencies && wasFolder && len(v.old.Children) > 0 {
		now.Gap = Output
	}
	if wasFolder && v.old.Gap != now.Gap {
		v.dirty.Deep, v.dirty.Unwatched, v.dirty.Relist = true, true, true
	}
	if now.Gap.closed() && s.Watcher == nil {
		s.update(v, s.finishFolder(now, listing))
		return
	}
	giveBack, ok := s.borrow(v, &now, 0o500)
	if !ok {
		return
	}
	err := s.enter(v, now, listing)
	giveBack()
	if errors.Is(err, fs.ErrPermission) {
		now.Gap = Unreadable
	} else if err != nil {
		s.trouble(err)
		return
	}
	s.update(v, s.finishFolder(now, listing))
}

func (s *Scan) finishFolder(now Entry, listed bool) Entry {
	now.Doubtful = now.Doubtful || (s.Later != nil && listed)
	if now.Gap == Crowded || now.Gap.closed() {
		now.Hash = StampHash(now)
	}
	return now
}

// enter looks at what is in a folder. Without listing, its names have not changed.
func (s *Scan) enter(v visit, now Entry, listing bool) error {
	dir, err := v.parent.OpenRoot(v.name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if s.Watcher != nil && v.dirty.Unwatched {
		what := WholeFolder
		if now.Gap != NoGap {
			what = FolderNames
		}
		s.Watcher.Watch(v.path, what, func() (*os.File, error) { return dir.Open(".") })
	}
	if now.Gap.closed() {
		return nil
	}
	var helping sync.WaitGroup
	defer helping.Wait()
	look := func(name string, old *Node, dirty Dirty) {
		s.look(&helping, visit{
			parent: dir, name: name, path: Join(v.path, name), depth: v.depth + 1, old: old, dirty: dirty, sparse: now.Gap != NoGap,
			unseen: v.unseen || (v.old != nil && v.old.Kind == Folder && v.old.Gap != NoGap),
		})
	}
	if listing {
		return s.list(v, dir, now.Gap, look)
	}
	if v.dirty.Deep {
		for name, old := range v.old.Children {
			dirty, _ := v.dirty.below(name)
			look(name, old, dirty)
		}
		return nil
	}
	for name, dirty := range v.dirty.children {
		if old := v.old.Child(name); old != nil {
			look(name, old, *dirty)
		}
	}
	return nil
}

// list looks at the names in a folder that are new, gone or dirty.
func (s *Scan) list(v visit, dir *os.Root, gap Gap, look func(string, *Node, Dirty)) error {
	entries, err := readFolder(dir)
	if err != nil {
		return err
	}
	known := 0
	for _, entry := range entries {
		name := entry.Name()
		old := v.old.Child(name)
		dirty, marked := v.dirty.below(name)
		if old != nil {
			known++
		}
		if (old != nil && marked) || (old == nil && (gap == NoGap || entry.IsDir() || s.needs(Join(v.path, name)))) {
			look(name, old, dirty)
		}
	}
	if v.old == nil || known == len(v.old.Children) {
		return nil
	}
	present := make(map[string]bool, len(entries))
	for _, entry := range entries {
		present[entry.Name()] = true
	}
	for name, old := range v.old.Children {
		if !present[name] {
			look(name, old, Dirty{})
		}
	}
	return nil
}

func (s *Scan) needs(file string) bool { return s.Scope.Guards(file) || s.Scope.Tracks(file) }

// look looks at one name. It may leave a folder to a helper, whom the caller must wait for.
func (s *Scan) look(helping *sync.WaitGroup, v visit) {
	now, names, ok := s.stat(v)
	if !ok {
		return
	}
	if now.Kind != Folder {
		s.file(v, now, names)
		return
	}
	aside(s.helpers, helping, func() { s.folder(v, now) })
}

// aside has a helper do some work if one is free, and otherwise does it itself.
func aside(helpers chan struct{}, helping *sync.WaitGroup, work func()) {
	select {
	case helpers <- struct{}{}:
		helping.Go(func() {
			work()
			<-helpers
		})
	default:
		work()
	}
}

// borrow gives a path's owner the rights that a scan needs, if a program has taken
// them away. giveBack undoes that, and brings now up to date. If the path has not
// changed since it was last borrowed, borrow returns false.
func (s *Scan) borrow(v visit, now *Entry, rights fs.FileMode) (giveBack func(), ok bool) {
	if now.Mode&rights == rights || os.Geteuid() == 0 {
		return func() {}, true
	}
	if v.old != nil && sameStamp(v.old.Entry, *now) && (now.Mode&0o100 == 0 || now.Kind == File) && !v.old.Doubtful {
		return nil, false
	}
	if v.parent.Chmod(v.name, now.Mode|rights) != nil {
		return func() {}, true
	}
	return func() {
		_ = v.parent.Chmod(v.name, now.Mode)
		if info, err := v.parent.Lstat(v.name); err == nil {
			after, _ := entryOf(info)
			now.Changed = after.Changed
		}
	}, true
}

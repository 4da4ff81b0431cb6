package changes

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/inotify"
)

const (
	arrivals   = unix.IN_CREATE | unix.IN_MOVED_TO
	writes     = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	nameEvents = arrivals | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_ATTRIB | unix.IN_MOVE_SELF

	// maxEvents is how many events are remembered. After more, every file is looked at.
	maxEvents = 50_000
	// batchTime lets a flood of events gather between two reads.
	batchTime = 2 * time.Millisecond
)

var watchedEvents = map[tree.Watched]uint32{
	tree.WholeFolder: nameEvents | writes, tree.FolderNames: nameEvents, tree.OneFile: writes | unix.IN_ATTRIB,
}

// watcher knows from inotify what may have changed. A nil watcher, or one that has
// run out of watches, says that anything may have.
type watcher struct {
	// alert is called when a guarded file may have changed.
	alert    func()
	listener io.Closer

	mu sync.Mutex // guards all below
	// events is nil once the watcher has failed or been closed.
	events *inotify.Watcher
	// paths has the names of what each watch is on.
	paths map[int][]string
	names *guard.Names
	dirty *tree.Dirty
	count int
	// arrived has the names that have appeared since the last take.
	arrived map[string]bool
	// linked says that a file may have been written through a link that is gone again.
	linked bool
}

func newWatcher(alert func()) *watcher {
	w := &watcher{alert: alert, paths: map[int][]string{}, dirty: new(tree.Dirty), arrived: map[string]bool{}}
	events, err := inotify.New()
	if err != nil {
		return w
	}
	w.events = events
	w.listener = events.Notify(func() {
		w.mu.Lock()
		w.read()
		w.mu.Unlock()
		time.Sleep(batchTime)
	})
	return w
}

func (w *watcher) working() bool {
	if w == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.events != nil
}

// setNames says which files are worth an alert. Until it is called, all are.
func (w *watcher) setNames(names *guard.Names) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.names = names
}

func (w *watcher) close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.giveUp()
}

// giveUp needs the lock.
func (w *watcher) giveUp() {
	if w.events != nil {
		w.events, w.paths = nil, nil
		go w.listener.Close() // The kernel takes milliseconds over this.
	}
}

// Watch is for tree.Scan.
func (w *watcher) Watch(path string, what tree.Watched, open func() (*os.File, error)) {
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) || (errors.Is(err, fs.ErrPermission) && what == tree.OneFile) {
		return
	}
	defer file.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.events == nil {
		return
	}
	watch := 0
	if err == nil {
		watch, err = w.events.Add(fmt.Sprint("/proc/self/fd/", file.Fd()), watchedEvents[what])
	}
	switch {
	case err != nil:
		w.giveUp()
	case what != tree.OneFile:
		w.paths[watch] = []string{path}
	case !slices.Contains(w.paths[watch], path):
		w.paths[watch] = append(w.paths[watch], path)
	}
}

// take returns what has changed since the last take. If that could be anything but
// a guarded file, it says so in owed.
func (w *watcher) take(owed *tree.Dirty) *tree.Dirty {
	if w == nil {
		return &tree.Dirty{Deep: true}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read()
	dirty := w.dirty
	dirty.Deep = dirty.Deep || w.events == nil
	owed.Deep = owed.Deep || w.linked
	w.dirty, w.count, w.linked = new(tree.Dirty), 0, false
	clear(w.arrived)
	return dirty
}

// read needs the lock.
func (w *watcher) read() {
	if w.events == nil {
		return
	}
	for _, event := range w.events.Pending() {
		w.count++
		switch {
		case event.Mask&unix.IN_IGNORED != 0:
			delete(w.paths, event.Watch)
		case event.Mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0, w.count > maxEvents:
			w.dirty.Deep, w.dirty.Unwatched = true, true
			w.alert()
		default:
			for _, path := range w.paths[event.Watch] {
				w.note(path, event)
			}
		}
	}
}

func (w *watcher) note(path string, event inotify.Event) {
	if event.Name != "" {
		path = tree.Join(path, event.Name)
	}
	mark, isFolder := w.dirty.Mark(path), event.Mask&unix.IN_ISDIR != 0
	mark.Written = mark.Written || event.Mask&writes != 0
	if isFolder && event.Mask&arrivals != 0 {
		mark.Deep, mark.Unwatched = true, true
	}
	// Making a hard link raises no event for the file's first name. A scan sees a
	// link that stays, but not one that came and went, as it can unseen in a new folder.
	cameAndWent := w.arrived[path] && event.Mask&(unix.IN_DELETE|unix.IN_MOVED_TO) != 0
	isGitsLock := strings.HasSuffix(path, ".lock") && guard.IsGits(path)
	if (cameAndWent && !isGitsLock) || (isFolder && event.Mask&unix.IN_CREATE != 0) {
		w.linked = true
	}
	if event.Mask&arrivals != 0 {
		w.arrived[path] = true
	}
	if isFolder || w.names == nil || tree.Within(path, guard.StandInLabel) || w.names.Needs(path) {
		w.alert()
	}
}

// missesMappedWrites reports whether a write through mmap can leave a file's times
// as they were, on a folder's file system.
func missesMappedWrites(dir string) bool {
	var fileSystem unix.Statfs_t
	return unix.Statfs(dir, &fileSystem) == nil && fileSystem.Type == unix.TMPFS_MAGIC
}

func bootTime() time.Time {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return time.Time{}
	}
	return time.Now().Add(-time.Duration(info.Uptime) * time.Second)
}

//go:build !linux

package changes

import (
	"os"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// watcher gets no events on this system, so every checkpoint looks at every file.
type watcher struct{}

func newWatcher(func()) *watcher { return new(watcher) }

func (*watcher) working() bool                                        { return false }
func (*watcher) setNames(*guard.Names)                                {}
func (*watcher) close()                                               {}
func (*watcher) take(*tree.Dirty) *tree.Dirty                         { return &tree.Dirty{Deep: true} }
func (*watcher) Watch(string, tree.Watched, func() (*os.File, error)) {}

func missesMappedWrites(string) bool { return false }

func bootTime() time.Time { return time.Time{} }

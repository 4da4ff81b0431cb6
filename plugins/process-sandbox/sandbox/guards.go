//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/inotify"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
)

const (
	// checkInterval is how often the guards are checked without file events.
	checkInterval = 50 * time.Millisecond
	// shortCall is how long a call goes without file events. A process that has
	// used them takes milliseconds longer to exit.
	shortCall = 500 * time.Millisecond
	// socketInterval is how often the machine's new sockets are looked for, on a
	// kernel where they have to be hidden.
	socketInterval = 2 * time.Second
	// batchTime lets a flood of events gather between two reads.
	batchTime = 10 * time.Millisecond

	guardEvents = unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_ATTRIB | unix.IN_ONLYDIR
)

// guards keeps a view's protection in force while a program runs. A file loses
// what is mounted on it when it is replaced from outside, as git and editors do
// when they save.
type guards struct {
	sandbox *sandbox
	files   *view.View
	pins    []view.Pin
	// due says that it is time for check.
	due   chan struct{}
	timer *time.Timer
	began time.Time
	// watcher is nil until the call has lasted long, or if inotify is used up.
	watcher  *inotify.Watcher
	listener io.Closer
}

func newGuards(s *sandbox) *guards {
	g := &guards{sandbox: s, files: s.files, pins: slices.Clone(s.files.Pins), due: make(chan struct{}, 1), began: time.Now()}
	g.timer = time.AfterFunc(checkInterval, g.wake)
	return g
}

func (g *guards) wake() {
	select {
	case g.due <- struct{}{}:
	default:
	}
}

func (g *guards) close() {
	g.timer.Stop()
	if g.watcher != nil {
		go g.listener.Close()
	}
}

// check restores the protection. An error means that the program must be killed.
func (g *guards) check() error {
	// With the machine's network, a program's own sockets would be taken for the machine's.
	hidesSockets := g.sandbox.landlock < socketsABI && !g.sandbox.setup.Sandbox.HostNetwork
	if time.Since(g.began) < shortCall || !g.watch() {
		g.timer.Reset(checkInterval)
	} else if hidesSockets {
		g.timer.Reset(socketInterval)
	}
	var errs []error
	for i := range g.pins {
		errs = append(errs, g.renewPin(&g.pins[i]))
	}
	var sockets []view.Mount
	if hidesSockets {
		var err error
		sockets, err = g.sandbox.builder.files.OpenSockets(g.files)
		errs = append(errs, err)
	}
	for _, mount := range slices.Concat(g.files.Mounts, sockets) {
		if mount.Kind.Guards() {
			errs = append(errs, g.renewMount(mount))
		}
	}
	for _, err := range errs {
		if errors.Is(err, unix.ENOENT) { // The file has been replaced once more.
			g.timer.Reset(checkInterval)
		} else if err != nil {
			return fmt.Errorf("guard a file that was replaced: %w", err)
		}
	}
	return nil
}

func (g *guards) renewPin(pin *view.Pin) error {
	file, replaced := pin.Replacement(g.sandbox.root)
	if !replaced {
		return nil
	}
	if err := g.mount(func(m *mounter) { m.remount(pin.Path, inert) }); err != nil {
		return err
	}
	pin.File = file
	return nil
}

// renewMount mounts again what protects or hides a file, if that has been lost.
func (g *guards) renewMount(mount view.Mount) error {
	var stat unix.Statx_t
	err := unix.Statx(g.sandbox.root, mount.At[1:], unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &stat)
	if err != nil || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return nil // A file that is not there needs no guard until it is.
	}
	wasFolder := mount.IsDir()
	mount.Mode = uint32(stat.Mode)
	return g.mount(func(m *mounter) {
		switch {
		case mount.Kind == view.StandIn && mount.IsDir() == wasFolder:
			m.standIn(mount)
		case mount.Kind != view.Hidden:
			m.remount(mount.At, readOnly)
		default:
			m.attach(m.cover(mount, readOnly), mount.At)
		}
	})
}

// mount has a short-lived process take steps in the sandbox's mount namespace.
// Programs cannot see it, and its descriptors end with it.
func (g *guards) mount(steps func(*mounter)) error {
	g.sandbox.spent = true
	channel, err := script.NewChannel()
	if err != nil {
		return err
	}
	defer channel.Close()
	s, machine := script.New(channel), g.sandbox.machine
	s.CloseAllBut(int(machine.keeper), g.sandbox.mounts, g.sandbox.root)
	machine.enter(s, 0)
	s.Call("join the sandbox", unix.SYS_SETNS, num(g.sandbox.mounts), num(unix.CLONE_NEWNS))
	steps(&mounter{Script: s, root: num(g.sandbox.root)})
	s.Announce(announced)
	pid, err := s.Start("fork", 0)
	if err != nil {
		return err
	}
	defer endChild(pid)
	channel.CloseFar()
	_, err = receive(channel)
	return err
}

// watch has each change to a guarded path wake g, and reports whether all will.
// It is repeated before each check, since the folders on the way can be replaced too.
func (g *guards) watch() bool {
	names, folders := map[string]bool{"": true}, map[string]bool{}
	for _, path := range g.files.Guarded() {
		for ; path != "/"; path = filepath.Dir(path) {
			names[filepath.Base(path)] = true
			folders[filepath.Dir(path)] = true
			if g.files.Kind(filepath.Dir(path)) != view.Writable {
				break
			}
		}
	}
	if g.watcher == nil {
		watcher, err := inotify.New()
		if err != nil {
			return false
		}
		g.watcher = watcher
		g.listener = watcher.Notify(func() {
			if slices.ContainsFunc(watcher.Pending(), func(event inotify.Event) bool { return names[event.Name] }) {
				g.wake()
			}
			time.Sleep(batchTime)
		})
	}
	all := true
	for folder := range folders {
		_, err := g.watcher.Add(folder, guardEvents)
		all = all && (err == nil || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR))
	}
	return all
}

//go:build linux

// Package inotify reads the kernel's file events. Unlike the usual libraries it
// has no goroutine in between, so a caller can be sure that it has seen every
// change made so far.
package inotify

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// localFileSystems change only through this kernel, so inotify misses nothing.
var localFileSystems = []int64{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic,
}

// Watcher is one inotify instance.
type Watcher struct {
	fd     int
	buffer [16 << 10]byte
}

// Event is a change to a watched file, or with a Name, to an entry of a watched folder.
type Event struct {
	Watch int
	Mask  uint32
	Name  string
}

// New makes a watcher.
func New() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init1", err)
	}
	return &Watcher{fd: fd}, nil
}

// Add watches a path for these events, and returns the watch's number, or zero.
// It refuses a path on a file system that can change unnoticed.
func (w *Watcher) Add(path string, events uint32) (int, error) {
	var fileSystem unix.Statfs_t
	if err := unix.Statfs(path, &fileSystem); err != nil {
		return 0, os.NewSyscallError("statfs", err)
	}
	if !slices.Contains(localFileSystems, fileSystem.Type) {
		return 0, fmt.Errorf("%s is not on a local file system", path)
	}
	watch, err := unix.InotifyAddWatch(w.fd, path, events)
	return max(watch, 0), os.NewSyscallError("inotify_add_watch", err)
}

// Notify calls ready, in a goroutine, whenever there may be events. ready must take
// them with Pending. Closing the result ends that and the watcher.
func (w *Watcher) Notify(ready func()) io.Closer {
	file := os.NewFile(uintptr(w.fd), "inotify")
	conn, _ := file.SyscallConn() // It fails only for a nil file.
	go func() {
		_ = conn.Read(func(uintptr) bool {
			ready()
			return false
		})
	}()
	return file
}

// Pending returns the events so far, and does not wait.
func (w *Watcher) Pending() (events []Event) {
	for {
		n, err := unix.Read(w.fd, w.buffer[:])
		if errors.Is(err, unix.EAGAIN) {
			return events
		}
		if err != nil {
			return append(events, Event{Mask: unix.IN_Q_OVERFLOW})
		}
		for data := w.buffer[:n]; len(data) > 0; {
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
			events = append(events, Event{
				Watch: int(int32(binary.NativeEndian.Uint32(data))),
				Mask:  binary.NativeEndian.Uint32(data[4:]),
				Name:  unix.ByteSliceToString(data[unix.SizeofInotifyEvent:end]),
			})
			data = data[end:]
		}
	}
}

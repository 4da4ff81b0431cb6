//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/reaper"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/usage"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
)

// adopted is the kind of message which says that the reaper is the keeper's child.
const adopted = reaper.Ended + 1

// sandbox is a view of the files, and the reaper that starts programs in it.
type sandbox struct {
	*builder
	files   *view.View
	channel *script.Channel
	reaper  pidfd
	// reaperPID is the reaper's ID as programs know it.
	reaperPID int
	// These are its mount namespace, and its /, /proc and /dev/shm.
	mounts, root, proc, sharedMemory int
	sharedMemoryAtFirst              folderState
	disks                            []usage.Disk
	// spent says that it must serve no other call.
	spent bool
}

func (b *builder) build(files *view.View) (_ *sandbox, err error) {
	if err := b.machine.join(); err != nil {
		return nil, err
	}
	if err := b.openGateway(); err != nil {
		return nil, err
	}
	channel, err := script.NewChannel()
	if err != nil {
		return nil, err
	}
	s := &sandbox{builder: b, files: files, channel: channel, reaper: -1, mounts: -1, root: -1, proc: -1, sharedMemory: -1}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	config, err := s.scripts()
	if err != nil {
		return nil, err
	}
	entry, err := reaper.Start(config)
	if err != nil {
		return nil, err
	}
	defer endChild(entry)
	channel.CloseFar()
	if err := s.awaitReaper(); err != nil {
		return nil, err
	}
	s.openDisks()
	return s, nil
}

// openDisks opens one folder on each file system that programs can write to.
func (s *sandbox) openDisks() {
	seen := map[uint64]bool{}
	// The machine's folders come first, since the user knows their names.
	for _, kind := range []view.Kind{view.Writable, view.Private} {
		for _, mount := range s.files.Mounts {
			if mount.Kind != kind || seen[mount.Device()] {
				continue
			}
			fd, err := unix.Open(mount.Path, unix.O_PATH|unix.O_CLOEXEC, 0)
			if err == nil {
				seen[mount.Device()] = true
				s.disks = append(s.disks, usage.Disk{Folder: fd, Path: mount.Path})
			}
		}
	}
}

// newWatch starts to follow what the next call uses.
func (s *sandbox) newWatch() *usage.Watch {
	return usage.NewWatch(usage.Sandbox{
		Proc: s.proc, SharedMemory: s.sharedMemory, Disks: s.disks, MemoryBytes: s.setup.Sandbox.MemoryBytes,
		Processes: func() []int32 {
			pids, _ := s.table.Descendants(s.proc, s.reaperPID)
			return pids
		},
	})
}

// awaitReaper waits until the reaper is both idle and the keeper's child.
func (s *sandbox) awaitReaper() error {
	for isAdopted := false; !isAdopted || s.reaperPID == 0; {
		message, err := receive(s.channel)
		if err != nil {
			return err
		}
		switch message.Kind {
		case adopted:
			isAdopted = true
		case reaper.Idle:
			s.reaperPID = message.Value
		case announced:
			if err := s.openFiles(message.PID); err != nil {
				return err
			}
		}
	}
	return nil
}

// openFiles opens what the backend needs of the reaper, which then closes itself off.
func (s *sandbox) openFiles(pid int) error {
	var errs [6]error
	s.reaper, errs[0] = openPidfd(pid)
	s.mounts, errs[1] = openOf(pid, "ns/mnt")
	s.root, errs[2] = openOf(pid, "root")
	s.proc, errs[3] = openOf(pid, "root/proc")
	s.sharedMemory, errs[4] = openOf(pid, "root/dev/shm")
	if s.gateway != nil && errs[0] == nil {
		errs[5] = s.watchConnects()
	}
	s.sharedMemoryAtFirst = s.sharedMemoryNow()
	// This fails if the reaper has been killed, and another process may have its ID.
	return cmp.Or(s.channel.Nudge(), errors.Join(errs[:]...))
}

// reusable reports whether the next call would find no trace of the last one.
func (s *sandbox) reusable() bool {
	return !s.spent && s.sharedMemoryNow() == s.sharedMemoryAtFirst
}

// folderState changes when a folder of a tmpfs gains or loses an entry, or its mode changes.
type folderState struct {
	size    int64
	mode    uint32
	changed unix.Timespec
}

func (s *sandbox) sharedMemoryNow() folderState {
	var stat unix.Stat_t
	_ = unix.Fstat(s.sharedMemory, &stat)
	return folderState{stat.Size, stat.Mode, stat.Ctim}
}

// kill ends the reaper. The keeper then kills all that the reaper has started.
func (s *sandbox) kill() {
	s.spent = true
	s.reaper.signal(unix.SIGKILL)
}

// killAndWait is kill, and returns once those processes are gone. It gives up on
// one that is stuck in the kernel, which can run no more code of its own.
func (s *sandbox) killAndWait() {
	s.kill()
	s.machine.keeper.signal(unix.SIGCONT) // Someone outside may have stopped it.
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Microsecond) {
		if !s.reaper.endsWithin(0) {
			continue
		}
		if strays, _ := s.table.Descendants(s.proc, reaper.KeeperPID); len(strays) == 0 {
			return
		}
	}
}

// close ends the sandbox. The reaper exits when it sees its channel close.
func (s *sandbox) close() {
	closeAll(s.mounts, s.root, s.proc, s.sharedMemory)
	for _, disk := range s.disks {
		closeAll(disk.Folder)
	}
	_ = s.channel.Close()
	if s.reaper >= 0 {
		s.reaper.endsWithin(time.Second)
		closeAll(int(s.reaper))
	}
}

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/reaper"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

const (
	// emptyFolder is what shieldKeeper has mounted.
	emptyFolder = "/proc/1/fd"
	// firstProcessEntry is where, in a listing of /proc, the other files end.
	firstProcessEntry = 256
	// maxCovers bounds what coverNeighbours adds to the start of a call.
	maxCovers = 64
)

// coverNeighbours empties /proc/PID/fd for the other calls' processes. A program
// may list that folder but follow none of its links, and fuser complains of each.
// This guards nothing, so a failure is ignored. A cover ends with its process.
func (s *sandbox) coverNeighbours() {
	folders := s.uncoveredNeighbours()
	if len(folders) == 0 {
		return
	}
	channel, err := script.NewChannel()
	if err != nil {
		return
	}
	defer channel.Close()
	const what = "cover a process's descriptors"
	p := script.New(channel)
	p.Call(what, unix.SYS_SETNS, num(s.machine.user), num(unix.CLONE_NEWUSER))
	p.Call(what, unix.SYS_SETNS, num(s.mounts), num(unix.CLONE_NEWNS))
	for _, folder := range folders {
		p.Call(what, unix.SYS_MOUNT, str(emptyFolder), str("/"+folder), num(0), num(unix.MS_BIND)).Optional()
	}
	// No program can see this process, so it may borrow the plugin's memory, which is faster.
	if pid, err := p.Start(what, unix.CLONE_VM|unix.CLONE_VFORK); err == nil {
		reapChild(pid)
	}
}

func (s *sandbox) uncoveredNeighbours() (folders []string) {
	fd, err := unix.Openat(s.proc, ".", unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	proc := os.NewFile(uintptr(fd), "proc")
	defer proc.Close()
	_, _ = unix.Seek(fd, firstProcessEntry, io.SeekStart)
	names, _ := proc.Readdirnames(0)
	for _, name := range names {
		if name[0] > '9' || name == strconv.Itoa(reaper.KeeperPID) || name == strconv.Itoa(s.reaperPID) || len(folders) == maxCovers {
			continue
		}
		folder := "proc/" + name + "/fd"
		var stat unix.Statx_t
		err := unix.Statx(s.root, folder, 0, unix.STATX_UID, &stat)
		// A reaper's folder belongs to root, and cannot be listed.
		if err == nil && int(stat.Uid) == s.identity.outer.uid && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
			folders = append(folders, folder)
		}
	}
	return folders
}

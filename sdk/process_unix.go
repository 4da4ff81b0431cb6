//go:build unix

package sdk

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// detached gives a plugin its own session, so that neither it nor its programs
// have the user's terminal, and its programs can be found if it dies.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// socketParent returns where a plugin's socket folder is made. TMPDIR is the second
// choice: it may lie in the project, where a running job could replace the socket and
// the folder would count as a call's change. It may also be too long for a socket.
func socketParent() string {
	if unix.Access("/tmp", unix.W_OK|unix.X_OK) == nil {
		return "/tmp"
	}
	return os.TempDir()
}

// killOrphans kills what a dead plugin left running. The plugin's word on its
// program's ID counts only for a process in the plugin's own session.
func killOrphans(plugin, program int, tree bool) {
	candidates := []int{program}
	if tree {
		candidates = append(candidates, processIDs()...)
	}
	for _, pid := range candidates {
		if session, err := unix.Getsid(pid); pid <= 0 || err != nil || session != plugin {
			continue
		}
		if group, err := unix.Getpgid(pid); tree && err == nil {
			pid = -group
		}
		_ = unix.Kill(pid, unix.SIGKILL)
	}
}

func numbersIn(dir string) (numbers []int) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	// Names alone: on macOS, asking for an entry's type can fail in /dev/fd.
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

package spawn

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"
)

// sweepTime bounds the wait for descendants that cannot be killed, such as
// another user's.
const sweepTime = time.Second

// adoptOrphans makes this process the parent of every descendant that loses its
// own, so that leaving the process group is no escape.
var adoptOrphans = sync.OnceValue(func() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) })

func prepare(tree bool) (*syscall.SysProcAttr, error) {
	if tree {
		if err := adoptOrphans(); err != nil {
			return nil, fmt.Errorf("become a subreaper: %w", err)
		}
	}
	// Pdeathsig covers host and plugin dying together. It follows the forking
	// thread, which lasts: Go only ends threads that a goroutine left locked.
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}, nil
}

// killDescendants kills this process's children, then the orphans that this
// hands it, until it has none.
func killDescendants(group int) {
	if !reapEnded() {
		return
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for deadline := time.Now().Add(sweepTime); reapEnded(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			hclog.Default().Warn("some of the program's descendants could not be killed")
			return
		}
		// A child's ID is not reused before we reap it, so these are safe to signal.
		for _, pid := range children() {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// reapEnded reaps the children that have ended, and reports whether any are left.
func reapEnded() bool {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG|syscall.WALL, nil)
		if pid <= 0 && !errors.Is(err, syscall.EINTR) {
			return err == nil
		}
	}
}

// children reads each process's stat, since /proc's lists of children are an
// optional kernel feature.
func children() (pids []int) {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The state and the parent follow the name, which may hold anything.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) > 1 && fields[1] == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

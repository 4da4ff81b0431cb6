//go:build unix && !linux

package spawn

import "syscall"

func prepare(bool) (*syscall.SysProcAttr, error) {
	return &syscall.SysProcAttr{Setpgid: true}, nil
}

// killDescendants kills the process group. With no subreaper, a descendant that
// has left the group cannot be found.
func killDescendants(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }

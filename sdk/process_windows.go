package sdk

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached gives a plugin and its programs a hidden console in place of the
// user's, so that Ctrl-C reaches only the host.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func socketParent() string { return os.TempDir() }

// closeInheritedFiles has nothing to do: Go passes a child only the handles it lists.
func closeInheritedFiles() {}

// killOrphans has nothing to do: a dead plugin's Job Object closes with it.
func killOrphans(_, _ int, _ bool) {}

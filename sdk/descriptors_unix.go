//go:build unix

package sdk

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// inheritedFiles lists what this process's parent left open beside the standard
// streams. Everything that Go opens is close-on-exec.
func inheritedFiles() []int {
	return slices.DeleteFunc(numbersIn("/dev/fd"), func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0
	})
}

// closeInheritedFiles keeps from programs what a plugin's wrapper script opened.
func closeInheritedFiles() {
	for _, fd := range inheritedFiles() {
		_ = unix.Close(fd)
	}
}

// noExtraFiles keeps the host's inherited files from a plugin: a nil entry of
// exec.Cmd.ExtraFiles is closed in the child.
func noExtraFiles() []*os.File {
	return make([]*os.File, slices.Max(append(inheritedFiles(), 2))-2)
}

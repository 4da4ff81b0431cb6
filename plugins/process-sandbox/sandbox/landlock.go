//go:build linux && (amd64 || arm64)

package sandbox

import (
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/paths"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
)

const (
	readRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	fileRights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	dirRights  = fileRights | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	// socketRight is needed only for socket files that another call, or the machine, listens on.
	socketRight = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

const (
	applyLandlock = "apply Landlock"
	// socketsABI is the first version of Landlock that covers socket files.
	socketsABI = 9
)

// newestLandlock caps the version in use. Tests lower it, to act as an older kernel.
var newestLandlock = math.MaxInt

// landlockABI returns the kernel's version of Landlock, or zero if it is of no
// use: version 1 forbids every move of a file between folders.
func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < 2 {
		return 0
	}
	return min(int(abi), newestLandlock)
}

func handledRights(abi int) uint64 {
	rights := uint64(readRights | dirRights | socketRight | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	for right, since := range map[uint64]int{unix.LANDLOCK_ACCESS_FS_TRUNCATE: 3, unix.LANDLOCK_ACCESS_FS_IOCTL_DEV: 5, socketRight: socketsABI} {
		if abi < since {
			rights &^= right
		}
	}
	return rights
}

// landlockRules returns the step that makes the programs' ruleset, or nil without
// Landlock. The rules restrict a program to the view a second time and, beyond
// what mounts can do, keep it off the machine's FIFOs and sockets.
func (m *mounter) landlockRules() *script.Step {
	abi := m.builder.landlock
	if abi == 0 {
		return nil
	}
	attributes := &unix.LandlockRulesetAttr{Handled_access_fs: handledRights(abi)}
	if abi >= 6 && m.builder.setup.Sandbox.HostNetwork {
		attributes.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	ruleset := m.Call(applyLandlock, unix.SYS_LANDLOCK_CREATE_RULESET, script.Ptr(attributes), num(int(unsafe.Sizeof(*attributes))))
	allow := func(tree script.Arg, rights uint64) {
		// The rule needs a number that is known now. Nothing uses descriptor 0 yet.
		m.Call(applyLandlock, unix.SYS_DUP3, tree, num(0))
		rule := &unix.LandlockPathBeneathAttr{Allowed_access: rights & attributes.Handled_access_fs}
		m.Call(applyLandlock, unix.SYS_LANDLOCK_ADD_RULE, ruleset.Result(), num(unix.LANDLOCK_RULE_PATH_BENEATH), script.Ptr(rule))
	}
	allow(m.root, readRights)
	for i, mount := range m.files.Mounts {
		switch kind := mount.Kind; {
		case kind == view.Device, kind == view.Terminals, kind == view.Proc:
			allow(m.trees[i], fileRights)
		case kind == view.Writable && !mount.IsDir():
			allow(m.trees[i], fileRights|socketRight) // the policy may name a socket
		case kind == view.Private && !m.holdsMachineFolder(mount):
			allow(m.trees[i], dirRights|socketRight)
		case kind == view.Private, kind == view.Writable, kind == view.SharedMemory:
			allow(m.trees[i], dirRights)
		}
	}
	return ruleset
}

// holdsMachineFolder reports whether a right on a private folder would extend to
// one of the machine's, mounted below it.
func (m *mounter) holdsMachineFolder(private view.Mount) bool {
	return slices.ContainsFunc(m.files.Mounts, func(mount view.Mount) bool {
		return mount.Kind != view.Private && mount.Path != "" && mount.IsDir() && paths.Under(private.At, mount.At)
	})
}

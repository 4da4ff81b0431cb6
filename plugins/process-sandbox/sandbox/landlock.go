//go:build linux && (amd64 || arm64)

package sandbox

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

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

// landlockABI returns the kernel's version of Landlock, or zero if it is of no
// use: version 1 forbids every move of a file between folders.
func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || abi < 2 {
		return 0
	}
	return int(abi)
}

func handledRights(abi int) uint64 {
	rights := uint64(readRights | dirRights | socketRight | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	for right, since := range map[uint64]int{unix.LANDLOCK_ACCESS_FS_TRUNCATE: 3, unix.LANDLOCK_ACCESS_FS_IOCTL_DEV: 5, socketRight: 9} {
		if abi < since {
			rights &^= right
		}
	}
	return rights
}

// landlockScript has p restrict itself to the view a second time, and beyond what
// mounts can do, keep off the machine's FIFOs and sockets.
func (m *mounter) landlockScript(p *script.Script) {
	const what = "apply Landlock"
	abi := m.site.landlock
	if abi == 0 {
		return
	}
	attributes := &unix.LandlockRulesetAttr{Handled_access_fs: handledRights(abi)}
	if abi >= 6 && m.site.setup.Sandbox.HostNetwork {
		attributes.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	ruleset := p.Call(what, unix.SYS_LANDLOCK_CREATE_RULESET, script.Ptr(attributes), num(int(unsafe.Sizeof(*attributes)))).Result()
	allow := func(tree script.Arg, rights uint64) {
		// The rule needs a number that is known now. Descriptor 0 is set afterwards.
		p.Call(what, unix.SYS_DUP3, tree, num(0))
		rule := &unix.LandlockPathBeneathAttr{Allowed_access: rights & attributes.Handled_access_fs}
		p.Call(what, unix.SYS_LANDLOCK_ADD_RULE, ruleset, num(unix.LANDLOCK_RULE_PATH_BENEATH), script.Ptr(rule))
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
	p.Call(what, unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset)
}

// holdsMachineFolder reports whether a right on a private folder would extend to
// one of the machine's, mounted below it.
func (m *mounter) holdsMachineFolder(private view.Mount) bool {
	return slices.ContainsFunc(m.files.Mounts, func(mount view.Mount) bool {
		return mount.Kind != view.Private && mount.Path != "" && mount.IsDir() && view.Within(mount.At, private.At)
	})
}

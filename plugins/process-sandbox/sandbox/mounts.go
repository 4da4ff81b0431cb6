//go:build linux && (amd64 || arm64)

package sandbox

import (
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/network"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
)

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = unix.MOUNT_ATTR_RDONLY | inert

	changeRoot = "change the root"
	// standInLinks has a link to each stand-in.
	standInLinks = "/.sandbox-links"
)

// mounter writes the steps that turn a view into a root file system.
//
// Other programs of the policy may be running, so no path is ever followed
// through a link. The reaper keeps every descriptor open: that keeps the inode numbers
// in the view from being reused.
type mounter struct {
	*script.Script
	builder *builder
	files   *view.View
	root    script.Arg
	// trees has a descriptor for each of the view's mounts.
	trees []script.Arg
}

// needsIdmap reports whether root's programs, which run as nobody, must pass for
// the owner of a mount's files.
func (m *mounter) needsIdmap(mount view.Mount) bool {
	return m.builder.identity.machineRoot && (mount.Kind == view.Writable || mount.Kind == view.Private ||
		(mount.Kind == view.ReadOnly || m.protectedWhole(mount)) && !mount.OpenToOthers())
}

// protectedWhole reports whether mount is a writable path that is itself protected.
func (m *mounter) protectedWhole(mount view.Mount) bool {
	return mount.Kind == view.Protected && (mount.In < 0 || m.files.Mounts[mount.In].Kind != view.Writable)
}

// idmap returns the user namespace that makes nobody pass for o, or zero.
func (m *mounter) idmap(o owner) int {
	if o == (owner{}) {
		return m.builder.machine.user
	}
	return m.builder.idmaps[o]
}

func (m *mounter) mapOwners() error {
	for _, mount := range m.files.Mounts {
		o := owner{mount.UID, mount.GID}
		if !m.needsIdmap(mount) || m.idmap(o) != 0 {
			continue
		}
		user, err := newUserNamespace(o, nobody)
		if err != nil {
			return err
		}
		m.builder.idmaps[o] = user
	}
	return nil
}

// openSources has s copy the machine's mounts that the view shows.
func (m *mounter) openSources(s *script.Script) {
	m.trees = make([]script.Arg, len(m.files.Mounts))
	for i, mount := range m.files.Mounts {
		var attributes uint64
		switch {
		case mount.Kind == view.Writable, mount.Kind == view.Private:
			attributes = inert
		case mount.Kind == view.System, mount.Kind == view.ReadOnly, m.protectedWhole(mount):
			attributes = readOnly
		case mount.Kind == view.Device:
			attributes = readOnly &^ unix.MOUNT_ATTR_NODEV
		default:
			continue
		}
		m.trees[i] = copyTree(s, mount.Path, locate(s, num(unix.AT_FDCWD), mount.Path), attributes)
		if m.needsIdmap(mount) {
			setAttributes(s, mapOwner+mount.Path, m.trees[i], unix.AT_RECURSIVE, unix.MountAttr{
				Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(m.idmap(owner{mount.UID, mount.GID})),
			})
		}
	}
}

// mountAll builds the root and enters it.
func (m *mounter) mountAll() {
	m.root = newMount(m.Script, changeRoot, "tmpfs", inert, "mode", "755")
	stageRoot(m.Script, m.root)
	frames := []script.Arg{m.root}
	made := map[string]bool{"/": true}
	for i, mount := range m.files.Mounts {
		if m.files.NeedsPlace(mount) {
			m.makePlace(mount.At, mount.File, made)
		}
		made[mount.At] = true
		m.mount(i, mount)
		if mount.Kind == view.Empty || mount.Kind == view.Hidden {
			frames = append(frames, m.trees[i])
		}
	}
	for _, mount := range m.files.Mounts {
		if mount.Kind == view.StandIn {
			name := filepath.Base(mount.At)
			m.makePlace(filepath.Join(standInLinks, name), view.File{Mode: unix.S_IFLNK, Target: filepath.Join(view.StandIns, name)}, made)
			m.standIn(mount)
		}
	}
	m.shieldKeeper()
	passwd, group := m.builder.identity.accounts()
	m.replaceFile("/etc/passwd", passwd)
	m.replaceFile("/etc/group", group)
	if gateway := m.builder.gateway; gateway != nil {
		m.replaceFile("/etc/resolv.conf", gateway.ResolvConf())
		m.replaceFile("/etc/hosts", network.HostsFile())
	}
	for _, frame := range frames {
		setAttributes(m.Script, changeRoot, frame, 0, unix.MountAttr{Attr_set: readOnly})
	}
	enterRoot(m.Script, m.root)
}

// stageRoot attaches a detached mount, so that it can be mounted on and entered.
func stageRoot(s *script.Script, root script.Arg) {
	s.Call(changeRoot, unix.SYS_MOUNT, num(0), str("/"), num(0), num(unix.MS_REC|unix.MS_PRIVATE))
	s.Call(changeRoot, unix.SYS_MOVE_MOUNT, root, str(""), num(unix.AT_FDCWD), str("/"), num(unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// enterRoot makes a staged mount the root, and drops all others.
func enterRoot(s *script.Script, root script.Arg) {
	s.Call(changeRoot, unix.SYS_FCHDIR, root)
	s.Call(changeRoot, unix.SYS_PIVOT_ROOT, str("."), str("."))
	s.Call(changeRoot, unix.SYS_UMOUNT2, str("."), num(unix.MNT_DETACH))
}

// shieldKeeper makes the keeper's settings, such as oom_score_adj, read-only. It
// also covers the list of its descriptors, since fuser complains of each one.
func (m *mounter) shieldKeeper() {
	m.remount("/proc/1", readOnly)
	m.attach(newMount(m.Script, mountProc, "tmpfs", readOnly, "mode", "555"), emptyFolder)
}

func (m *mounter) makePlace(path string, like view.File, made map[string]bool) {
	if made[path] {
		return
	}
	made[path] = true
	m.makePlace(filepath.Dir(path), view.File{Mode: unix.S_IFDIR}, made)
	switch what := "make room for " + path; {
	case like.IsDir():
		m.Call(what, unix.SYS_MKDIRAT, m.root, str(path[1:]), num(0o755))
	case like.IsLink():
		m.Call(what, unix.SYS_SYMLINKAT, str(like.Target), m.root, str(path[1:]))
	default:
		m.Call(what, unix.SYS_MKNODAT, m.root, str(path[1:]), num(unix.S_IFREG|0o644))
	}
}

func (m *mounter) mount(i int, mount view.Mount) {
	what := "mount " + mount.At
	switch mount.Kind {
	case view.Link, view.StandIn:
		return
	case view.Proc:
		m.trees[i] = newMount(m.Script, mountProc, "proc", procAttributes())
	case view.Terminals:
		m.trees[i] = newMount(m.Script, what, "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode", "666", "max", "256")
	case view.SharedMemory:
		m.trees[i] = newMount(m.Script, what, "tmpfs", inert, "size", m.sharedMemorySize())
	case view.FreshHome:
		m.trees[i] = copyTree(m.Script, mount.At, locate(m.Script, m.root, "dev/shm"), inert)
	case view.Empty:
		m.trees[i] = newMount(m.Script, what, "tmpfs", inert, "mode", "755")
	case view.Hidden:
		m.trees[i] = m.cover(mount, inert)
	case view.Protected:
		if !m.protectedWhole(mount) {
			m.trees[i] = m.remount(mount.At, readOnly)
			return
		}
	}
	m.attach(m.trees[i], mount.At)

	// A mount point cannot be renamed or removed, even one that is covered up. And
	// once covered, it does not get in the way of moving files across it.
	if slices.ContainsFunc(m.files.Pins, func(pin view.Pin) bool { return pin.In == i }) {
		clean := copyTree(m.Script, mount.At, m.trees[i], inert)
		for _, pin := range m.files.Pins {
			if pin.In == i {
				m.remount(pin.Path, inert)
			}
		}
		m.attach(clean, mount.At)
	}
}

func (m *mounter) sharedMemorySize() string {
	if size := m.builder.setup.Sandbox.MemoryBytes; size > 0 {
		return strconv.FormatInt(size, 10)
	}
	return "100%"
}

// procAttributes repeats how the machine's /proc treats access times, as the
// kernel demands of a new one.
func procAttributes() int {
	attributes := inert | unix.MOUNT_ATTR_NOEXEC
	var proc unix.Statfs_t
	_ = unix.Statfs("/proc", &proc)
	if proc.Flags&unix.ST_NOATIME != 0 {
		attributes |= unix.MOUNT_ATTR_NOATIME
	} else if proc.Flags&unix.ST_RELATIME == 0 {
		attributes |= unix.MOUNT_ATTR_STRICTATIME
	}
	if proc.Flags&unix.ST_NODIRATIME != 0 {
		attributes |= unix.MOUNT_ATTR_NODIRATIME
	}
	return attributes
}

// standIn mounts a copy on a file or folder. A file gets a link to its copy, since
// git replaces its settings by renaming, and follows a link to see where to do so.
func (m *mounter) standIn(mount view.Mount) {
	from := filepath.Join(view.StandIns, filepath.Base(mount.At))
	if !mount.IsDir() {
		from = filepath.Join(standInLinks, filepath.Base(mount.At))
	}
	m.attach(copyTree(m.Script, mount.At, locate(m.Script, m.root, from[1:]), inert), mount.At)
}

// cover returns what takes the place of a hidden file.
func (m *mounter) cover(mount view.Mount, attributes int) script.Arg {
	if mount.IsDir() {
		return newMount(m.Script, "hide "+mount.At, "tmpfs", attributes, "mode", "755")
	}
	// No device can be opened on this mount.
	return copyTree(m.Script, mount.At, locate(m.Script, num(unix.AT_FDCWD), "/dev/null"), readOnly)
}

// replaceFile shows content in place of one of the machine's files.
func (m *mounter) replaceFile(path, content string) {
	const staged = "staged"
	var stat unix.Stat_t
	if m.files.Kind(path) != view.System || unix.Lstat(path, &stat) != nil {
		return
	}
	m.WriteFile(m.root, staged, unix.O_CREAT, content)
	m.attach(copyTree(m.Script, path, locate(m.Script, m.root, staged), readOnly), path)
	m.Call("replace "+path, unix.SYS_UNLINKAT, m.root, str(staged))
}

// remount mounts a path of the new root on itself.
func (m *mounter) remount(path string, attributes uint64) script.Arg {
	tree := copyTree(m.Script, path, locate(m.Script, m.root, path[1:]), attributes)
	m.attach(tree, path)
	return tree
}

func (m *mounter) attach(tree script.Arg, path string) {
	m.Call("mount "+path, unix.SYS_MOVE_MOUNT, tree, str(""), locate(m.Script, m.root, path[1:]), str(""), num(unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

func locate(s *script.Script, dir script.Arg, path string) script.Arg {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return s.Call("find "+filepath.Join("/", path), unix.SYS_OPENAT2, dir, str(path), script.Ptr(how), num(unix.SizeofOpenHow)).Result()
}

// copyTree returns a detached copy of the mounts at and below a file. It is private,
// or what is mounted on it would appear on the machine too.
func copyTree(s *script.Script, path string, file script.Arg, attributes uint64) script.Arg {
	what := "mount " + path
	tree := s.Call(what, unix.SYS_OPEN_TREE, file, str(""), num(unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)).Result()
	setAttributes(s, what, tree, unix.AT_RECURSIVE, unix.MountAttr{Attr_set: attributes, Propagation: unix.MS_PRIVATE})
	return tree
}

func setAttributes(s *script.Script, what string, tree script.Arg, flags int, attributes unix.MountAttr) {
	s.Call(what, unix.SYS_MOUNT_SETATTR, tree, str(""), num(flags|unix.AT_EMPTY_PATH), script.Ptr(&attributes), num(unix.MOUNT_ATTR_SIZE_VER0))
}

// newMount returns a detached new file system. options are keys and values in turn.
func newMount(s *script.Script, what, kind string, attributes int, options ...string) script.Arg {
	context := s.Call(what, unix.SYS_FSOPEN, str(kind), num(unix.FSOPEN_CLOEXEC)).Result()
	for option := range slices.Chunk(options, 2) {
		s.Call(what, unix.SYS_FSCONFIG, context, num(unix.FSCONFIG_SET_STRING), str(option[0]), str(option[1]))
	}
	s.Call(what, unix.SYS_FSCONFIG, context, num(unix.FSCONFIG_CMD_CREATE))
	return s.Call(what, unix.SYS_FSMOUNT, context, num(unix.FSMOUNT_CLOEXEC), num(attributes)).Result()
}

package config

// This file refuses the entries of a sandbox's path lists that could not do what
// they seem to.

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/workspace"
)

// systemFolders are shown by linux_sandbox under every policy.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys/devices/system/cpu"}

// A pathLayout has the places that a policy names, free of links.
type pathLayout struct {
	*validator
	home, state string
	// listed has each list's plain paths, and searched its patterns' folders.
	listed, searched map[PathList][]string
	writable         []string
}

func (v *validator) checkEffects(entries []pathEntry) {
	if len(entries) == 0 {
		return
	}
	l := pathLayout{validator: v, state: realPath(v.StateDir), listed: map[PathList][]string{}, searched: map[PathList][]string{}}
	if home, err := os.UserHomeDir(); err == nil {
		l.home = realPath(home)
	}
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = realPath(e.Folder)
		if e.Glob == "" {
			l.listed[e.List] = append(l.listed[e.List], paths[i])
		} else {
			l.searched[e.List] = append(l.searched[e.List], paths[i])
		}
	}
	l.writable = append([]string{v.Process.Root}, l.listed[WriteList]...)
	for i, e := range entries {
		if fault := l.fault(e, paths[i]); fault != "" {
			v.add(e.key, "Entry cannot take effect", "%q in %s %s", e.written, e.List, fault)
		}
	}
}

// fault says why an entry would do nothing, and what to write, or returns "".
// path is where the entry, or its pattern's folder, leads.
func (l pathLayout) fault(e pathEntry, path string) string {
	if l.Process.Backend == LocalSpawn && !givesAccess(e.List) {
		return `guards nothing, since local_spawn confines nothing. Set process.backend = "linux_sandbox", or remove the entry.`
	}
	if l.meantAsRelative(e) {
		return fmt.Sprintf("starts at the top of the disk. To start at the policy's folder, write %q.", "."+strings.TrimPrefix(e.written, "!"))
	}
	if l.Process.Backend == LinuxSandbox {
		if fault := ownPlaceFault(e, path); fault != "" {
			return fault
		}
		if givesAccess(e.List) && l.followsWritableLink(e.Folder) && !workspace.Under(l.Process.Root, path) {
			return fmt.Sprintf("leads through a link that programs can change, which the sandbox does not follow. If you made that link, write its target, %q.", path)
		}
	}
	switch {
	case e.Glob != "":
		return l.patternFault(e, path)
	case givesAccess(e.List):
		return l.shownFault(e, path)
	case e.List == HideList && (path == l.Process.Root || filepath.Dir(path) == path):
		return "would hide the whole root, where programs work. List the files and folders to hide."
	}
	return ""
}

// meantAsRelative reports whether a leading slash is meant as in a .gitignore.
func (l pathLayout) meantAsRelative(e pathEntry) bool {
	rest, absolute := strings.CutPrefix(strings.TrimPrefix(e.written, "!"), "/")
	first, _, _ := strings.Cut(rest, "/")
	if !absolute || e.Glob != "" && e.Folder == "/" {
		return absolute
	}
	return !givesAccess(e.List) && !exists("/"+first) && exists(filepath.Join(l.base, first))
}

func (l pathLayout) shownFault(e pathEntry, path string) string {
	switch {
	case e.List == WriteList && filepath.Dir(path) == path:
		return "is the whole disk. List the folders that programs need."
	case slices.Contains(l.Process.SearchPaths, e.Folder) && e.List == ReadList:
		return "" // as with read = host_path
	case path == l.home && filepath.Dir(path) != path:
		return `is your home, which the sandbox always hides. List the folders in it that programs need, such as "${home}/.cache/pip".`
	case path == l.state:
		return "is the state folder, which the sandbox always hides. Remove the entry."
	case slices.Contains(l.listed[HideList], path):
		return "is also in hide, which wins. Remove it from one of the two."
	case l.Sandbox.patternsMatch(HideList, path, isFolder(path)):
		return `matches a pattern in hide, which wins. Add an exception after that pattern, as in [".env*", "!.env.example"].`
	case e.List == WriteList && (slices.Contains(l.listed[ProtectList], path) || l.Sandbox.patternsMatch(ProtectList, path, isFolder(path))):
		return "is also covered by protect, which wins. Remove it from write, or narrow protect."
	case e.List == ReadList && l.staysWritable(path):
		return "lies in a writable folder and stays writable. To make it read-only, move it to protect; otherwise remove it."
	}
	return ""
}

func (l pathLayout) patternFault(e pathEntry, folder string) string {
	shown := slices.Concat(l.writable, l.searched[WriteList])
	if e.List == HideList {
		shown = slices.Concat(shown, l.listed[ReadList], l.searched[ReadList])
	}
	overlaps := func(path string) bool { return workspace.Under(path, folder) || workspace.Under(folder, path) }
	switch {
	case e.Except:
	case e.List == ReadList && l.staysWritable(folder):
		return "matches only in a writable folder, where files stay writable. To make them read-only, move it to protect; otherwise remove it."
	case !givesAccess(e.List) && !filepath.IsAbs(e.written) && !slices.ContainsFunc(shown, overlaps):
		return fmt.Sprintf("starts at the policy's folder, where programs can reach nothing. To match in the root, write %q.", filepath.ToSlash(l.Process.Root)+"/"+e.Glob)
	}
	return ""
}

// staysWritable reports whether path lies in a writable folder, and nothing
// between the two hides or protects it.
func (l pathLayout) staysWritable(path string) bool {
	if l.Sandbox.PatternsCover(HideList, path) || l.Sandbox.PatternsCover(ProtectList, path) {
		return false
	}
	guarded := slices.Concat(l.listed[HideList], l.listed[ProtectList], []string{l.home, l.state})
	for !slices.Contains(guarded, path) && filepath.Dir(path) != path {
		if slices.Contains(l.writable, path) {
			return true
		}
		path = filepath.Dir(path)
	}
	return false
}

// followsWritableLink reports whether the way to path has a link in a writable folder.
func (l pathLayout) followsWritableLink(path string) bool {
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err == nil && inAny(l.writable, realPath(filepath.Dir(path))) {
			return true
		}
	}
	return false
}

// ownPlaceFault covers the paths at which linux_sandbox has something of its own.
func ownPlaceFault(e pathEntry, path string) string {
	plain := e.Glob == ""
	info, err := os.Stat(path)
	inDev := workspace.Under("/dev", path) && !workspace.Under("/dev/shm", path)
	isDevice := err == nil && info.Mode()&os.ModeCharDevice != 0
	alwaysShown := slices.Contains(strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty"), path)
	switch {
	case inAny([]string{"/proc", "/sandbox-home", "/dev/pts"}, e.Folder), workspace.Under("/proc", path),
		plain && (path == "/dev" || path == "/dev/shm"), alwaysShown && !givesAccess(e.List):
		return "names a place where the sandbox has its own files, not the machine's. Remove the entry."
	case plain && path == "/tmp" && e.List != WriteList && e.List != HideList:
		return "names a place where the sandbox has its own writable folder. List the machine's files or folders below /tmp instead."
	case !inDev || alwaysShown || !givesAccess(e.List):
	case e.List == ReadList:
		return "cannot be opened: the sandbox has no read-only devices. Move it to write."
	case plain && err == nil && !isDevice && info.Mode()&os.ModeSocket == 0:
		return `cannot be opened: only character devices can be shown, each by itself. For those in a folder, write a pattern such as "/dev/dri/*".`
	}
	return ""
}

func inAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return workspace.Under(folder, path) })
}

// reviewSandboxPaths warns of entries that do nothing as the disk is now.
func (r *reviewer) reviewSandboxPaths() {
	if r.Process.Backend != LinuxSandbox {
		return
	}
	s, root := r.Sandbox, r.Process.Root
	for _, path := range s.Write {
		if !exists(path) && !under([]string{root}, path) {
			r.add("sandbox.write", "Writable path does not exist", "Programs cannot create %q, and will not see it until it exists. Create it, or remove the entry.", path)
		}
	}
	for k, paths := range map[key][]string{"sandbox.protect": s.Protect, "sandbox.hide": s.Hide} {
		for _, path := range paths {
			rest, err := filepath.Rel(r.folder(), path)
			if err == nil && filepath.IsLocal(rest) && !exists(path) && exists(filepath.Join(root, rest)) {
				r.add(k, "Path starts at the policy's folder", "%q does not exist. For the one in the root, write %q.", path, filepath.Join(root, rest))
			}
		}
	}
}

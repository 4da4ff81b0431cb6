//go:build linux && (amd64 || arm64)

package view

// Before ABI 9, Landlock lets a program connect to any socket file that it can
// see. This file finds those that the machine listens on, so that they can be hidden.

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// socketFinder finds the files of the sockets in this process's network namespace.
// A program's own sockets are in another.
type socketFinder struct {
	// folders are where a relative name may start, beside any process's working folder.
	folders []string
	// known has the paths that each socket may have.
	known map[socket][]string
}

type socket struct{ name, inode string }

// hideSockets hides those of the paths that are the machine's sockets, and shown.
// One that sandbox.write names itself is meant to be used.
func (p *planner) hideSockets(paths []string) {
	for _, path := range paths {
		r := p.follow(path)
		if r.isSocket() && p.shows(r.Path) && !p.isListedWritable(r.Path) {
			p.hide(r)
		}
	}
}

// OpenSockets returns the mounts that would hide the sockets that the machine has
// begun to listen on since v was planned.
func (s *Source) OpenSockets(v *View) (mounts []Mount, err error) {
	paths, err := s.sockets.find()
	seen := resolver{}
	for _, path := range paths {
		r := seen.follow(path)
		in := v.holder(r.Path)
		if r.isSocket() && v.kind(in).onMachine() && v.Mounts[in].At != r.Path {
			mounts = append(mounts, Mount{Kind: Hidden, At: r.Path, File: r.File})
		}
	}
	return mounts, err
}

func (f File) isSocket() bool { return f.Mode&unix.S_IFMT == unix.S_IFSOCK }

// find returns the paths that those files may have, in order. A nil finder has none.
func (f *socketFinder) find() ([]string, error) {
	if f == nil {
		return nil, nil
	}
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	current := map[socket][]string{}
	folders := sync.OnceValue(func() []string { return append(workingFolders(), f.folders...) })
	var all []string
	for line := range strings.Lines(string(table)) {
		s, reachable := parseSocket(line)
		if !reachable {
			continue
		}
		paths, known := f.known[s]
		if !known {
			paths = socketPaths(s.name, folders)
		}
		current[s] = paths
		all = append(all, paths...)
	}
	f.known = current
	slices.Sort(all)
	return slices.Compact(all), nil
}

// parseSocket reports whether anything can reach a line's socket through a file.
// The fields are "Num RefCount Protocol Flags Type St Inode Path".
func parseSocket(line string) (s socket, reachable bool) {
	const typeField, stateField, inodeField = 4, 5, 6
	const datagrams, connected = "0002", "03"
	var fields [7]string
	name := strings.TrimSuffix(line, "\n")
	for i := range fields {
		fields[i], name, _ = strings.Cut(strings.TrimLeft(name, " "), " ")
	}
	hasFile := fields[0] != "Num" && name != "" && name[0] != '@'
	return socket{name, fields[inodeField]}, hasFile && (fields[stateField] != connected || fields[typeField] == datagrams)
}

// socketPaths returns where the file of a socket may be. The kernel keeps only the
// name that it was bound to, which can be relative, and out of date.
func socketPaths(name string, startingFolders func() []string) (paths []string) {
	if strings.HasPrefix(name, "/proc/") { // It leads through another process's descriptor.
		name = filepath.Base(name)
	}
	folders := []string{"/"}
	if !filepath.IsAbs(name) {
		folders = startingFolders()
	}
	for _, folder := range folders {
		path := folder + "/" + name
		paths = append(paths, path)
		// Some servers, ssh among them, bind a longer name and then drop its end.
		for i := strings.LastIndexByte(path, '/') + 2; i < len(path); i++ {
			if strings.ContainsRune(".-_~", rune(path[i])) {
				paths = append(paths, path[:i])
			}
		}
	}
	return paths
}

// workingFolders returns those of all processes that this one may look into.
func workingFolders() []string {
	folders := map[string]bool{}
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if folder, err := os.Readlink(link); err == nil {
			folders[folder] = true
		}
	}
	return slices.Collect(maps.Keys(folders))
}

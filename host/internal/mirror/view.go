package mirror

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/internal/workspace"
)

const (
	maxLinks     = 40
	maxFileBytes = 16 << 20
)

// View is what a sandbox shows of the machine. Where paths nest, the deeper one decides.
type View struct {
	ReadOnly, Writable, Hidden []string
	// Patterns add to those lists.
	Patterns []config.PathPattern
}

// Resolved returns v with its links followed, as far as a sandbox follows them.
func (v View) Resolved() View {
	found := View{Patterns: v.Patterns}
	for _, path := range v.Writable {
		found.Writable = append(found.Writable, found.Locate(path).Path)
	}
	for _, path := range v.Hidden {
		found.Hidden = append(found.Hidden, found.Locate(path).Path)
	}
	for _, path := range v.ReadOnly {
		place := found.Locate(path)
		if !place.redirected {
			found.ReadOnly = append(found.ReadOnly, place.Path)
		}
	}
	return found
}

// Place is where a path leads.
type Place struct {
	// Path is free of links.
	Path string
	// Shown says that programs in the sandbox can read it there.
	Shown bool
	// Reachable says that they can also follow every link on the way.
	Reachable bool
	// redirected says that the way led over a link which a program could have made.
	redirected bool
	// writable is the folder through which programs can change it, or "".
	writable string
}

// Suspect reports whether a program in the sandbox could have chosen what is there.
func (p Place) Suspect() bool { return p.redirected || p.writable != "" }

// Redirected reports whether the way led over a link which a program could have made.
func (p Place) Redirected() bool { return p.redirected }

// Writable reports whether it lies in a folder that programs can change.
func (p Place) Writable() bool { return p.writable != "" }

// Locate follows an absolute path, which need not exist.
func (v View) Locate(path string) Place {
	const separator = string(filepath.Separator)
	place := Place{Path: separator, Reachable: true}
	names := strings.Split(path, separator)
	for links := 0; len(names) > 0; {
		next := filepath.Join(place.Path, names[0])
		names = names[1:]
		target, err := os.Readlink(next)
		if err != nil {
			place.Path = next
			continue
		}
		links++
		if links > maxLinks {
			return Place{Path: path, redirected: true}
		}
		if v.writableFolder(next) != "" {
			place.redirected = true
		}
		if !v.shows(next) {
			place.Reachable = false
		}
		names = append(strings.Split(target, separator), names...)
		if filepath.IsAbs(target) {
			place.Path = separator
		}
	}
	place.writable = v.writableFolder(place.Path)
	place.Shown = v.shows(place.Path)
	place.Reachable = place.Reachable && place.Shown
	return place
}

func (v View) shows(path string) bool {
	shown := max(len(v.deepest(v.ReadOnly, config.ReadList, path)), len(v.writableFolder(path)))
	return shown > len(v.deepest(v.Hidden, config.HideList, path))
}

func (v View) writableFolder(path string) string {
	return v.deepest(v.Writable, config.WriteList, path)
}

// deepest returns the longest of folders, and of the matches of a list's patterns,
// that path lies in or is. It returns "" if there is none.
func (v View) deepest(folders []string, list config.PathList, path string) (found string) {
	box := config.Sandbox{Patterns: v.Patterns}
	for match := path; len(v.Patterns) > 0 && box.PatternsCover(list, match); match = filepath.Dir(match) {
		found = match
	}
	for _, folder := range folders {
		if len(folder) > len(found) && workspace.Under(folder, path) {
			found = folder
		}
	}
	return found
}

// ErrSuspect says that a path could be an attempt to get at a hidden file.
var ErrSuspect = errors.New("it lies outside the sandbox, and the project or a program chose it")

// Read returns the content of a regular file.
func (p Place) Read() ([]byte, error) {
	if p.Suspect() && !p.Shown {
		return nil, ErrSuspect
	}
	file, err := p.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	}
	return content, err
}

// open never waits for a FIFO, nor leaves a writable folder by a link that a
// running program has just made.
func (p Place) open() (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK
	if p.writable == "" || p.writable == p.Path {
		return os.OpenFile(p.Path, flags, 0)
	}
	root, err := os.OpenRoot(p.writable)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile("."+strings.TrimPrefix(p.Path, p.writable), flags, 0)
}

// Missing reports whether nothing is there, or nothing that the user may look at.
func (p Place) Missing() bool {
	_, err := os.Stat(p.Path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission)
}

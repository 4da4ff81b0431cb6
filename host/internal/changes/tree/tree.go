// Package tree is the recorded state of a project's files: it scans the disk for
// what differs from that state, and puts recorded versions back on the disk.
//
// A path here has slashes, and its first name is the label of a Top.
package tree

import (
	"io/fs"
	"iter"
	"net/url"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
)

// Kind is the type of a file.
type Kind uint8

// The kinds. Special is a socket, a pipe or a device.
const (
	Absent Kind = iota
	File
	Folder
	Link
	Special
)

// Gap says why a file's content, or all that is in a folder, is not recorded.
type Gap uint8

// The gaps. Their numbers are stored.
const (
	NoGap Gap = iota
	// Of such a folder only its folders, and the files that the Scope needs, are recorded.
	Off
	Output
	Crowded
	// Such a folder is not entered.
	Dependencies
	TooDeep
	// These are for files. A folder can also be Unreadable.
	TooLarge
	LargeAndIgnored
	NoRoom
	Unreadable
)

func (g Gap) closed() bool { return g == Dependencies || g == TooDeep }

// Version is one state of one path. Two are the same state if they are equal.
type Version struct {
	Kind Kind        `json:"kind,omitempty"`
	Gap  Gap         `json:"gap,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
	Size int64       `json:"size,omitempty"`
	// Hash names a file's content or a link's target. With a Gap, it only tells
	// one state from another.
	Hash blobs.Hash `json:"hash,omitzero"`
}

// Stored reports whether the version has a content in the store.
func (v Version) Stored() bool { return (v.Kind == File || v.Kind == Link) && v.Gap == NoGap }

// Restorable reports whether the version can be put back whole.
func (v Version) Restorable() bool { return v.Gap == NoGap && v.Kind != Special }

// storedBytes is the room that the version takes in the store.
func (v Version) storedBytes() int64 {
	if v.Stored() {
		return v.Size
	}
	return 0
}

// Entry is a version, with what shows cheaply that the file is still that version.
type Entry struct {
	Version
	Inode uint64
	// Modified and Changed are the file's times, in nanoseconds.
	Modified, Changed int64
	// Doubtful says that the file could change without its times changing, as it
	// can within one tick of the clock. The next scan reads it again.
	Doubtful bool
}

// Node is a path in the tree.
type Node struct {
	Entry
	Children map[string]*Node
}

// Child returns nil if there is none, or if n is nil.
func (n *Node) Child(name string) *Node {
	if n == nil {
		return nil
	}
	return n.Children[name]
}

// All yields n and all below it, given n's path. A folder comes before its content.
func (n *Node) All(path string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) { n.walk(path, yield) }
}

func (n *Node) walk(path string, yield func(string, *Node) bool) bool {
	if n == nil {
		return true
	}
	if path != "" && !yield(path, n) {
		return false
	}
	for name, child := range n.Children {
		if !child.walk(Join(path, name), yield) {
			return false
		}
	}
	return true
}

// Tree holds the tops, by label. The zero value is empty.
type Tree struct {
	Node
	// Entries counts the paths, and Bytes their stored contents.
	Entries int
	Bytes   int64
}

// Find returns nil for a path that is not in the tree.
func (t *Tree) Find(path string) *Node {
	n := &t.Node
	if path == "" {
		return n
	}
	for name := range strings.SplitSeq(path, "/") {
		n = n.Child(name)
	}
	return n
}

// At returns the version of a path, which may be absent.
func (t *Tree) At(path string) Version {
	if n := t.Find(path); n != nil {
		return n.Version
	}
	return Version{}
}

// Update is a new entry for a path.
type Update struct {
	Path string
	Entry
	// Silent says that this is nobody's change: the path has only come into view.
	Silent bool
}

// Change is what became of a path.
type Change struct {
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	// Began, if set, is a time in nanoseconds before which the change had not been made.
	// It gives a job's change its place among those of the calls that ran meanwhile.
	Began int64 `json:"began,omitempty"`
	// OnlyCopy says that the file was moved here from a place that is not recorded.
	OnlyCopy bool `json:"only_copy,omitempty"`
}

// CameOrWent reports whether the path was added or removed.
func (c Change) CameOrWent() bool { return c.Before.Kind == Absent || c.After.Kind == Absent }

// Apply makes an update, and reports each path whose version that changes. A
// folder's update must come before those of its content.
func (t *Tree) Apply(u Update, report func(path string, c Change)) {
	folder, name := Split(u.Path)
	parent := t.Find(folder)
	if parent == nil {
		return
	}
	n := parent.Child(name)
	if n == nil {
		n = new(Node)
		t.Entries++
	}
	if u.Kind != Folder {
		t.dropChildren(u.Path, n, report)
	}
	if n.Version != u.Version {
		report(u.Path, Change{Before: n.Version, After: u.Version})
	}
	t.Bytes += u.storedBytes() - n.storedBytes()
	n.Entry = u.Entry
	switch {
	case u.Kind == Absent:
		delete(parent.Children, name)
		t.Entries--
	case parent.Children == nil:
		parent.Children = map[string]*Node{name: n}
	default:
		parent.Children[name] = n
	}
}

func (t *Tree) dropChildren(path string, n *Node, report func(string, Change)) {
	for name, child := range n.Children {
		for path, gone := range child.All(Join(path, name)) {
			report(path, Change{Before: gone.Version})
			t.Entries--
			t.Bytes -= gone.storedBytes()
		}
	}
	n.Children = nil
}

// Join returns the path of a name in a folder, which may be "" for the tops.
func Join(folder, name string) string {
	if folder == "" {
		return name
	}
	return folder + "/" + name
}

// Split is the reverse of Join.
func Split(path string) (folder, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Parent returns the folder of a path, or "" for a top.
func Parent(path string) string {
	folder, _ := Split(path)
	return folder
}

// Within reports whether path is folder, or lies below it.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/')
}

// Path is a path in JSON, which cannot otherwise hold a name that is not UTF-8.
type Path string

// MarshalText escapes each name as in a URL.
func (p Path) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(p)}).EscapedPath()), nil
}

// UnmarshalText reads what MarshalText returns.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = Path(path)
	return err
}

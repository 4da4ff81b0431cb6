package tree

import "strings"

// Dirty is a path that a scan must look at, with the paths below it that it must.
// The zero value is for the tops, and holds none.
type Dirty struct {
	// Deep says that all below the path must be looked at.
	Deep bool
	// Unwatched says that the Watcher has yet to be told of the path and all below it.
	Unwatched bool
	// Written says that a file must be read, whatever its times say.
	Written bool
	// Relist says that a folder must be listed, whatever its times say. With Deep,
	// so must all below it.
	Relist   bool
	children map[string]*Dirty
}

// Mark returns the Dirty for a path, which it adds if need be.
func (d *Dirty) Mark(path string) *Dirty {
	for name := range strings.SplitSeq(path, "/") {
		if d.children == nil {
			d.children = map[string]*Dirty{}
		}
		if d.children[name] == nil {
			d.children[name] = new(Dirty)
		}
		d = d.children[name]
	}
	return d
}

// Empty reports whether there is nothing to look at.
func (d *Dirty) Empty() bool { return !d.Deep && len(d.children) == 0 }

// Merge adds another's paths.
func (d *Dirty) Merge(other *Dirty) {
	d.Deep, d.Unwatched = d.Deep || other.Deep, d.Unwatched || other.Unwatched
	d.Written, d.Relist = d.Written || other.Written, d.Relist || other.Relist
	for name, child := range other.children {
		d.Mark(name).Merge(child)
	}
}

// below returns what a scan needs to know of a name in the folder.
func (d Dirty) below(name string) (child Dirty, marked bool) {
	if found := d.children[name]; found != nil {
		child, marked = *found, true
	}
	child.Deep = child.Deep || d.Deep
	child.Unwatched = child.Unwatched || d.Unwatched
	child.Relist = child.Relist || (d.Deep && d.Relist)
	return child, marked || d.Deep
}

//go:build linux && (amd64 || arm64)

// Package view works out which files a sandboxed program sees, as a list of mounts.
//
// Whatever lies under a writable path may be the work of an earlier program. It
// can add protection, but must never cause more to be shown.
package view

import (
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/internal/paths"
)

// The private folders, as a program sees them.
const (
	Home = "/sandbox-home"
	Temp = "/tmp"
	// StandIns has the copies that take the place of some of the machine's files.
	StandIns = "/sandbox-stand-ins"
)

// Kind is what is mounted. Of two at one path, the earlier kind is.
type Kind int

// The kinds.
const (
	Proc         Kind = iota
	Terminals         // a devpts of its own
	SharedMemory      // a writable tmpfs
	FreshHome         // that tmpfs again, so that it is the call's own and counts towards its memory
	Empty             // a read-only tmpfs, for other mounts to lie in
	Device            // the machine's
	Hidden            // an empty folder, or a file that cannot be opened
	Protected         // read-only, under a writable mount
	StandIn           // a copy in StandIns: a folder itself, and a file by a link
	Writable          // the machine's
	Private           // a folder of the policy's own
	System            // read-only
	ReadOnly          // read-only, and named by the policy
	Barrier           // an empty folder, for one that root's programs could not pass
	Link              // not a mount: a link on the way to one
)

// Guards reports whether the kind keeps programs from one of the machine's files.
func (k Kind) Guards() bool { return k == Protected || k == Hidden || k == StandIn }

// onMachine reports whether the kind shows the machine's files at their own path.
func (k Kind) onMachine() bool {
	return k == Protected || k == Writable || k == System || k == ReadOnly
}

// Mount is one thing in the view.
type Mount struct {
	Kind Kind
	// At is its path in the sandbox.
	At string
	// File is the machine's file that it shows or covers, or else just a type.
	File
	// In is the index of the mount that it lies in, or -1.
	In int
	// place is the inode that it covers in a private folder, or for a StandIn shows from one.
	place uint64
}

// Pin is a folder or link on the way to a guarded path. It must not be moved,
// or something else could take that path.
type Pin struct {
	File
	// In is the index of the writable mount that it lies in.
	In int
}

// View is the state of the machine's files that one sandbox is built from.
type View struct {
	// Mounts has each mount after the one that it lies in.
	Mounts []Mount
	Pins   []Pin
	// vacant are protected paths that do not exist.
	vacant []string
	// placeholders are the folders that Reserve made, here or in another process.
	placeholders []string

	// These are what the plan rests on.
	seen     []observation
	searches []*search
	sockets  []string
}

// Equal reports whether a sandbox built from v is right for w.
func (v *View) Equal(w *View) bool {
	return v == w || slices.Equal(v.Mounts, w.Mounts) && slices.Equal(v.Pins, w.Pins)
}

// Guarded returns the paths at which a new file would have to be guarded.
func (v *View) Guarded() []string {
	var guarded []string
	for _, pin := range v.Pins {
		guarded = append(guarded, pin.Path)
	}
	for _, m := range v.Mounts {
		if m.Kind.Guards() {
			guarded = append(guarded, m.At)
		}
	}
	return guarded
}

// add adds m if it changes anything. writable says that its own path is listed so.
func (v *View) add(m Mount, writable bool) {
	m.In = v.holder(m.At)
	in := v.kind(m.In)
	asOthers := in == System || (in == ReadOnly && v.Mounts[m.In].OpenToOthers())
	switch {
	case m.Kind == Barrier && asOthers:
		m.Kind = Empty
	case m.Kind == ReadOnly && asOthers && !m.OpenToOthers(): // root needs a mount to pass for its owner
	case m.Kind == Barrier,
		m.Kind == Hidden && !in.onMachine(),
		m.Kind == Protected && in != Writable && !writable,
		m.Kind == StandIn && in != Writable,
		m.Kind == Writable && in == Writable && !m.isSocket(), // a socket needs a right of its own
		m.Kind >= System && in.onMachine(),
		m.Kind == Link && in == Proc:
		return
	case in == Private:
		// Programs can rearrange a private folder, so only one name in it is relied on.
		top := m.At
		for filepath.Dir(top) != v.Mounts[m.In].At {
			top = filepath.Dir(top)
		}
		if top != m.At {
			v.Mounts = append(v.Mounts, Mount{Kind: Empty, At: top, File: folder, In: m.In})
			m.In = len(v.Mounts) - 1
		}
	}
	v.Mounts = append(v.Mounts, m)
}

// holder returns the index of the mount that path lies in or is, or -1.
func (v *View) holder(path string) int {
	for i := len(v.Mounts) - 1; i >= 0; i-- {
		if paths.Under(v.Mounts[i].At, path) {
			return i
		}
	}
	return -1
}

func (v *View) kind(index int) Kind {
	if index < 0 {
		return Empty
	}
	return v.Mounts[index].Kind
}

// NeedsPlace reports whether m lies in a tmpfs, where its path has to be made.
func (v *View) NeedsPlace(m Mount) bool {
	in := v.kind(m.In)
	return in == Empty || in == Hidden || in == SharedMemory || in == FreshHome
}

// Kind returns the kind of the mount that path lies in.
func (v *View) Kind(path string) Kind { return v.kind(v.holder(path)) }

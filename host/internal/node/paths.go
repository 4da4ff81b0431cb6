package node

// This file says what the sandbox shows of the machine's files, and which other
// paths a call may be given.

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk"
)

// Why a path cannot be given. Each completes a sentence that starts with the path.
var (
	// errHidden is the same whether or not the path exists.
	errHidden    = errors.New("is out of every program's reach, and no approval changes that")
	ErrMissing   = errors.New("does not exist; name a file or folder that does, such as the folder around it")
	ErrProtected = errors.New("is protected from change, and no approval changes that")
	errTooWide   = errors.New("is the whole disk or a home; name the files or folders in it that the program needs")
	errOwnPlace  = errors.New("is a place where the sandbox has files of its own")
	errNotText   = errors.New("leads to a name that is not UTF-8")
)

// Paths is the sandbox's view of the machine's files at one moment.
type Paths struct {
	policy *config.Policy
	setup  sdk.Setup
	view   mirror.View
}

// Paths returns the view of a call that gets files besides the policy's.
func (n *Node) Paths(files sdk.Files) Paths {
	setup := n.argv.Backend.Setup
	box := setup.Sandbox
	setup.Sandbox.Protect = slices.Concat(box.Protect, files.Protect)
	view := mirror.View{
		ReadOnly: slices.Concat(environ.SystemFolders, box.Read, files.Read),
		Writable: slices.Concat([]string{setup.Root}, box.Write, files.Write),
		Hidden:   box.Hide, Patterns: box.Patterns,
	}
	return Paths{n.policy, setup, view.Resolved()}
}

// Place is where a path leads, and what programs can do there.
type Place struct {
	// Path is absolute and free of links.
	Path string
	// Given says that programs have the access in question already.
	Given bool
	// Redirected says that the way led over a link which a program could have made.
	Redirected bool
}

// Check finds out whether a path, taken from dir, can be given for reading or
// writing. With ErrMissing the place is still valid.
func (p Paths) Check(dir, path string, write bool) (Place, error) {
	if rest, inHome := strings.CutPrefix(path+"/", "~/"); inHome {
		home, _ := os.UserHomeDir()
		path = home + "/" + rest
	} else if !filepath.IsAbs(path) {
		path = dir + "/" + path // filepath.Join would misread ".." after a link.
	}
	found := p.view.Locate(path)
	place := Place{Path: found.Path, Redirected: found.Redirected()}
	usable := found.Shown && (!write || found.Writable())
	switch {
	case !found.Reachable && p.hides(filepath.Clean(path)), !usable && p.hides(found.Path):
		return Place{}, errHidden
	case write && p.protects(found.Path):
		return Place{}, ErrProtected
	case usable:
		place.Given = true
		return place, nil
	case filepath.Dir(found.Path) == found.Path || slices.Contains(allResolved(environ.UserHomes()), found.Path):
		return Place{}, errTooWide
	case found.Path == "/tmp" || underAny([]string{"/proc", "/dev", "/sandbox-home"}, found.Path):
		return Place{}, errOwnPlace
	case !utf8.ValidString(found.Path):
		return Place{}, errNotText
	case found.Missing():
		return place, ErrMissing
	}
	return place, nil
}

func (p Paths) hides(path string) bool {
	own := append(userFolders(), p.policy.StateDir)
	return p.policy.Sandbox.Hides(path) || underAny(own, path) || underAny(allResolved(own), path)
}

func (p Paths) protects(path string) bool {
	return underAny(allResolved(slices.Clone(p.setup.Sandbox.Protect)), path) || p.policy.Sandbox.PatternsCover(config.ProtectList, path)
}

// HasOwn reports whether programs find something at a path that is not shown: a
// folder on the way to what is, or a file in their own /tmp.
func (p Paths) HasOwn(path string) bool {
	leadsOn := func(shown string) bool { return workspace.Under(path, shown) }
	return slices.ContainsFunc(slices.Concat(p.view.ReadOnly, p.view.Writable), leadsOn) ||
		(workspace.Under("/tmp", path) && exists(filepath.Join(p.setup.PrivateDir, path)))
}

// IsSocket reports whether a path is a socket, which only a call that may write it can use.
func (Paths) IsSocket(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == os.ModeSocket
}

func underAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return workspace.Under(folder, path) })
}

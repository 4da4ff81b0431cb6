//go:build linux && (amd64 || arm64)

package view

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/paths"
	"github.com/toolhost/toolhost/sdk"
)

var (
	systemPaths = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys/devices/system/cpu"}
	folder      = File{Mode: unix.S_IFDIR}
)

type planner struct {
	*Source
	resolver
	writable []route
	hidden   []route
	// guarded are the routes that must keep leading where they do.
	guarded []route
	wanted  []Mount
	// absent are the protected paths that do not exist.
	absent []string
	// searched are the searches that the plan rests on.
	searched []*search
	errs     []error
}

// Source gives the view for one policy, as the machine's files change.
type Source struct {
	setup    sdk.Setup
	patterns map[sdk.PathList]*patternList
	// sockets is nil unless the machine's sockets have to be hidden.
	sockets *socketFinder
	latest  *View
	// call is what this source adds to the policy's. extended is the last that For made.
	call     sdk.Files
	extended *Source
}

// NewSource returns the source for a policy.
func NewSource(setup sdk.Setup) (*Source, error) {
	patterns, err := compilePatterns(setup.Sandbox.Patterns)
	return &Source{setup: setup, patterns: patterns}, err
}

// HideSockets has each view hide the socket files that the machine listens on.
func (s *Source) HideSockets() {
	s.sockets = &socketFinder{folders: slices.Concat([]string{s.setup.Root}, s.setup.Sandbox.Write, s.setup.Sandbox.Read)}
}

// Forget drops all that is remembered of the files. A new mount calls for that,
// since it changes a folder's content without a trace.
func (s *Source) Forget() {
	s.latest, s.extended = nil, nil
	for _, list := range s.patterns {
		for _, search := range list.searches {
			search.top = nil
		}
	}
}

// Plan looks at the machine's files and returns their view. That is the same one
// as last time if they have not changed.
func (s *Source) Plan() (*View, error) {
	sockets, err := s.sockets.find()
	if err != nil {
		return nil, err
	}
	if s.latest.current() && slices.Equal(sockets, s.latest.sockets) {
		return s.latest, nil
	}
	s.latest = nil
	if err := os.MkdirAll(s.setup.PrivateDir, 0o700); err != nil {
		return nil, err
	}
	p := &planner{Source: s, resolver: make(resolver, 128), wanted: make([]Mount, 0, 64)}
	for _, path := range append([]string{s.setup.PrivateDir}, s.setup.Sandbox.Hide...) {
		p.hide(p.follow(path))
	}
	if err := p.addWritable(); err != nil {
		return nil, err
	}
	p.addStandIns()
	for _, path := range s.setup.Sandbox.Protect {
		p.protect(path)
	}
	p.addReadOnly()
	p.addGuardPatterns()
	p.hideSockets(sockets)
	p.addOwn()
	p.addCall()
	view := p.arrange()
	if err := errors.Join(append(p.errs, p.preparePrivate(view))...); err != nil {
		return nil, err
	}
	view.seen, view.searches, view.sockets = p.observations(), p.searched, sockets
	s.latest = view
	return view, nil
}

func (p *planner) hide(r route) {
	if r.err == nil {
		p.hidden = append(p.hidden, r)
	}
	if r.err == nil && r.Path != Temp { // the private one covers it
		p.wanted = append(p.wanted, Mount{Kind: Hidden, At: r.Path, File: r.File})
		p.clearWay(r)
	}
	if !r.missing() {
		p.guarded = append(p.guarded, r)
	}
}

func (p *planner) isHidden(path string) bool {
	return slices.ContainsFunc(p.hidden, func(r route) bool { return r.Path == path })
}

func (p *planner) isListedWritable(path string) bool {
	return slices.ContainsFunc(p.writable, func(r route) bool { return r.Path == path })
}

func (p *planner) addWritable() error {
	root := p.follow(p.setup.Root)
	switch {
	case root.err != nil:
		return root.err
	case root.Path == "/" || p.isHidden(root.Path):
		return fmt.Errorf("the root %s is the whole disk, your home or another folder that the sandbox hides; set process.root to a project's folder", root.Path)
	}
	p.writable = []route{root}
	p.guarded = append(p.guarded, root)
	if err := p.listWritable(p.setup.Sandbox.Write); err != nil {
		return err
	}
	if err := p.listWritable(p.matches(sdk.WriteList, p.mayShowFrom)); err != nil {
		return err
	}
	p.writable = append(p.writable[:1:1], slices.DeleteFunc(slices.Clone(p.writable[1:]), p.redirected)...)
	for _, r := range p.writable {
		p.show(Writable, r)
	}
	return nil
}

func (p *planner) listWritable(list []string) error {
	for _, path := range list {
		r := p.follow(path)
		if r.Path == "/" && !p.redirected(r) {
			return fmt.Errorf("sandbox.write has %s, which is the whole disk; list the folders that programs need", path)
		} else if r.err == nil {
			p.writable = append(p.writable, r)
		}
	}
	return nil
}

// mayShowFrom reports whether a pattern may show what lies in a folder. None
// reaches into the host's state, where PrivateDir is backends/NAME.
func (p *planner) mayShowFrom(folder string) bool {
	state := filepath.Dir(filepath.Dir(p.hidden[0].Path))
	return folder != "/proc" && folder != p.hidden[0].Path && (folder != state || !p.isHidden(state) || paths.Under(state, p.writable[0].Path))
}

// redirected reports whether r follows a link that a program could have made.
func (p *planner) redirected(r route) bool {
	return slices.ContainsFunc(r.steps, func(step File) bool { return step.IsLink() && underAny(step.Path, p.writable) })
}

func (p *planner) addReadOnly() {
	add := func(kind Kind, path string) {
		if r := p.follow(path); r.err == nil && !p.redirected(r) {
			p.show(kind, r)
		}
	}
	for _, path := range systemPaths {
		add(System, path)
	}
	if p.setup.Sandbox.HostNetwork {
		add(System, "/etc/resolv.conf") // often a link into /run
	}
	for _, path := range slices.Concat(p.setup.Sandbox.Read, p.matches(sdk.ReadList, p.mayShowFrom)) {
		if path != "/" {
			add(ReadOnly, path)
			continue
		}
		_, _ = p.look("/")
		p.noteContent("/")
		entries, _ := os.ReadDir("/")
		for _, entry := range entries {
			add(System, "/"+entry.Name())
		}
	}
}

func (p *planner) show(kind Kind, r route) {
	if r.Path == "/" || p.isHidden(r.Path) || paths.Under("/proc", r.Path) {
		return
	}
	if kind == Writable && r.Mode&unix.S_IFMT == unix.S_IFCHR && paths.Under("/dev", r.Path) {
		kind = Device
	}
	p.wanted = append(p.wanted, Mount{Kind: kind, At: r.Path, File: r.File})
	p.showLinks(r)
	p.clearWay(r)
}

func (p *planner) showLinks(r route) {
	for _, step := range r.steps {
		if step.IsLink() {
			p.wanted = append(p.wanted, Mount{Kind: Link, At: step.Path, File: step})
		}
	}
}

// clearWay lets root's programs, which have only the rights of others, reach the end of r.
func (p *planner) clearWay(r route) {
	for _, step := range r.steps {
		if step.IsDir() && step.Mode&unix.S_IXOTH == 0 && step.Path != r.Path && os.Geteuid() == 0 {
			p.wanted = append(p.wanted, Mount{Kind: Barrier, At: step.Path, File: step})
		}
	}
}

// protect keeps path read-only. If it does not exist, a placeholder takes it.
func (p *planner) protect(path string) {
	r := p.follow(path)
	p.guarded = append(p.guarded, r)
	if r.missing() {
		p.absent = append(p.absent, r.Path)
	} else if r.err == nil && underAny(r.Path, p.writable) {
		p.wanted = append(p.wanted, Mount{Kind: Protected, At: r.Path, File: r.File})
	}
}

// addStandIns puts each copy in the place of its file, or protects the file if it has none.
func (p *planner) addStandIns() {
	shown := false
	for _, path := range p.setup.StandIns.Paths {
		r := p.follow(path)
		if r.missing() || (r.err == nil && r.Path != path) {
			continue
		}
		standIn := p.follow(filepath.Join(p.setup.StandIns.Dir, filepath.Base(path)))
		if r.err != nil || standIn.err != nil || standIn.Mode&unix.S_IFMT != r.Mode&unix.S_IFMT {
			p.protect(path)
			continue
		}
		p.guarded = append(p.guarded, r)
		mount := Mount{Kind: StandIn, At: r.Path, File: r.File}
		if r.IsDir() {
			mount.place = standIn.inode
		}
		p.wanted, shown = append(p.wanted, mount), true
	}
	if shown {
		dir, err := p.privateFolder(p.setup.StandIns.Dir)
		p.errs = append(p.errs, err)
		p.wanted = append(p.wanted, Mount{Kind: Private, At: StandIns, File: dir})
	}
}

// addOwn adds what every sandbox has of its own.
func (p *planner) addOwn() {
	p.wanted = append(p.wanted,
		Mount{Kind: Proc, At: "/proc", File: folder},
		Mount{Kind: Empty, At: "/dev", File: folder},
		Mount{Kind: Terminals, At: "/dev/pts", File: folder},
		Mount{Kind: SharedMemory, At: "/dev/shm", File: folder},
	)
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		p.wanted = append(p.wanted, Mount{Kind: Device, At: "/dev/" + name, File: File{Path: "/dev/" + name}})
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		p.wanted = append(p.wanted, Mount{Kind: Link, At: "/dev/" + name, File: File{Mode: unix.S_IFLNK, Target: target}})
	}
	for at, name := range map[string]string{Home: "home", Temp: "tmp"} {
		if at == Home && p.call.FreshHome {
			p.wanted = append(p.wanted, Mount{Kind: FreshHome, At: Home, File: folder})
			continue
		}
		dir, err := p.privateFolder(filepath.Join(p.setup.PrivateDir, name))
		p.errs = append(p.errs, err)
		p.wanted = append(p.wanted, Mount{Kind: Private, At: at, File: dir})
	}
}

// arrange drops the wanted mounts that would change nothing, and finds the pins.
func (p *planner) arrange() *View {
	slices.SortStableFunc(p.wanted, func(a, b Mount) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Kind, b.Kind)) })
	v := &View{Mounts: make([]Mount, 0, len(p.wanted))}
	for i, m := range p.wanted {
		if i == 0 || p.wanted[i-1].At != m.At {
			v.add(m, p.isListedWritable(m.At))
		}
	}
	for _, r := range p.guarded {
		for _, step := range r.steps {
			if in := v.holder(step.Path); v.kind(in) == Writable && v.Mounts[in].At != step.Path {
				v.Pins = append(v.Pins, Pin{step, in})
			}
			if step.isPlaceholder() && underAny(step.Path, p.writable) {
				v.placeholders = append(v.placeholders, step.Path)
			}
		}
		// A program can close a folder of its own, and open it again in the next call.
		if errors.Is(r.err, unix.EACCES) && v.Kind(r.Path) == Writable {
			p.errs = append(p.errs, unguardable(r.err))
		}
	}
	slices.SortFunc(v.Pins, func(a, b Pin) int { return cmp.Compare(a.Path, b.Path) })
	v.Pins = slices.Compact(v.Pins)
	for _, path := range p.absent {
		if v.Kind(path) == Writable {
			v.vacant = append(v.vacant, path)
		}
	}
	return v
}

func unguardable(err error) error {
	return fmt.Errorf("cannot protect the workspace: %w; look at it outside the sandbox, and restore its permissions or remove it", err)
}

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/seccomp"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
	"github.com/toolhost/toolhost/sdk"
)

// site is what all cells of a plugin process are built from. Its descriptors stay
// open for the life of the process.
type site struct {
	setup    sdk.Setup
	identity identity
	shared   *shared
	filter   []unix.SockFilter
	// landlock is the ABI in use, or zero.
	landlock int
	// idmaps has a user namespace for each owner whose files root has to show.
	idmaps    map[owner]int
	mountinfo int
	files     *view.Source
}

func newSite(setup sdk.Setup) (s *site, err error) {
	s = &site{setup: setup, identity: currentIdentity(), landlock: landlockABI(), idmaps: map[owner]int{}}
	// What root's programs write belongs to root.
	s.filter = seccomp.Filter(s.identity.machineRoot)
	if err := os.MkdirAll(setup.PrivateDir, 0o700); err != nil {
		return nil, err
	}
	if s.files, err = view.NewSource(setup); err != nil {
		return nil, err
	}
	if s.mountinfo, err = open("/proc/self/mountinfo"); err != nil {
		return nil, err
	}
	if s.shared, err = share(setup, s.identity); err != nil {
		return nil, err
	}
	s.idmaps[owner{}] = s.shared.user
	return s, nil
}

func (s *site) newSpare() (*cell, error) {
	s.mountsChanged()
	files, err := s.files.Plan()
	if err != nil {
		return nil, err
	}
	return s.newCell(files)
}

// mountsChanged reports whether anything was mounted or unmounted since it was
// last asked.
func (s *site) mountsChanged() bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(s.mountinfo), Events: unix.POLLPRI}}, 0)
	changed := n != 0 || err != nil
	if changed {
		s.files.Forget()
	}
	return changed
}

func (s *site) enforcement() sdk.Enforcement {
	e := sdk.Enforcement{
		Filesystem: sdk.Enforced, Network: sdk.Enforced, Syscall: sdk.Enforced, Identity: sdk.Enforced,
		DaemonEscape: sdk.Enforced, ProcessTreeCleanup: sdk.Enforced, Timeout: sdk.Enforced,
		Resource: sdk.Partial, // most ceilings are per process
	}
	if s.landlock == 0 {
		e.Filesystem = sdk.Partial // a read-only mount does not stop writes to a FIFO
	}
	if s.setup.Sandbox.HostNetwork {
		e.Network = sdk.NotEnforced
	}
	return e
}

func open(path string) (int, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

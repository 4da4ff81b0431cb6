//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/network"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/reaper"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/spawn"
)

// builder has what all sandboxes of a plugin process are built from. Its
// descriptors stay open for the life of the process.
type builder struct {
	setup    sdk.Setup
	identity identity
	machine  *machine
	files    *view.Source
	// landlock is the ABI in use, or zero.
	landlock int
	// idmaps has a user namespace for each owner whose files root has to show.
	idmaps    map[owner]int
	mountinfo int
	table     *reaper.Table
	order     *reaper.Order
	// sparePipes are the next call's, made while this one's program runs.
	sparePipes *spawn.Pipes
	// gateway is nil on the machine's own network, and if noGateway says why there can be none.
	gateway   *network.Gateway
	noGateway error
	// gatewayIn is the machine's count of joins when the gateway was opened.
	gatewayIn int
	host      network.Host
}

func newBuilder(setup sdk.Setup) (b *builder, err error) {
	b = &builder{setup: setup, identity: currentIdentity(), landlock: landlockABI(), idmaps: map[owner]int{}}
	if err := os.MkdirAll(setup.PrivateDir, 0o700); err != nil {
		return nil, err
	}
	b.files, err = view.NewSource(setup)
	if err != nil {
		return nil, err
	}
	if b.landlock < socketsABI {
		b.files.HideSockets()
	}
	b.mountinfo, err = open("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	b.table, err = reaper.NewTable()
	if err != nil {
		return nil, err
	}
	b.order, err = reaper.NewOrder()
	if err != nil {
		return nil, err
	}
	b.machine, err = newMachine(setup, b.identity, b.table)
	if err != nil {
		return nil, err
	}
	return b, nil
}

// takePipes returns the streams for a program.
func (b *builder) takePipes() (*spawn.Pipes, error) {
	if pipes := b.sparePipes; pipes != nil {
		b.sparePipes = nil
		return pipes, nil
	}
	pipes, err := spawn.NewPipes(true)
	if err != nil {
		return nil, err
	}
	return b.handOver(pipes)
}

// handOver makes the streams the program's. Only their owner can open them again, as /dev/stdout.
func (b *builder) handOver(pipes *spawn.Pipes) (*spawn.Pipes, error) {
	if !b.identity.machineRoot {
		return pipes, nil
	}
	for _, fd := range pipes.Child() {
		if err := unix.Fchown(int(fd), nobody.uid, nobody.gid); err != nil {
			pipes.Close()
			return nil, fmt.Errorf("hand over a pipe: %w", err)
		}
	}
	return pipes, nil
}

// mountsChanged reports whether anything was mounted or unmounted since it was
// last asked.
func (b *builder) mountsChanged() bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(b.mountinfo), Events: unix.POLLPRI}}, 0)
	changed := n != 0 || err != nil
	if changed {
		b.files.Forget()
	}
	return changed
}

// notes say what this kernel leaves open.
func (b *builder) notes() []string {
	if b.landlock >= socketsABI {
		return nil
	}
	return []string{fmt.Sprintf("network: this kernel's Landlock (ABI %d, not %d) does not cover socket files, so those that the machine listens on are hidden instead; "+
		"one that appears while a call runs is hidden within %s, and one that a container listens on needs sandbox.hide", b.landlock, socketsABI, socketInterval)}
}

func (b *builder) enforcement() sdk.Enforcement {
	e := sdk.Enforcement{
		Filesystem: sdk.Enforced, Network: sdk.Enforced, Syscall: sdk.Enforced, Identity: sdk.Enforced,
		DaemonEscape: sdk.Enforced, ProcessTreeCleanup: sdk.Enforced, Timeout: sdk.Enforced,
		Resource: sdk.Partial, // most ceilings are per process
	}
	if b.landlock == 0 {
		e.Filesystem = sdk.Partial // a read-only mount does not stop writes to a FIFO
	}
	if b.setup.Sandbox.HostNetwork {
		e.Network = sdk.NotEnforced
	}
	return e
}

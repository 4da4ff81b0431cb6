//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/spawn"
)

// openTerminal opens one in the sandbox's own /dev/pts, so that programs find it by its name.
func (s *sandbox) openTerminal(size sdk.Terminal) (*spawn.Pipes, error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Openat(s.root, "dev/pts/ptmx", flags, 0)
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	terminal, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		closeAll(master)
		return nil, fmt.Errorf("open a terminal: %w", errors.Join(err, errno))
	}
	pipes, err := spawn.TerminalPipes(os.NewFile(uintptr(master), "ptmx"), os.NewFile(terminal, "terminal"), size)
	if err != nil {
		return nil, err
	}
	return s.handOver(pipes)
}

//go:build unix

package spawn

import (
	"errors"
	"fmt"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
)

// Capabilities are those of Run.
var Capabilities = []sdk.Capability{sdk.GivesTerminal}

func openTerminal(size sdk.Terminal) (*Pipes, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	return TerminalPipes(master, terminal, size)
}

// TerminalPipes makes a pseudo-terminal all three of a program's streams. It takes both files over.
func TerminalPipes(master, terminal *os.File, size sdk.Terminal) (*Pipes, error) {
	defer master.Close()
	p := &Pipes{child: [3]*os.File{terminal, terminal, terminal}}
	var errs [3]error
	errs[2] = pty.Setsize(master, &pty.Winsize{Cols: uint16(size.Columns), Rows: uint16(size.Rows)})
	// Each direction has its own descriptor, so that the end of the input does not hang the terminal up.
	fd := master.Fd()
	p.ours[0], errs[0] = pollableCopy(fd)
	p.ours[1], errs[1] = pollableCopy(fd)
	if err := errors.Join(errs[:]...); err != nil {
		p.Close()
		return nil, fmt.Errorf("set up a terminal: %w", err)
	}
	return p, nil
}

// pollableCopy returns a copy of a descriptor, on which deadlines work.
func pollableCopy(fd uintptr) (*os.File, error) {
	if err := unix.SetNonblock(int(fd), true); err != nil {
		return nil, err
	}
	copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), "terminal"), nil
}

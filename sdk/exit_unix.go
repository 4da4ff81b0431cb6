//go:build unix

package sdk

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// ExitOf translates a wait status, such as os.ProcessState.Sys returns.
func ExitOf(status syscall.WaitStatus) Exit {
	if !status.Signaled() {
		return Exit{Code: status.ExitStatus()}
	}
	name := unix.SignalName(status.Signal())
	if name == "" {
		name = fmt.Sprintf("SIG%d", int(status.Signal()))
	}
	return Exit{Code: 128 + int(status.Signal()), Signal: name}
}

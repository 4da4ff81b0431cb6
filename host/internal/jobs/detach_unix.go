//go:build unix

package jobs

import (
	"os"
	"os/exec"
	"syscall"
)

// detach keeps a supervisor from the host's terminal, signals and environment.
func detach(cmd *exec.Cmd, _ bool) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"TMPDIR=" + os.TempDir()}
	// A nil file closes that descriptor. A pipe that the host inherited would
	// otherwise stay open, and its reader waiting, for as long as the job runs.
	cmd.ExtraFiles = make([]*os.File, 128)
}

package jobs

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach keeps a supervisor from the host's console and environment. With
// breakAway it also leaves the host's Job Object, which may end with the host.
func detach(cmd *exec.Cmd, breakAway bool) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
	if breakAway {
		cmd.SysProcAttr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
	}
	cmd.Env = []string{"TMP=" + os.TempDir()}
}

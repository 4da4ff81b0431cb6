package sdk

import "golang.org/x/sys/unix"

func processIDs() (pids []int) {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range processes {
		pids = append(pids, int(processes[i].Proc.P_pid))
	}
	return pids
}

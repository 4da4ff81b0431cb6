//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
)

// ceilings returns the resource limits. None can exceed this process's own.
func ceilings(policy sdk.Sandbox) map[int]unix.Rlimit {
	seconds := (cmp.Or(policy.CPUTime, 24*time.Hour) + time.Second - 1) / time.Second
	wanted := map[int]int64{
		unix.RLIMIT_NPROC:  int64(cmp.Or(policy.Processes, 4096)) + 1, // the reaper counts
		unix.RLIMIT_CPU:    int64(seconds),
		unix.RLIMIT_FSIZE:  cmp.Or(policy.FileBytes, 64<<30),
		unix.RLIMIT_NOFILE: int64(cmp.Or(policy.OpenFiles, 65536)),
		unix.RLIMIT_CORE:   0,
	}
	// This has no default, since it also counts memory that is mapped and never
	// touched. Sanitizers map terabytes.
	if policy.MemoryBytes > 0 {
		wanted[unix.RLIMIT_DATA] = policy.MemoryBytes
	}
	limits := map[int]unix.Rlimit{}
	for resource, ceiling := range wanted {
		var own unix.Rlimit
		_ = unix.Getrlimit(resource, &own)
		limit := unix.Rlimit{Cur: min(uint64(ceiling), own.Max), Max: min(uint64(ceiling), own.Max)}
		if resource == unix.RLIMIT_CPU && limit.Max < own.Max {
			limit.Max++ // SIGXCPU comes first, and tells the reason
		}
		limits[resource] = limit
	}
	return limits
}

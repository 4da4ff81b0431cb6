package seccomp

import "golang.org/x/sys/unix"

const arch = unix.AUDIT_ARCH_AARCH64

var (
	archForbidden                []uint32
	archModeCalls, archOpenCalls []modeCall
)

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/internal/spawn"
	"github.com/toolhost/toolhost/sdk"
)

// order tells a waiting cell what to run. It lies in memory that the cells share
// with this process, at the same address, and holds the arguments of their last
// system calls.
type order struct {
	stdin, workdir, executable, argv, environment uintptr
	// Linux takes at most 6 MiB of arguments and environment, pointers included.
	pointers [6 << 20 / 8]uintptr
	text     [6 << 20]byte
}

func newOrder() (*order, error) {
	memory, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(order{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return (*order)(unsafe.Pointer(&memory[0])), nil
}

func (o *order) write(spec sdk.Spec) error {
	pointers, text := o.pointers[:0], o.text[:0]
	var starts [3]int
	for i, list := range [][]string{{spec.Workdir, spec.Executable}, spawn.Argv(spec), spec.Environment} {
		starts[i] = len(pointers)
		for _, s := range list {
			if strings.ContainsRune(s, 0) {
				return spawn.ExecError(spec.Executable, unix.EINVAL)
			} else if len(text)+len(s) >= cap(text) || len(pointers)+3 >= cap(pointers) {
				return spawn.ExecError(spec.Executable, unix.E2BIG)
			}
			pointers = append(pointers, uintptr(unsafe.Pointer(&o.text[len(text)])))
			text = append(append(text, s...), 0)
		}
		pointers = append(pointers, 0)
	}
	o.workdir, o.executable = pointers[0], pointers[1]
	o.argv, o.environment = uintptr(unsafe.Pointer(&pointers[starts[1]])), uintptr(unsafe.Pointer(&pointers[starts[2]]))
	return nil
}

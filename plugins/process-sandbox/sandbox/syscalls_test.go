//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/testbin"
)

// calls have harmless arguments. The filter must answer each with refusal.
var calls = map[string]struct {
	trap    uintptr
	args    [3]uintptr
	refusal unix.Errno
}{
	"clone3":  {unix.SYS_CLONE3, [3]uintptr{}, unix.ENOSYS},
	"TIOCSTI": {unix.SYS_IOCTL, [3]uintptr{0, 1<<32 | unix.TIOCSTI}, unix.EPERM}, // the kernel ignores the high half
	"packet":  {unix.SYS_SOCKET, [3]uintptr{unix.AF_PACKET, 15}, unix.EAFNOSUPPORT},
	"uevents": {unix.SYS_SOCKET, [3]uintptr{unix.AF_NETLINK, 15, unix.NETLINK_KOBJECT_UEVENT}, unix.EAFNOSUPPORT},
}

func init() {
	helpers["call"] = func() {
		call := calls[os.Args[2]]
		if _, _, errno := unix.Syscall(call.trap, call.args[0], call.args[1], call.args[2]); errno == call.refusal {
			exitOn(errno)
		}
	}
	helpers["ordinary"] = func() {
		terminal, err := unix.Open("/dev/ptmx", unix.O_RDWR, 0)
		if err == nil {
			err = unix.IoctlSetPointerInt(terminal, unix.TIOCSPTLCK, 0)
		}
		_, openErr := os.OpenFile("/dev/pts/0", os.O_RDWR, 0)
		fmt.Println(err, openErr, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	}
}

func TestFilter(t *testing.T) {
	p := newWorld(t).start()
	for name, call := range calls {
		p.guards(call.refusal.Error(), `"$SELF" call `+name)
	}
	equal(t, p.works(`"$SELF" ordinary`), "<nil> <nil> <nil>\n")
}

func TestForeignABIIsRefused(t *testing.T) {
	if _, err := exec.LookPath("/usr/bin/gcc"); err != nil || runtime.GOARCH != "amd64" {
		testbin.Skip(t, "this makes a 32-bit call of x86, with gcc")
	}
	w := newWorld(t)
	p := w.start()
	w.outside(`echo 'int main(void) { int r = 20; __asm__ volatile("int $0x80" : "+a"(r)); return r < 0; }' | gcc -x c -o getpid32 -`)
	if exec.Command(w.setup.Root+"/getpid32").Run() != nil {
		testbin.Skip(t, "this kernel has no 32-bit calls")
	}
	_, exit, _ := p.try(`exec ./getpid32`)
	equal(t, exit.Signal, "SIGSYS")
}

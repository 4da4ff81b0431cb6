//go:build linux && (amd64 || arm64)

package sandbox

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// intrusions reach into a process. Each returns nil if the kernel lets it in.
var intrusions = map[string]func(pid int) error{
	"ptrace":            unix.PtraceSeize,
	"process_vm_readv":  func(pid int) error { return copyFromNowhere(unix.ProcessVMReadv, pid) },
	"process_vm_writev": func(pid int) error { return copyFromNowhere(unix.ProcessVMWritev, pid) },
	"pidfd_getfd": func(pid int) error {
		process, err := unix.PidfdOpen(pid, 0)
		if err == nil {
			_, err = unix.PidfdGetfd(process, 1, 0)
		}
		return err
	},
}

// copyFromNowhere names an address that no process has. The kernel looks at that
// only after it has granted access.
func copyFromNowhere(call func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), pid int) error {
	_, err := call(pid, []unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Base: 1, Len: 1}}, 0)
	if err == unix.EFAULT { //nolint:errorlint // a bare number
		return nil
	}
	return err
}

func init() {
	helpers["intrude"] = func() {
		pid, err := strconv.Atoi(os.Args[3])
		exitOn(err)
		exitOn(intrusions[os.Args[2]](pid))
	}
}

func TestOnlyACallsOwnProcessesCanBeTraced(t *testing.T) {
	w := newWorld(t)
	for _, w.landlock = range []int{landlockABI(), 0} {
		w.start().background(`echo $$ >pid; echo up; exec sleep 60`)
		p := w.start()
		for name := range intrusions {
			intrude := `"$SELF" intrude ` + name
			// Where Yama is on, only an ancestor may trace.
			p.works(`sleep 60 & exec ` + intrude + ` $!`)
			p.fails(notPermitted, intrude+` $(cat pid)`, intrude+` $PPID`, intrude+` 1`)
		}
		p.fails(denied, `cat /proc/$(cat pid)/environ`, `true </proc/$(cat pid)/mem`, `ls /proc/$(cat pid)/root/`)
	}
}

func TestDebuggersAndSanitizers(t *testing.T) {
	needs(t, "gcc", "gdb", "strace")
	w := newWorld(t)
	must(t, os.WriteFile(w.setup.Root+"/a.c", []byte(`#include <stdlib.h>
#include <sys/ptrace.h>
#include <signal.h>
int main(int argc, char **argv) {
	char *p = malloc(1);
	if (argc == 2) p[1] = 0;
	if (argc == 3) return p = 0, 0;
	if (argc == 4) ptrace(PTRACE_TRACEME, 0, 0, 0), raise(SIGCHLD);
	free(p);
}`), 0o644))
	p := w.start()
	p.works(`gcc -g a.c; gcc -fsanitize=address -o checked a.c; ./checked`)
	p.fails("heap-buffer-overflow", `./checked 1`)
	p.fails("detected memory leaks", `./checked 1 2`)
	p.works(`exec ./a.out 1 2 3`)
	for command, want := range map[string]string{
		`gdb -batch -ex 'break main' -ex run -ex 'print argc' -ex continue ./a.out`: "$1 = 1\n[Inferior 1",
		`strace -f sh -c 'ls; true'`: `execve("/usr/bin/ls"`,
	} {
		if output := p.works(command); !strings.Contains(output, want) || strings.Contains(output, "warning") {
			t.Errorf("%s:\n%s", command, output)
		}
	}
}

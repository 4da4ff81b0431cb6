//go:build unix

package sdktest

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// posix says that programs have signals, and byte strings for arguments.
const posix = true

func shell() string { return "/bin/sh" }

func commandText(argv []string) string {
	text := "exec"
	for _, word := range argv {
		text += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return text
}

// shellSample is command text that only works if it reaches the shell whole.
const shellSample, shellSampleOutput = "x='a  \"b\"' # note\necho \"$x\" | { read -r y; echo \"$y\"; } && exit 3", "a  \"b\"\n"

func systemEnvironment() []string { return []string{} }

// addedBySystem reports whether a variable can appear through no fault of a backend.
func addedBySystem(name string, shell bool) bool {
	return name == "__CF_USER_TEXT_ENCODING" || shell && slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_"}, name)
}

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func tryLock(file *os.File) bool { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil }

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }

func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
}

// inheritedDescriptors leaves out the runtime's own, which are close-on-exec.
func inheritedDescriptors() (open []int) {
	for fd := 3; fd < 1024; fd++ {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			open = append(open, fd)
		}
	}
	return open
}

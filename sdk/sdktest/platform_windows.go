package sdktest

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

const posix = false

func shell() string { return filepath.Join(os.Getenv("SystemRoot"), "System32", "cmd.exe") }

// commandText is only given words without quotes or percent signs.
func commandText(argv []string) string { return `"` + strings.Join(argv, `" "`) + `"` }

const shellSample, shellSampleOutput = `echo a  "b"&& exit 3`, "a  \"b\"\r\n"

// systemEnvironment has what Windows programs need to open sockets.
func systemEnvironment() []string { return []string{"SystemRoot=" + os.Getenv("SystemRoot")} }

// addedBySystem holds for all but the handshake's variables, since Windows and
// cmd.exe add some of their own that vary with the version.
func addedBySystem(name string, _ bool) bool { return !strings.Contains(name, "PLUGIN") }

func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}

func tryLock(file *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	return windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, new(windows.Overlapped)) == nil
}

func unlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, new(windows.Overlapped))
}

// A hidden console cannot be told from the user's, nor can handles be listed.

func hasTerminal() bool           { return false }
func inheritedDescriptors() []int { return nil }

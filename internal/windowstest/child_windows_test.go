package windowstest

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/internal/testbin"
)

// TestMain lets the test binary stand in for the programs that toolhost runs.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		child(os.Args[1], os.Args[2:])
		return
	}
	os.Exit(testbin.Run(m))
}

func child(role string, args []string) {
	switch role {
	case "env":
		fmt.Println("\n" + strings.Join(os.Environ(), "\n"))
	case "cat":
		_, _ = io.Copy(os.Stdout, os.Stdin)
	case "exit":
		code, _ := strconv.Atoi(args[0])
		os.Exit(code)
	case "flood":
		_ = windows.WriteFile(windows.Stdout, nil, new(uint32), nil)
		fmt.Print(strings.Repeat("flood\n", 100_000), "last")
	case "handles":
		fmt.Print(inheritableHandles())
	case "hold":
		hold(args[0])
	case "deaf":
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		hold("root")
	case "polite":
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, os.Interrupt)
		<-asked
		fmt.Print("cleaned up")
	case "parent":
		// The descendant shares the pipes, but neither the console nor the group.
		cmd := exec.Command(os.Args[0], "hold", "descendant")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
		if cmd.Start() == nil && eventually(func() bool { return held("descendant") }) {
			fmt.Print("started")
		}
		if len(args) > 0 {
			hold("root")
		}
	case "plugin":
		_ = os.WriteFile("plugin", fmt.Append(nil, os.Getppid()), 0o600)
		child("parent", []string{"stay"})
	case "console":
		pressCtrlC(args)
	case "gated":
		_, _ = io.Copy(io.Discard, os.Stdin)
		out, _ := exec.Command(args[0], args[1:]...).Output()
		_, _ = os.Stdout.Write(out)
	default:
		_ = json.NewEncoder(os.Stdout).Encode(os.Args[1:])
	}
}

// hold keeps a file open until "quit" appears. Unlike a process ID, which is
// soon reused, that shows whether this very process lives.
func hold(name string) {
	file, err := os.Create(name)
	for err != nil { // held has it open for an instant.
		file, err = os.Create(name)
	}
	defer file.Close()
	eventually(func() bool { return exists("quit") })
}

func held(path string) bool {
	handle, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.GENERIC_WRITE, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err == nil {
		_ = windows.CloseHandle(handle)
	}
	return err == windows.ERROR_SHARING_VIOLATION //nolint:errorlint // A bare errno.
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func eventually(done func() bool) bool { return within(time.Minute, done) }

func within(limit time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > limit {
			return false
		}
	}
	return true
}

func inheritableHandles() (count int) {
	information := windows.NewLazySystemDLL("kernel32.dll").NewProc("GetHandleInformation")
	for handle := uintptr(4); handle < 4096; handle += 4 {
		var flags uint32
		ok, _, _ := information.Call(handle, uintptr(unsafe.Pointer(&flags)))
		if kind, _ := windows.GetFileType(windows.Handle(handle)); ok != 0 && flags&windows.HANDLE_FLAG_INHERIT != 0 && kind == windows.FILE_TYPE_PIPE {
			count++
		}
	}
	return count
}

// pressCtrlC runs a command on this process's console, and interrupts it.
func pressCtrlC(command []string) {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout = os.Stdout
	if cmd.Start() == nil && eventually(func() bool { return held("root") }) {
		_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0)
		_ = cmd.Wait()
		os.Exit(cmd.ProcessState.ExitCode())
	}
}

package sdktest

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/toolhost/toolhost/sdk/probe"
)

// programRole is the first argument of the test binary when a backend runs it.
// The second is an act, and the rest are the act's.
const programRole = "--toolhost-role=sdktest"

const (
	actReport = "report" // print a report
	actEcho   = "echo"   // copy stdin to both streams
	actSpill  = "spill"  // print largeBytes of noise on each stream
	actExit   = "exit"   // exit with the given code
	actDie    = "die"    // die of SIGKILL
	actHold   = "hold"   // lock the given file, and say so when asked to stop
	actResist = "resist" // lock the given file, and do not stop when asked
	actLeave  = "leave"  // start a child or daemon that resists, and exit
	actStay   = "stay"   // the same, but wait for it
	actRead   = "read"   // print the given file
	actWrite  = "write"  // write to the given file
	actDial   = "dial"   // print what the given address sends
	actListen = "listen" // greet one visitor at the given address
	actLook   = "look"   // exit with lockedCode if the given file is locked

	lockedCode = 7

	child  = "child"
	daemon = "daemon"

	ready    = "ready\n"
	goodbye  = "goodbye\n"
	greeting = "hello\n"

	// largeBytes is more than one message, and the flow-control window, can hold.
	largeBytes = 5 << 20
)

// report is what a program finds when it starts. gob keeps its strings' bytes.
type report struct {
	Arguments   []string
	Environment []string
	Workdir     string
	NullStdin   bool
	Terminal    bool
	Descriptors []int
}

// This is in init so that a backend's author needs no TestMain.
func init() {
	probe.Init()
	if len(os.Args) < 3 || os.Args[1] != programRole {
		return
	}
	if err := perform(os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit would pause for a second under the race detector.
}

func perform(act string, arguments []string) (err error) {
	switch act {
	case actReport:
		workdir, _ := syscall.Getwd()
		return gob.NewEncoder(os.Stdout).Encode(report{
			Arguments: os.Args, Environment: os.Environ(), Workdir: workdir, NullStdin: isDevice(os.Stdin),
			Terminal: isDevice(os.Stdout) || isDevice(os.Stderr) || hasTerminal(), Descriptors: inheritedDescriptors(),
		})
	case actEcho:
		_, err = io.Copy(io.MultiWriter(os.Stdout, os.Stderr), os.Stdin)
	case actSpill:
		_, _ = os.Stderr.Write(noise(2))
		_, err = os.Stdout.Write(noise(1))
	case actExit:
		code, _ := strconv.Atoi(arguments[0])
		syscall.Exit(code)
	case actDie:
		self, _ := os.FindProcess(os.Getpid())
		err = self.Kill()
		time.Sleep(patience)
	case actLook:
		if locked(arguments[0]) {
			syscall.Exit(lockedCode)
		}
	case actHold, actResist:
		return holdLock(arguments[0], act == actResist)
	case actLeave, actStay:
		return startDescendant(arguments[0], arguments[1] == daemon, act == actStay)
	case actRead:
		var text []byte
		text, err = os.ReadFile(arguments[0])
		fmt.Print(string(text))
	case actWrite:
		return os.WriteFile(arguments[0], []byte(greeting), 0o644)
	case actDial:
		var text string
		text, err = fetch(arguments[0])
		fmt.Print(text)
	case actListen:
		return greetOne(arguments[0])
	default:
		return fmt.Errorf("the arguments were changed: %q is no act", act)
	}
	return err
}

func isDevice(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// noise returns largeBytes that depend only on seed.
func noise(seed byte) []byte {
	data := make([]byte, largeBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// holdLock lives until the file is removed, so a backend that fails to kill it
// leaves nothing behind.
func holdLock(path string, resist bool) error {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE, os.Interrupt)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !soon(func() bool { return tryLock(file) }) {
		return errors.New("cannot lock " + path)
	}
	fmt.Print(ready)
	for end := time.Now().Add(4 * patience); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		if len(asked) > 0 && !resist {
			fmt.Print(goodbye)
			break
		}
		if _, err := os.Stat(path); err != nil {
			break
		}
	}
	return nil
}

// startDescendant starts a process that holds a lock and this one's stderr.
func startDescendant(lock string, detach, wait bool) error {
	cmd := exec.Command(os.Args[0], programRole, actResist, lock)
	cmd.Stderr = os.Stderr
	if detach {
		cmd.SysProcAttr = detached()
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if _, err := io.CopyN(os.Stdout, stdout, int64(len(ready))); err != nil || !wait {
		return err
	}
	return cmd.Wait()
}

// locked reports whether a living program holds the lock.
func locked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if !tryLock(file) {
		return true
	}
	unlock(file) // Closing is not enough while another goroutine's fork has a copy.
	return false
}

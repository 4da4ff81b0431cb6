//go:build linux && (amd64 || arm64)

package script

import (
	"os"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// A child may first run long after Start has returned. Each one here is stopped
// at once, and continued after a collection that overwrites all freed memory.
func TestChildSurvivesACollection(t *testing.T) {
	const clobber = "clobberfree=1"
	if os.Getenv("GODEBUG") != clobber {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "GODEBUG="+clobber)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	useOneProcessor(t)
	const exitCode = 7
	for range 30 {
		s := new(Script)
		s.Call("exit", unix.SYS_EXIT_GROUP, Int(exitCode))
		pid, err := s.Start("fork", 0)
		if err != nil {
			t.Fatal(err)
		}
		_ = unix.Kill(pid, unix.SIGSTOP)
		runtime.GC()
		_ = unix.Kill(pid, unix.SIGCONT)
		var status unix.WaitStatus
		if _, err := unix.Wait4(pid, &status, 0, nil); err != nil || status.ExitStatus() != exitCode {
			t.Errorf("the child ended with status %#x, %v", status, err)
		}
		runtime.KeepAlive(s)
	}
}

// useOneProcessor makes children wait until this thread pauses.
func useOneProcessor(t *testing.T) {
	runtime.LockOSThread()
	var allowed, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	if err := unix.SchedSetaffinity(0, &one); err != nil {
		t.Fatal(err)
	}
}

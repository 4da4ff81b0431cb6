package spawn

import (
	"time"
	"unsafe"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/windows"
)

// sweepTime bounds the wait for killed processes to be gone.
const sweepTime = time.Second

// job is a Job Object. Only this process has its handle, so what is in it also
// ends when the plugin is killed.
type job struct{ handle windows.Handle }

// newJob returns a job for a program and, with tree, for all its descendants.
func newJob(tree bool) (job, error) {
	handle, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return job{}, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	// A crash must end the program, not wait in a dialog that nobody sees.
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	if !tree {
		limits.BasicLimitInformation.LimitFlags |= windows.JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	}
	if err := control(setJobInformation, handle, windows.JobObjectExtendedLimitInformation, &limits); err != nil {
		_ = windows.CloseHandle(handle)
		return job{}, err
	}
	return job{handle}, nil
}

func (j job) kill() { _ = windows.TerminateJobObject(j.handle, 1) }

// close kills what is left and waits, since a dying process still holds its files.
func (j job) close() {
	j.kill()
	for deadline := time.Now().Add(sweepTime); j.active(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			hclog.Default().Warn("some of the program's descendants have not ended yet")
			break
		}
	}
	_ = windows.CloseHandle(j.handle)
}

func (j job) active() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	return control(queryJobInformation, j.handle, windows.JobObjectBasicAccountingInformation, &accounting) == nil && accounting.active > 0
}

var (
	kernel32            = windows.NewLazySystemDLL("kernel32.dll")
	setJobInformation   = kernel32.NewProc("SetInformationJobObject")
	queryJobInformation = kernel32.NewProc("QueryInformationJobObject")
)

// control stands in for the wrappers of x/sys, which take info as a uintptr
// that goes stale if the stack moves.
func control[T any](call *windows.LazyProc, job windows.Handle, class uintptr, info *T) error {
	if ok, _, err := call.Call(uintptr(job), class, uintptr(unsafe.Pointer(info)), unsafe.Sizeof(*info), 0); ok == 0 {
		return err
	}
	return nil
}

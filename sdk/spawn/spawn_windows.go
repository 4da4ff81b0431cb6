package spawn

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/internal/wincmd"
	"github.com/toolhost/toolhost/sdk"
)

const (
	attributeJobList = 0x2000D // PROC_THREAD_ATTRIBUTE_JOB_LIST
	codePageUTF8     = 65001
)

// Capabilities are those of Run.
var Capabilities []sdk.Capability

// Run runs spec to its end.
func Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	// Not %ComSpec%, which anyone may have set.
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return sdk.Exit{}, err
	}
	process, err := wincmd.Build(spec, filepath.Join(system, "cmd.exe"))
	if err != nil {
		return sdk.Exit{}, err
	}
	pipes, err := newPipes(streams.Stdin != nil)
	if err != nil {
		return sdk.Exit{}, err
	}
	defer pipes.close()
	job, err := newJob(spec.ProcessTree)
	if err != nil {
		return sdk.Exit{}, fmt.Errorf("make a Job Object: %w", err)
	}
	defer job.close()

	// Programs share the plugin's hidden console, and take their encoding from it.
	_ = windows.SetConsoleCP(codePageUTF8)
	_ = windows.SetConsoleOutputCP(codePageUTF8)
	root, err := start(process, spec.Workdir, pipes.child, job)
	if err != nil {
		return sdk.Exit{}, fmt.Errorf("start %s: %w", spec.Executable, err)
	}
	defer windows.CloseHandle(root.Process) //nolint:errcheck // Nothing could be done.
	streams.Started(int(root.ProcessId))
	pipes.carry(streams)

	var code uint32
	ended := make(chan error, 1)
	go func() {
		_, err := windows.WaitForSingleObject(root.Process, windows.INFINITE)
		ended <- errors.Join(err, windows.GetExitCodeProcess(root.Process, &code))
	}()
	var grace <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case err := <-ended:
			return sdk.Exit{Code: int(code)}, err
		case <-stop:
			stop, grace = nil, time.After(sdk.StopGrace)
			// Ctrl-Break reaches a whole group, so it is only for a tree that is to end.
			if !spec.ProcessTree || windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, root.ProcessId) != nil {
				job.kill()
			}
		case <-grace:
			job.kill()
		}
	}
}

// start creates the process inside job, so that it is never outside it, with
// the three handles of stdio and no others.
func start(p wincmd.Process, workdir string, stdio [3]windows.Handle, job job) (root windows.ProcessInformation, err error) {
	attributes, err := windows.NewProcThreadAttributeList(2)
	if err != nil {
		return root, err
	}
	defer attributes.Delete()
	if err := errors.Join(
		attributes.Update(windows.PROC_THREAD_ATTRIBUTE_HANDLE_LIST, unsafe.Pointer(&stdio), unsafe.Sizeof(stdio)),
		attributes.Update(attributeJobList, unsafe.Pointer(&job.handle), unsafe.Sizeof(job.handle)),
	); err != nil {
		return root, err
	}
	startup := windows.StartupInfoEx{
		StartupInfo:             windows.StartupInfo{Flags: windows.STARTF_USESTDHANDLES, StdInput: stdio[0], StdOutput: stdio[1], StdErr: stdio[2]},
		ProcThreadAttributeList: attributes.List(),
	}
	startup.Cb = uint32(unsafe.Sizeof(startup))
	const flags = windows.EXTENDED_STARTUPINFO_PRESENT | windows.CREATE_UNICODE_ENVIRONMENT | windows.CREATE_NEW_PROCESS_GROUP
	// wincmd has refused NUL, on which these conversions panic.
	err = windows.CreateProcess(windows.StringToUTF16Ptr(p.Application), windows.StringToUTF16Ptr(p.CommandLine),
		nil, nil, true, flags, &p.Environment[0], windows.StringToUTF16Ptr(workdir), &startup.StartupInfo, &root)
	if err == nil {
		_ = windows.CloseHandle(root.Thread)
	}
	return root, err
}

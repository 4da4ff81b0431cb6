package windowstest

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/redaction/evidence"
)

// soon is well before a program that holds a file would end by itself.
const soon = 20 * time.Second

func (p project) expectAlive(root, descendant bool) {
	p.Helper()
	if !within(soon, func() bool { return p.alive("root") == root && p.alive("descendant") == descendant }) {
		p.Fatalf("alive: root %t, descendant %t; want %t, %t", p.alive("root"), p.alive("descendant"), root, descendant)
	}
}

func TestTreeEnds(t *testing.T) {
	t.Parallel()
	for _, tree := range []bool{true, false} {
		setting := "use_process_tree = " + strconv.FormatBool(tree)
		t.Run("root exits, "+setting, func(t *testing.T) {
			p := newProject(t, "# process", setting)
			p.write("input", strings.Repeat("unread\n", 100_000))
			p.expect(p.toolhost(0, "run", "--stdin", "input", "child", "parent"), "started")
			p.expectAlive(false, !tree)
		})
		t.Run("timeout, "+setting, func(t *testing.T) {
			p := newProject(t, "# process", setting)
			p.expect(p.toolhost(124, "run", "--json", "--timeout", "6s", "child", "parent", "stay"), `"stdout": "started"`, "timed_out")
			p.expectAlive(false, !tree)
		})
	}
}

func TestShellTreeEnds(t *testing.T) {
	p := newProject(t)
	p.expect(p.toolhost(0, "shell", "child parent"), "started")
	p.expectAlive(false, false)
}

func TestStopAsksThenKills(t *testing.T) {
	p := newProject(t)
	// Wine cannot send Ctrl-Break, so there a program is killed at once.
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() != nil {
		p.expect(p.toolhost(124, "run", "--timeout", "4s", "child", "polite"), "cleaned up")
	}
	p.toolhost(124, "run", "--timeout", "4s", "child", "deaf")
	p.expectAlive(false, false)
}

func TestTreeEndsWithTheHost(t *testing.T) {
	p := newProject(t)
	host := p.command("run", "child", "plugin")
	p.must(host.Start())
	p.expectAlive(true, true)
	plugin := p.plugin()
	p.must(host.Process.Kill())
	_ = host.Wait()
	p.expectAlive(false, false)
	_, err := plugin.Wait()
	p.must(err)
}

func TestTreeEndsWithThePlugin(t *testing.T) {
	p := newProject(t)
	host := p.command("run", "child", "plugin")
	p.must(host.Start())
	p.expectAlive(true, true)
	handle, err := windows.OpenProcess(windows.PROCESS_TERMINATE, false, uint32(p.plugin().Pid))
	p.must(errors.Join(err, windows.TerminateProcess(handle, 1), windows.CloseHandle(handle)))
	if _ = host.Wait(); host.ProcessState.ExitCode() != 125 {
		t.Errorf("the host ended with %v", host.ProcessState)
	}
	p.expectAlive(false, false)
}

func (p project) plugin() *os.Process {
	text, err := os.ReadFile(p.path("plugin"))
	p.must(err)
	process, err := os.FindProcess(decode[int](p, string(text)))
	p.must(err)
	return process
}

func TestCtrlC(t *testing.T) {
	p := newProject(t)
	cmd := p.through("console", p.command("run", "--json", "child", "parent", "stay"))
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	p.expect(p.output(130, cmd), `"termination_reason": "cancelled"`, `"stdout": "started"`)
	p.expectAlive(false, false)
}

// startJobFrom starts a job from a host inside a kill-on-close Job Object, where
// many runtimes keep their children. It returns once that host has exited.
func (p project) startJobFrom(moreLimits uint32) (id string, object windows.Handle) {
	object, err := windows.CreateJobObject(nil, nil)
	p.must(err)
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | moreLimits
	set := windows.NewLazySystemDLL("kernel32.dll").NewProc("SetInformationJobObject")
	if ok, _, err := set.Call(uintptr(object), windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits)); ok == 0 {
		p.Fatal(err)
	}
	var out strings.Builder
	cmd := p.through("gated", p.command("jobs", "start", "--json", "child", "parent", "stay"))
	cmd.Stdout = &out
	gate, err := cmd.StdinPipe()
	p.must(errors.Join(err, cmd.Start()))
	p.must(cmd.Process.WithHandle(func(handle uintptr) { err = windows.AssignProcessToJobObject(object, windows.Handle(handle)) }))
	p.must(errors.Join(err, gate.Close(), cmd.Wait()))
	p.expectAlive(true, true)
	return decode[evidence.Envelope](p, out.String()).OperationID, object
}

func TestJobOutlivesItsHost(t *testing.T) {
	p := newProject(t)
	id, object := p.startJobFrom(windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
	p.must(windows.CloseHandle(object))
	p.expect(p.toolhost(0, "jobs", "list"), id, "running")
	p.expectAlive(true, true)
	p.expect(p.toolhost(0, "jobs", "stop", "--json", id), "cancelled")
	p.expectAlive(false, false)
	p.expect(p.toolhost(0, "jobs", "logs", id), "started")
	p.toolhost(0, "audit", "verify")
}

func TestJobThatCannotLeaveItsHostsJobObject(t *testing.T) {
	p := newProject(t)
	id, object := p.startJobFrom(0)
	p.must(windows.CloseHandle(object))
	p.expectAlive(false, false)
	p.expect(p.toolhost(0, "jobs", "list", "--json"), id, "backend_failed")
}

func TestHostsShareOneLog(t *testing.T) {
	p := newProject(t)
	var hosts []*exec.Cmd
	for range 6 {
		host := p.command("run", "--json", "--max-stdout", "4", "child", "in the store")
		host.Stdout = new(strings.Builder)
		p.must(host.Start())
		hosts = append(hosts, host)
	}
	for _, host := range hosts {
		p.must(host.Wait())
		id := decode[evidence.Envelope](p, host.Stdout.(*strings.Builder).String()).OperationID
		p.expect(p.toolhost(0, "evidence", "show", id), id, `"stdout_truncated": true`)
		p.expect(p.toolhost(0, "jobs", "logs", id), "in the store")
	}
	p.expect(p.toolhost(0, "audit", "verify"), "12 records")
}

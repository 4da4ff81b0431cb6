//go:build linux

package acceptance

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const faultPolicy = `
executable "sh" {}
shell {
  allow    = true
  approval = "never"
}
limits { retention_bytes = "8MiB" }
`

// rounds picks between the short run and that of make soak.
func rounds(short, long int) int {
	if os.Getenv("TOOLHOST_SOAK") != "" {
		return long
	}
	return short
}

func onEachBackend(t *testing.T, test func(*testing.T, project)) {
	for _, backend := range []string{config.LocalSpawn, config.LinuxSandbox} {
		t.Run(backend, func(t *testing.T) { test(t, newProject(t, backend, faultPolicy)) })
	}
}

// mixedCall makes the nth call, and says what its result must be.
func mixedCall(ctx context.Context, h *host.Host, n int) (result evidence.Envelope, reason evidence.Reason, stdout string) {
	own := fmt.Sprintf("call %d\n", n)
	request := host.Request{Executable: "sh", Arguments: []string{"-c", fmt.Sprintf("echo call %d", n)}, Provenance: governance.Trusted}
	reason = evidence.Exited
	switch script := &request.Arguments[1]; n % 20 {
	case 0, 1:
		*script, request.Stdin = "cat", []byte(own)
	case 2, 3:
		request = host.Request{Command: *script + " | cat", Provenance: governance.Trusted}
	case 4:
		*script, own = fmt.Sprintf("yes %d | head -n 30000", n), strings.Repeat(fmt.Sprintln(n), 30000)
	case 5:
		*script += "; setsid sleep 600 & sleep 600 & exit 3"
	case 6:
		*script, own, reason = "sleep 600", "", evidence.TimedOut
		request.Limits.Timeout = time.Second
	case 7:
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		*script, request.Stdout, reason = *script+"; sleep 600", cancelOnWrite(cancel), evidence.Cancelled
	case 8:
		request.Executable, own, reason = "rm", "", evidence.PolicyDenied
	case 9:
		if job := h.Start(ctx, request); job.Error == nil {
			result, _ = h.Output(ctx, host.OutputRequest{OperationID: job.OperationID, Wait: time.Minute})
			return result, reason, own
		} else if job.Error.Code != evidence.CodeLimitExceeded {
			return job, reason, own
		}
	}
	return h.Run(ctx, request), reason, own
}

type cancelOnWrite context.CancelFunc

func (c cancelOnWrite) Write(p []byte) (int, error) {
	c()
	return len(p), nil
}

func TestFaultManyCallsFromFourHosts(t *testing.T) {
	onEachBackend(t, func(t *testing.T, p project) {
		temp := t.TempDir()
		t.Setenv("TMPDIR", temp)
		hosts := []*host.Host{p.open(), p.open(), p.open(), p.open()}
		goroutines, descriptors := goleak.IgnoreCurrent(), len(entries("/proc/self/fd"))

		var next atomic.Int64
		var results sync.Map
		var callers sync.WaitGroup
		for caller := range 64 {
			callers.Go(func() {
				for n := int(next.Add(1)); n <= rounds(300, 50_000); n = int(next.Add(1)) {
					result, reason, stdout := mixedCall(t.Context(), hosts[caller%4], n)
					if results.Store(result.OperationID, reason); result.TerminationReason != reason || result.Stdout != stdout {
						t.Errorf("call %d: want %s, got %.900s", n, reason, evidence.Marshal(result))
					}
				}
			})
		}
		callers.Wait()
		for _, h := range hosts {
			h.Close()
		}

		p.expectNoProcesses()
		kinds := map[string]string{}
		for _, record := range p.auditRecords() {
			kinds[record.OperationID] += fmt.Sprint(record.Kind, " ", record.TerminationReason)
		}
		for id, reason := range results.Range {
			if got := kinds[id.(string)]; got != fmt.Sprint("started ended ", reason) && got != fmt.Sprint("refused ", reason) {
				t.Errorf("%s, which ended as %s, is audited as %q", id, reason, got)
			}
		}
		goleak.VerifyNone(t, goroutines)
		// The first use of the network poller opens two that stay.
		if open := len(entries("/proc/self/fd")); open > descriptors+2 {
			t.Errorf("%d descriptors are open, and %d were", open, descriptors)
		}
		litter := append(entries(temp), entries(filepath.Join(p.state(), "running"))...)
		_ = filepath.WalkDir(p.state(), func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, ".tmp") {
				litter = append(litter, path)
			}
			return nil
		})
		if len(litter) > 0 {
			t.Errorf("left behind: %v", litter)
		}
	})
}

func TestFaultSignalsAtRandomMoments(t *testing.T) {
	onEachBackend(t, func(t *testing.T, p project) {
		random := rand.New(rand.NewPCG(1, 2))
		var hit int
		for round := range rounds(18, 360) {
			victim := []string{"toolhost\x00run", "role=process-", "role=supervisor"}[round%3]
			signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP}[round/3%2]
			script := fmt.Sprintf("echo %d >>ran; sleep 600 & sleep 0.05", round)
			cmd := p.command("run", "--timeout", "1s", "--", "sh", "-c", script)
			if victim == "role=supervisor" {
				cmd = p.command("jobs", "start", "--timeout", "1s", "--", "sh", "-c", script)
			}
			cmd.Dir = p.root
			must(t, cmd.Start())
			done := make(chan error, 1)
			go func() { done <- cmd.Wait() }()

			time.Sleep(time.Duration(random.Int64N(int64(70 * time.Millisecond))))
			if found := p.processes(victim); len(found) > 0 {
				process := found[random.IntN(len(found))]
				_ = process.Signal(signal)
				// A stopped plugin is the host's to deal with. The others are let go on.
				if hit++; signal == syscall.SIGSTOP && victim != "role=process-" {
					time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second))))
					_ = process.Signal(syscall.SIGCONT)
				}
			}
			select {
			case <-done:
			case <-time.After(time.Minute):
				t.Fatalf("round %d hangs after %v of %q", round, signal, victim)
			}
			p.expectNoProcesses()
			if output, err := p.command("run", "--", "sh", "-c", "echo next").CombinedOutput(); err != nil || string(output) != "next\n" {
				t.Fatalf("round %d, after %v of %q, the next call: %v: %s", round, signal, victim, err, output)
			}
		}

		p.expectNoOpenStarts()
		audited := map[string]int{}
		for _, record := range p.auditRecords() {
			if record.Kind == audit.Started {
				audited[strings.Fields(record.Arguments[1])[1]]++
			}
		}
		ran, err := os.ReadFile(filepath.Join(p.root, "ran"))
		must(t, err)
		for _, round := range strings.Fields(string(ran)) {
			if audited[round]--; audited[round] < 0 {
				t.Errorf("round %s ran unaudited, or twice", round)
			}
		}
		if jobs, err := p.command("jobs", "list").Output(); err != nil || strings.Contains(string(jobs), "running") || hit == 0 {
			t.Errorf("%d signals met a process; jobs: %v\n%s", hit, err, jobs)
		}
	})
}

func TestFaultAGibibyteOfOutputNeedsLittleMemory(t *testing.T) {
	p := newProject(t, config.LocalSpawn, faultPolicy)
	// The program's parent is the plugin, and the plugin's is the host.
	output, err := p.command("run", "--json", "--max-stdout", "1KiB", "--", "sh", "-c", `
		yes 'a line of a very long build log' | head -c 1073741824
		for pid in $PPID $(ps -o ppid= -p $PPID); do awk '/VmHWM/ {print $2}' /proc/$pid/status; done >&2`).Output()
	must(t, err)
	result, err := evidence.Parse(output)
	must(t, err)
	peaks := strings.Fields(result.Stderr)
	t.Logf("peak kB of plugin and host: %v", peaks)
	for _, peak := range peaks {
		if kilobytes, err := strconv.Atoi(peak); err != nil || kilobytes > 100_000 {
			t.Errorf("a peak of %s kB", peak)
		}
	}
	if len(peaks) != 2 || result.StdoutBytes != 1<<30 {
		t.Errorf("got %s", output)
	}
}

func entries(dir string) (names []string) {
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

// processes finds this project's processes, by their folder, that have text in
// their command line. Each is held by a pidfd, so a signal cannot go astray.
func (p project) processes(text string) (found []*os.Process) {
	for _, name := range entries("/proc") {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		process, _ := os.FindProcess(pid)
		dir, _ := os.Readlink("/proc/" + name + "/cwd")
		line, _ := os.ReadFile("/proc/" + name + "/cmdline")
		if strings.HasPrefix(dir+"/", filepath.Dir(p.file)+"/") && strings.Contains(string(line), text) {
			found = append(found, process)
		} else {
			_ = process.Release()
		}
	}
	return found
}

func (p project) expectNoProcesses() {
	p.t.Helper()
	var left []string
	soon(func() bool {
		left = nil
		for _, process := range p.processes("") {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", process.Pid))
			left = append(left, fmt.Sprintf("%d %q", process.Pid, line))
			_ = process.Release()
		}
		return len(left) == 0
	})
	if len(left) > 0 {
		p.t.Fatalf("processes are left: %v", left)
	}
}

func (p project) auditRecords() (records []audit.Record) {
	log := audit.NewLog(p.state())
	if report, err := log.Verify(); err != nil || report.Broken != "" {
		p.t.Errorf("the audit log: %+v, %v", report, err)
	}
	must(p.t, log.Read(func(record audit.Record) { records = append(records, record) }))
	return records
}

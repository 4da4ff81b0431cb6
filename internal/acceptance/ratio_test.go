//go:build linux

package acceptance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
)

// contest times two pieces of work in alternating rounds, so that both meet the
// same machine, and compares their medians.
type contest struct {
	rounds, calls int
	// pause comes before each call, and is not timed.
	pause  time.Duration
	target float64
}

func (c contest) run(b *testing.B, ours, theirs func()) {
	medians := c.medians(ours, theirs)
	report(b, medians[0], medians[1], c.target)
}

func (c contest) medians(works ...func()) (medians []time.Duration) {
	times := make([][]time.Duration, len(works))
	for range c.rounds + 1 {
		for i, work := range works {
			for range c.calls {
				time.Sleep(c.pause)
				times[i] = append(times[i], timed(work))
			}
		}
	}
	for _, all := range times {
		counted := slices.Sorted(slices.Values(all[c.calls:])) // The first round warms up.
		medians = append(medians, counted[len(counted)/2])
	}
	return medians
}

func timed(work func()) time.Duration {
	begin := time.Now()
	work()
	return time.Since(begin)
}

func report(b *testing.B, ours, theirs time.Duration, target float64) {
	reportGoal(b, ours.Seconds()/theirs.Seconds(), "ratio", target)
	b.ReportMetric(ours.Seconds()*1e3, "ms-ours")
	b.ReportMetric(theirs.Seconds()*1e3, "ms-theirs")
}

// reportGoal reports a figure beside the most that it should be, and marks a miss.
func reportGoal(b *testing.B, figure float64, unit string, target float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figure, unit)
	b.ReportMetric(target, "at-most")
	if figure > target {
		b.ReportMetric(1, "MISSED")
	}
}

const allowTrue = `executable "/bin/true" { allow_untrusted = true }`

// starterProject is a git repository under the sandbox policy that init writes.
func starterProject(b *testing.B) project {
	needSandbox(b)
	root := b.TempDir()
	p := project{b, root, filepath.Join(root, "toolhost.hcl")}
	must(b, exec.Command("git", "init", root).Run())
	must(b, p.command("init").Run())
	policy, err := os.ReadFile(p.file)
	must(b, err)
	must(b, os.WriteFile(p.file, append(policy, allowTrue...), 0o644))
	return p
}

func (p project) callByAPI(arguments ...string) func() {
	h := p.open()
	return func() {
		if result := h.Run(p.t.Context(), host.Request{Executable: "true", Arguments: arguments}); result.Error != nil {
			p.t.Fatal(result.Error)
		}
	}
}

func (p project) callByMCP() func() {
	call, _ := p.serve()
	return func() { call("run_process", " exit 0") }
}

// serve starts a server, and speaks JSON-RPC itself, so that no client library's time is counted.
// Its call has a tool run `true`.
func (p project) serve() (call func(tool, want string), pid int) {
	server := p.command("serve")
	requests, err := server.StdinPipe()
	must(p.t, err)
	stdout, err := server.StdoutPipe()
	must(p.t, err)
	must(p.t, server.Start())
	p.t.Cleanup(func() {
		_ = requests.Close()
		_ = server.Wait()
	})
	replies, id := bufio.NewReader(stdout), 0
	request := func(method, params, want string) {
		id++
		fmt.Fprintf(requests, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
		if reply, err := replies.ReadString('\n'); err != nil || !strings.Contains(reply, want) {
			p.t.Fatal(reply, err)
		}
	}
	request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`, "result")
	fmt.Fprintln(requests, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return func(tool, want string) {
		request("tools/call", `{"name":"`+tool+`","arguments":{"executable":"true"}}`, want)
	}, server.Process.Pid
}

func withPipes(t testing.TB, command func() *exec.Cmd) func() {
	return func() {
		var stdout, stderr bytes.Buffer
		cmd := command()
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); err != nil {
			t.Fatal(err, stderr.String())
		}
	}
}

func plainExec(t testing.TB) func() {
	return withPipes(t, func() *exec.Cmd { return exec.Command("/bin/true") })
}

func (p project) bubblewrap() func() {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		testbin.Skip(p.t, "bubblewrap is not installed")
	}
	return withPipes(p.t, func() *exec.Cmd {
		return exec.Command(bwrap, "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", p.root, p.root, "/bin/true")
	})
}

func BenchmarkRatioAPIToExec(b *testing.B) {
	contest{rounds: 20, calls: 100, target: 1.8}.run(b, newProject(b, config.LocalSpawn, allowTrue).callByAPI(), plainExec(b))
}

func BenchmarkRatioMCPToExec(b *testing.B) {
	contest{rounds: 20, calls: 100, target: 3}.run(b, newProject(b, config.LocalSpawn, allowTrue).callByMCP(), plainExec(b))
}

func BenchmarkRatioPacedSandboxToBubblewrap(b *testing.B) {
	p := starterProject(b)
	contest{rounds: 10, calls: 20, pause: 20 * time.Millisecond, target: 0.35}.run(b, p.callByMCP(), p.bubblewrap())
}

func BenchmarkRatioBusySandboxToBubblewrap(b *testing.B) {
	p := starterProject(b)
	contest{rounds: 8, calls: 60, target: 0.5}.run(b, p.callByMCP(), p.bubblewrap())
}

func BenchmarkRatioColdSandboxToBubblewrap(b *testing.B) {
	p := starterProject(b)
	contest{rounds: 10, calls: 10, target: 4}.run(b, p.oneShot(), p.bubblewrap())
}

// The other policy has what the packs find written out, so both sandboxes show the same.
func BenchmarkRatioStarterToWrittenOut(b *testing.B) {
	p := starterProject(b)
	loaded, err := config.Load(p.file)
	must(b, err)
	inForce, err := loaded.InForce()
	must(b, err)
	shown, _ := json.Marshal(inForce.Sandbox.Read)
	plain := project{b, p.root, filepath.Join(p.root, "plain.hcl")}
	text := regexp.MustCompile(`(?m)^use .*`).ReplaceAllString(read(b, p.file), "")
	must(b, os.WriteFile(plain.file, fmt.Appendf(nil, "%s\nsandbox { read = %s }\n", text, shown), 0o644))
	times := contest{rounds: 30, calls: 10}.medians(p.oneShot(), plain.oneShot())
	reportGoal(b, (times[0]-times[1]).Seconds()*1e3, "ms-added", 2)
}

func BenchmarkRatioRunToRedact(b *testing.B) {
	p := newProject(b, config.LocalSpawn, `executable "cat" {}`)
	var log []byte
	for i := 0; len(log) < 256<<20; i++ {
		log = fmt.Appendf(log, "[%5d/90000] gcc -O2 -Wall -Iinclude -c src/module%d/file%d.c -o build/obj/file%[3]d.o\n"+
			"src/module%[2]d/file%[3]d.c:%d:9: warning: unused variable 'result' [-Wunused-variable]\n", i%90000, i%97, i, i%700)
	}
	path := filepath.Join(p.root, "build.log")
	must(b, os.WriteFile(path, log[:256<<20], 0o644))
	file, err := os.Open(path)
	must(b, err)
	defer file.Close()
	must(b, file.Sync())
	// Both write to the null device.
	contest{rounds: 7, calls: 1, target: 1.5}.run(b, func() { must(b, p.command("run", "--", "cat", "build.log").Run()) }, func() {
		_, err := file.Seek(0, io.SeekStart)
		must(b, err)
		redact := p.command("redact")
		redact.Stdin = file
		must(b, redact.Run())
	})
}

func BenchmarkRatioLargeStateToEmpty(b *testing.B) {
	policy := func(rules int) string {
		text := "executable \"/bin/true\" {\ndecision = \"deny\"\n"
		for i := range rules {
			text += fmt.Sprintf("rule \"r%d\" {\ndecision = \"allow\"\nsubcommands = [\"s%[1]d\"]\nflags = [\"-v\"]\nallow_untrusted = true\n}\n", rules-1-i)
		}
		return text + "}\n"
	}
	large := newProject(b, config.LocalSpawn, policy(1000))
	call := large.callByAPI("s0", "-v")
	for range 10_000 {
		call()
	}
	log := audit.NewLog(large.state())
	defer log.Close()
	for range 80_000 {
		must(b, log.Record(audit.Event{Time: time.Now(), Kind: audit.Started, Command: strings.Repeat("filler ", 60)}))
	}
	call()
	contest{rounds: 20, calls: 50, target: 1.2}.run(b, call, newProject(b, config.LocalSpawn, policy(1)).callByAPI("s0", "-v"))
}

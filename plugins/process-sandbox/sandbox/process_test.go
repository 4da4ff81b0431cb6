//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/probe"
	"github.com/toolhost/toolhost/sdk/sdktest"
)

func TestConformance(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("the stand-alone plugin's test covers root")
	}
	newWorld(t).start().Close()
	sdktest.Run(t, sdktest.Options{Path: self(t), Args: []string{"plugin"}})
}

func TestProbeConfirmsTheClaim(t *testing.T) {
	w := newWorld(t)
	w.outside(`touch policy`)
	w.setup.Sandbox.Protect = []string{w.setup.Root + "/policy"}
	for _, w.setup.Sandbox.HostNetwork = range []bool{false, true} {
		p := w.start()
		finding, err := probe.Run(t.Context(), p, probe.Options{Binary: self(t), Setup: w.setup})
		must(t, err)
		t.Log(finding.Notes)
		if p.Enforcement.Filesystem == sdk.Partial {
			testbin.Skip(t, "no Landlock")
		}
		equal(t, finding.Enforcement, p.Enforcement)
		equal(t, finding.Enforcement.Network == sdk.Enforced, !w.setup.Sandbox.HostNetwork)
	}
}

func TestProbeNamesTheCeilingsThatItNeeds(t *testing.T) {
	w := newWorld(t)
	run := func() error {
		_, err := probe.Run(t.Context(), w.start(), probe.Options{Binary: self(t), Setup: w.setup})
		return err
	}
	w.setup.Sandbox.Processes, w.setup.Sandbox.OpenFiles = 16, 32
	must(t, run())
	w.setup.Sandbox.Processes = 1
	if err := run(); err == nil || !strings.Contains(err.Error(), "processes to 16") || strings.Contains(err.Error(), "goroutine") {
		t.Errorf("got %v", err)
	}
}

func TestStreamsAndExit(t *testing.T) {
	p := newWorld(t).start()
	var stdout, stderr bytes.Buffer
	input := strings.Repeat("0123456789", 100_000)
	exit, err := p.Run(t.Context(), p.spec(`cat /dev/stdin >/dev/stdout; echo e >/dev/stderr; kill 1; kill -9 1; exit 7`),
		sdk.Streams{Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr, Started: func(int) {}})
	must(t, err)
	equal(t, stdout.String() == input, true)
	equal(t, stderr.String(), "e\n")
	equal(t, exit.Code, 7)

	equal(t, p.works(`test -c /dev/stdin; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status | cut -f2`), "0\n1\n2\n0000000000000000\n0000000000000000\n")
	long := p.spec(`echo $# ${#1} ${#9}`)
	long.Command, long.Arguments = "", append([]string{"-c", long.Command, "sh"}, slices.Repeat([]string{input[:100_000]}, 9)...)
	stdout.Reset()
	_, err = p.Run(t.Context(), long, sdk.Streams{Stdout: &stdout, Stderr: &stdout, Started: func(int) {}})
	must(t, err)
	equal(t, stdout.String(), "9 100000 100000\n")
	_, exit, _ = p.try(`kill -USR1 $$`)
	equal(t, exit.Signal, "SIGUSR1")
	p.fails("no such device", `read x </dev/tty`)
}

func TestFailedLaunch(t *testing.T) {
	w := newWorld(t)
	w.outside(`cp /bin/true ../unshown; echo true >bare; chmod +x bare`)
	p := w.start()
	for want, spec := range map[string]sdk.Spec{
		"sandbox.read": {Executable: w.home + "/unshown", Workdir: w.setup.Root},
		"#! line":      {Executable: w.setup.Root + "/bare", Workdir: w.setup.Root},
		"enter":        {Executable: "/bin/true", Workdir: w.home + "/state"},
		"too long":     {Executable: "/bin/true", Workdir: w.setup.Root, Arguments: []string{strings.Repeat("x", 1<<20)}},
	} {
		_, err := p.Run(t.Context(), spec, sdk.Streams{})
		if _, ok := errors.AsType[*sdk.LaunchError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want a launch error with %q", err, want)
		}
	}
	p.works(`true`)
}

func TestIdentity(t *testing.T) {
	p := newWorld(t).start()
	p.works(`test $(id -u) != 0; id -un; id -gn; test "$(getent passwd $(id -u) | cut -d: -f6)" = ~; getent hosts $(uname -n)`)
	equal(t, p.works(`grep -E '^Cap' /proc/self/status | cut -f2 | sort -u`), "0000000000000000\n")
	p.fails(denied, `cat /etc/shadow`)
	p.guards(notPermitted, `unshare -U true`)
	if os.Geteuid() == 0 {
		p.works(`touch f`)
		p.guards(notPermitted, `chmod u+s f`, `chmod g+s f`, `perl -e 'sysopen(F, "g", 65, 04755) or die $!'`)
	}
}

func TestRootInAnotherUsersWorkspace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can work there")
	}
	w := newWorld(t)
	w.outside(`git init -q; chown -R 4321:4321 .`)
	w.start().works(commit)
	equal(t, w.outside(`stat -c %u:%g f`), "4321:4321\n")
}

func TestCeilings(t *testing.T) {
	w := newWorld(t)
	const forks, memory = `for i in $(seq 20); do sleep 9 >/dev/null 2>&1 & done`, `dd if=/dev/zero of=/dev/null bs=100M count=1`
	const size, files = `head -c 2000000 /dev/zero >big`, `perl -e 'open($f[$_], "<", "/dev/null") or die $! for 1..100'`
	w.start().works(strings.Join([]string{forks, memory, size, files}, "; "))
	s := &w.setup.Sandbox
	s.Processes, s.MemoryBytes, s.FileBytes, s.OpenFiles, s.CPUTime = 10, 64<<20, 1<<20, 50, time.Second
	p := w.start()
	p.fails("cannot fork", forks)
	p.fails("memory exhausted", memory)
	p.fails("file size limit", size)
	p.fails("too many open files", files)
	p.fails(notPermitted, `ulimit -n 100`)
	_, exit, _ := p.try(`while :; do :; done`)
	equal(t, exit.Signal, "SIGXCPU")

	// Each call has a count of its own.
	const most = `for i in 1 2 3 4 5 6 7 8 9; do sleep 30 & done; echo up`
	w.start().background(most + `; wait`)
	p.works(most)
}

func TestStopIsPoliteThenFirm(t *testing.T) {
	p := newWorld(t).start()
	j := p.background(`trap 'exit 3' TERM; (until grep -q stopped /proc/$$/status; do :; done; echo up) & kill -STOP $$; sleep 30`)
	j.stop()
	<-j.done
	equal(t, j.exit.Code, 3)
	j = p.background(`trap '' TERM; echo up; sleep 30`)
	j.stop()
	<-j.done
	equal(t, j.exit.Signal, "SIGKILL")
	must(t, j.err)
}

func BenchmarkCall(b *testing.B) {
	w := newWorld(b)
	w.outside(`git init -q`)
	p := w.start()
	spec := sdk.Spec{Executable: "/bin/true", Workdir: w.setup.Root}
	for _, pause := range []time.Duration{0, 20 * time.Millisecond} {
		b.Run(fmt.Sprint("after ", pause), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				time.Sleep(pause)
				b.StartTimer()
				_, err := p.Run(b.Context(), spec, sdk.Streams{Started: func(int) {}})
				must(b, err)
			}
		})
	}
}

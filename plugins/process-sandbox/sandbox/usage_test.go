//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
)

// isStopped runs a command that the sandbox must stop for this reason.
func (p *plugin) isStopped(reason, command string) {
	p.Helper()
	output, exit, err := p.try(command)
	if _, stopped := errors.AsType[*sdk.StopError](err); !stopped || !strings.Contains(err.Error(), reason) {
		p.Errorf("%s: exit %d, %v, want a stop for %q\n%s", command, exit.Code, err, reason, output)
	}
}

func TestProgramsAreTheFirstChoiceWhenMemoryRunsOut(t *testing.T) {
	own, err := os.ReadFile("/proc/self/oom_score_adj")
	must(t, err)
	j := newWorld(t).start().background(`echo up; exec sleep 60`)
	for pid, want := range map[int]string{j.pid: "1000\n", j.plugin(t): string(own), parent(parent(j.pid)): string(own)} {
		score, err := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid))
		must(t, err)
		equal(t, string(score), want)
	}
}

func TestTreeThatTakesTooMuchMemoryIsStopped(t *testing.T) {
	const (
		// Each process stays well below the limit.
		many   = `for i in 1 2 3 4 5 6; do perl -e 'vec($x, 30e6, 8) = 1; sleep 2' & done; wait`
		shared = `head -c 90000000 /dev/zero >/dev/shm/f; perl -e 'vec($x, 30e6, 8) = 1; sleep 2'`
		// These share their pages, which count once.
		forks = `perl -e 'vec($x, 30e6, 8) = 1; fork; fork; fork; sleep 1'`
	)
	w := newWorld(t)
	w.start().works(many + `; ` + shared)
	w.setup.Sandbox.MemoryBytes = 100 << 20
	w.start().works(forks)
	w.start().isStopped("sandbox.memory_bytes is 100 MiB", many)
	p := w.start()
	equal(t, strings.HasSuffix(p.Notes[0], "holds more than 100 MiB"), true)
	p.isStopped("sandbox.memory_bytes is 100 MiB", shared)
}

func TestProgramThatFillsTheDiskIsStopped(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can mount the small disk")
	}
	w := newWorld(t)
	must(t, unix.Mount("none", w.setup.Root, "tmpfs", 0, "size=100m"))
	t.Cleanup(func() { must(t, unix.Unmount(w.setup.Root, unix.MNT_DETACH)) })
	bystander := w.start().background(`echo up; exec sleep 60`)
	for _, add := range []string{`head -c 1M /dev/zero >f$i`, `fallocate -l 1M f$i`} {
		p := w.start()
		equal(t, strings.Contains(p.Notes[1], "less than 10 MiB free"), true)
		p.isStopped("was filling up", `set -e; head -c 80M /dev/zero >f0; for i in $(seq 30); do `+add+`; sleep 0.1; done`)
		// There is room left to work in, and to clean up.
		w.start().works(`echo x >f; sleep 0.1; rm f*`)
	}
	bystander.stop()
	<-bystander.done
	must(t, bystander.err)
}

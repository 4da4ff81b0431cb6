//go:build linux && (amd64 || arm64)

package sandbox

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/testbin"
)

func init() {
	// This has its parent held in a stop even after SIGKILL, so that no reaper adopts it.
	helpers["cling"] = func() {
		runtime.LockOSThread()
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SEIZE, uintptr(os.Getppid()), 0, unix.PTRACE_O_TRACEEXIT, 0, 0)
		fmt.Println("errno", int(errno))
		time.Sleep(time.Minute)
	}
}

func TestCallsSeeEachOther(t *testing.T) {
	needs(t, "ps", "pkill", "flock")
	w := newWorld(t)
	w.outside(`touch lock`)
	mark := rand.Text()
	start := func() *job {
		return w.start().background(`echo $$ >pid; exec 9<lock; flock 9; exec perl -e '$| = 1; print "up"; sleep 60' ` + mark)
	}
	// The brackets keep a pattern from matching the command that it stands in.
	pattern := `"[` + mark[:1] + `]` + mark[1:] + `"`
	p := w.start()
	for _, kill := range []string{`kill $(cat pid)`, `pkill -f ` + pattern} {
		j := start()
		p.works(`test $$ != $(cat pid); ps -ww -o args= -p $(cat pid) | grep ` + pattern + `; ! flock -n lock true`)
		equal(t, newWorld(t).start().works(`pgrep -f `+pattern+` || true`), "")
		p.works(kill)
		<-j.done
		equal(t, j.exit.Signal, "SIGTERM")
		p.works(`flock -n lock true; ! kill -0 $(cat pid)`)
	}
}

func TestNothingOutsideIsSeen(t *testing.T) {
	needs(t, "ps")
	p := newWorld(t).start()
	equal(t, p.works(`exec ps -A -o args=`), "sandbox-keeper\nsandbox-reaper\nps -A -o args=\n")
	outside := exec.Command("sleep", "60")
	must(t, outside.Start())
	defer func() { _, _ = outside.Process.Kill(), outside.Wait() }()
	// One of the sandbox's own processes could have that number.
	p.fails("no such process", fmt.Sprintf(`test -e /proc/%d && echo no such process && exit 1; kill -0 %[1]d`, outside.Process.Pid))
}

func TestFuserAndLsofAreQuiet(t *testing.T) {
	needs(t, "fuser", "lsof")
	w := newWorld(t)
	w.outside(`touch f`)
	p := w.start()
	for range 3 {
		equal(t, p.works(`exec 5<f; test $$ = $(fuser f 2>log 5<&-); test $$ = $(lsof -t f 2>>log 5<&- | head -1); lsof 2>>log >/dev/null; sed 's/.*\/f: *//' log`), "\n")
		w.start().background(`echo up; exec sleep 60`)
	}
}

func TestVisibleProcessesShareNoMemoryWithThePlugin(t *testing.T) {
	p := newWorld(t).start()
	j := p.background(`echo up; exec sleep 60`)
	plugin, reaper := j.plugin(t), parent(j.pid)
	keeper := parent(reaper)
	equal(t, parent(keeper), plugin)
	// A command line is read from a process's memory, and these two have overwritten theirs.
	commandLine := func(pid int) string {
		line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		must(t, err)
		first, _, _ := strings.Cut(string(line), "\x00")
		return first
	}
	equal(t, commandLine(keeper), "sandbox-keeper")
	equal(t, commandLine(reaper), "sandbox-reaper")
	equal(t, commandLine(plugin), self(t))
}

func TestKeeperAndReaperAreClosedToPrograms(t *testing.T) {
	w := newWorld(t)
	for _, w.landlock = range []int{landlockABI(), 0} {
		p := w.start()
		for _, pid := range []string{"1", "$PPID"} {
			p.fails(denied, `cat /proc/`+pid+`/environ`, `cat /proc/`+pid+`/maps`, `true </proc/`+pid+`/mem`, `ls /proc/`+pid+`/root/`)
			p.fails(notPermitted, `renice 19 `+pid)
			equal(t, p.works(`grep -E '^(NoNewPrivs|Seccomp|CapEff):' /proc/`+pid+`/status | cut -f2`), "0000000000000000\n1\n2\n")
		}
		p.fails(unwritable, `echo 1000 >/proc/1/oom_score_adj`)
		p.fails(denied, `echo 0 >/proc/$PPID/oom_score_adj`)
	}
}

func TestNothingOutlivesItsCall(t *testing.T) {
	w := newWorld(t)
	// This keeps the machine up, and must come to no harm.
	bystander := w.start().background(`echo up; exec sleep 120`)
	order := func(text string) func(*plugin, *job) {
		return func(_ *plugin, j *job) {
			w.outside(`echo '` + text + `' >next; mv next go`)
			<-j.done
			w.outside(`rm go`)
		}
	}
	for name, c := range map[string]struct {
		end func(*plugin, *job)
		// atOnce says that all have ended by the time that the call returns.
		atOnce bool
	}{
		"an exit":           {order(`exit`), true},
		"a killed reaper":   {order(`kill -KILL 1 $PPID; sleep 60`), true},
		"a stopped reaper":  {order(`kill -STOP 1 $PPID; sleep 60`), true},
		"a crippled reaper": {order(`prlimit --pid $PPID --nofile=0; exit`), true},
		"a stop":            {func(_ *plugin, j *job) { j.stop(); <-j.done }, true},
		"a closed plugin":   {func(p *plugin, _ *job) { p.Close() }, false},
		"a killed plugin":   {func(_ *plugin, j *job) { must(t, unix.Kill(j.plugin(t), unix.SIGKILL)) }, false},
	} {
		p := w.start()
		j := p.background(`mkfifo up$$; (setsid sleep 60 &); (setsid sh -c 'setsid "$SELF" cling; :' >up$$ &)
			read errno <up$$; test "$errno" = "errno 0" || exit; echo up; until test -e go; do sleep 0.01; done; . ./go`)
		pids := family(parent(j.pid))
		if len(pids) < 4 {
			t.Fatalf("the call's processes are %v", pids)
		}
		c.end(p, j)
		for _, pid := range pids {
			if c.atOnce && parent(pid) != 0 {
				t.Errorf("process %d outlived %s", pid, name)
			}
			eventually(t, "all have ended after "+name, func() bool { return parent(pid) == 0 })
		}
		if c.atOnce {
			p.works(`true`)
		}
	}
	bystander.stop()
	<-bystander.done
	equal(t, bystander.exit.Signal, "SIGTERM")
}

func TestProcessThatKeepsMovingIsCaught(t *testing.T) {
	needs(t, "flock")
	w := newWorld(t)
	p := w.start()
	const hop = `exec 9>lock; flock 9; perl -MPOSIX -e 'for (1..50000) { exit if fork; setsid } sleep 5'; sleep 0.05; `
	for _, end := range []string{`exit`, `kill -KILL $PPID`} {
		_, _, err := p.try(hop + end)
		must(t, err)
		w.outside(`flock -n lock true`)
	}
}

func TestKeeperLastsAsLongAsAnyPlugin(t *testing.T) {
	w := newWorld(t)
	founder, other := w.start(), w.start()
	j := other.background(`echo up; exec sleep 60`)
	reaper := parent(j.pid)
	keeper := parent(reaper)
	founder.Close()
	w.start().Close()
	equal(t, parent(reaper), keeper)
	other.Close()
	eventually(t, "the keeper has ended", func() bool { return parent(keeper) == 0 })
}

func TestSignalsFromOutsideDoNotFailTheNextCall(t *testing.T) {
	p := newWorld(t).start()
	for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGSTOP} {
		for _, ancestor := range []func(int) int{parent, func(pid int) int { return parent(parent(pid)) }} {
			j := p.background(`echo up; exec sleep 30`)
			victim, reaper := ancestor(j.pid), parent(j.pid)
			j.stop()
			<-j.done
			must(t, unix.Kill(victim, signal))
			eventually(t, "the signal has arrived", func() bool {
				stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", victim))
				return parent(reaper) == 0 || strings.Contains(string(stat), ") T ")
			})
			equal(t, p.works(`echo ok`), "ok\n")
		}
	}
}

func TestQuietJobWakesNobody(t *testing.T) {
	w := newWorld(t)
	w.outside(`git init -q`)
	j := w.start().background(`sleep 1; echo up; exec sleep 60`)
	reaper := parent(j.pid)
	wakeUps := func() (total int) {
		for _, pid := range []int{j.plugin(t), reaper, parent(reaper)} {
			output := w.outside(fmt.Sprintf(`sed -n 's/^voluntary_ctxt_switches://p' /proc/%d/task/*/status`, pid))
			for _, count := range strings.Fields(output) {
				n, err := strconv.Atoi(count)
				must(t, err)
				total += n
			}
		}
		return total
	}
	// The Go runtime takes a moment to settle.
	eventually(t, "a second passes with next to no wake-ups", func() bool {
		before := wakeUps()
		time.Sleep(time.Second)
		return wakeUps()-before <= 5
	})
}

func TestTwoJVMsAreQuiet(t *testing.T) {
	needs(t, "java")
	w := newWorld(t)
	p := w.start()
	p.works(`echo 'class M { public static void main(String[] a) throws Exception { System.out.print("up"); Thread.sleep(1000L * a.length); } }' >/tmp/M.java`)
	w.start().background(`cd /tmp; exec java M.java $(seq 60)`)
	equal(t, p.works(`cd /tmp; exec java M.java`), "up")
}

func TestSecondPostgreSQLIsRefused(t *testing.T) {
	w := newWorld(t)
	bin := strings.TrimSpace(w.outside(`ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -1`))
	if bin == "" {
		testbin.Skip(t, "PostgreSQL is not installed")
	}
	p := w.start()
	p.works(bin + `/initdb --no-sync -D data`)
	server := `exec ` + bin + `/postgres -D data -k /tmp -p `
	j := w.start().background(server + `5432`)
	eventually(t, "the server answers", func() bool {
		_, exit, _ := p.try(bin + `/pg_isready -h localhost`)
		return exit.Code == 0
	})
	p.fails(`lock file "postmaster.pid" already exists`, server+`5433`)
	p.works(bin + `/pg_ctl -D data stop`)
	<-j.done
	equal(t, j.exit.Code, 0)
}

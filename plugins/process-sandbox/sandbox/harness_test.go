//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/probe"
)

// helpers are what the test binary does when given one of these as its argument.
var helpers = map[string]func(){"plugin": func() {
	if len(os.Args) > 2 {
		newestLandlock, _ = strconv.Atoi(os.Args[2])
	}
	sdk.Serve(new(Backend))
}}

// exitOn ends a helper that has failed.
func exitOn(err error) {
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// needs skips a test unless these programs are installed.
func needs(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath("/usr/bin/" + program); err != nil {
			testbin.Skip(t, program+" is not installed")
		}
	}
}

func TestMain(m *testing.M) {
	probe.Init()
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		helpers[os.Args[1]]()
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// TestAsOrdinaryUser repeats all tests as another user, if these run as root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is an ordinary user already")
	}
	const user = 54321 // has no entry in /etc/passwd
	dir, err := os.MkdirTemp("/tmp", "user")
	must(t, err)
	defer os.RemoveAll(dir)
	binary, err := os.ReadFile(self(t))
	must(t, err)
	must(t, os.WriteFile(dir+"/test", binary, 0o755))
	must(t, os.Chown(dir, user, user))
	cmd := exec.Command(dir + "/test")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func self(t testing.TB) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

// world is a user's home, with a project and the state folder in it.
type world struct {
	testing.TB
	home  string
	setup sdk.Setup
	// landlock is the newest version of Landlock that its plugins use.
	landlock int
}

func newWorld(t testing.TB) *world {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{TB: t, home: home, landlock: landlockABI(), setup: sdk.Setup{
		Root:       home + "/my prøject",
		PrivateDir: home + "/state/" + strings.Repeat("long", 30),
		Sandbox:    sdk.Sandbox{Read: []string{self(t)}, Hide: []string{home, home + "/state"}},
	}}
	must(t, os.Mkdir(w.setup.Root, 0o700))
	must(t, os.Mkdir(home+"/state", 0o700))
	return w
}

func (w *world) environment(home string) []string {
	return []string{
		"PATH=/usr/bin:/bin", "HOME=" + home, "REAL_HOME=" + w.home, "SELF=" + self(w), "GORACE=atexit_sleep_ms=0", "GOMAXPROCS=2",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com",
	}
}

// outside runs a command in the root, unconfined.
func (w *world) outside(command string) string {
	w.Helper()
	cmd := exec.Command("/bin/sh", "-ec", command)
	cmd.Dir, cmd.Env = w.setup.Root, w.environment(w.home)
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("outside: %s: %v\n%s", command, err, output)
	}
	return string(output)
}

type plugin struct {
	*sdk.Client
	*world
	sdk.Description
}

func (w *world) describe() *plugin {
	w.Helper()
	client, err := sdk.Launch(w.Context(), sdk.Plugin{Path: self(w), Args: []string{"plugin", strconv.Itoa(w.landlock)}, Env: []string{"GORACE=atexit_sleep_ms=0"}})
	must(w, err)
	w.Cleanup(client.Close)
	description, err := client.Describe(w.Context(), w.setup)
	must(w, err)
	return &plugin{client, w, description}
}

func (w *world) start() *plugin {
	w.Helper()
	p := w.describe()
	if p.Unavailable != "" {
		testbin.Skip(w, p.Unavailable)
	}
	return p
}

func (p *plugin) spec(command string) sdk.Spec {
	return sdk.Spec{Executable: "/bin/sh", Command: command, Workdir: p.setup.Root, Environment: p.environment(p.Home), Timeout: time.Minute}
}

func (p *plugin) try(command string) (output string, exit sdk.Exit, err error) {
	var both bytes.Buffer
	exit, err = p.Run(p.Context(), p.spec(command), sdk.Streams{Stdout: &both, Stderr: &both, Started: func(int) {}})
	return both.String(), exit, err
}

// works runs a command in the sandbox, which must succeed.
func (p *plugin) works(command string) string {
	p.Helper()
	output, exit, err := p.try("set -e; " + command)
	if err != nil || exit.Code != 0 {
		p.Fatalf("%s: exit %d, %v\n%s", command, exit.Code, err, output)
	}
	return output
}

// These are the reasons that commands give for failing.
const (
	absent       = "no such file or directory"
	busy         = "device or resource busy"
	crossing     = "invalid cross-device link"
	denied       = "permission denied"
	notPermitted = "operation not permitted"
	refused      = "connection refused"
	unwritable   = "read-only file system"
)

// fails runs commands in the sandbox, each of which must fail and give this reason.
func (p *plugin) fails(reason string, commands ...string) {
	p.Helper()
	for _, command := range commands {
		output, exit, err := p.try(command)
		if err != nil || exit.Code == 0 || !strings.Contains(strings.ToLower(output), reason) {
			p.Errorf("%s: exit %d, %v, want %q\n%s", command, exit.Code, err, reason, output)
		}
	}
}

// guards shows that each command fails in the sandbox, and then works outside it.
func (p *plugin) guards(reason string, commands ...string) {
	p.Helper()
	p.fails(reason, commands...)
	for _, command := range commands {
		p.outside(command)
	}
}

// job is a command that runs in the background.
type job struct {
	pid   int
	stop  context.CancelFunc
	done  chan struct{}
	lines chan string
	exit  sdk.Exit
	err   error
}

func (j *job) Write(p []byte) (int, error) {
	j.lines <- string(p)
	return len(p), nil
}

// rest returns what a job that has ended printed after its first output.
func (j *job) rest() (output string) {
	for len(j.lines) > 0 {
		output += <-j.lines
	}
	return output
}

// background starts a command, and waits for its first output.
func (p *plugin) background(command string) *job {
	p.Helper()
	ctx, stop := context.WithCancel(p.Context())
	j := &job{stop: stop, done: make(chan struct{}), lines: make(chan string, 100)}
	go func() {
		defer close(j.done)
		j.exit, j.err = p.Run(ctx, p.spec(command), sdk.Streams{Stdout: j, Stderr: j, Started: func(pid int) { j.pid = pid }})
	}()
	select {
	case <-j.lines:
	case <-j.done:
		p.Fatalf("%s ended early: %+v, %v", command, j.exit, j.err)
	}
	return j
}

// plugin returns the ID of the plugin process that runs j, which leads its session.
func (j *job) plugin(t *testing.T) int {
	pid, err := unix.Getsid(j.pid)
	must(t, err)
	if parent(pid) != os.Getpid() {
		t.Fatalf("process %d does not belong to a plugin of this test", j.pid)
	}
	return pid
}

// family returns the living processes that descend from pid.
func family(pid int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if child, err := strconv.Atoi(entry.Name()); err == nil && parent(child) == pid {
			pids = append(append(pids, child), family(child)...)
		}
	}
	return pids
}

// parent returns zero for a process that has ended.
func parent(pid int) (ppid int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &ppid)
	if state == "Z" {
		return 0
	}
	return ppid
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

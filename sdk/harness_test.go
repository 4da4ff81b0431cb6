//go:build unix

package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/sdk"
)

// The test binary is also the plugin, and a host that can be killed.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "plugin":
		sdk.Serve(new(backend))
	case "host":
		if err := hostMain(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	default:
		os.Exit(m.Run())
	}
}

// backend runs Spec.Command with sh, in the plugin's own environment, so that a
// test sees what the plugin has. Other specs name something for it to do itself.
type backend struct{ setup sdk.Setup }

var oddDescription = sdk.Description{
	Capabilities: []sdk.Capability{sdk.PathPatterns, "later"}, Notes: []string{"n\xff"},
	Name: "test", TakesArgv: true, Home: "/home\xff", Temp: "/tmp\xff",
	Enforcement: sdk.Enforcement{Filesystem: sdk.Enforced, Resource: sdk.Partial, Identity: sdk.Enforced, Timeout: sdk.Partial},
}

func (b *backend) Describe(_ context.Context, setup sdk.Setup) (sdk.Description, error) {
	b.setup = setup
	description := oddDescription
	if setup.Config["level"] == "unknown" {
		description.Enforcement.Network = 7
	}
	if message := setup.Config["error"]; message != "" {
		return description, errors.New(message)
	}
	return description, nil
}

func (b *backend) Close() error {
	hclog.Default().Info("closed")
	return nil
}

func (b *backend) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	switch spec.Executable {
	case "mirror":
		streams.Started(0)
		fmt.Fprintf(streams.Stdout, "%#v\n%#v", b.setup, spec)
		return sdk.Exit{Metadata: map[string]string{"workdir": spec.Workdir}}, nil
	case "refuse":
		return sdk.Exit{}, errors.New(spec.Workdir)
	case "unstarted":
		return sdk.Exit{}, nil
	case "twice":
		streams.Started(0)
		streams.Started(0)
		return sdk.Exit{}, nil
	case "fail":
		streams.Started(0)
		return sdk.Exit{}, errors.New("the engine broke")
	case "eager":
		var printing sync.WaitGroup
		printing.Go(func() { fmt.Fprint(streams.Stdout, "early") })
		time.Sleep(50 * time.Millisecond)
		streams.Started(0)
		printing.Wait()
		return sdk.Exit{}, nil
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", spec.Command)
	cmd.Stdout, cmd.Stderr = streams.Stdout, os.NewFile(uintptr(pluginStderr()), "stderr")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return sdk.Exit{}, err
	}
	streams.Started(cmd.Process.Pid)
	_ = cmd.Wait()
	return sdk.ExitOf(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// pluginStderr returns the pipe to the host, which go-plugin has taken out of os.Stderr.
func pluginStderr() int {
	fd, _ := syscall.Dup(2)
	syscall.CloseOnExec(fd)
	return fd
}

func testPlugin() sdk.Plugin {
	self, _ := os.Executable()
	return sdk.Plugin{Path: self, Args: []string{"plugin"}, Env: []string{"PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}}
}

// hostMain runs $COMMAND through a plugin, and then copies its own stdin.
func hostMain() error {
	client, err := sdk.Launch(context.Background(), testPlugin())
	if err != nil {
		return err
	}
	defer client.Close()
	streams := sdk.Streams{Stdout: os.Stdout, Stderr: os.Stderr, Started: func(int) {}}
	_, err = client.Run(context.Background(), sdk.Spec{Command: os.Getenv("COMMAND")}, streams)
	if err == nil {
		_, err = io.Copy(os.Stdout, os.Stdin)
	}
	return err
}

func hostCommand(t *testing.T, command string, variables ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), testPlugin().Path, "host")
	cmd.Env = append([]string{"COMMAND=" + command, "GORACE=atexit_sleep_ms=0"}, variables...)
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return string(printed)
}

// launch also fails the test if the plugin met a data race.
func launch(t *testing.T) (*sdk.Client, *buffer) {
	t.Helper()
	plugin, log := testPlugin(), new(buffer)
	plugin.Log = log
	client, err := sdk.Launch(t.Context(), plugin)
	must(t, err)
	t.Cleanup(func() {
		client.Close()
		if strings.Contains(log.String(), "DATA RACE") {
			t.Error(log)
		}
	})
	return client, log
}

func run(ctx context.Context, client *sdk.Client, spec sdk.Spec) (string, sdk.Exit, error) {
	var stdout bytes.Buffer
	exit, err := client.Run(ctx, spec, sdk.Streams{Stdout: &stdout, Stderr: io.Discard, Started: func(int) {}})
	return stdout.String(), exit, err
}

// sleeper prints the plugin's process ID and its own, and stays.
const sleeper = `echo $PPID $$; exec sleep 60`

// startSleeper returns those two IDs, and a function that waits for the run's error.
func startSleeper(ctx context.Context, t *testing.T, client *sdk.Client) (plugin, program int, wait func() error) {
	t.Helper()
	stdout, done := new(buffer), make(chan error, 1)
	go func() {
		_, err := client.Run(ctx, sdk.Spec{Command: sleeper, ProcessTree: true}, sdk.Streams{Stdout: stdout, Started: func(int) {}})
		done <- err
	}()
	eventually(t, "the program runs", func() bool { return strings.HasSuffix(stdout.String(), "\n") })
	_, err := fmt.Sscan(stdout.String(), &plugin, &program)
	must(t, err)
	return plugin, program, func() error {
		eventually(t, "the run ends", func() bool { return len(done) > 0 })
		return <-done
	}
}

// state returns the letter that ps shows for a process, or zero.
func state(pid int) byte {
	printed, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return append(bytes.TrimSpace(printed), 0)[0]
}

// alive does not count a zombie, which a container's first process may never reap.
func alive(pid int) bool { return !slices.Contains([]byte{0, 'Z'}, state(pid)) }

func expectGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprint("process ", pid, " is gone"), func() bool { return !alive(pid) })
	}
}

// returns fails the test if f hangs.
func returns(t *testing.T, what string, f func()) {
	t.Helper()
	done := make(chan bool, 1)
	go func() {
		f()
		done <- true
	}()
	eventually(t, what+" returns", func() bool { return len(done) > 0 })
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until " + what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

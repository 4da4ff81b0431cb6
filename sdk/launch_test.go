//go:build unix

package sdk_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/internal/bare"
)

// A plugin reads its stdin to the end, so one that shared the host's would take this.
func TestHostKeepsItsStdin(t *testing.T) {
	t.Parallel()
	host := hostCommand(t, "echo ran")
	host.Stdin = strings.NewReader("for the host\n")
	if got := output(t, host); got != "ran\nfor the host\n" {
		t.Errorf("got %q", got)
	}
}

func TestHostKeepsItsEnvironment(t *testing.T) {
	t.Parallel()
	var names []string
	for line := range strings.Lines(output(t, hostCommand(t, "env", "HOST_ONLY=1"))) {
		if name, _, _ := strings.Cut(line, "="); !slices.Contains([]string{"PWD", "SHLVL", "_", "__CF_USER_TEXT_ENCODING"}, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	const want = "GORACE PATH PLUGIN_MAX_PORT PLUGIN_MIN_PORT PLUGIN_PROTOCOL_VERSIONS PLUGIN_UNIX_SOCKET_DIR TOOLHOST_PLUGIN"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the plugin has %s, want %s", got, want)
	}
}

// This is not parallel, since every child of the test would get the descriptor.
func TestHostKeepsItsDescriptors(t *testing.T) {
	fd, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
	must(t, err)
	defer syscall.Close(fd)
	look := []string{"-c", fmt.Sprintf("if [ -e /dev/fd/%d ]; then echo inherited; else echo withheld; fi >&2", fd)}
	if got := output(t, exec.Command("/bin/sh", look...)); got != "inherited\n" {
		t.Fatalf("an ordinary child: %q", got)
	}
	log := new(buffer)
	_, _ = sdk.Launch(t.Context(), sdk.Plugin{Path: "/bin/sh", Args: look, Log: log})
	if !strings.Contains(log.String(), "withheld") {
		t.Errorf("a plugin: %q", log)
	}
}

func TestServeClosesAWrappersDescriptors(t *testing.T) {
	t.Parallel()
	plugin := testPlugin()
	plugin.Path, plugin.Args = "/bin/sh", []string{"-c", `exec "$0" plugin 9</dev/null`, plugin.Path}
	client, err := sdk.Launch(t.Context(), plugin)
	must(t, err)
	defer client.Close()
	_, exit, err := run(t.Context(), client, sdk.Spec{Command: "test -e /dev/fd/9"})
	must(t, err)
	if exit.Code != 1 {
		t.Errorf("the program got the descriptor: %+v", exit)
	}
}

// TMPDIR may lie in a project, or be too long for a socket.
func TestSocketStaysOutOfTMPDIR(t *testing.T) {
	t.Parallel()
	short, err := os.MkdirTemp("/tmp", "project")
	must(t, err)
	defer os.RemoveAll(short)
	long := filepath.Join(short, strings.Repeat("long", 40))
	must(t, os.Mkdir(long, 0o700))
	for _, dir := range []string{short, long, "/no/such/folder", "."} {
		if got := output(t, hostCommand(t, `dirname "$PLUGIN_UNIX_SOCKET_DIR"`, "TMPDIR="+dir)); got != "/tmp\n" {
			t.Errorf("TMPDIR=%s: got %q", dir, got)
		}
	}
}

func TestSocketIsUnlinkedOnceConnected(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	dir, _, err := run(t.Context(), client, sdk.Spec{Command: `printf %s "$PLUGIN_UNIX_SOCKET_DIR"`})
	must(t, err)
	if _, err := os.Stat(dir); !filepath.IsAbs(dir) || !os.IsNotExist(err) {
		t.Errorf("the socket's folder %q: %v", dir, err)
	}
}

func TestKilledHost(t *testing.T) {
	t.Parallel()
	host := hostCommand(t, sleeper)
	stdout, err := host.StdoutPipe()
	must(t, err)
	must(t, host.Start())
	var plugin, program int
	_, err = fmt.Fscan(bufio.NewReader(stdout), &plugin, &program)
	must(t, err)
	if !alive(plugin) || !alive(program) {
		t.Fatal("they should run until the host is killed")
	}
	must(t, host.Process.Kill())
	_ = host.Wait()
	expectGone(t, plugin, program)
}

func TestCloseEndsAStoppedPlugin(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	printed, _, err := run(t.Context(), client, sdk.Spec{Command: "printf %s $PPID"})
	must(t, err)
	plugin, err := strconv.Atoi(printed)
	must(t, err)
	must(t, syscall.Kill(plugin, syscall.SIGSTOP))
	returns(t, "Close", client.Close)
	expectGone(t, plugin)
}

func TestCloseWithAGrandchildHoldingStderr(t *testing.T) {
	t.Parallel()
	client, log := launch(t)
	printed, _, err := run(t.Context(), client, sdk.Spec{Command: "echo shared >&2; sleep 60 >/dev/null & printf %s $!"})
	must(t, err)
	grandchild, err := strconv.Atoi(printed)
	must(t, err)
	defer func() { _ = syscall.Kill(grandchild, syscall.SIGKILL) }()
	returns(t, "Close", client.Close)
	if !alive(grandchild) || !strings.Contains(log.String(), "shared") {
		t.Errorf("the grandchild should still hold the plugin's stderr; the log is %q", log)
	}
}

func TestCloseClosesTheBackend(t *testing.T) {
	t.Parallel()
	client, log := launch(t)
	client.Close()
	if client.Alive() || !strings.Contains(log.String(), `"@message":"closed"`) {
		t.Errorf("alive: %v, log: %s", client.Alive(), log)
	}
}

func TestEveryServiceNeedsTheToken(t *testing.T) {
	t.Parallel()
	plugin := bare.Start(t, testPlugin())
	call := func(ctx context.Context, method string) codes.Code {
		stream, err := plugin.Conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
		must(t, err)
		_ = stream.SendMsg(new(emptypb.Empty))
		_ = stream.CloseSend()
		return status.Code(stream.RecvMsg(new(emptypb.Empty)))
	}
	const describe = "/toolhost.backend.v1.Backend/Describe"
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, method := range []string{
		describe, "/toolhost.backend.v1.Backend/Run", "/grpc.health.v1.Health/Check",
		"/plugin.GRPCStdio/StreamStdio", "/plugin.GRPCBroker/StartStream", "/plugin.GRPCController/Shutdown",
	} {
		for _, ctx := range []context.Context{ctx, bare.WithToken(ctx, strings.ToLower(plugin.Token))} {
			if code := call(ctx, method); code != codes.Unauthenticated {
				t.Errorf("%s without the token: %s", method, code)
			}
		}
	}
	if code := call(bare.WithToken(ctx, plugin.Token), describe); code != codes.OK {
		t.Errorf("with the token: %s", code)
	}
}

func TestStartedByHand(t *testing.T) {
	t.Parallel()
	printed, err := exec.Command(testPlugin().Path, "plugin").CombinedOutput()
	if err == nil || !strings.Contains(string(printed), "backend block") {
		t.Errorf("%v: %s", err, printed)
	}
}

func TestMalformedHandshakes(t *testing.T) {
	t.Parallel()
	const noPlugin = "it is not a toolhost plugin"
	nowhere := filepath.Join(t.TempDir(), "s")
	for name, c := range map[string]struct{ line, want string }{
		"text":                 {"hello", noPlugin},
		"text with bars":       {"a | b | c | d", noPlugin},
		"bytes":                {"\xff\xfe", noPlugin},
		"too few fields":       {"1|1|unix", noPlugin},
		"a line without end":   {strings.Repeat("x", 100_000), noPlugin},
		"another core version": {"2|1|unix|" + nowhere + "|grpc", "Core version: 1"},
		"another version":      {"1|2|unix|" + nowhere + "|grpc", "another protocol version"},
		"net/rpc":              {"1|1|unix|" + nowhere + "|netrpc", "unsupported plugin protocol"},
		"an unknown network":   {"1|1|pigeon|loft|grpc", "unknown address type"},
		"no address to dial":   {"1|1|tcp|nowhere|grpc", "not a loopback address"},
		"a bad certificate":    {"1|1|unix|" + nowhere + "|grpc|" + strings.Repeat("A", 60), "server cert"},
		"a certificate":        {"1|1|unix|" + nowhere + "|grpc|" + certificate(t), "its handshake is malformed"},
		"nobody listening":     {"1|1|unix|" + nowhere + "|grpc", "nothing answers"},
	} {
		t.Run(name, func(t *testing.T) {
			log := new(buffer)
			client, err := sdk.Launch(t.Context(), sdk.Plugin{
				Path: "/bin/sh", Args: []string{"-c", `echo $$ >&2; printf '%s\n' "$0"; exec sleep 60`, c.line}, Log: log,
			})
			if err == nil {
				_, err = client.Describe(t.Context(), sdk.Setup{})
				client.Close()
			}
			expectError(t, err, c.want)
			if name == "text" && !strings.Contains(log.String(), c.line) {
				t.Errorf("the line is not in the log: %q", log)
			}
			for line := range strings.Lines(log.String()) {
				if pid, err := strconv.Atoi(strings.TrimSpace(line)); err == nil {
					expectGone(t, pid)
					return
				}
			}
			t.Errorf("the plugin's stderr is not in the log: %q", log)
		})
	}
}

func TestLaunchFailures(t *testing.T) {
	t.Parallel()
	for want, plugin := range map[string]sdk.Plugin{
		"its path is not absolute":    {Path: "sh"},
		"no such file":                {Path: filepath.Join(t.TempDir(), "missing")},
		"it is not a toolhost plugin": {Path: "/bin/sh", Args: []string{"-c", "exit 0"}},
	} {
		_, err := sdk.Launch(t.Context(), plugin)
		expectError(t, err, want)
	}
}

func TestSilentPluginCanBeInterrupted(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := sdk.Launch(ctx, sdk.Plugin{Path: "/bin/sh", Args: []string{"-c", "exec sleep 60"}})
	expectError(t, err, "did not finish the handshake")
}

func certificate(t *testing.T) string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	der, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	must(t, err)
	return base64.RawStdEncoding.EncodeToString(der)
}

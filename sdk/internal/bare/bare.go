// Package bare starts a plugin with nothing but the steps in docs/backends.md.
// Tests use it to do what sdk.Client never would, and to hold the protocol to
// what is written down.
package bare

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/toolhost/toolhost/sdk"
)

// Plugin is a plugin process, and a connection to it that sends no token itself.
type Plugin struct {
	Process  *os.Process
	Conn     *grpc.ClientConn
	Token    string
	Lifeline io.Closer
	Exited   <-chan struct{}
}

// WithToken returns a context whose calls carry token.
func WithToken(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "toolhost-token", token)
}

// Start starts a plugin, which ends with the test.
func Start(t testing.TB, plugin sdk.Plugin) *Plugin {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start %s: %v", plugin.Path, err)
		}
	}
	parent := "/tmp" // TMPDIR may be too long for a socket.
	if runtime.GOOS == "windows" {
		parent = ""
	}
	sockets, err := os.MkdirTemp(parent, "sockets")
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })

	cmd := exec.Command(plugin.Path, plugin.Args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = plugin.Dir, plugin.Log, 100*time.Millisecond
	cmd.Env = append([]string{
		"TOOLHOST_PLUGIN=backend", "PLUGIN_PROTOCOL_VERSIONS=1", "PLUGIN_UNIX_SOCKET_DIR=" + sockets,
		"PLUGIN_MIN_PORT=0", "PLUGIN_MAX_PORT=1",
	}, plugin.Env...)
	lifeline, err := cmd.StdinPipe()
	must(err)
	stdout, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	kill := func() { _ = cmd.Process.Kill() }
	t.Cleanup(func() {
		_ = lifeline.Close()
		defer time.AfterFunc(2*sdk.StopGrace, kill).Stop()
		<-exited
	})

	p := &Plugin{Process: cmd.Process, Token: rand.Text(), Lifeline: lifeline, Exited: exited}
	defer time.AfterFunc(10*time.Second, kill).Stop()
	_, _ = fmt.Fprintln(lifeline, p.Token)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	fields := strings.Split(line, "|")
	if len(fields) < 5 {
		must(fmt.Errorf("%q is no handshake", line))
	}
	p.Conn, err = grpc.NewClient("passthrough:plugin", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, fields[2], fields[3])
		}))
	must(err)
	t.Cleanup(func() { _ = p.Conn.Close() })
	return p
}

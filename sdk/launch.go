package sdk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/toolhost/toolhost/sdk/proto"
)

const startTimeout = 10 * time.Second

// Plugin says how to start a plugin process.
type Plugin struct {
	// Path must be absolute: a plugin is never searched for.
	Path string
	Args []string
	Dir  string
	// Env is its whole environment, apart from the handshake's variables.
	Env []string
	// Log, if set, gets whatever the plugin prints, unfiltered and from several
	// goroutines.
	Log io.Writer
	// Patience is how much longer than usual Describe may take.
	Patience time.Duration
}

// Launch starts a plugin process and connects to it. The process ends with
// Client.Close, or with this one.
func Launch(ctx context.Context, p Plugin) (*Client, error) {
	if p.Log == nil {
		p.Log = io.Discard
	}
	token := hostToken(rand.Text())
	process := newProcess(p, string(token))
	client := &Client{process: process, token: token}
	client.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugin.PluginSet{pluginName: grpcPlugin{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		StartTimeout:     startTimeout,
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       p.Log,
		SyncStderr:       p.Log,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketParent()},
		// On Windows a plugin listens on TCP. Starting at port 0 lets the system
		// choose, where go-plugin would take ports from 10000 up that servers want.
		MinPort: 0, MaxPort: 1,
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, socketDir string) (runner.Runner, error) {
			return process, process.start(cmd.Env, socketDir)
		},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithPerRPCCredentials(token),
			grpc.WithIdleTimeout(0),
			grpc.WithDisableRetry(),
			grpc.WithReadBufferSize(socketBufferBytes),
			grpc.WithStaticStreamWindowSize(windowBytes),
			grpc.WithStaticConnWindowSize(windowBytes),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxEventBytes)),
		},
	})

	// go-plugin takes no context, so a start is interrupted by killing the plugin.
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, process.kill)
	err := client.connect()
	if !keep() {
		err = fmt.Errorf("it did not finish the handshake: %w", ctx.Err())
	}
	// Once the socket's name is gone, nobody else can even connect.
	removeSocketDir(process.socketDir)
	if err != nil {
		process.kill()
		client.Close()
		return nil, fmt.Errorf("start plugin %s: %w", p.Path, err)
	}
	return client, nil
}

func (c *Client) connect() (err error) {
	// go-plugin panics on a handshake that offers a certificate unasked.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("its handshake is malformed: %v", r)
		}
	}()
	protocol, err := c.plugin.Client()
	if err != nil {
		return c.diagnose(err)
	}
	service, err := protocol.Dispense(pluginName)
	if err != nil {
		return err
	}
	c.service = service.(proto.BackendClient)
	return nil
}

// diagnose replaces go-plugin's account of a failed start with ours.
func (c *Client) diagnose(err error) error {
	if c.process.ID() == "" {
		return err
	}
	// Only this account holds the line that the plugin printed on stdout.
	fmt.Fprintln(c.process.plugin.Log, err)
	says := func(text string) bool { return strings.Contains(strings.ToLower(err.Error()), text) }
	switch {
	case says("unrecognized remote plugin message"), says("exited before"), says("error parsing core protocol version"):
		return errors.New("it is not a toolhost plugin, or it failed before the handshake; a plugin's main calls sdk.Serve before it prints on stdout, and what it printed is in the debug log")
	case says("incompatible api version"):
		return fmt.Errorf("it speaks another protocol version than this host's %d; rebuild it with this release's sdk (%w)", protocolVersion, err)
	default:
		return err
	}
}

// hostToken proves to a plugin that a call comes from the host that started it.
type hostToken string

func (t hostToken) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{tokenKey: string(t)}, nil
}

func (hostToken) RequireTransportSecurity() bool { return false }

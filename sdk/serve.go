package sdk

import (
	"bufio"
	"context"
	"crypto/subtle"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Serve makes this process a plugin for backend, and never returns. When the
// host ends, however it ends, Serve stops the running program and exits.
func Serve(backend Backend) {
	if os.Getenv(handshake.MagicCookieKey) != handshake.MagicCookieValue {
		fmt.Fprintln(os.Stderr, "This is a toolhost backend plugin. Name it in a policy's backend block, and toolhost will start it.")
		os.Exit(1)
	}
	closeInheritedFiles()
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Debug, Output: os.Stderr, JSONFormat: true})
	hclog.SetDefault(logger)

	// Without a handler, logging to a dead host would end the plugin before it
	// had cleaned up. Ignoring the signal instead would pass on to children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, end := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)

	// Stdin carries the host's token, then stays open for as long as the host lives.
	lifeline := bufio.NewReader(os.Stdin)
	token, err := lifeline.ReadString('\n')
	if err != nil {
		logger.Error("the host sent no token", "error", err)
		exit(backend, 1)
	}
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		end()
	}()

	token = strings.TrimSpace(token)
	server := &server{backend: backend, token: token, hostAlive: ctx}
	go func() {
		plugin.Serve(&plugin.ServeConfig{
			HandshakeConfig: handshake,
			Plugins:         plugin.PluginSet{pluginName: grpcPlugin{server: server}},
			Logger:          logger.Named("go-plugin"),
			GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
				return grpc.NewServer(append(options, serverOptions(token)...)...)
			},
		})
		end()
	}()

	<-ctx.Done()
	server.awaitIdle()
	exit(backend, 0)
}

func exit(backend Backend, code int) {
	if closer, ok := backend.(io.Closer); ok {
		_ = closer.Close()
	}
	// A host that died during the handshake has left its socket folder behind.
	if dir := os.Getenv(plugin.EnvUnixSocketDir); dir != "" {
		removeSocketDir(dir)
	}
	os.Exit(code)
}

// serverOptions admits only the holder of token, to every service of the plugin.
func serverOptions(token string) []grpc.ServerOption {
	admit := func(ctx context.Context) error {
		sent := metadata.ValueFromIncomingContext(ctx, tokenKey)
		if len(sent) != 1 || subtle.ConstantTimeCompare([]byte(sent[0]), []byte(token)) != 1 {
			return status.Error(codes.Unauthenticated, "only the host that started this plugin may call it")
		}
		return nil
	}
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxRequestBytes),
		// Two serve go-plugin's own streams. The third keeps its grown stack between runs.
		grpc.NumStreamWorkers(3),
		grpc.WriteBufferSize(socketBufferBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := admit(ctx); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := admit(stream.Context()); err != nil {
				return err
			}
			return handle(service, stream)
		}),
	}
}

//go:build unix

package plugins_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"google.golang.org/grpc"

	"github.com/toolhost/toolhost/plugins/process-local/local"
	"github.com/toolhost/toolhost/plugins/process-shell/shell"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/proto"
	"github.com/toolhost/toolhost/sdk/sdktest"
)

// A fault is local_spawn, which passes the suite, with one mistake.
type fault struct {
	// check must fail, with message.
	check, message string

	spoil func(*sdk.Spec, *sdk.Streams)
	run   func(context.Context, sdk.Spec, sdk.Streams) (sdk.Exit, error)
	claim func(*sdk.Description)
	serve func()
}

var runLocal = local.Backend{}.Run

var faults = map[string]fault{
	"splits arguments": {check: "argv/arguments", message: "argv must arrive unchanged", spoil: func(spec *sdk.Spec, _ *sdk.Streams) {
		for i, argument := range spec.Arguments {
			spec.Arguments[i] = strings.Join(strings.Fields(argument), " ")
		}
	}},
	"leaks its environment": {check: "argv/environment", message: `"TOOLHOST_PLUGIN"`, spoil: func(spec *sdk.Spec, _ *sdk.Streams) {
		spec.Environment = append(spec.Environment, os.Environ()...)
	}},
	"ignores the workdir": {check: "argv/workdir", message: "not in the spec's workdir", spoil: func(spec *sdk.Spec, _ *sdk.Streams) {
		spec.Workdir = "/"
	}},
	"decodes arguments": {check: "argv/raw_bytes", message: `caf\xe9\xff`, spoil: func(spec *sdk.Spec, _ *sdk.Streams) {
		spec.Arguments[2] = strings.ToValidUTF8(spec.Arguments[2], "?")
	}},
	"leaks a descriptor": {check: "argv/descriptors", message: "inherited the descriptors", spoil: func(*sdk.Spec, *sdk.Streams) {
		_, _ = syscall.Dup(2)
	}},
	"always gives a pipe": {check: "argv/null_stdin", message: "must read the null device", spoil: func(_ *sdk.Spec, streams *sdk.Streams) {
		streams.Stdin = strings.NewReader("")
	}},
	"cuts stdin": {check: "argv/large_stdin", message: "got 1000 of", spoil: func(_ *sdk.Spec, streams *sdk.Streams) {
		streams.Stdin = io.LimitReader(streams.Stdin, 1000)
	}},
	"merges the streams": {check: "argv/large_output", message: "stderr must arrive whole", spoil: func(_ *sdk.Spec, streams *sdk.Streams) {
		streams.Stderr = streams.Stdout
	}},
	"buffers output": {check: "argv/live_output", message: "as they come", spoil: func(_ *sdk.Spec, streams *sdk.Streams) {
		streams.Stdout = bufio.NewWriter(streams.Stdout)
	}},
	"leaves children": {check: "claims/cleanup_children", message: "a child outlived", spoil: func(spec *sdk.Spec, _ *sdk.Streams) {
		spec.ProcessTree = false
	}},

	"waits for stdin":     {check: "argv/open_stdin", message: "do not wait for its end", run: runNaively},
	"waits for the pipes": {check: "argv/held_pipes", message: "a descendant held its pipes", run: runNaively},
	"loses the signal":    {check: "argv/signal", message: `must be code 137 and signal "SIGKILL", not -1`, run: runNaively},
	"kills at once":       {check: "argv/cancel", message: "must first get SIGTERM", run: runNaively},
	"ignores cancel":      {check: "argv/cancel", message: "did not answer when told to stop", run: runDeaf},
	"ignores the timeout": {check: "argv/timeout", message: "did not end at the spec's timeout", run: runDeaf},
	"hides a failed launch": {
		check: "argv/launch_failure", message: "must be a launch error",
		run: func(_ context.Context, _ sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
			streams.Started(0)
			return sdk.Exit{Code: 127}, nil
		},
	},

	"takes nothing":  {message: "neither argv nor command", claim: func(d *sdk.Description) { d.TakesArgv = false }},
	"is unavailable": {message: "cannot run anything here: no engine", claim: func(d *sdk.Description) { d.Unavailable = "no engine" }},
	"claims commands": {check: "command/text", message: "takes argv, not command text", claim: func(d *sdk.Description) {
		d.TakesCommand = true
	}},
	"claims the filesystem": {
		check: "claims/confinement", message: "filesystem is claimed as enforced, but the probe found it not_enforced: it read a file",
		claim: func(d *sdk.Description) { d.Enforcement.Filesystem = sdk.Enforced },
	},
	"claims the network": {
		check: "claims/confinement", message: "network is claimed as partial, but the probe found it not_enforced: it reached a TCP port",
		claim: func(d *sdk.Description) { d.Enforcement.Network = sdk.Partial },
	},
	"ignores a call's files": {
		check: "capabilities/call_paths", message: "changed a path that is only in files.read",
		claim: func(d *sdk.Description) { d.Capabilities = []sdk.Capability{sdk.CallFiles} },
	},
	"ignores a taken port": {
		check: "capabilities/taken_port", message: "must be a launch error",
		claim: func(d *sdk.Description) { d.Capabilities = []sdk.Capability{sdk.CarriesNetwork} },
	},
	"claims full cleanup": {
		check: "claims/cleanup_killed_plugin", message: "a daemon outlived a killed plugin",
		claim: func(d *sdk.Description) { d.Enforcement.ProcessTreeCleanup = sdk.Enforced },
	},
	"claims the timeout": {check: "claims/timeout", message: "which is claimed as enforced", run: runDeaf},
	"leaves daemons": {
		check: "claims/cleanup_daemons", message: "a daemon outlived the program",
		claim: func(d *sdk.Description) { d.Enforcement.ProcessTreeCleanup = sdk.Enforced },
		spoil: func(spec *sdk.Spec, _ *sdk.Streams) { spec.ProcessTree = false },
	},
	"claims the network for commands": {
		check: "claims/confinement", message: "it reached a TCP port", run: shell.Backend{}.Run,
		claim: func(d *sdk.Description) {
			d.TakesArgv, d.TakesCommand, d.Enforcement.Network = false, true, sdk.Enforced
		},
	},

	"abandons the program": {
		check: "host/lifeline_busy", message: "the program outlived its host",
		run: func(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
			return runNaively(context.WithoutCancel(ctx), spec, streams)
		},
	},
	"admits anyone": {check: "host/token", message: "could skip the policy", serve: serveAnyone},
	"outlives the host": {check: "host/lifeline_idle", message: "must exit when its stdin ends", serve: func() {
		token, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		var lifeline *os.File
		os.Stdin, lifeline, _ = os.Pipe()
		defer lifeline.Close()
		_, _ = lifeline.WriteString(token)
		sdk.Serve(local.Backend{})
	}},
}

func (f fault) Describe(ctx context.Context, setup sdk.Setup) (sdk.Description, error) {
	description, err := local.Backend{}.Describe(ctx, setup)
	if f.claim != nil {
		f.claim(&description)
	}
	return description, err
}

func (f fault) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	if f.run != nil {
		return f.run(ctx, spec, streams)
	}
	if f.spoil != nil {
		f.spoil(&spec, &streams)
	}
	return runLocal(ctx, spec, streams)
}

// runNaively is everyone's first try with os/exec.
func runNaively(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	cmd := exec.CommandContext(ctx, spec.Executable, spec.Arguments...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.Stdin, streams.Stdout, streams.Stderr
	if err := cmd.Start(); err != nil {
		return sdk.Exit{}, err
	}
	streams.Started(cmd.Process.Pid)
	_ = cmd.Wait()
	return sdk.Exit{Code: cmd.ProcessState.ExitCode()}, nil
}

func runDeaf(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	return runLocal(context.WithoutCancel(ctx), spec, streams)
}

type openServer struct {
	proto.UnimplementedBackendServer
}

func (openServer) Describe(context.Context, *proto.Setup) (*proto.Description, error) {
	return &proto.Description{Name: "open", TakesArgv: true}, nil
}

func serveAnyone() {
	listener, err := net.Listen("unix", filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), "socket"))
	if err != nil {
		panic(err)
	}
	server := grpc.NewServer()
	proto.RegisterBackendServer(server, openServer{})
	go func() { _ = server.Serve(listener) }()
	fmt.Printf("1|1|unix|%s|grpc\n", listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

const (
	brokenRole    = "broken"
	faultVariable = "TOOLHOST_TEST_FAULT"
)

func init() {
	if len(os.Args) != 3 || os.Args[1] != brokenRole {
		return
	}
	if f := faults[os.Args[2]]; f.serve != nil {
		f.serve()
	} else {
		sdk.Serve(f)
	}
	os.Exit(0)
}

// The suite has to fail, so it runs in a process of its own.
func TestBrokenBackends(t *testing.T) {
	if name := os.Getenv(faultVariable); name != "" {
		sdktest.Run(t, sdktest.Options{Path: self(t), Args: []string{brokenRole, name}})
		return
	}
	t.Parallel()
	// These mostly wait, so they are not held to -parallel.
	var all sync.WaitGroup
	defer all.Wait()
	for name, f := range faults {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				cmd := exec.Command(self(t), "-test.run=^TestBrokenBackends$/^"+strings.ReplaceAll(f.check, "/", "$/^")+"$")
				cmd.Env = append(os.Environ(), faultVariable+"="+name)
				if output, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(output, []byte(f.message)) {
					t.Errorf("%s should fail with %q, but: %v\n%s", f.check, f.message, err, output)
				}
			})
		})
	}
}

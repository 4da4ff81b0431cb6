package sdk

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/toolhost/toolhost/sdk/proto"
)

const (
	protocolVersion = 1
	pluginName      = "backend"
	// tokenKey is the gRPC metadata key under which a host proves itself.
	tokenKey = "toolhost-token"

	// A chunk's message just fits the largest of gRPC's pooled buffers, which is
	// cleared whole for each use.
	chunkBytes      = 1<<20 - 64
	stdinChunkBytes = 64 << 10
	// socketBufferBytes saves system calls on a flood.
	socketBufferBytes = 256 << 10
	// A fixed flow-control window also turns off gRPC's bandwidth pings.
	windowBytes     = 4 << 20
	maxEventBytes   = 4 << 20
	maxRequestBytes = 16 << 20
)

var handshake = plugin.HandshakeConfig{
	ProtocolVersion:  protocolVersion,
	MagicCookieKey:   "TOOLHOST_PLUGIN",
	MagicCookieValue: "backend",
}

// grpcPlugin ties the Backend service to go-plugin.
type grpcPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	server proto.BackendServer
}

func (p grpcPlugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	proto.RegisterBackendServer(s, p.server)
	return nil
}

func (grpcPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return proto.NewBackendClient(conn), nil
}

type text interface{ ~string | ~[]byte }

func convertAll[To, From text](values []From) []To {
	out := make([]To, len(values))
	for i, value := range values {
		out[i] = To(value)
	}
	return out
}

func convertValues[To, From text](values map[string]From) map[string]To {
	out := make(map[string]To, len(values))
	for key, value := range values {
		out[key] = To(value)
	}
	return out
}

func convertPorts[To, From int | uint32](ports []From) (out []To) {
	for _, port := range ports {
		out = append(out, To(port))
	}
	return out
}

// milliseconds rounds up, so that a short time never becomes "none".
func milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

func encodeSetup(s Setup) *proto.Setup {
	box := s.Sandbox
	return &proto.Setup{
		Config: s.Config, Root: []byte(s.Root), PrivateDir: []byte(s.PrivateDir), Guard: s.Guard,
		StandIns: &proto.StandIns{Dir: []byte(s.StandIns.Dir), Paths: convertAll[[]byte](s.StandIns.Paths)},
		Sandbox: &proto.Sandbox{
			Read: convertAll[[]byte](box.Read), Write: convertAll[[]byte](box.Write),
			Protect: convertAll[[]byte](box.Protect), Hide: convertAll[[]byte](box.Hide),
			HostNetwork: box.HostNetwork, Processes: int64(box.Processes), MemoryBytes: box.MemoryBytes,
			CpuTimeMs: milliseconds(box.CPUTime), FileBytes: box.FileBytes, OpenFiles: int64(box.OpenFiles),
			Patterns: encodePatterns(box.Patterns),
		},
	}
}

func decodeSetup(s *proto.Setup) Setup {
	box := s.GetSandbox()
	return Setup{
		Config: s.GetConfig(), Root: string(s.GetRoot()), PrivateDir: string(s.GetPrivateDir()), Guard: s.GetGuard(),
		StandIns: StandIns{Dir: string(s.GetStandIns().GetDir()), Paths: convertAll[string](s.GetStandIns().GetPaths())},
		Sandbox: Sandbox{
			Read: convertAll[string](box.GetRead()), Write: convertAll[string](box.GetWrite()),
			Protect: convertAll[string](box.GetProtect()), Hide: convertAll[string](box.GetHide()),
			HostNetwork: box.GetHostNetwork(), Processes: int(box.GetProcesses()), MemoryBytes: box.GetMemoryBytes(),
			CPUTime:   time.Duration(box.GetCpuTimeMs()) * time.Millisecond,
			FileBytes: box.GetFileBytes(), OpenFiles: int(box.GetOpenFiles()),
			Patterns: decodePatterns(box.GetPatterns()),
		},
	}
}

func encodePatterns(patterns []Pattern) (encoded []*proto.Pattern) {
	for _, p := range patterns {
		encoded = append(encoded, &proto.Pattern{List: string(p.List), Folder: []byte(p.Folder), Glob: []byte(p.Glob), Except: p.Except})
	}
	return encoded
}

func decodePatterns(encoded []*proto.Pattern) (patterns []Pattern) {
	for _, p := range encoded {
		patterns = append(patterns, Pattern{List: PathList(p.GetList()), Folder: string(p.GetFolder()), Glob: string(p.GetGlob()), Except: p.GetExcept()})
	}
	return patterns
}

func encodeDescription(d Description) *proto.Description {
	return &proto.Description{
		Name: d.Name, TakesArgv: d.TakesArgv, TakesCommand: d.TakesCommand,
		Unavailable: strings.ToValidUTF8(d.Unavailable, "?"), Home: []byte(d.Home), Temp: []byte(d.Temp),
		Capabilities: convertAll[string](d.Capabilities), Notes: convertAll[[]byte](d.Notes),
		Enforcement: encodeEnforcement(d.Enforcement), Machine: encodeMachine(d.Machine),
	}
}

func decodeDescription(d *proto.Description) Description {
	return Description{
		Name: d.GetName(), TakesArgv: d.GetTakesArgv(), TakesCommand: d.GetTakesCommand(),
		Unavailable: d.GetUnavailable(), Home: string(d.GetHome()), Temp: string(d.GetTemp()),
		Capabilities: convertAll[Capability](d.GetCapabilities()), Notes: convertAll[string](d.GetNotes()),
		Enforcement: decodeEnforcement(d.GetEnforcement()), Machine: decodeMachine(d.GetMachine()),
	}
}

func encodeEnforcement(e Enforcement) *proto.Enforcement {
	return &proto.Enforcement{
		Filesystem: proto.Level(e.Filesystem), Network: proto.Level(e.Network),
		Resource: proto.Level(e.Resource), Syscall: proto.Level(e.Syscall),
		Identity: proto.Level(e.Identity), DaemonEscape: proto.Level(e.DaemonEscape),
		ProcessTreeCleanup: proto.Level(e.ProcessTreeCleanup), Timeout: proto.Level(e.Timeout),
	}
}

func decodeEnforcement(e *proto.Enforcement) Enforcement {
	return Enforcement{
		Filesystem: decodeLevel(e.GetFilesystem()), Network: decodeLevel(e.GetNetwork()),
		Resource: decodeLevel(e.GetResource()), Syscall: decodeLevel(e.GetSyscall()),
		Identity: decodeLevel(e.GetIdentity()), DaemonEscape: decodeLevel(e.GetDaemonEscape()),
		ProcessTreeCleanup: decodeLevel(e.GetProcessTreeCleanup()), Timeout: decodeLevel(e.GetTimeout()),
	}
}

// decodeLevel reads a level that it does not know as the weakest.
func decodeLevel(level proto.Level) Level {
	if level == proto.Level_LEVEL_PARTIAL || level == proto.Level_LEVEL_ENFORCED {
		return Level(level)
	}
	return NotEnforced
}

func encodeSpec(s Spec, hasStdin bool) *proto.Spec {
	return &proto.Spec{
		Executable: []byte(s.Executable), Arguments: convertAll[[]byte](s.Arguments), Command: []byte(s.Command),
		Workdir: []byte(s.Workdir), Environment: convertAll[[]byte](s.Environment), Files: encodeFiles(s.Files),
		HasStdin: hasStdin, TimeoutMs: milliseconds(s.Timeout), ProcessTree: s.ProcessTree,
		Ports: convertPorts[uint32](s.Ports), SparePorts: convertPorts[uint32](s.SparePorts), Terminal: encodeTerminal(s.Terminal),
	}
}

func encodeTerminal(t Terminal) *proto.Terminal {
	if t.IsZero() {
		return nil
	}
	return &proto.Terminal{Columns: uint32(t.Columns), Rows: uint32(t.Rows)}
}

func decodeSpec(s *proto.Spec) Spec {
	return Spec{
		Executable: string(s.GetExecutable()), Arguments: convertAll[string](s.GetArguments()), Command: string(s.GetCommand()),
		Files:   decodeFiles(s.GetFiles()),
		Workdir: string(s.GetWorkdir()), Environment: convertAll[string](s.GetEnvironment()),
		Timeout: time.Duration(s.GetTimeoutMs()) * time.Millisecond, ProcessTree: s.GetProcessTree(),
		Ports: convertPorts[int](s.GetPorts()), SparePorts: convertPorts[int](s.GetSparePorts()),
		Terminal: Terminal{Columns: int(s.GetTerminal().GetColumns()), Rows: int(s.GetTerminal().GetRows())},
	}
}

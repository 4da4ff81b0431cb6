package sdktest

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/internal/bare"
	"github.com/toolhost/toolhost/sdk/proto"
)

var hostChecks = []check{
	{"token", checkToken},
	{"lifeline_idle", func(s *session) { s.startBare().cutLifeline() }},
	{"lifeline_busy", checkLifeline},
}

// barePlugin is a described plugin that the check itself is host to.
type barePlugin struct {
	*bare.Plugin
	s       *session
	service proto.BackendClient
	ctx     context.Context
	setup   *proto.Setup
}

func (s *session) startBare() *barePlugin {
	s.Helper()
	// This is longer than the waits that it spans, since its end cancels a call.
	ctx, cancel := context.WithTimeout(s.Context(), 3*patience)
	s.Cleanup(cancel)
	p := &barePlugin{Plugin: bare.Start(s, s.plugin), s: s, ctx: ctx, setup: &proto.Setup{
		Config: s.setup.Config, Root: []byte(s.setup.Root), PrivateDir: []byte(s.setup.PrivateDir),
		Sandbox: &proto.Sandbox{Read: asBytes(s.setup.Sandbox.Read)},
	}}
	p.service = proto.NewBackendClient(p.Conn)
	if _, err := p.service.Describe(bare.WithToken(ctx, p.Token), p.setup); err != nil {
		s.Fatalf("Describe with the host's token: %v", err)
	}
	return p
}

func asBytes(texts []string) (list [][]byte) {
	for _, text := range texts {
		list = append(list, []byte(text))
	}
	return list
}

// run returns once the program has printed something, or the call has failed.
func (p *barePlugin) run(ctx context.Context, spec sdk.Spec) error {
	stream, err := p.service.Run(ctx)
	if err != nil {
		return err
	}
	// If the stream broke, Recv says why.
	_ = stream.Send(&proto.RunRequest{Request: &proto.RunRequest_Spec{Spec: &proto.Spec{
		Executable: []byte(spec.Executable), Arguments: asBytes(spec.Arguments), Command: []byte(spec.Command),
		Workdir: []byte(spec.Workdir), Environment: asBytes(spec.Environment), ProcessTree: spec.ProcessTree,
	}}})
	for {
		if event, err := stream.Recv(); err != nil || len(event.GetStdout()) > 0 {
			return err
		}
	}
}

func (p *barePlugin) hold(spec sdk.Spec, lock string) {
	p.s.Helper()
	if err := p.run(bare.WithToken(p.ctx, p.Token), spec); err != nil {
		p.s.Fatalf("Run with the host's token: %v", err)
	}
	p.s.expectAlive(lock)
}

// cutLifeline is what a plugin sees of a killed host, but the connection stays.
func (p *barePlugin) cutLifeline() {
	p.s.Helper()
	p.s.must(p.Lifeline.Close())
	if !soon(func() bool { return closed(p.Exited) }) {
		p.s.Fatal("the plugin must exit when its stdin ends, or it outlives a killed host")
	}
}

func checkToken(s *session) {
	p, lock := s.startBare(), s.newLock()
	for who, ctx := range map[string]context.Context{
		"no token":             p.ctx,
		"an empty token":       bare.WithToken(p.ctx, ""),
		"a part of the token":  bare.WithToken(p.ctx, p.Token[:len(p.Token)-1]),
		"a token of that size": bare.WithToken(p.ctx, strings.Repeat("x", len(p.Token))),
	} {
		_, err := p.service.Describe(ctx, p.setup)
		for method, err := range map[string]error{"Describe": err, "Run": p.run(ctx, s.spec(actReport))} {
			if code := status.Code(err); code != codes.Unauthenticated {
				s.Fatalf("%s with %s gave %s, not Unauthenticated: any process of this user could skip the policy", method, who, code)
			}
		}
	}
	p.hold(s.spec(actHold, lock), lock)
}

func checkLifeline(s *session) {
	p, lock := s.startBare(), s.newLock()
	p.hold(s.spec(actResist, lock), lock)
	p.cutLifeline()
	s.expectGone(lock, "the program outlived its host: when stdin ends, stop the program before exiting")
}

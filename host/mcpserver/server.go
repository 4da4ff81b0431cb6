// Package mcpserver offers a host's tools to any agent, over the Model Context
// Protocol: the built-in ones and those in host.Options.Tools alike.
//
// Open a host, then call Serve for a client on stdin and stdout, or Listen and
// Listener.Serve for HTTP. Close the host afterwards.
//
// A server cannot see what a model has read, so every call is untrusted. If the
// host has no Approver, a call that needs approval is put to the client's user.
package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/host"
)

const (
	// maxMessageBytes leaves room for the host to refuse, and so to audit,
	// arguments that are well over its own limit.
	maxMessageBytes = 4 * host.MaxArgumentBytes
	// maxRequests bounds the requests that have no response yet.
	maxRequests = 1024
	// statelessVersion is the first revision of the protocol without sessions,
	// and without requests from the server. Revisions sort as text.
	statelessVersion = "2026-07-28"
)

// Options describes a server. The zero value works.
type Options struct {
	// Name and Version identify the server to clients. Name defaults to "toolhost".
	Name, Version string
	// Instructions are for the model, and come before the host's posture.
	Instructions string
	// Session is the one that all of the server's clients share; by default the host's own.
	Session *host.Session
	// Structured adds each result's JSON as structuredContent. Some clients then show
	// their model only that.
	Structured bool
	// Patience is how long the clients wait for a call; by default DefaultPatience. The
	// result of a call that takes longer is kept for its retry.
	Patience time.Duration
	// Logger gets the server's warnings, sanitized.
	Logger hclog.Logger
}

// server is what the transports share. Each use of a transport has its own.
type server struct {
	host     *host.Host
	session  *host.Session
	protocol *mcp.Server
	logger   hclog.Logger
	// structured is Options.Structured.
	structured bool
	listed     listed
	questions  questions
	retries    retries
	// serving cancels every request when it ends.
	serving context.Context
}

func newServer(ctx context.Context, h *host.Host, options Options) *server {
	s := &server{
		host: h, session: cmp.Or(options.Session, h.Session), logger: cmp.Or(options.Logger, hclog.NewNullLogger()),
		serving: ctx, structured: options.Structured,
		retries: retries{patience: cmp.Or(options.Patience, DefaultPatience)},
	}
	status := h.Status(ctx)
	s.protocol = mcp.NewServer(
		&mcp.Implementation{Name: cmp.Or(options.Name, "toolhost"), Version: cmp.Or(options.Version, "unknown")},
		&mcp.ServerOptions{
			Instructions: strings.TrimSpace(options.Instructions + "\n\n" + status.Prompt()),
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: h.Revision() > 0}},
			SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
		})
	s.listTools()
	if h.Revision() > 0 {
		go s.followPolicy()
	}
	if !status.Available {
		s.logger.Warn("no program can be run", "reason", status.UnavailableReason)
	} else if s.listed.isEmpty() {
		s.logger.Warn("the policy exposes no tool; `toolhost tools` says why")
	}
	s.protocol.AddReceivingMiddleware(s.intercept)
	return s
}

// intercept ends requests with the server, survives their panics, and has the
// host refuse the calls of unlisted tools, which the SDK would do unaudited.
func (s *server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				s.logger.Error("a request panicked", "cause", s.host.Sanitize(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "internal error; see the server's log"}
			}
		}()
		ctx, release := endingWith(ctx, s.serving)
		defer release()
		if strings.HasPrefix(method, "tools/") {
			s.listTools()
		}
		if call, ok := request.(*mcp.CallToolRequest); ok && s.listed.id(call.Params.Name) == "" {
			return s.callUnlisted(ctx, call)
		}
		return next(ctx, method, request)
	}
}

// endingWith returns a context that is also cancelled when other is.
func endingWith(ctx, other context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	if other.Err() != nil {
		cancel() // AfterFunc would get to it only after a program might have started.
	}
	forget := context.AfterFunc(other, cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}

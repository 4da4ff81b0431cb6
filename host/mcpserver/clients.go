package mcpserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxSessions bounds the sessions. Few clients delete theirs, so the one
	// that has been idle longest makes room for a new one.
	maxSessions = 1024

	sessionHeader = "Mcp-Session-Id"
	// exchangeHeader is set by this server, since the headers are all that the
	// SDK passes on of an HTTP request.
	exchangeHeader = "Toolhost-Exchange"
)

// clients bounds what HTTP clients hold, and cancels the calls of those who
// leave. The SDK would let them run on, with nobody to take the result.
type clients struct {
	mu        sync.Mutex // guards all below
	exchanges map[string]exchange
	// sessions has the most recently used last.
	sessions []*mcp.ServerSession
}

// exchange is an HTTP request in progress.
type exchange struct {
	session string
	ctx     context.Context
	cancel  context.CancelFunc
}

func newClients(protocol *mcp.Server) *clients {
	c := &clients{exchanges: map[string]exchange{}}
	protocol.AddReceivingMiddleware(c.intercept)
	return c
}

// track keeps a request's exchange for as long as it lasts.
func (c *clients) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		id := rand.Text()
		c.mu.Lock()
		c.exchanges[id] = exchange{r.Header.Get(sessionHeader), ctx, cancel}
		count := len(c.exchanges)
		c.mu.Unlock()
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.exchanges, id)
		}()
		if count > maxRequests {
			http.Error(w, fmt.Sprintf("%d requests are in progress; wait for one to end", maxRequests), http.StatusTooManyRequests)
			return
		}
		r = r.Clone(ctx)
		r.Header.Set(exchangeHeader, id)
		next.ServeHTTP(w, r)
	})
}

// cancelFirst cancels a session's calls, which its deletion would wait for.
func (c *clients) cancelFirst(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if session := r.Header.Get(sessionHeader); session != "" {
			c.mu.Lock()
			for _, e := range c.exchanges {
				if e.session == session {
					e.cancel()
				}
			}
			c.sessions = slices.DeleteFunc(c.sessions, func(s *mcp.ServerSession) bool { return s.ID() == session })
			c.mu.Unlock()
		}
		next.ServeHTTP(w, r)
	})
}

// intercept ends a request with its exchange.
func (c *clients) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		c.mu.Lock()
		c.touch(request.GetSession().(*mcp.ServerSession), method == "initialize")
		e, waiting := c.exchanges[request.GetExtra().Header.Get(exchangeHeader)]
		c.mu.Unlock()
		if strings.HasPrefix(method, "notifications/") {
			return next(ctx, method, request) // Its exchange does not wait for it.
		} else if !waiting {
			return nil, context.Canceled
		}
		ctx, release := endingWith(ctx, e.ctx)
		defer release()
		return next(ctx, method, request)
	}
}

// touch notes that a session is in use. c.mu must be held.
func (c *clients) touch(session *mcp.ServerSession, opening bool) {
	if index := slices.Index(c.sessions, session); index >= 0 {
		c.sessions = slices.Delete(c.sessions, index, index+1)
	} else if !opening || session.ID() == "" {
		return
	}
	if len(c.sessions) >= maxSessions {
		busy := map[string]bool{}
		for _, e := range c.exchanges {
			busy[e.session] = true
		}
		if index := slices.IndexFunc(c.sessions, func(s *mcp.ServerSession) bool { return !busy[s.ID()] }); index >= 0 {
			go c.sessions[index].Close()
			c.sessions = slices.Delete(c.sessions, index, index+1)
		}
	}
	c.sessions = append(c.sessions, session)
}

// close ends every session, without waiting for its calls: the host does that.
func (c *clients) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, session := range c.sessions {
		go session.Close()
	}
}

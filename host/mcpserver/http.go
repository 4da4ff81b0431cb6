package mcpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/host"
)

// ErrNeedsTLS is Listen's error for an address that other machines can reach.
var ErrNeedsTLS = errors.New("any address but loopback needs TLS")

// Listener is an address at which to serve /mcp and /status over HTTP.
type Listener struct {
	socket net.Listener
	token  string
	tls    *tls.Config
}

// Listen listens at a TCP address, such as "127.0.0.1:0". Every request must
// bear the token. tlsConfig may be nil only for a loopback address.
func Listen(address, token string, tlsConfig *tls.Config) (*Listener, error) {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the bearer token must be one word of printable ASCII, with no space or line ending")
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give a host and a port, such as 127.0.0.1:8765", err)
	}
	if tlsConfig == nil && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("listen at %s: %w", address, ErrNeedsTLS)
	}
	socket, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	return &Listener{socket, token, tlsConfig}, nil
}

// URL is what a client connects to.
func (l *Listener) URL() string {
	endpoint := url.URL{Scheme: "http", Host: l.socket.Addr().String(), Path: "/mcp"}
	if l.tls != nil {
		endpoint.Scheme = "https"
	}
	return endpoint.String()
}

// Serve serves clients until ctx ends, which cancels the calls in progress and
// is no error. It closes the listener. The host must mask the token: take it
// from host.TokenVariable, or add it to host.Options.Secrets.
func (l *Listener) Serve(ctx context.Context, h *host.Host, options Options) error {
	defer l.socket.Close()
	if h.Sanitize(l.token) == l.token {
		return errors.New("the host does not mask the bearer token; add it to host.Options.Secrets")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := newServer(ctx, h, options)
	clients := newClients(s.protocol)
	defer clients.close()

	routes, endpoint := http.NewServeMux(), s.endpoint()
	// The server never speaks first, so there is no stream to GET.
	routes.Handle("POST /mcp", clients.track(endpoint))
	routes.Handle("DELETE /mcp", clients.cancelFirst(endpoint))
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(h.Status(r.Context()))
	})
	web := &http.Server{
		Handler: guard(l.token, routes), TLSConfig: l.tls, MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: log.New(webLog{s}, "", 0),
	}
	defer web.Close()
	failed := make(chan error, 1)
	go func() {
		if l.tls != nil {
			failed <- web.ServeTLS(l.socket, "", "")
		} else {
			failed <- web.Serve(l.socket)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		patience, stop := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer stop()
		_ = web.Shutdown(patience)
		return nil
	}
}

// webLog takes net/http's complaints, which may quote a stranger.
type webLog struct{ *server }

func (l webLog) Write(line []byte) (int, error) {
	l.logger.Info(l.host.Sanitize(strings.TrimSpace(string(line))))
	return len(line), nil
}

// endpoint serves every revision. It takes two of the SDK's handlers: one with
// sessions would turn newer clients away, and one without cannot ask older ones.
func (s *server) endpoint() http.Handler {
	handler := func(stateless bool) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.protocol }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, MaxRequestBodyBytes: maxMessageBytes,
			DisableLocalhostProtection: true, // guard does this, and knows of TLS.
		})
	}
	older, newer := handler(false), handler(true)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") >= statelessVersion {
			newer.ServeHTTP(w, r)
		} else {
			older.ServeHTTP(w, r)
		}
	})
}

// guard turns away web pages, and whoever lacks the token.
func guard(token string, next http.Handler) http.Handler {
	// Digests have one length, so comparing them does not give away the token's.
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		switch {
		case !isOwnHost(r):
			http.Error(w, "the Host header does not name this server", http.StatusForbidden)
		case !isOwnOrigin(r):
			http.Error(w, "requests from other origins are refused", http.StatusForbidden)
		case subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer"):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the server's token as a bearer token in the Authorization header", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// isOwnHost refuses a name that a web page may have pointed at this address.
// Under TLS the client has checked its name for the server against the certificate.
func isOwnHost(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback() || r.TLS != nil
	}
	return strings.EqualFold(name, "localhost") || r.TLS != nil && strings.EqualFold(strings.TrimSuffix(name, "."), r.TLS.ServerName)
}

func isOwnOrigin(r *http.Request) bool {
	own := "http://" + r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	origin := r.Header.Get("Origin")
	return origin == "" || strings.EqualFold(origin, own)
}

package mcpserver_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/mcpserver"
	"github.com/toolhost/toolhost/redaction"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, options host.Options) *host.Host {
	policy := config.New(t.TempDir())
	policy.StateDir = t.TempDir()
	policy.Tools.Allow = []string{"notes.*"}
	policy.Profiles = map[string]governance.Profile{config.DefaultProfile: {Allow: []string{"*"}}}
	h, err := host.Open(policy, options)
	must(t, err)
	t.Cleanup(h.Close)
	return h
}

func TestRegisteredTools(t *testing.T) {
	secret := rand.Text()
	echo := func(_ context.Context, arguments json.RawMessage) ([]byte, error) { return arguments, nil }
	h := open(t, host.Options{
		Secrets: []redaction.Secret{{Name: "mine", Value: secret}},
		Tools: []host.Tool{
			{ID: "notes.echo", Schema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`), Handler: echo, AllowUntrusted: true},
			{ID: "notes.crash", AllowUntrusted: true, Handler: func(context.Context, json.RawMessage) ([]byte, error) { panic(secret) }},
			{ID: "other.echo", Handler: echo},
		},
	})
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- mcpserver.Serve(t.Context(), h, serverIn, serverOut, mcpserver.Options{Name: "notes", Instructions: "Take notes.", Structured: true})
	}()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	must(t, err)

	greeting := session.InitializeResult()
	if greeting.ServerInfo.Name != "notes" || !strings.HasPrefix(greeting.Instructions, "Take notes.\n\ntoolrunner_hardening_profile") {
		t.Errorf("the server is %q, and says %q", greeting.ServerInfo.Name, greeting.Instructions)
	}
	list, err := session.ListTools(t.Context(), nil)
	must(t, err)
	if len(list.Tools) != 2 || list.Tools[0].Name != "notes_crash" || list.Tools[1].Name != "notes_echo" {
		t.Errorf("the tools are %v", list.Tools)
	}
	for _, test := range []struct {
		name, arguments, want string
		isError               bool
	}{
		{"notes_crash", `{}`, "backend_failed", true},
		{"notes_echo", `{"text":"` + secret + `"}`, "[REDACTED:mine]", false},
		{"other_echo", `{}`, "tool_not_exposed", true},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: test.name, Arguments: json.RawMessage(test.arguments)})
		must(t, err)
		whole, err := json.Marshal(result)
		must(t, err)
		// Once in content, and once in structuredContent.
		if result.IsError != test.isError || strings.Count(string(whole), test.want) != 2 || strings.Contains(string(whole), secret) {
			t.Errorf("%s gave %s", test.name, whole)
		}
	}
	must(t, session.Close())
	must(t, <-served)
}

func TestTokenMustBeMasked(t *testing.T) {
	token := rand.Text()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, secrets := range [][]redaction.Secret{nil, {{Name: "token", Value: token}}} {
		listener, err := mcpserver.Listen("127.0.0.1:0", token, nil)
		must(t, err)
		if err := listener.Serve(ended, open(t, host.Options{Secrets: secrets}), mcpserver.Options{}); (err == nil) != (secrets != nil) {
			t.Errorf("with %d secrets: %v", len(secrets), err)
		}
	}
}

func TestListenRefuses(t *testing.T) {
	if _, err := mcpserver.Listen("127.0.0.1:0", "", nil); err == nil {
		t.Error("it listens with no token")
	}
	if _, err := mcpserver.Listen("[::]:0", rand.Text(), nil); !errors.Is(err, mcpserver.ErrNeedsTLS) {
		t.Errorf("for every address, in the clear: %v", err)
	}
}

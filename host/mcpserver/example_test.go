package mcpserver_test

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/mcpserver"
	"github.com/toolhost/toolhost/plugins/builtin"
)

// This is the main function of an MCP server with a tool of its own, which the
// policy exposes as "clock.now".
func ExampleServe() {
	builtin.Init()
	policy, err := config.Load("toolhost.hcl")
	if err != nil {
		log.Fatal(err)
	}
	h, err := host.Open(policy, host.Options{Tools: []host.Tool{{
		ID: "clock.now", Description: "Tell the time.", AllowUntrusted: true,
		Handler: func(context.Context, json.RawMessage) ([]byte, error) { return time.Now().MarshalText() },
	}}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := mcpserver.Serve(ctx, h, os.Stdin, os.Stdout, mcpserver.Options{Name: "clock"}); err != nil {
		log.Print(err)
	}
}

// Command embed is a small, complete agent loop around a toolhost host. The
// model is a script, so it runs anywhere: go run ./examples/embed
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/plugins/builtin"
)

func main() {
	builtin.Init() // Lets this program be its own backend plugin.
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	state, err := os.MkdirTemp("", "embed")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)

	// config.Load reads the same from a file.
	policy := config.New(".")
	policy.StateDir = state
	policy.Process.SearchPaths = config.HostPath(".")
	policy.Executables = []governance.Executable{{Label: "go"}}
	policy.Tools.Allow = []string{"process.run", "text.*"}
	policy.Profiles["default"] = governance.Profile{Allow: []string{"process.run", "text.*"}}

	h, err := host.Open(policy, host.Options{Approver: approval.Func(approve), Tools: []host.Tool{wordCount}})
	if err != nil {
		return err
	}
	defer h.Close()

	// A real loop sends these definitions, and h.Status(ctx).Prompt(), to its model.
	for _, tool := range h.Tools(ctx) {
		if tool.Exposed {
			fmt.Println("tool:", tool.Name)
		}
	}

	// The user's own message starts the turn. Once the model has read a program's
	// output, the turn is untrusted and further programs need approval.
	turn := h.NewTurn(governance.Trusted)
	for _, call := range []struct{ name, arguments string }{
		{"text_count", `{"text": "one two three"}`},
		{"run_process", `{"executable": "go", "arguments": ["version"]}`},
		{"run_process", `{"executable": "go", "arguments": ["env", "GOOS"]}`},
		{"run_process", `{"executable": "go", "arguments": ["run", "."]}`},
		{"run_process", `{"executable": "curl"}`},
	} {
		fmt.Printf("\n%s call: %s %s\n", turn.Provenance(), call.name, call.arguments)
		result := turn.Call(ctx, call.name, json.RawMessage(call.arguments))
		fmt.Println(result.Text) // This goes back to the model, with result.IsError.
	}
	return nil
}

// approve stands in for a person, who would be shown request.String().
func approve(_ context.Context, request approval.Request) (approval.Answer, error) {
	approved := strings.Join(request.Arguments, " ") == "env GOOS"
	fmt.Printf("asked about:\n%sapproved: %t\n", request, approved)
	return approval.Answer{Approved: approved, By: "the example"}, nil
}

var wordCount = host.Tool{
	ID:          "text.count",
	Description: "Count the words in a text.",
	Schema:      json.RawMessage(`{"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}`),
	// It changes nothing, and returns no outsider's text.
	AllowUntrusted: true, TrustedOutput: true,
	Handler: func(_ context.Context, arguments json.RawMessage) ([]byte, error) {
		var input struct{ Text string }
		if err := json.Unmarshal(arguments, &input); err != nil {
			return nil, err
		}
		return fmt.Appendf(nil, "%d words", len(strings.Fields(input.Text))), nil
	},
}

//go:build linux

package acceptance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// mockModel speaks just enough of three providers' APIs. Offered toolhost's shell, it
// makes one call, and then ends the conversation.
type mockModel struct {
	command string

	mu sync.Mutex
	// requests are the bodies of those that offered tools.
	requests []string
	called   bool
	// tool, if set, is called in place of toolhost's shell.
	tool string
}

type offeredTool struct {
	Name, Type, Description     string
	Tools, FunctionDeclarations []offeredTool
}

// nestedTool finds the tools that Codex offers to a model's scripts.
var nestedTool = regexp.MustCompile("(?m)^### `(\\w+)`$")

// toolNames lists the tools of a request, with a namespace and a dot before those that are in one.
func toolNames(request string) (names []string) {
	var body struct{ Tools, Input []offeredTool }
	_ = json.Unmarshal([]byte(request), &body)
	for _, item := range body.Input {
		body.Tools = append(body.Tools, item.Tools...)
	}
	for _, tool := range body.Tools {
		for _, inner := range tool.Tools {
			names = append(names, tool.Name+"."+inner.Name)
			for _, nested := range nestedTool.FindAllStringSubmatch(inner.Description, -1) {
				names = append(names, nested[1])
			}
		}
		for _, inner := range tool.FunctionDeclarations {
			names = append(names, inner.Name)
		}
		if tool.Tools == nil && tool.FunctionDeclarations == nil {
			names = append(names, cmp.Or(tool.Name, tool.Type))
		}
	}
	return names
}

// choose returns the tool to call in answer to a request, if any.
func (m *mockModel) choose(request string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := toolNames(request)
	if len(names) > 0 {
		m.requests = append(m.requests, request)
	}
	for _, name := range names {
		wanted := name == m.tool || (strings.Contains(name, "toolhost") && strings.HasSuffix(name, "run_shell"))
		if wanted && !m.called {
			m.called = true
			return name
		}
	}
	return ""
}

func (m *mockModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	var events []object
	arguments, _ := json.Marshal(object{"command": m.command})
	switch {
	case r.Header.Get("Upgrade") != "": // Codex tries a WebSocket first.
		w.WriteHeader(http.StatusUpgradeRequired)
		return
	case strings.HasSuffix(r.URL.Path, "/messages"):
		events = anthropicEvents(m.choose(string(request)), string(arguments))
	case strings.HasSuffix(r.URL.Path, "/responses"):
		events = openAIEvents(m.choose(string(request)), string(arguments))
	case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
		events = googleEvents(m.choose(string(request)), arguments)
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if kind, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func anthropicEvents(tool, arguments string) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if tool != "" {
		block = object{"type": "tool_use", "id": "toolu_1", "name": tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": arguments}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + stop, "type": "message", "role": "assistant", "model": "mock", "content": []object{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func openAIEvents(tool, arguments string) []object {
	item := object{"type": "message", "id": "msg_1", "role": "assistant", "content": []object{{"type": "output_text", "text": "Done."}}}
	if tool == "exec_command" { // Codex offers its own shell only to a model's scripts.
		item = object{"type": "custom_tool_call", "call_id": "call_1", "namespace": "functions", "name": "exec",
			"input": "text(await tools.exec_command({cmd: " + arguments + ".command}))"}
	} else if tool != "" {
		namespace, name, _ := strings.Cut(tool, ".")
		item = object{"type": "function_call", "call_id": "call_1", "namespace": namespace, "name": name, "arguments": arguments}
	}
	return []object{
		{"type": "response.created", "response": object{"id": "resp_1"}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "resp_1"}},
	}
}

func googleEvents(tool string, arguments json.RawMessage) []object {
	part := object{"text": "Done."}
	if tool != "" {
		part = object{"functionCall": object{"name": tool, "args": arguments}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}

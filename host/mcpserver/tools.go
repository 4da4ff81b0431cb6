package mcpserver

// This file keeps the server's tools in step with the host's policy.

import (
	"reflect"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/host"
)

// followInterval is how often an idle server looks whether the policy has changed.
const followInterval = time.Second

// listed are the tools that clients are offered.
type listed struct {
	mu sync.Mutex
	// tools are by name, as of the host's revision.
	tools    map[string]host.ToolInfo
	revision int
}

// id returns "" for a name that is not listed.
func (l *listed) id(name string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tools[name].ID
}

func (l *listed) isEmpty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.tools) == 0
}

// listTools brings the tools up to date. The SDK tells the clients of each change.
func (s *server) listTools() {
	l := &s.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	revision := s.host.Revision()
	if l.tools != nil && revision == l.revision {
		return
	}
	old := l.tools
	l.tools, l.revision = map[string]host.ToolInfo{}, revision
	for _, tool := range s.host.Tools(s.serving) {
		if !tool.Exposed {
			continue
		}
		l.tools[tool.Name] = tool
		if !reflect.DeepEqual(define(old[tool.Name]), define(tool)) {
			// The generic mcp.AddTool would refuse bad arguments unaudited, and echo them unmasked.
			s.protocol.AddTool(define(tool), s.call)
		}
		delete(old, tool.Name)
	}
	for name := range old {
		s.protocol.RemoveTools(name)
	}
}

func (s *server) followPolicy() {
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.serving.Done():
			return
		case <-ticker.C:
			s.listTools()
		}
	}
}

func define(tool host.ToolInfo) *mcp.Tool {
	hints := &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.Idempotent, OpenWorldHint: &tool.OpenWorld}
	if !tool.ReadOnly {
		hints.DestructiveHint = new(true)
	}
	return &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema, Annotations: hints}
}

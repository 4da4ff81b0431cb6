package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

// Tool is an embedding program's own tool. Its calls are exposed, approved,
// audited and sanitized like any other. An ID under "process." or
// "tool.process." makes it an executable process tool, with all that follows.
type Tool struct {
	// ID is the name in policies, such as "notes.search".
	ID string
	// Name is the name for a model; by default the ID, with "_" for ".".
	Name        string
	Description string
	Bundle      string
	Tier        governance.Tier
	// Schema is the JSON Schema of its arguments, an object. The host refuses
	// arguments that are not among its properties; Handler checks their values.
	Schema json.RawMessage
	// MatchTarget says what an approval of a call covers. An executable process
	// tool is not exposed without one, or if it fails on the arguments {}.
	MatchTarget func(arguments json.RawMessage) (governance.Target, error)
	// Handler does the work, within the policy's timeout. Its output is sanitized
	// and cut for the model, and parsed strictly if it claims to be process evidence.
	Handler func(ctx context.Context, arguments json.RawMessage) ([]byte, error)
}

// ToolInfo is a tool's definition for a model, and whether it may have it.
type ToolInfo struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Exposed bool   `json:"exposed"`
	// Reason names the gate that decided. It is for operators.
	Reason      string          `json:"reason"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// ReadOnly is true only of the tools that read stored output and list jobs.
	ReadOnly bool `json:"read_only"`
}

// tool is an entry of the registry.
type tool struct {
	governance.Tool
	name string
	// targetErr is why it has no working match-target builder.
	targetErr error
	// define is lazy, since a host that serves no model needs no descriptions.
	define func() (description string, schema json.RawMessage)
	// accepts reports whether the tool has an argument of this name.
	accepts func(argument string) bool
	serve   func(ctx context.Context, c call, arguments json.RawMessage) Result
}

// Tools returns every tool. Offer a model only those that are Exposed.
func (h *Host) Tools(ctx context.Context) []ToolInfo {
	ctx, leave := h.enter(ctx)
	defer leave()
	var infos []ToolInfo
	for _, t := range h.tools {
		p, _ := h.expose(ctx, call{tool: t.ID, forModel: true}, t.Tool)
		if p.verdict.Gate == governance.GateMatchTarget {
			p.verdict.Reason += ": " + t.targetErr.Error()
		}
		description, schema := t.define()
		infos = append(infos, ToolInfo{
			ID: t.ID, Name: t.name, Exposed: p.refused == nil, Reason: h.sanitizeLine(p.verdict.Reason + " [" + p.verdict.Gate + "]"),
			Description: h.Sanitize(description), InputSchema: schema,
			ReadOnly: t.ID == governance.ToolOutput || t.ID == governance.ToolList,
		})
	}
	return infos
}

// register returns the built-in tools followed by the embedding program's.
func (h *Host) register(own []Tool) ([]tool, error) {
	tools := h.builtinTools()
	for _, given := range own {
		t, err := h.newTool(given)
		for _, other := range tools {
			// Models and their clients blur case, dashes and underscores.
			if err == nil && (other.ID == t.ID || strings.EqualFold(strings.ReplaceAll(other.name, "-", "_"), strings.ReplaceAll(t.name, "-", "_"))) {
				err = fmt.Errorf("its ID or its name %q collides with the tool %s", t.name, other.ID)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("register the tool %q: %w", given.ID, err)
		}
		tools = append(tools, t)
	}
	return tools, nil
}

func (h *Host) newTool(given Tool) (tool, error) {
	if given.Name == "" {
		given.Name = strings.ReplaceAll(given.ID, ".", "_")
	}
	if len(given.Schema) == 0 {
		given.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	var schema struct {
		Type       string                     `json:"type"`
		Properties map[string]json.RawMessage `json:"properties"`
	}
	switch {
	case !regexp.MustCompile(`^[a-z][a-z0-9_-]*(\.[a-z0-9_-]+)*$`).MatchString(given.ID):
		return tool{}, errors.New("an ID is lower-case words joined by dots")
	case !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`).MatchString(given.Name):
		return tool{}, errors.New("a name is a letter followed by at most 63 letters, digits, dashes and underscores")
	case given.Tier != "" && given.Tier != governance.DefaultTier && given.Tier != governance.AdvancedTier:
		return tool{}, fmt.Errorf("its tier must be %q or %q", governance.DefaultTier, governance.AdvancedTier)
	case given.Handler == nil:
		return tool{}, errors.New("it has no Handler")
	case json.Unmarshal(given.Schema, &schema) != nil || schema.Type != "object":
		return tool{}, errors.New(`its Schema must be JSON with "type": "object"`)
	}
	_, targetErr := given.target(json.RawMessage("{}"))
	t := tool{
		Tool:      governance.Tool{ID: given.ID, Bundle: given.Bundle, Tier: given.Tier, HasTarget: targetErr == nil},
		name:      given.Name,
		targetErr: targetErr,
		define:    func() (string, json.RawMessage) { return given.Description, given.Schema },
		accepts:   func(argument string) bool { return schema.Properties[argument] != nil },
	}
	t.serve = func(ctx context.Context, c call, arguments json.RawMessage) Result {
		return h.serveOwn(ctx, c, t.Tool, given, arguments)
	}
	return t, nil
}

func (t Tool) target(arguments json.RawMessage) (target governance.Target, err error) {
	if t.MatchTarget == nil {
		return target, errors.New("it has no match-target builder")
	}
	err = guard("the match-target builder", func() (err error) {
		target, err = t.MatchTarget(bytes.Clone(arguments))
		return err
	})
	target.Tool = t.ID
	return target, err
}

package host

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/toolset"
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
	// MatchTarget says what an approval of a call covers; by default, the same
	// arguments. An executable process tool is not exposed without one, or if it
	// fails on the arguments {}.
	MatchTarget func(arguments json.RawMessage) (governance.Target, error)
	// Handler does the work, within the policy's timeout. Its output is sanitized
	// and cut for the model, and parsed strictly if it claims to be process evidence.
	Handler func(ctx context.Context, arguments json.RawMessage) ([]byte, error)

	// AllowUntrusted lets an untrusted call run without approval. Set it only if
	// no arguments can make the tool do harm or send data out.
	AllowUntrusted bool
	// TrustedOutput keeps a Turn trusted when it gets the tool's output. Set it
	// only if no outsider can have written any of that output.
	TrustedOutput bool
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
	// Idempotent says that repeating a call changes nothing more.
	Idempotent bool `json:"idempotent"`
	// OpenWorld is false only of the tools that can reach nothing but the host's own jobs and results.
	OpenWorld bool `json:"open_world"`
}

// Tools returns every tool. Offer a model only those that are Exposed.
func (h *Host) Tools(ctx context.Context) []ToolInfo {
	s, done := h.use()
	defer done()
	ctx, leave := s.pipeline.Enter(ctx)
	defer leave()
	filter := s.pipeline.Filter
	var infos []ToolInfo
	exposed := toolset.Exposed{}
	for _, t := range s.tools {
		verdict := s.pipeline.Planner.Offer(ctx, t.Tool)
		if verdict.Gate == governance.GateMatchTarget {
			verdict.Reason += ": " + t.TargetErr.Error()
		}
		exposed[t.ID] = verdict.Decision != governance.Deny
		readOnly := t.ID == governance.ToolOutput || t.ID == governance.ToolList
		contained := readOnly || t.ID == governance.ToolStop
		infos = append(infos, ToolInfo{
			ID: t.ID, Name: t.Name, Exposed: exposed[t.ID], Reason: filter.Line(verdict.Reason + " [" + verdict.Gate + "]"),
			ReadOnly: readOnly, Idempotent: contained, OpenWorld: !contained,
		})
	}
	for i, t := range s.tools {
		description, schema := t.Define(exposed)
		infos[i].Description, infos[i].InputSchema = filter.Text(description), schema
	}
	return infos
}

// register adds the embedding program's tools to a set.
func register(set toolset.Set, own []Tool) (_ toolset.Set, err error) {
	for _, t := range own {
		set, err = set.Add(toolset.Own{Name: t.Name, Description: t.Description, Schema: t.Schema, OwnTool: plan.OwnTool{
			Tool:        governance.Tool{ID: t.ID, Bundle: t.Bundle, Tier: t.Tier},
			MatchTarget: t.MatchTarget, Handler: t.Handler, AllowUntrusted: t.AllowUntrusted, TrustedOutput: t.TrustedOutput,
		}})
		if err != nil {
			return nil, fmt.Errorf("register the tool %q: %w", t.ID, err)
		}
	}
	return set, nil
}

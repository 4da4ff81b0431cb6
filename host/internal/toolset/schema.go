package toolset

import (
	"encoding/json"
	"runtime"
	"slices"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/mask"
)

// schema is the part of JSON Schema that every model provider takes: one type
// for each value, no references and no unions.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
	Additional  *bool             `json:"additionalProperties,omitempty"`
}

func object() schema {
	return schema{Type: "object", Properties: map[string]schema{}, Additional: new(false)}
}

func (b builtin) schema(policy *config.Policy, nodes []string, exposed Exposed, filter *mask.Filter) json.RawMessage {
	text := func(description string) schema { return schema{Type: "string", Description: filter.Text(description)} }
	number := func(description string) schema { return schema{Type: "integer", Description: description} }
	list := func(kind, description string) schema {
		return schema{Type: "array", Items: &schema{Type: kind}, Description: filter.Text(description)}
	}
	overrides := object()
	for _, key := range policy.Environment.Overrides {
		if key == governance.AnyVariable {
			overrides.Description, overrides.Additional = "Any ordinary variables, as strings.", nil
			key = "PORT" // Some providers reject an object that has no properties.
		}
		overrides.Properties[key] = text("")
	}
	// An argument whose name says enough has no description.
	all := map[string]schema{
		"executable":       text(describePrograms(policy)),
		"arguments":        list("string", ""),
		"command":          text(describeCommand(policy)),
		"stdin":            text(""),
		"workdir":          text("From the project's root."),
		"environment":      overrides,
		"timeout_ms":       number(""),
		"max_stdout_bytes": number(""),
		"max_stderr_bytes": number(""),
		"hosts":            list("string", "To reach, as example.com or localhost:5432."),
		"ports":            list("integer", "For the user to reach."),
		"read_paths":       list("string", ""),
		"write_paths":      list("string", ""),
		"terminal":         {Type: "boolean", Description: "For programs that need one. A read then gives the screen, and input is keys."},
		"node":             {Type: "string", Enum: nodes, Description: describeNodes(policy)},
		"operation_id":     text(""),
		"stream":           {Type: "string", Description: "A read gives one, by default stdout.", Enum: []string{"stdout", "stderr"}},
		"offset":           number("An earlier next_offset."),
		"max_bytes":        number(""),
		"pattern":          text("RE2. Return only the lines that match."),
		"wait_ms":          number("Wait this long for the end, or for until."),
		"until":            text("RE2. Wait for a line that matches."),
		"text":             text(""),
		"close":            {Type: "boolean", Description: "Then close stdin."},
	}
	if b.id == governance.ToolStart && exposed[governance.ToolRun] {
		all["executable"] = text("As for run_process.")
	}
	result := object()
	for _, name := range b.arguments {
		if isOffered(policy, name) {
			result.Properties[name] = all[name]
		}
	}
	if len(nodes) == 0 || slices.Equal(nodes, []string{policy.Process.Node}) {
		delete(result.Properties, "node")
	}
	result.Required = b.arguments[:min(1, len(b.arguments))]
	if b.id == governance.ToolStart && exposed[governance.ToolShell] {
		result.Properties["command"] = text("As for run_shell, in place of executable.")
		result.Required = nil
	} else if b.id == governance.ToolStart {
		delete(result.Properties, "command")
	}
	data, _ := json.Marshal(result)
	return data
}

// isOffered reports whether an argument is of any use under a policy.
func isOffered(policy *config.Policy, argument string) bool {
	switch argument {
	case "environment":
		return len(policy.Environment.Overrides) > 0 // Some providers reject an object that has no properties.
	case "terminal":
		return runtime.GOOS != "windows"
	case "hosts", "ports":
		return !policy.HasMachineNetwork() && !policy.Offline && policy.Process.Node == ""
	case "read_paths", "write_paths":
		return policy.Process.Backend != config.LocalSpawn && policy.Process.Node == ""
	}
	return true
}

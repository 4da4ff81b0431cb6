package toolset

import (
	"encoding/json"
	"fmt"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/plan"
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

func object(description string) schema {
	return schema{Type: "object", Description: description, Properties: map[string]schema{}, Additional: new(false)}
}

func (b builtin) schema(policy *config.Policy, filter *mask.Filter) json.RawMessage {
	limits, timeout := policy.Limits, policy.Limits.Timeout
	if b.id == governance.ToolStart {
		timeout = limits.JobTimeout
	}
	text := func(description string) schema { return schema{Type: "string", Description: description} }
	number := func(format string, limit int64) schema {
		return schema{Type: "integer", Description: fmt.Sprintf(format, limit)}
	}
	list := func(kind, description string) schema {
		return schema{Type: "array", Items: &schema{Type: kind}, Description: description + " More than the policy gives needs a person's approval."}
	}
	overrides := object("Variables to set. Only these keys are allowed: " + joinSome(policy.Environment.Overrides, ", ") + ".")
	for _, key := range policy.Environment.Overrides {
		overrides.Properties[key] = text("")
	}
	// Some clients cut a long description short, so the names stand here too.
	var programs []string
	for _, entry := range policy.Executables {
		if entry.Decision != governance.Deny || len(entry.Rules) > 0 {
			programs = append(programs, filter.Text(entry.Name()))
		}
	}
	all := map[string]schema{
		"executable": text("One of these names: " + joinSome(programs, ", ") + "."),
		"arguments": {Type: "array", Items: &schema{Type: "string"}, Description: fmt.Sprintf(
			"Its arguments, one to an item and unquoted: at most %d, and %d bytes in all.", limits.ArgumentCount, limits.ArgumentBytes)},
		"command":          text("The command text."),
		"stdin":            text(fmt.Sprintf("All of its standard input, at most %d bytes.", limits.StdinBytes)),
		"workdir":          text("The folder to run in, relative to the project's root and inside it."),
		"environment":      overrides,
		"timeout_ms":       number("A shorter time limit than the default, %d, which is also the most.", timeout.Milliseconds()),
		"max_stdout_bytes": number("A lower limit on stdout than %d.", int64(min(limits.StdoutBytes, limits.ModelOutputBytes))),
		"max_stderr_bytes": number("A lower limit on stderr than %d.", int64(min(limits.StderrBytes, limits.ModelOutputBytes))),
		"hosts":            list("string", `Hosts to connect to, as "example.com" (ports 80 and 443), "*.example.com" or "localhost:5432" (the user's machine).`),
		"ports":            list("integer", "Ports at which the user can reach the program on their machine's loopback."),
		"read_paths":       list("string", "Files or folders outside the project to see."),
		"write_paths":      list("string", "Files or folders outside the project to change."),
		"operation_id":     text("The operation_id of an earlier result."),
		"stream":           {Type: "string", Enum: []string{"stdout", "stderr"}, Description: "The stream to read, search and wait on. The default is stdout."},
		"offset":           number("The byte to start from: %d, or an earlier next_offset.", 0),
		"max_bytes":        number("A smaller page than %d bytes.", int64(limits.ModelOutputBytes)),
		"pattern":          text("A regular expression (RE2). Only the lines that match it are returned."),
		"wait_ms":          number("How long to wait for the end, or for until. At most %d.", plan.MaxWait.Milliseconds()),
		"until":            text("A regular expression (RE2). The wait ends once a line from offset on matches it."),
		"text":             text("The text to write. End a line with a newline."),
		"close":            {Type: "boolean", Description: "Close stdin after the text."},
	}
	result := object("")
	for _, name := range b.arguments {
		if isOffered(policy, name) {
			result.Properties[name] = all[name]
		}
	}
	result.Required = b.arguments[:min(1, len(b.arguments))]
	data, _ := json.Marshal(result)
	return data
}

// isOffered reports whether an argument is of any use under a policy.
func isOffered(policy *config.Policy, argument string) bool {
	switch argument {
	case "environment":
		return len(policy.Environment.Overrides) > 0 // Some providers reject an object that has no properties.
	case "hosts", "ports":
		return !policy.HasMachineNetwork() && !policy.Offline
	case "read_paths", "write_paths":
		return policy.Process.Backend != config.LocalSpawn
	}
	return true
}

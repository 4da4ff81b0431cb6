package toolset

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/plan"
)

// OutputName is the name of the tool that reads stored output.
const OutputName = "read_process_output"

// builtin is a built-in tool. Its first argument, if it has any, is required,
// except where a job may have shell text in its place.
type builtin struct {
	id, name  string
	arguments []string
}

var launchArguments = []string{
	"stdin", "workdir", "environment", "timeout_ms", "max_stdout_bytes", "max_stderr_bytes", "hosts", "ports", "read_paths", "write_paths", "node",
}

var builtins = []builtin{
	{governance.ToolRun, "run_process", append([]string{"executable", "arguments"}, launchArguments...)},
	{governance.ToolShell, "run_shell", append([]string{"command"}, launchArguments...)},
	{governance.ToolStart, "start_process", append([]string{"executable", "arguments", "command", "terminal"}, launchArguments...)},
	{governance.ToolOutput, OutputName, []string{"operation_id", "stream", "offset", "max_bytes", "pattern", "wait_ms", "until"}},
	{governance.ToolList, "list_processes", nil},
	{governance.ToolInput, "write_process_input", []string{"operation_id", "text", "close"}},
	{governance.ToolStop, "stop_process", []string{"operation_id"}},
}

func (b builtin) tool(policy *config.Policy, nodes []string, filter *mask.Filter) Tool {
	return Tool{
		Tool: plan.Builtin(b.id), Name: b.name,
		Define: func(exposed Exposed) (string, json.RawMessage) {
			return describeTool(policy, exposed, b.id), b.schema(policy, nodes, exposed, filter)
		},
		accepts: func(argument string) bool { return slices.Contains(b.arguments, argument) },
		decode: func(data json.RawMessage) (plan.Request, error) {
			a, err := decodeArguments(data)
			return a.request(b.id), err
		},
	}
}

// modelArguments has the arguments of all the built-in tools. Each tool's
// schema says which of them it accepts.
type modelArguments struct {
	Executable     string            `json:"executable"`
	Arguments      []string          `json:"arguments"`
	Command        string            `json:"command"`
	Node           string            `json:"node"`
	Stdin          string            `json:"stdin"`
	Workdir        string            `json:"workdir"`
	Environment    map[string]string `json:"environment"`
	TimeoutMS      whole             `json:"timeout_ms"`
	MaxStdoutBytes whole             `json:"max_stdout_bytes"`
	MaxStderrBytes whole             `json:"max_stderr_bytes"`
	Hosts          []string          `json:"hosts"`
	Ports          []whole           `json:"ports"`
	ReadPaths      []string          `json:"read_paths"`
	Terminal       bool              `json:"terminal"`
	WritePaths     []string          `json:"write_paths"`

	OperationID string `json:"operation_id"`
	Stream      string `json:"stream"`
	Offset      whole  `json:"offset"`
	MaxBytes    whole  `json:"max_bytes"`
	Pattern     string `json:"pattern"`
	WaitMS      whole  `json:"wait_ms"`
	Until       string `json:"until"`
	Text        string `json:"text"`
	Close       bool   `json:"close"`
}

// whole is a JSON Schema integer, which may be written 5000.0 or 5e3.
type whole float64

func (w whole) int() int { return int(max(min(w, math.MaxInt32), -1)) }

func (w whole) milliseconds() time.Duration { return time.Duration(w.int()) * time.Millisecond }

func decodeArguments(data json.RawMessage) (a modelArguments, err error) {
	err = json.Unmarshal(data, &a)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return a, fmt.Errorf("the argument %q has a JSON %s where the tool's schema allows none", wrong.Field, wrong.Value)
	}
	for _, number := range append([]whole{a.TimeoutMS, a.MaxStdoutBytes, a.MaxStderrBytes, a.Offset, a.MaxBytes, a.WaitMS}, a.Ports...) {
		if float64(number) != math.Trunc(float64(number)) {
			return a, fmt.Errorf("%v is not a whole number", number)
		}
	}
	return a, err
}

func (a modelArguments) request(tool string) plan.Request {
	switch tool {
	case governance.ToolList:
		return plan.List{}
	case governance.ToolStop:
		return plan.Stop{OperationID: a.OperationID}
	case governance.ToolInput:
		return plan.Input{OperationID: a.OperationID, Text: []byte(a.Text), Close: a.Close}
	case governance.ToolOutput:
		return plan.Read{
			OperationID: a.OperationID, Stream: a.Stream, Offset: int64(max(min(a.Offset, 1<<53), -1)),
			MaxBytes: a.MaxBytes.int(), Pattern: a.Pattern, Wait: a.WaitMS.milliseconds(), Until: a.Until,
		}
	}
	program := plan.Program{
		Tool: tool, Node: a.Node, Executable: a.Executable, Arguments: a.Arguments, Command: a.Command, Workdir: a.Workdir, Environment: a.Environment,
		Limits: plan.Limits{Timeout: a.TimeoutMS.milliseconds(), StdoutBytes: a.MaxStdoutBytes.int(), StderrBytes: a.MaxStderrBytes.int()},
		Access: governance.Access{Hosts: a.Hosts, Read: a.ReadPaths, Write: a.WritePaths}, Terminal: a.Terminal,
	}
	for _, port := range a.Ports {
		program.Access.Ports = append(program.Access.Ports, port.int())
	}
	// Models fill in "" for what they do not need, and an empty pipe is not the null device.
	if a.Stdin != "" {
		program.Stdin = []byte(a.Stdin)
	}
	return program
}

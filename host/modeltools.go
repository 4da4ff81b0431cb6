package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const outputToolName = "read_process_output"

// modelArguments has the arguments of all the built-in tools. Each tool's
// schema says which of them it accepts.
type modelArguments struct {
	Executable     string            `json:"executable"`
	Arguments      []string          `json:"arguments"`
	Command        string            `json:"command"`
	Stdin          string            `json:"stdin"`
	Workdir        string            `json:"workdir"`
	Environment    map[string]string `json:"environment"`
	TimeoutMS      whole             `json:"timeout_ms"`
	MaxStdoutBytes whole             `json:"max_stdout_bytes"`
	MaxStderrBytes whole             `json:"max_stderr_bytes"`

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
	for _, number := range []whole{a.TimeoutMS, a.MaxStdoutBytes, a.MaxStderrBytes, a.Offset, a.MaxBytes, a.WaitMS} {
		if float64(number) != math.Trunc(float64(number)) {
			return a, fmt.Errorf("%v is not a whole number", number)
		}
	}
	return a, err
}

func (a modelArguments) request() Request {
	r := Request{
		Executable: a.Executable, Arguments: a.Arguments, Command: a.Command, Workdir: a.Workdir, Environment: a.Environment,
		Limits: Limits{Timeout: a.TimeoutMS.milliseconds(), StdoutBytes: a.MaxStdoutBytes.int(), StderrBytes: a.MaxStderrBytes.int()},
	}
	// Models fill in "" for what they do not need, and an empty pipe is not the null device.
	if a.Stdin != "" {
		r.Stdin = []byte(a.Stdin)
	}
	return r
}

func (h *Host) builtinTools() []tool {
	run := func(ctx context.Context, c call, a modelArguments) Result {
		result := h.run(ctx, c, a.request())
		return h.present(result, result.Error != nil)
	}
	start := func(ctx context.Context, c call, a modelArguments) Result {
		result := h.start(ctx, c, a.request())
		return h.present(result, result.Error != nil)
	}
	output := func(ctx context.Context, c call, a modelArguments) Result {
		return h.presentHandle(h.output(ctx, c, OutputRequest{
			OperationID: a.OperationID, Stream: a.Stream, Offset: int64(max(min(a.Offset, 1<<53), -1)),
			MaxBytes: a.MaxBytes.int(), Pattern: a.Pattern, Wait: a.WaitMS.milliseconds(), Until: a.Until,
		}))
	}
	list := func(ctx context.Context, c call, _ modelArguments) Result { return h.presentJobs(h.listJobs(ctx, c)) }
	input := func(ctx context.Context, c call, a modelArguments) Result {
		return h.presentHandle(h.input(ctx, c, InputRequest{OperationID: a.OperationID, Text: []byte(a.Text), Close: a.Close}))
	}
	stop := func(ctx context.Context, c call, a modelArguments) Result {
		return h.presentHandle(h.stop(ctx, c, a.OperationID))
	}

	common := []string{"stdin", "workdir", "environment", "timeout_ms", "max_stdout_bytes", "max_stderr_bytes"}
	argv := append([]string{"executable", "arguments"}, common...)
	return []tool{
		h.builtinTool(governance.ToolRun, "run_process", run, argv...),
		h.builtinTool(governance.ToolShell, "run_shell", run, append([]string{"command"}, common...)...),
		h.builtinTool(governance.ToolStart, "start_process", start, argv...),
		h.builtinTool(governance.ToolOutput, outputToolName, output, "operation_id", "stream", "offset", "max_bytes", "pattern", "wait_ms", "until"),
		h.builtinTool(governance.ToolList, "list_processes", list),
		h.builtinTool(governance.ToolInput, "write_process_input", input, "operation_id", "text", "close"),
		h.builtinTool(governance.ToolStop, "stop_process", stop, "operation_id"),
	}
}

// builtinTool defines a tool whose first argument, if it has any, is required.
func (h *Host) builtinTool(id, name string, serve func(context.Context, call, modelArguments) Result, arguments ...string) tool {
	return tool{
		Tool: builtin(id), name: name,
		define: func() (string, json.RawMessage) {
			return describeTool(h.policy, id), h.schema(id, arguments)
		},
		accepts: func(argument string) bool { return slices.Contains(arguments, argument) },
		serve: func(ctx context.Context, c call, data json.RawMessage) Result {
			decoded, err := decodeArguments(data)
			if err != nil {
				return h.malformed(ctx, c, builtin(id), err)
			}
			return serve(ctx, c, decoded)
		},
	}
}

func (h *Host) presentHandle(result evidence.Envelope, err error) Result {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return h.present(refused.Evidence, true)
	}
	return h.present(result, false)
}

func (h *Host) presentJobs(list []evidence.Envelope, err error) Result {
	if err != nil {
		return h.presentHandle(evidence.Envelope{}, err)
	}
	var encoded [][]byte
	for _, job := range list {
		encoded = append(encoded, evidence.Marshal(job))
	}
	data := fmt.Appendf(nil, `{"processes":[%s]}`, bytes.Join(encoded, []byte(",")))
	return Result{Text: evidence.Wrap(data), JSON: data, tainted: true}
}

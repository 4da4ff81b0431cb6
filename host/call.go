package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/toolset"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// MaxArgumentBytes is the most JSON that a model's call may carry.
const MaxArgumentBytes = toolset.MaxArgumentBytes

// Call is a model's call of a tool.
type Call struct {
	// Name is a ToolInfo's Name.
	Name      string
	Arguments json.RawMessage
	// Provenance is for the embedding program to state, never the model.
	// Unstated, it is untrusted.
	Provenance governance.Provenance
	// Client, if set, names the model's runtime in the audit log, in place of Options.Client.
	Client string
	// Invalid, if set, is a fault that the caller found in how the call arrived.
	// The call is refused as invalid_request, and audited.
	Invalid error

	// Metadata, Stdout and Stderr are as in a Request. The writers get output only
	// from run_process and run_shell, and it is not cut to model_output_bytes.
	Metadata map[string]string
	Stdout   io.Writer
	Stderr   io.Writer
}

// Result is what a model gets back, sanitized and cut to model_output_bytes.
type Result struct {
	// Text is the result for a model to read, and JSON, an object, is all of it for a program.
	Text string
	JSON json.RawMessage
	// IsError says that the call was refused, timed out or failed. A program's
	// own exit code is no error.
	IsError bool
	// Evidence is set if the result is one envelope.
	Evidence *evidence.Envelope

	// trusted says that the result is the output of a tool with TrustedOutput.
	trusted bool
}

// Call serves a model's tool call.
func (s *Session) Call(ctx context.Context, call Call) Result {
	caller := plan.Caller{Model: true, Provenance: call.Provenance, Metadata: call.Metadata, Stdout: call.Stdout, Stderr: call.Stderr}
	caller.Client = call.Client
	outcome, by := s.serve(ctx, caller, func(now *snapshot) plan.Request {
		return now.tools.Decode(call.Name, call.Arguments, call.Invalid)
	})
	switch {
	case outcome.Text != nil:
		return textResult(*outcome.Text, outcome.Trusted)
	case outcome.Jobs != nil:
		return listResult(outcome.Jobs)
	}
	result := by.pipeline.Filter.Sanitizer().ForModel(outcome.Evidence)
	data := evidence.Marshal(result)
	return Result{Text: evidence.Text(result), JSON: data, IsError: outcome.Failed, Evidence: &result}
}

func textResult(text string, trusted bool) Result {
	data, _ := json.Marshal(struct {
		Output string `json:"output"`
	}{text})
	return Result{Text: text, JSON: data, trusted: trusted}
}

func listResult(jobs []evidence.Envelope) Result {
	var encoded [][]byte
	for _, job := range jobs {
		encoded = append(encoded, evidence.Marshal(job))
	}
	data := fmt.Appendf(nil, `{"processes":[%s]}`, bytes.Join(encoded, []byte(",")))
	return Result{Text: evidence.ListText(jobs), JSON: data}
}

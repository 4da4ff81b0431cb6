package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// MaxArgumentBytes is the most JSON that a model's call may carry.
const MaxArgumentBytes = 4 << 20

const (
	maxArgumentDepth = 32
	maxNameBytes     = 128
)

// Call is a model's call of a tool.
type Call struct {
	// Name is a ToolInfo's Name.
	Name      string
	Arguments json.RawMessage
	// Provenance is for the embedding program to state, never the model.
	// Unstated, it is untrusted.
	Provenance governance.Provenance
	// Invalid, if set, is a fault that the caller found in how the call arrived.
	// The call is refused as invalid_request, and audited.
	Invalid error
}

// Result is what a model gets back, sanitized and cut to model_output_bytes.
type Result struct {
	// Text and JSON, an object, are each the whole result.
	Text string
	JSON json.RawMessage
	// IsError says that the call was refused, timed out or failed. A program's
	// own exit code is no error.
	IsError bool
	// Evidence is set if the result is one envelope.
	Evidence *evidence.Envelope

	// tainted says that the result holds process evidence.
	tainted bool
}

// Call serves a model's tool call.
func (h *Host) Call(ctx context.Context, request Call) Result {
	ctx, leave := h.enter(ctx)
	defer leave()
	c := newCall("", request.Provenance)
	c.forModel = true
	index := slices.IndexFunc(h.tools, func(t tool) bool { return t.name == request.Name })
	if index < 0 {
		if c.tool = "unknown"; len(request.Name) <= maxNameBytes {
			c.tool = request.Name
		}
		p := plan{call: c, confinement: governance.Baseline}
		return h.present(h.refuse(p.refuse(&refusal{evidence.CodeToolNotExposed, "tools", "there is no tool named " + h.redactor.Quote(c.tool)})), true)
	}
	t := h.tools[index]
	c.tool = t.ID
	arguments, err := checkArguments(request.Arguments, t.accepts)
	if err = cmp.Or(request.Invalid, err); err != nil {
		return h.malformed(ctx, c, t.Tool, err)
	}
	return t.serve(ctx, c, arguments)
}

// malformed refuses a call for its arguments, unless the tool is not even exposed.
func (h *Host) malformed(ctx context.Context, c call, t governance.Tool, err error) Result {
	p, _ := h.expose(ctx, c, t)
	if p.refused == nil {
		p = p.refuse(invalid(err.Error()))
	}
	return h.present(h.refuse(p), true)
}

// present makes a model's result of an envelope.
func (h *Host) present(result evidence.Envelope, isError bool) Result {
	result = h.sanitizer.ForModel(result)
	data := evidence.Marshal(result)
	return Result{Text: evidence.Wrap(data), JSON: data, IsError: isError, Evidence: &result, tainted: true}
}

// checkArguments refuses what encoding/json would quietly accept or repair:
// repeated keys, keys in another letter case, and invalid UTF-8.
func checkArguments(data []byte, accepts func(string) bool) (json.RawMessage, error) {
	if len(data) > MaxArgumentBytes {
		return nil, fmt.Errorf("the arguments are over %d bytes of JSON", MaxArgumentBytes)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 || string(data) == "null" {
		return json.RawMessage("{}"), nil
	}
	if !utf8.Valid(data) {
		return nil, errors.New("the arguments are not UTF-8 text")
	}
	if data[0] != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := checkValue(decoder, 0, accepts); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, fmt.Errorf("the arguments are not acceptable: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more text after the arguments")
	}
	return data, nil
}

func checkValue(decoder *json.Decoder, depth int, accepts func(string) bool) error {
	token, err := decoder.Token()
	opening, nested := token.(json.Delim)
	if err != nil || !nested {
		return err
	}
	if depth == maxArgumentDepth {
		return fmt.Errorf("they are nested more than %d deep", maxArgumentDepth)
	}
	seen := map[string]bool{}
	for decoder.More() {
		if opening == '{' {
			if token, err = decoder.Token(); err != nil {
				return err
			}
			key, _ := token.(string)
			if depth == 0 && !accepts(key) {
				return fmt.Errorf("there is no argument %q", key)
			} else if seen[key] {
				return fmt.Errorf("%q is given twice", key)
			}
			seen[key] = true
		}
		if err := checkValue(decoder, depth+1, accepts); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// An evaluator turns a policy's expressions into values.
type evaluator struct {
	source  *source
	folder  string
	context hcl.EvalContext
	// readEnv says that the current expression has read a variable with env().
	readEnv bool
	// spellings pairs text as cty normalized it with the text as it was.
	spellings []string
}

func newEvaluator(s *source, folder string) *evaluator {
	e := &evaluator{source: s, folder: folder}
	e.context.Variables = map[string]cty.Value{"config_dir": e.outside(folder)}
	if home, err := os.UserHomeDir(); err == nil {
		e.context.Variables["home"] = e.outside(home)
	}
	e.context.Functions = e.functions()
	return e
}

func (e *evaluator) defineHostPath(root string) {
	if _, defined := e.context.Variables["host_path"]; defined {
		return
	}
	if !filepath.IsAbs(root) {
		root = e.folder + string(filepath.Separator) + root
	}
	folders := cty.ListValEmpty(cty.String)
	var values []cty.Value
	for _, folder := range HostPath(root) {
		values = append(values, e.outside(folder))
	}
	if len(values) > 0 {
		folders = cty.ListVal(values)
	}
	e.context.Variables["host_path"] = folders
}

// outside brings text into an expression. cty composes accents (NFC), which
// would turn the name of a folder into that of another, or of none.
func (e *evaluator) outside(text string) cty.Value {
	v := cty.StringVal(text)
	if v.AsString() != text && !slices.Contains(e.spellings, text) {
		e.spellings = append(e.spellings, v.AsString(), text)
	}
	return v
}

// asWritten undoes what cty did to text from outside.
func (e *evaluator) asWritten(text string) string {
	if len(e.spellings) == 0 {
		return text
	}
	return strings.NewReplacer(e.spellings...).Replace(text)
}

// prepare returns expression in native syntax.
func (e *evaluator) prepare(expression hcl.Expression) (hclsyntax.Expression, hcl.Diagnostics) {
	if native, ok := expression.(hclsyntax.Expression); ok {
		return native, nil
	}
	return e.fromJSON(expression)
}

// fromJSON translates a JSON value, whose strings are templates. HCL would
// parse and evaluate those out of reach of our limits.
func (e *evaluator) fromJSON(expression hcl.Expression) (hclsyntax.Expression, hcl.Diagnostics) {
	var all hcl.Diagnostics
	translate := func(child hcl.Expression) hclsyntax.Expression {
		native, diagnostics := e.fromJSON(child)
		all = append(all, diagnostics...)
		return native
	}
	place := expression.Range()
	if elements, notList := hcl.ExprList(expression); notList == nil {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: place}
		for _, element := range elements {
			tuple.Exprs = append(tuple.Exprs, translate(element))
		}
		return tuple, all
	}
	if pairs, notMap := hcl.ExprMap(expression); notMap == nil {
		object := &hclsyntax.ObjectConsExpr{SrcRange: place}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: translate(pair.Key), ValueExpr: translate(pair.Value)})
		}
		return object, all
	}
	literal, diagnostics := expression.Value(nil)
	if literal.Type() != cty.String || !strings.Contains(literal.AsString(), "{") {
		return &hclsyntax.LiteralValueExpr{Val: literal, SrcRange: place}, diagnostics
	}
	start := place.Start
	start.Byte++
	return hclsyntax.ParseTemplate([]byte(literal.AsString()), place.Filename, start)
}

func (e *evaluator) evaluate(expression hclsyntax.Expression) (cty.Value, hcl.Diagnostics) {
	e.readEnv = false
	result, diagnostics := expression.Value(&e.context)
	for _, d := range diagnostics {
		if d.Summary == "Unknown variable" {
			d.Detail += " Text needs double quotes. The variables are config_dir, home (if the user has one) and host_path (anywhere but in root)."
		} else if e.readEnv && d.Summary != "Call to unknown function" && !strings.Contains(d.Detail, `"env" failed`) {
			d.Detail = "The details are left out, as they could show a value from env(). Try the expression with a literal in its place."
		}
	}
	if e.readEnv && !diagnostics.HasErrors() {
		for _, part := range cty.DeepValues(result) {
			if part.Type() == cty.String && !part.IsNull() {
				e.keepPrivate(e.asWritten(part.AsString()))
			}
		}
	}
	return result, diagnostics
}

func (e *evaluator) keepPrivate(text string) {
	// Longer text goes first, so that a part of it does not break it up.
	at, known := slices.BinarySearchFunc(e.source.private, text, func(a, b string) int {
		return cmp.Or(len(b)-len(a), strings.Compare(a, b))
	})
	if !known && text != "" {
		e.source.private = slices.Insert(e.source.private, at, text)
	}
}

func (e *evaluator) env() function.Function {
	return function.New(&function.Spec{
		Params:   []function.Parameter{{Name: "name", Type: cty.String}},
		VarParam: &function.Parameter{Name: "default", Type: cty.String, AllowNull: true},
		Type:     function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			text, set := os.LookupEnv(args[0].AsString())
			switch {
			case len(args) > 2:
				return cty.NilVal, fmt.Errorf("it takes a name and at most one default")
			case set:
				e.readEnv = true
				e.keepPrivate(text)
				return e.outside(text), nil
			case len(args) == 2:
				return args[1], nil
			}
			return cty.NilVal, fmt.Errorf(`the variable is not set. Set it, or give a default: env("NAME", "default")`)
		},
	})
}

func (e *evaluator) functions() map[string]function.Function {
	return map[string]function.Function{"env": e.env(), "concat": stdlib.ConcatFunc, "join": stdlib.JoinFunc, "split": stdlib.SplitFunc}
}

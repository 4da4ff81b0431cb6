package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// An evaluator turns a policy's expressions into values.
type evaluator struct {
	source *source
	// folder is the policy's own, and root is as it is written.
	folder, root string
	hostPath     cty.Value
	context      hcl.EvalContext
	budget       budget
	// readEnv says that the current expression has read a variable with env().
	readEnv   bool
	spellings spellings
}

func newEvaluator(s *source, folder string) *evaluator {
	e := &evaluator{source: s, folder: folder, spellings: spellings{}}
	e.context.Variables = map[string]cty.Value{}
	if home, err := os.UserHomeDir(); err == nil {
		e.context.Variables["home"] = e.spellings.value(home)
	}
	e.context.Functions = e.functions()
	return e
}

// offerHostPath says whether the next expression has host_path, which depends on the root.
func (e *evaluator) offerHostPath(offer bool) {
	if !offer {
		delete(e.context.Variables, "host_path")
		return
	}
	if e.hostPath.IsNull() {
		e.hostPath = e.readHostPath()
	}
	e.context.Variables["host_path"] = e.hostPath
}

func (e *evaluator) readHostPath() cty.Value {
	root := e.root
	if !filepath.IsAbs(root) {
		root = e.folder + string(filepath.Separator) + root
	}
	var values []cty.Value
	for _, folder := range HostPath(root) {
		values = append(values, e.spellings.value(folder))
	}
	if len(values) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	return cty.ListVal(values)
}

// prepare returns expression in native syntax, with its parts metered.
func (e *evaluator) prepare(expression hcl.Expression) (hclsyntax.Expression, hcl.Diagnostics) {
	native, ok := expression.(hclsyntax.Expression)
	if !ok {
		var diagnostics hcl.Diagnostics
		if native, diagnostics = fromJSON(expression); diagnostics.HasErrors() {
			return nil, diagnostics
		}
	}
	return native, e.budget.meter(native)
}

// fromJSON translates a JSON value, whose strings are templates. HCL would
// parse and evaluate those out of reach of our limits.
func fromJSON(expression hcl.Expression) (hclsyntax.Expression, hcl.Diagnostics) {
	var all hcl.Diagnostics
	translate := func(child hcl.Expression) hclsyntax.Expression {
		native, diagnostics := fromJSON(child)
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
	text, start := []byte(literal.AsString()), place.Start
	start.Byte++
	if diagnostics := checkTokens(hclsyntax.LexTemplate(text, place.Filename, start)); diagnostics != nil {
		return nil, diagnostics
	}
	return hclsyntax.ParseTemplate(text, place.Filename, start)
}

// evaluate gives the value of a prepared expression, or of a part of one.
func (e *evaluator) evaluate(expression hclsyntax.Expression) (cty.Value, hcl.Diagnostics) {
	e.readEnv = false
	result, diagnostics := metered{expression, &e.budget, kept}.Value(&e.context)
	if e.budget.exhausted() {
		return result, overBudget(expression.Range())
	}
	for _, d := range diagnostics {
		d.Detail = e.detail(d)
	}
	if !diagnostics.HasErrors() && !result.IsWhollyKnown() {
		return result, failure(expression.Range(), "Expression has no value", "A function or operator was probably given null. Give it a value.")
	}
	if e.readEnv && !diagnostics.HasErrors() {
		e.keepPrivate(result)
	}
	return result, diagnostics
}

func (e *evaluator) detail(d *hcl.Diagnostic) string {
	call, inCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d)
	switch {
	case d.Summary == "Unknown variable":
		return d.Detail + " Text needs double quotes, and an environment variable env(\"NAME\"). The variables are " +
			"config_dir, home (if the user has one) and host_path (anywhere but in root and include)."
	case inCall && errors.As(call.FunctionCallError(), new(function.PanicError)):
		return "The function " + call.CalledFunctionName() + " cannot take these arguments. Check their kinds, and that none is null."
	case !e.readEnv, d.Summary == "Call to unknown function", inCall && call.CalledFunctionName() == "env":
		return d.Detail
	}
	return "The details are left out, as they could show a value from env(). To see them, put a literal in its place."
}

// keepPrivate notes every string and key in v, and each of their words.
func (e *evaluator) keepPrivate(v cty.Value) {
	for path, part := range cty.DeepValues(v) {
		text := ""
		if part.Type() == cty.String && !part.IsNull() {
			text = e.spellings.restore(part.AsString())
		}
		for _, private := range append(strings.Fields(text), text, afterFirstWord(text), filepath.Clean(text), lastName(path)) {
			e.source.private[private] = true
		}
	}
}

// afterFirstWord is what a message offers in place of a subcommand such as "git push".
func afterFirstWord(text string) string {
	_, rest, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
	return rest
}

func lastName(path cty.Path) string {
	if len(path) == 0 {
		return ""
	}
	switch step := path[len(path)-1].(type) {
	case cty.GetAttrStep:
		return step.Name
	case cty.IndexStep:
		if step.Key.Type() == cty.String {
			return step.Key.AsString()
		}
	}
	return ""
}

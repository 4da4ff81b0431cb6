package config

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// A few nested loops can describe terabytes, so evaluation pays for each value
// that it makes from one budget per file. The unit is about a byte of memory.
const (
	evaluationBudget = 32 * mib
	valueCost        = 64
	// cty compares the types of nested collections in exponential time.
	maxValueDepth = 4
)

type budget struct{ spent int64 }

func (b *budget) exhausted() bool { return b.spent > evaluationBudget }

// spend charges the product of factors, and reports whether it was covered.
func (b *budget) spend(factors ...int) bool {
	cost := int64(1)
	for _, factor := range factors {
		cost = min(cost*int64(factor), evaluationBudget+1)
	}
	b.spent += cost
	return !b.exhausted()
}

func overBudget(place hcl.Range) hcl.Diagnostics {
	return failure(place, "Expression too costly",
		"All of a policy's expressions together may produce about 32 MiB, in lists nested at most 4 deep. Simplify the loops and function calls, or write the values out.")
}

// measure returns how many values v holds, itself included, and the bytes of
// its strings. It charges for them, and stops once the budget is gone.
func (b *budget) measure(v cty.Value, depth int) (values, bytes int) {
	values = 1
	switch {
	case depth > maxValueDepth:
		b.spend(evaluationBudget + 1)
	case !b.spend(valueCost) || v.IsNull() || !v.IsKnown():
	case v.Type() == cty.String:
		bytes = len(v.AsString())
		b.spend(bytes)
	case v.CanIterateElements():
		named := v.Type().IsObjectType() || v.Type().IsMapType()
		for it := v.ElementIterator(); !b.exhausted() && it.Next(); {
			name, element := it.Element()
			n, size := b.measure(element, depth+1)
			if named {
				size += len(name.AsString())
				b.spend(len(name.AsString()))
			}
			values, bytes = values+n, bytes+size
		}
	}
	return values, bytes
}

// A use says what an expression's parent will do with its value.
type use int

const (
	kept use = iota
	// unified values are compared element by element, each with each.
	unified
	// counted values become numbers, even if they are strings.
	counted
)

// metered is an expression that pays for its value.
type metered struct {
	hclsyntax.Expression
	budget *budget
	use    use
}

func (m metered) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	place := m.Range()
	if m.budget.exhausted() {
		return cty.DynamicVal, overBudget(place)
	}
	v, diagnostics := m.Expression.Value(context)
	values, _ := m.budget.measure(v, 0)
	m.budget.spend(place.End.Byte - place.Start.Byte + len(diagnostics)*kib)
	if m.use == unified {
		m.budget.spend(8, values, values)
	}
	switch {
	case m.budget.exhausted():
		return cty.DynamicVal, overBudget(place)
	case (m.use == counted || v.Type() == cty.Number) && unwieldy(v):
		return cty.DynamicVal, badNumber(place)
	}
	return v, diagnostics
}

// unwieldy reports whether v is, or spells, a number that is out of range.
func unwieldy(v cty.Value) bool {
	switch {
	case v.IsNull() || !v.IsKnown():
		return false
	case v.Type() == cty.Number:
		n, _ := v.AsBigFloat().Float64()
		return extreme(n) || n == 0 && v.AsBigFloat().Sign() != 0
	}
	return v.Type() == cty.String && outOfRange(v.AsString())
}

// meter makes every part of expression pay from the budget.
func (b *budget) meter(expression hclsyntax.Expression) hcl.Diagnostics {
	return hclsyntax.Walk(expression, b)
}

func (b *budget) Enter(hclsyntax.Node) hcl.Diagnostics { return nil }

// Exit wraps a node's children, once the walk has been through them.
func (b *budget) Exit(node hclsyntax.Node) hcl.Diagnostics {
	switch n := node.(type) {
	case *hclsyntax.TupleConsExpr:
		b.wrapAll(kept, n.Exprs)
	case *hclsyntax.TemplateExpr:
		b.wrapAll(kept, n.Parts)
	case *hclsyntax.ObjectConsExpr:
		for i := range n.Items {
			b.wrap(kept, &n.Items[i].KeyExpr, &n.Items[i].ValueExpr)
		}
	case *hclsyntax.ForExpr:
		b.wrap(kept, &n.CollExpr, &n.KeyExpr, &n.ValExpr, &n.CondExpr)
	case *hclsyntax.SplatExpr:
		b.wrap(kept, &n.Source, &n.Each)
	case *hclsyntax.FunctionCallExpr:
		b.wrapAll(unified, n.Args)
	case *hclsyntax.ConditionalExpr:
		b.wrap(unified, &n.Condition, &n.TrueResult, &n.FalseResult)
	case *hclsyntax.UnaryOpExpr:
		b.wrap(counted, &n.Val)
	case *hclsyntax.BinaryOpExpr:
		if n.Op == hclsyntax.OpEqual || n.Op == hclsyntax.OpNotEqual {
			b.wrap(kept, &n.LHS, &n.RHS)
		} else {
			b.wrap(counted, &n.LHS, &n.RHS)
		}
	case *hclsyntax.IndexExpr:
		b.wrap(kept, &n.Collection)
		b.wrap(counted, &n.Key)
	case *hclsyntax.RelativeTraversalExpr:
		b.wrap(kept, &n.Source)
		return checkIndexes(n.Traversal)
	case *hclsyntax.ScopeTraversalExpr:
		return checkIndexes(n.Traversal)
	}
	return nil
}

func (b *budget) wrap(u use, children ...*hclsyntax.Expression) {
	for _, child := range children {
		if *child != nil {
			*child = metered{*child, b, u}
		}
	}
}

func (b *budget) wrapAll(u use, children []hclsyntax.Expression) {
	for i := range children {
		b.wrap(u, &children[i])
	}
}

func checkIndexes(traversal hcl.Traversal) hcl.Diagnostics {
	for _, step := range traversal {
		if index, ok := step.(hcl.TraverseIndex); ok && unwieldy(index.Key) {
			return badNumber(index.SrcRange)
		}
	}
	return nil
}

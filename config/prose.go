package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// envStandIn takes the place of a value from env() in what people and models read.
const envStandIn = "(a value from env)"

// prose reads text that is told to others, and so holds no value from env().
func prose(field *string) reader {
	return func(v value) {
		text, ok := v.text()
		switch {
		case !ok:
			v.refuse("Write one string, in double quotes.")
		case v.decoder.readEnv:
			*field = v.publicText(v.expression)
		default:
			*field = text
		}
	}
}

// publicText evaluates a part of v again, with a stand-in for whatever was made
// from env(). A condition may still depend on it.
func (v value) publicText(expression hclsyntax.Expression) string {
	switch e := expression.(type) {
	case metered:
		return v.publicText(e.Expression)
	case *hclsyntax.ParenthesesExpr:
		return v.publicText(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return v.publicText(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range e.Parts {
			text.WriteString(v.publicText(part))
		}
		return text.String()
	case *hclsyntax.ConditionalExpr:
		if v.textOf(e.Condition) == "true" {
			return v.publicText(e.TrueResult)
		}
		return v.publicText(e.FalseResult)
	}
	text := v.textOf(expression)
	if v.decoder.readEnv {
		return envStandIn
	}
	return text
}

// textOf evaluates a part of v. The whole has shown that it has no error.
func (v value) textOf(part hclsyntax.Expression) string {
	v.Value, _ = v.decoder.evaluate(part)
	text, _ := v.text()
	return text
}

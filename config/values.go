package config

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/toolhost/toolhost/governance"
)

// A value is an evaluated setting, or one element of it.
type value struct {
	cty.Value
	decoder *decoder
	key     key
	name    string
	// expression is the nearest one in the source that holds the value.
	expression hclsyntax.Expression
}

// A reader stores a value in its field of the policy, or reports why not.
type reader func(value)

func (v value) refuse(format string, args ...any) {
	v.decoder.fail(v.expression.Range(), "Invalid value for "+v.name, fmt.Sprintf(format, args...))
}

// text returns a string, number or bool as text.
func (v value) text() (string, bool) {
	converted, err := convert.Convert(v.Value, cty.String)
	if err != nil || converted.IsNull() || !converted.IsKnown() {
		return "", false
	}
	return v.decoder.spellings.restore(converted.AsString()), true
}

// word refuses an empty string, which in a Policy would mean "left out".
func word[T ~string](field *T) reader {
	return func(v value) {
		switch text, ok := v.text(); {
		case !ok:
			v.refuse("Write one string, in double quotes.")
		case text == "":
			v.refuse("The value is empty. Give one, or leave %s out.", v.name)
		default:
			*field = T(text)
		}
	}
}

// operands is word, with an answer for those who list paths.
func operands(field *governance.Operands) reader {
	return func(v value) {
		if v.CanIterateElements() {
			v.refuse(`Write one kind, such as "paths" for any under the root. Patterns go in operand_patterns; ` +
				"to keep programs from certain files, list those in sandbox.hide or sandbox.protect.")
			return
		}
		word(field)(v)
	}
}

func toggle(field *bool, off, on string) reader {
	return func(v value) {
		text, _ := v.text()
		if choices := []string{off, on}; text != off && text != on {
			v.refuse("Write %s.%s", either(choices), suggest(text, choices))
		}
		*field = text == on
	}
}

func boolean(field *bool) reader {
	return func(v value) {
		text, _ := v.text()
		if text != "true" && text != "false" {
			v.refuse("Write true or false.")
		}
		*field = text == "true"
	}
}

func (v value) integer() (int, bool) {
	if v.Type() == cty.Number {
		n, accuracy := v.AsBigFloat().Int64()
		return int(n), accuracy == big.Exact && int64(int32(n)) == n
	}
	text, _ := v.text()
	n, err := strconv.ParseInt(text, 10, 32)
	return int(n), err == nil
}

func count(field *int) reader {
	return func(v value) {
		if n, ok := v.integer(); ok {
			*field = n
		} else {
			v.refuse("Write a whole number, such as 16, of at most %d.", math.MaxInt32)
		}
	}
}

func optionalCount(field **int) reader {
	return func(v value) {
		*field = new(int)
		count(*field)(v)
	}
}

func size[T int | int64](field *T) reader {
	return func(v value) {
		text, _ := v.text()
		digits, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
		n, err := humanize.ParseBytes(digits)
		switch {
		case strings.Contains(text, ","):
			v.refuse(`A comma could mark thousands or decimals. Write "1500 KB" or "1.5 MB".`)
		case err != nil || v.Type() == cty.Number && !v.AsBigFloat().IsInt():
			v.refuse(`Write a whole number of bytes, or a size such as "64KiB" or "1 MB".`)
		case n > min(1<<50, math.MaxInt):
			v.refuse("Write a size of at most %s.", humanize.IBytes(min(1<<50, math.MaxInt)))
		case negative:
			*field = -T(n)
		default:
			*field = T(n)
		}
	}
}

func duration(field *time.Duration) reader {
	return func(v value) {
		text, _ := v.text()
		if parsed, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil {
			*field = parsed
		} else {
			v.refuse(`Write a duration with its unit (ms, s, m or h), such as "30s" or "1h30m".`)
		}
	}
}

// ceiling refuses a written zero, which in a Policy would mean "left out".
func ceiling[T ~int | ~int64](read func(*T) reader, field *T) reader {
	return func(v value) {
		*field = 1
		if read(field)(v); *field == 0 {
			v.refuse("A ceiling must be more than zero. Leave %s out to get the backend's default.", v.name)
		}
	}
}

func list(field *[]string) reader {
	return func(v value) {
		if kind := v.Type(); !kind.IsTupleType() && !kind.IsListType() && !kind.IsSetType() {
			v.refuse(`Write a list in square brackets, such as ["a", "b"].`)
			return
		}
		literal, _ := v.expression.(*hclsyntax.TupleConsExpr)
		others := map[string]bool{} // from other files
		for _, text := range *field {
			others[text] = true
		}
		for i, element := range v.AsValueSlice() {
			item := v
			item.Value = element
			if literal != nil {
				item.expression = literal.Exprs[i]
			}
			text, ok := item.text()
			if !ok {
				item.refuse(`Each element must be a string. To join lists, write concat(host_path, ["/opt/bin"]).`)
				continue
			}
			// A pattern that is repeated after an exception does mean something.
			if others[text] && !strings.HasPrefix(string(v.key), "sandbox.") {
				continue
			}
			v.decoder.source.places[v.key.at(len(*field))] = item.expression.Range()
			*field = append(*field, text)
		}
	}
}

// listOrNone is list, for a setting in which an empty list differs from none.
func listOrNone(field *[]string) reader {
	return func(v value) {
		*field = []string{}
		list(field)(v)
	}
}

func table(field *map[string]string) reader {
	return func(v value) {
		if kind := v.Type(); !kind.IsObjectType() && !kind.IsMapType() {
			v.refuse(`Write names and values in braces, such as { NAME = "value" }.`)
			return
		}
		v.placeKeys()
		if *field == nil {
			*field = map[string]string{}
		}
		for label, element := range v.Elements() {
			item, name := v, label.AsString()
			item.Value = element
			item.key = v.key.named(name)
			text, ok := item.text()
			switch {
			case element.IsNull():
			case !ok:
				v.refuse("The value of %q must be a string.", name)
			case v.decoder.takes(item):
				(*field)[name] = text
			}
		}
	}
}

// placeKeys notes where each key of a written-out table stands, and refuses
// one that is given twice: HCL would keep the last without a word.
func (v value) placeKeys() {
	literal, ok := v.expression.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return
	}
	seen := map[string]bool{}
	for _, pair := range literal.Items {
		item := v
		var diagnostics hcl.Diagnostics
		if item.Value, diagnostics = v.decoder.evaluate(pair.KeyExpr); diagnostics.HasErrors() {
			v.decoder.problems = append(v.decoder.problems, fromHCL(diagnostics)...)
			return
		}
		name, _ := item.text()
		if seen[name] {
			v.decoder.fail(pair.KeyExpr.Range(), "Duplicate key in "+v.name, fmt.Sprintf("%q is given twice. Keep one.", name))
		}
		seen[name] = true
		v.decoder.place(v.key.named(name), pair.KeyExpr.Range())
	}
}

// listTable reads names in braces, each with a list of strings.
func listTable(field *map[string][]string) reader {
	return func(v value) {
		if kind := v.Type(); !kind.IsObjectType() && !kind.IsMapType() {
			v.refuse(`Write options and lists of their values in braces, such as { "--context" = ["dev"] }.`)
			return
		}
		v.placeKeys()
		*field = map[string][]string{}
		for label, element := range v.Elements() {
			item, items := v, []string{}
			item.Value, item.key = element, v.key.named(label.AsString())
			if !element.IsNull() {
				list(&items)(item)
				(*field)[label.AsString()] = items
			}
		}
	}
}

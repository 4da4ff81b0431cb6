package packs

// Every call loads its policy's packs, and HCL's parser would take milliseconds over them.
// They keep to blocks and literal values, which this file reads several times as fast. A test
// holds it to the parser's result.

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Body returns the syntax of a pack's text. Each attribute is one literal value, and each
// place has its file and bytes, but no line.
func Body(text, filename string) (*hclsyntax.Body, error) {
	r := &reader{text: text, filename: filename}
	r.advance()
	body := r.body()
	r.expect("")
	return body, r.err
}

// A reader stands at one token. At the end, and after an error, that is empty.
type reader struct {
	text, filename string
	token          string
	// start is where the token starts, and lastEnd where the one before it ended.
	start, lastEnd int
	err            error
}

func (r *reader) fail() {
	if r.err == nil {
		r.err = fmt.Errorf("line %d has more than blocks and literal values", strings.Count(r.text[:r.start], "\n")+1)
	}
	r.start, r.token = len(r.text), ""
}

// advance moves to the next token, and returns the one that it leaves.
func (r *reader) advance() string {
	left := r.token
	r.lastEnd = r.start + len(left)
	rest := strings.TrimLeft(r.text[r.lastEnd:], " \n")
	for strings.HasPrefix(rest, "#") {
		_, rest, _ = strings.Cut(rest, "\n")
		rest = strings.TrimLeft(rest, " \n")
	}
	r.start = len(r.text) - len(rest)
	r.token, _ = strconv.QuotedPrefix(rest)
	if r.token == "" && rest != "" {
		end := strings.IndexFunc(rest, endsName)
		r.token = rest[:max(end, 1)]
	}
	return left
}

func endsName(c rune) bool {
	return c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9')
}

func (r *reader) expect(token string) {
	if r.token != token {
		r.fail()
	}
	r.advance()
}

// before reports whether more comes before a closing token.
func (r *reader) before(closer string) bool { return r.token != closer && r.token != "" }

// since returns the place from start up to the end of the last token that was read.
func (r *reader) since(start int) hcl.Range {
	return hcl.Range{Filename: r.filename, Start: hcl.Pos{Byte: start}, End: hcl.Pos{Byte: r.lastEnd}}
}

func (r *reader) body() *hclsyntax.Body {
	body := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}
	for r.before("}") {
		start := r.start
		name := r.advance()
		if r.token != "=" {
			body.Blocks = append(body.Blocks, r.block(name, start))
			continue
		}
		r.advance()
		valueStart := r.start
		value := r.value()
		literal := &hclsyntax.LiteralValueExpr{Val: value, SrcRange: r.since(valueStart)}
		body.Attributes[name] = &hclsyntax.Attribute{Name: name, Expr: literal, SrcRange: r.since(start)}
	}
	return body
}

func (r *reader) block(kind string, start int) *hclsyntax.Block {
	block := &hclsyntax.Block{Type: kind, TypeRange: r.since(start)}
	for r.before("{") {
		labelStart := r.start
		block.Labels = append(block.Labels, r.quoted())
		block.LabelRanges = append(block.LabelRanges, r.since(labelStart))
	}
	r.expect("{")
	block.Body = r.body()
	r.expect("}")
	return block
}

func (r *reader) quoted() string {
	text, err := strconv.Unquote(r.token)
	if err != nil || strings.Contains(text, "${") || strings.Contains(text, "%{") {
		r.fail()
	}
	r.advance()
	return text
}

func (r *reader) value() cty.Value {
	switch {
	case strings.HasPrefix(r.token, `"`):
		return cty.StringVal(r.quoted())
	case r.token == "[":
		return r.list()
	case r.token == "{":
		return r.table()
	case r.token == "true", r.token == "false":
		return cty.BoolVal(r.advance() == "true")
	}
	number, err := strconv.ParseInt(r.token, 10, 64)
	if err != nil {
		r.fail()
	}
	r.advance()
	return cty.NumberIntVal(number)
}

func (r *reader) list() cty.Value {
	var items []cty.Value
	r.expect("[")
	for r.before("]") {
		items = append(items, r.value())
		r.skipComma()
	}
	r.expect("]")
	return cty.TupleVal(items)
}

func (r *reader) table() cty.Value {
	items := map[string]cty.Value{}
	r.expect("{")
	for r.before("}") {
		name := r.token
		if strings.HasPrefix(name, `"`) {
			name = r.quoted()
		} else {
			r.advance()
		}
		r.expect("=")
		items[name] = r.value()
		r.skipComma()
	}
	r.expect("}")
	return cty.ObjectVal(items)
}

func (r *reader) skipComma() {
	if r.token == "," {
		r.advance()
	}
}

package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A decoder fills a Policy from a parsed file. It checks form alone, and
// leaves meaning to the validator.
type decoder struct {
	*evaluator
	policy   *Policy
	source   *source
	top      schema
	problems []problem
}

func decode(body hcl.Body, p *Policy) []problem {
	p.source.places, p.source.unread, p.source.private = map[key]hcl.Range{}, map[key]bool{}, map[string]bool{}
	d := &decoder{evaluator: newEvaluator(p.source, p.folder()), policy: p, source: p.source}
	d.top = d.policySchema()
	d.body("", "the top level", body, d.top)
	return d.problems
}

func (d *decoder) fail(place hcl.Range, summary, detail string) {
	d.problems = append(d.problems, problem{place: &place, summary: summary, detail: detail})
}

func (d *decoder) block(k key, block *hcl.Block, s schema) {
	if first, repeated := d.source.places[k]; repeated {
		d.fail(block.DefRange, "Duplicate "+block.Type+" block",
			fmt.Sprintf("The same block already stands on line %d. Merge the two.", first.Start.Line))
	}
	d.source.places[k] = block.DefRange
	if len(block.Labels) > 0 {
		d.source.places[k] = block.LabelRanges[0]
	}
	d.body(k, "the "+block.Type+" block", block.Body, s)
}

func (d *decoder) body(k key, title string, body hcl.Body, s schema) {
	content, diagnostics := body.Content(s.forHCL())
	for _, p := range fromHCL(diagnostics) {
		d.problems = append(d.problems, d.explain(p, title, s))
	}
	// host_path depends on the root, so root and its block are read first.
	attributes := slices.SortedFunc(maps.Values(content.Attributes), func(a, b *hcl.Attribute) int {
		return rank(a.Name == "root", a.Range) - rank(b.Name == "root", b.Range)
	})
	slices.SortStableFunc(content.Blocks, func(a, b *hcl.Block) int {
		return rank(a.Type == "process", a.DefRange) - rank(b.Type == "process", b.DefRange)
	})
	for _, block := range content.Blocks {
		if read := s.labelled[block.Type]; read != nil {
			read(block)
		} else {
			d.block(k.dot(block.Type), block, schema{settings: s.blocks[block.Type]})
		}
	}
	for _, attribute := range attributes {
		d.setting(k.dot(attribute.Name), attribute, s.settings[attribute.Name])
	}
}

func rank(first bool, place hcl.Range) int {
	if first {
		return -1
	}
	return place.Start.Byte
}

func (s schema) forHCL() *hcl.BodySchema {
	var out hcl.BodySchema
	for name := range s.settings {
		out.Attributes = append(out.Attributes, hcl.AttributeSchema{Name: name})
	}
	for name := range s.blocks {
		out.Blocks = append(out.Blocks, hcl.BlockHeaderSchema{Type: name})
	}
	for name := range s.labelled {
		out.Blocks = append(out.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: []string{"name"}})
	}
	return &out
}

func (s schema) names() []string {
	names := slices.Collect(maps.Keys(s.settings))
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(s.blocks)), maps.Keys(s.labelled))
	slices.Sort(names)
	return names
}

// explain adds the way out to HCL's complaint about a name it does not expect.
func (d *decoder) explain(p problem, title string, s schema) problem {
	unexpected := []string{"Unsupported argument", "Unsupported block type", "Extraneous JSON object property"}
	if !slices.Contains(unexpected, p.summary) || len(d.problems) > maxShown {
		return p
	}
	name, names := strings.Trim(string(p.place.SliceBytes(d.source.text)), `"`), s.names()
	if slices.Contains(names, name) {
		return p // HCL says how to turn a block into a setting, and back.
	}
	var homes []string
	for block, settings := range d.top.blocks {
		if settings[name] != nil {
			homes = append(homes, block)
		}
	}
	slices.Sort(homes)
	hint := suggest(name, names)
	switch {
	case len(homes) > 0:
		hint += " It belongs in the " + strings.Join(homes, " or ") + " block."
	case slices.Contains(d.top.names(), name):
		hint += " It belongs at the top level."
	case name == "access":
		hint += " It belongs in an executable or rule block."
	case name == "rule":
		hint += " It belongs in an executable block."
	}
	p.detail = fmt.Sprintf("%q is not known in %s.%s Known here: %s.", clip(name, 80), title, hint, strings.Join(names, ", "))
	return p
}

func (d *decoder) setting(k key, attribute *hcl.Attribute, read reader) {
	d.source.places[k] = attribute.Expr.Range()
	if d.budget.exhausted() {
		d.source.unread[k] = true
		return
	}
	before := len(d.problems)
	if k != "process.root" {
		d.defineHostPath(d.policy.Process.Root)
	}
	expression, diagnostics := d.prepare(attribute.Expr)
	d.problems = append(d.problems, fromHCL(diagnostics)...)
	if !diagnostics.HasErrors() {
		d.read(k, attribute.Name, expression, read)
	}
	if len(d.problems) > before {
		d.source.unread[k] = true
	}
}

func (d *decoder) read(k key, name string, expression hclsyntax.Expression, read reader) {
	result, diagnostics := d.evaluate(expression)
	d.problems = append(d.problems, fromHCL(diagnostics)...)
	// As elsewhere in HCL, null is the same as leaving the setting out.
	if !diagnostics.HasErrors() && !result.IsNull() {
		read(value{Value: result, decoder: d, key: k, name: name, expression: expression})
	}
}

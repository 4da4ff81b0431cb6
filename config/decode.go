package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/toolhost/toolhost/governance"
)

// A file's settings in one of these blocks hold only under that required confinement.
const (
	hardenedSection = string(governance.Hardened)
	baselineSection = string(governance.Baseline)
)

// A decoder fills a Policy from parsed files. It checks form alone, and leaves
// meaning to the validator. See merge.go for how the files add up.
type decoder struct {
	*evaluator
	policy   *Policy
	source   *source
	top      schema
	problems []problem

	// hardened says that the policy requires that. unconfined says that it has a
	// sandbox, and that the user has chosen to do without.
	hardened, unconfined bool
	// file and section are being read. blocks has the blocks seen there.
	file    *file
	section string
	blocks  map[key]hcl.Range
	// writers has who gave each single value.
	writers map[key]writer
	// thinned has the labels of the entries that have lost a rule.
	thinned map[string]bool
}

// decode fills p from the text of its file. whole is false if some file could not be read.
func decode(text []byte, name string, p *Policy) (problems []problem, whole bool) {
	s := p.source
	s.places, s.unread, s.private = map[key]hcl.Range{}, map[key]bool{}, map[string]bool{}
	d := &decoder{evaluator: newEvaluator(s, p.folder()), policy: p, source: s, writers: map[key]writer{}, thinned: map[string]bool{}}
	d.add(&file{name: name, path: p.File}, text)
	if len(d.problems) > 0 {
		return d.problems, false
	}
	s.files = includersFirst(s.files)
	process := d.peekAtProcess()
	d.unconfined = s.choices.Baseline && process.Backend == LinuxSandbox
	d.hardened = process.RequiredConfinement == governance.Hardened && !d.unconfined
	d.root = process.Root
	d.addPacks()
	d.noteOrigins()
	d.top = d.policySchema()
	for _, f := range s.files {
		d.readFile(f)
	}
	d.addPrograms()
	d.dropIdleFlags()
	if d.unconfined {
		d.doWithoutSandbox()
	}
	return d.problems, true
}

// enter makes f the file that is being read.
func (d *decoder) enter(f *file) {
	d.file = f
	d.context.Variables["config_dir"] = d.spellings.value(filepath.Dir(cmp.Or(f.path, d.policy.File)))
}

// peekAtProcess returns the settings on which the reading of the others depends.
// Their problems are reported when they are read again.
func (d *decoder) peekAtProcess() (process Process) {
	wanted := settings{"root": word(&process.Root), "backend": word(&process.Backend), "required_confinement": word(&process.RequiredConfinement)}
	for _, f := range slices.Backward(d.source.files) {
		d.enter(f)
		top, _, _ := f.body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "process"}}})
		for _, block := range top.Blocks {
			content, _, _ := block.Body.PartialContent(schema{settings: wanted}.forHCL())
			for name, attribute := range content.Attributes {
				d.read("peek", attribute, wanted[name])
			}
		}
	}
	d.problems = nil
	return process
}

// readFile reads the section that applies first, so that it overrides the rest of the file.
func (d *decoder) readFile(f *file) {
	d.enter(f)
	// A pack's only_on spares the packs that it uses. Any other file has been emptied by now.
	if d.file.pack != "" && !d.appliesHere() {
		return
	}
	sections, rest, diagnostics := f.body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: hardenedSection}, {Type: baselineSection}}})
	d.problems = append(d.problems, fromHCL(diagnostics)...)
	d.blocks = map[key]hcl.Range{}
	for _, block := range sections.Blocks {
		if (block.Type == hardenedSection) == d.hardened {
			d.section = block.Type
			d.body("", "the "+block.Type+" block", block.Body, d.sectionSchema())
		}
	}
	d.section, d.blocks = "", map[key]hcl.Range{}
	d.body("", "the top level", rest, d.top)
}

func (d *decoder) fail(place hcl.Range, summary, detail string) {
	d.problems = append(d.problems, problem{place: &place, summary: summary, detail: detail})
}

func (d *decoder) block(k key, block *hcl.Block, s schema) {
	if first, repeated := d.blocks[k]; repeated {
		d.fail(block.DefRange, "Duplicate "+block.Type+" block",
			fmt.Sprintf("The same block already stands on line %d. Merge the two.", first.Start.Line))
	}
	d.blocks[k] = block.DefRange
	if len(block.Labels) > 0 {
		d.blocks[k] = block.LabelRanges[0]
	}
	d.place(k, d.blocks[k])
	d.body(k, "the "+block.Type+" block", block.Body, s)
}

// place notes where a key stands, unless an earlier file has it too.
func (d *decoder) place(k key, place hcl.Range) {
	if _, known := d.source.places[k]; !known {
		d.source.places[k] = place
	}
}

func (d *decoder) body(k key, title string, body hcl.Body, s schema) {
	content, diagnostics := body.Content(s.forHCL())
	for _, p := range fromHCL(diagnostics) {
		d.problems = append(d.problems, d.explain(p, title, s))
	}
	slices.SortStableFunc(content.Blocks, func(a, b *hcl.Block) int { return a.DefRange.Start.Byte - b.DefRange.Start.Byte })
	for _, block := range content.Blocks {
		if read := s.labelled[block.Type]; read != nil {
			read(block)
		} else {
			d.block(k.dot(block.Type), block, schema{settings: s.blocks[block.Type]})
		}
	}
	for _, attribute := range slices.SortedFunc(maps.Values(content.Attributes), func(a, b *hcl.Attribute) int { return a.Range.Start.Byte - b.Range.Start.Byte }) {
		d.setting(k.dot(attribute.Name), attribute, s.settings[attribute.Name])
	}
}

func (s schema) forHCL() *hcl.BodySchema {
	out := hcl.BodySchema{Attributes: make([]hcl.AttributeSchema, 0, len(s.settings))}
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
	name, names := strings.Trim(string(p.place.SliceBytes(d.file.text)), `"`), s.names()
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
	case slices.Contains(d.top.names(), name), name == hardenedSection, name == baselineSection:
		hint += " It belongs at the top level."
	case name == "access":
		hint += " It belongs in an executable or rule block."
	case name == "rule":
		hint += " It belongs in an executable block."
	}
	known := "Known here: " + strings.Join(names, ", ") + "."
	if len(names) == 0 {
		known = "It takes no settings: leave it empty. To narrow a pack, add a rule in an executable block; `toolhost packs show NAME` prints the pack."
	}
	p.detail = fmt.Sprintf("%q is not known in %s.%s %s", clip(name, 80), title, hint, known)
	return p
}

// setting reads an attribute, unless read is nil or another file overrides it.
func (d *decoder) setting(k key, attribute *hcl.Attribute, read reader) {
	if read == nil {
		return
	}
	d.read(k, attribute, func(v value) {
		if d.takes(v) {
			read(v)
		}
	})
}

func (d *decoder) read(k key, attribute *hcl.Attribute, read reader) {
	d.place(k, attribute.Expr.Range())
	// A pack's values need no evaluating, and no limits.
	if literal, ok := attribute.Expr.(*hclsyntax.LiteralValueExpr); ok && d.file.pack != "" {
		read(value{Value: literal.Val, decoder: d, key: k, name: attribute.Name, expression: literal})
		return
	}
	if d.budget.exhausted() {
		d.source.unread[k] = true
		return
	}
	before := len(d.problems)
	defer func() { d.source.unread[k] = d.source.unread[k] || len(d.problems) > before }()
	d.offerHostPath(d.top.settings != nil && k != "process.root")
	expression, diagnostics := d.prepare(attribute.Expr)
	d.problems = append(d.problems, fromHCL(diagnostics)...)
	if diagnostics.HasErrors() {
		return
	}
	result, diagnostics := d.evaluate(expression)
	d.problems = append(d.problems, fromHCL(diagnostics)...)
	// As elsewhere in HCL, null is the same as leaving the setting out.
	if !diagnostics.HasErrors() && !result.IsNull() {
		read(value{Value: result, decoder: d, key: k, name: attribute.Name, expression: expression})
	}
}

package config

// This file gathers the files and packs that a policy takes in.

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/toolhost/toolhost/config/packs"
	"github.com/toolhost/toolhost/internal/glob"
)

// The limits of all of a policy's files together.
const (
	maxFiles      = 64
	maxTotalBytes = 2 * mib
)

// add parses a file, and then those that it includes.
func (d *decoder) add(f *file, text []byte) {
	d.source.files = append(d.source.files, f)
	d.problems = append(d.problems, f.parse(text)...)
	if f.body == nil {
		return
	}
	d.spellings.note(string(f.text))
	d.enter(f)
	if !d.appliesHere() {
		f.body = hcl.EmptyBody()
	}
	content, _, _ := f.body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "include"}}})
	attribute := content.Attributes["include"]
	if attribute == nil {
		return
	}
	var paths []string
	k := key("include").named(f.name)
	d.read(k, attribute, list(&paths))
	f.below = map[*file]bool{}
	for i, path := range paths {
		d.include(f, path, *d.source.locate(k.at(i)))
	}
}

func (d *decoder) include(from *file, written string, place hcl.Range) {
	path := written
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from.path), path)
	}
	path = anchored(path)
	target := realPath(path)
	isSame := func(f *file) bool { return realPath(f.path) == target }
	chain := []string{written}
	for f := from; f != nil; f = f.parent {
		chain = slices.Insert(chain, 0, filepath.Base(f.path))
		if isSame(f) {
			d.fail(place, "Include cycle", fmt.Sprintf("These files include each other: %s. Remove one of the includes.", strings.Join(chain, " → ")))
			return
		}
	}
	if at := slices.IndexFunc(d.source.files, isSame); at >= 0 {
		from.takeIn(d.source.files[at])
		return
	}
	text, err := readFile(path)
	switch {
	case err != nil && (glob.HasWildcard(written) || strings.HasPrefix(written, "~")):
		d.fail(place, "Cannot read an included file", fmt.Sprintf(`%q is taken literally. Name each file by itself, and write "${home}" for your home.`, written))
	case err != nil:
		d.fail(place, "Cannot read an included file", fmt.Sprintf("%q: %v. A relative path starts at %s. Correct the path, or remove it.", written, cause(err), filepath.Dir(from.path)))
	case len(d.source.files) == maxFiles || (len(text) <= maxFileBytes && d.source.bytes()+len(text) > maxTotalBytes):
		d.fail(place, "Policy too large", fmt.Sprintf("A policy may have %d files, of %d MiB together. Include less.", maxFiles, maxTotalBytes/mib))
	default:
		f := &file{name: path, path: path, parent: from}
		d.add(f, text)
		from.takeIn(f)
	}
}

// includersFirst moves a file that several others include behind the last of those.
func includersFirst(files []*file) (ordered []*file) {
	isIncluded := func(f *file) bool {
		return slices.ContainsFunc(files, func(other *file) bool { return other.below[f] })
	}
	for len(files) > 0 {
		at := slices.IndexFunc(files, func(f *file) bool { return !isIncluded(f) })
		ordered = append(ordered, files[at])
		files = slices.Delete(files, at, at+1)
	}
	return ordered
}

// addPacks adds the packs that the files use, and that those use in turn.
func (d *decoder) addPacks() {
	uses := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "use", LabelNames: []string{"name"}}}}
	for i := 0; i < len(d.source.files); i++ {
		content, _, _ := d.source.files[i].body.PartialContent(uses)
		for _, block := range content.Blocks {
			d.use(block)
		}
	}
}

func (d *decoder) use(block *hcl.Block) {
	name := block.Labels[0]
	if slices.ContainsFunc(d.source.files, func(f *file) bool { return f.pack == name && name != "" }) {
		return
	}
	text, ok := packs.Text(name)
	if !ok {
		d.fail(block.LabelRanges[0], "Unknown pack", fmt.Sprintf(`There is no built-in pack %q.%s `+"`toolhost packs`"+` lists them. For a file of your own, write include = ["path"].`,
			name, suggest(name, packs.Names())))
		return
	}
	// Most of a pack is its rules for the baseline, which come last.
	if d.hardened {
		text, _, _ = strings.Cut(text, "\n"+baselineSection+" {")
	}
	f := &file{name: "pack " + name, text: []byte(text), pack: name}
	body, err := packs.Body(text, f.name)
	if err != nil {
		d.fail(block.LabelRanges[0], "Broken pack", fmt.Sprintf("In this build of toolhost, its %v.", err))
		return
	}
	f.body = body
	d.source.files = append(d.source.files, f)
}

// Files returns the files that a loaded policy was read from, its own first.
func (p *Policy) Files() []string {
	if p.File == "" {
		return nil
	}
	return append([]string{p.File}, p.Included...)
}

// noteOrigins fills in what the policy says of where it came from.
func (d *decoder) noteOrigins() {
	for _, f := range d.source.files[1:] {
		if f.pack == "" {
			d.policy.Included = append(d.policy.Included, f.path)
		} else {
			d.policy.Packs = append(d.policy.Packs, f.pack)
		}
	}
}

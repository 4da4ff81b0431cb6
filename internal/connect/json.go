package connect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonDocument is a JSON object, which may have comments.
type jsonDocument struct {
	source
	root hujson.Value
}

// parseJSON is for an agent that reads plain JSON only, and may skip any other file without a word.
func parseJSON(text string) (document, error) {
	doc, err := parseJSONWithComments(text)
	if err == nil && !json.Valid([]byte(doc.String())) {
		err = errors.New("it has comments, which the agent does not read")
	}
	return doc, err
}

func parseJSONWithComments(text string) (document, error) {
	if strings.TrimSpace(text) == "" {
		text = "{}\n"
	}
	d := &jsonDocument{source: source(text)}
	if err := d.parse(); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if d.root.Value.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	for value := range d.root.All() {
		if list := entries(value); len(list) > 0 && list[len(list)-1].value.AfterExtra != nil {
			return nil, fmt.Errorf("line %d: a comma follows the last entry", strings.Count(text[:list[len(list)-1].value.EndOffset], "\n")+1)
		}
	}
	return d, nil
}

func (d *jsonDocument) parse() (err error) {
	d.root, err = hujson.Parse([]byte(d.source))
	return err
}

// entry is an object's member, or an array's item. A string item is its own name.
type entry struct {
	name string
	// first is the member's name, or the item.
	first, value *hujson.Value
}

// comma returns the offset of the comma after an entry that is not the last.
func (e entry) comma() int { return e.value.EndOffset + len(e.value.AfterExtra) }

func entries(container *hujson.Value) (list []entry) {
	add := func(first, value *hujson.Value) {
		literal, _ := first.Value.(hujson.Literal)
		list = append(list, entry{literal.String(), first, value})
	}
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			add(&c.Members[i].Name, &c.Members[i].Value)
		}
	case *hujson.Array:
		for i := range c.Elements {
			add(&c.Elements[i], &c.Elements[i])
		}
	}
	return list
}

// lastIndex finds an entry. Of two with one name, the agents take the later.
func lastIndex(list []entry, name string) int {
	for i, e := range slices.Backward(list) {
		if e.name == name {
			return i
		}
	}
	return -1
}

func (d *jsonDocument) find(at path) *hujson.Value {
	value := &d.root
	for _, name := range at {
		list := entries(value)
		i := lastIndex(list, name)
		if i < 0 {
			return nil
		}
		value = list[i].value
	}
	return value
}

func (d *jsonDocument) has(at path) bool { return d.find(at) != nil }

func (d *jsonDocument) isEmpty(at path) bool {
	text := strings.Join(strings.Fields(d.get(at)), "")
	return text == "{}" || text == "[]"
}

func (d *jsonDocument) get(at path) string {
	value := d.find(at)
	if value == nil {
		return ""
	}
	return string(d.source[value.StartOffset:value.EndOffset])
}

func (d *jsonDocument) equals(at path, text string) bool {
	other, err := hujson.Parse([]byte(text))
	if err != nil || !d.has(at) {
		return false
	}
	own := d.find(at).Clone()
	own.Minimize()
	other.Minimize()
	return own.String() == other.String()
}

func (d *jsonDocument) set(at path, text string) error {
	if value := d.find(at); value != nil {
		d.splice(value.StartOffset, value.EndOffset, text)
		return d.parse()
	}
	parent, name := at.split()
	return d.insert(parent, "{}", literal(name)+": "+text)
}

func (d *jsonDocument) add(item path) error {
	list, name := item.split()
	return d.insert(list, "[]", literal(name))
}

// insert adds an entry to the end of a container. empty is the container without entries.
func (d *jsonDocument) insert(at path, empty, text string) error {
	if !d.has(at) {
		if err := d.set(at, empty); err != nil {
			return err
		}
	}
	container := d.find(at)
	if d.source[container.StartOffset] != empty[0] {
		return fmt.Errorf("%s must have the form %c…%c", at, empty[0], empty[1])
	}
	closing := container.EndOffset - 1
	end := d.spaceBefore(closing)
	// An entry gets a line of its own if the closing bracket has one.
	isSpread := strings.Contains(string(d.source[end:closing]), "\n")
	outer := d.newline() + d.indent(container.StartOffset)
	list := entries(container)
	switch {
	case len(list) > 0:
		last, gap := list[len(list)-1], " "
		if isSpread {
			gap = d.newline() + d.indent(last.first.StartOffset)
		}
		d.splice(end, end, gap+text)
		d.splice(last.value.EndOffset, last.value.EndOffset, ",")
	case isSpread:
		d.splice(end, end, outer+d.step()+text)
	case empty == "{}":
		d.splice(end, closing, outer+d.step()+text+outer)
	default:
		d.splice(end, end, text)
	}
	return d.parse()
}

// step returns one level of the file's indentation.
func (d *jsonDocument) step() string {
	if list := entries(&d.root); len(list) > 0 && d.indent(list[0].first.StartOffset) != "" {
		return d.indent(list[0].first.StartOffset)
	}
	return "  "
}

func (d *jsonDocument) remove(at path) error {
	if !d.has(at) {
		return nil
	}
	parent, name := at.split()
	container := d.find(parent)
	list := entries(container)
	i := lastIndex(list, name)
	start, end := list[i].first.StartOffset, list[i].value.EndOffset
	if i < len(list)-1 {
		d.splice(list[i].comma(), list[i].comma()+1, "")
	}
	// The line break before the entry may be what ends a comment.
	if d.endsLine(end) || !strings.Contains(string(list[i].first.BeforeExtra), "//") {
		start = d.spaceBefore(start)
	}
	d.splice(start, end, "")
	if i > 0 && i == len(list)-1 {
		d.splice(list[i-1].comma(), list[i-1].comma()+1, "")
	}
	if err := d.parse(); err != nil || !d.isEmpty(parent) {
		return err
	}
	container = d.find(parent)
	d.splice(container.StartOffset+1, container.EndOffset-1, "")
	return d.parse()
}

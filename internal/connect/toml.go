package connect

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// tomlDocument is a TOML file. It does not edit within an inline table.
type tomlDocument struct {
	source
	values map[string]any
	lines  []tomlLine
}

// tomlLine is a table's header, or a key with its value.
type tomlLine struct {
	// table is the one that the line is in or opens. For a header, key is the same.
	table, key path
	// start is the offset of the first key, value that of any value, and end that after it.
	start, value, end int
}

func (l tomlLine) isHeader() bool { return len(l.key) == len(l.table) }

func parseTOML(text string) (document, error) {
	d := &tomlDocument{source: source(text)}
	err := d.parse()
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return d, err
}

func (d *tomlDocument) parse() error {
	d.values, d.lines = map[string]any{}, nil
	if err := toml.Unmarshal([]byte(d.source), &d.values); err != nil {
		return err
	}
	var parser unstable.Parser
	parser.Reset([]byte(d.source))
	var table path
	for parser.NextExpression() {
		node := parser.Expression()
		var line tomlLine
		for keys := node.Key(); keys.Next(); {
			key := keys.Node()
			if line.key == nil {
				line.start = int(key.Raw.Offset)
			}
			line.key, line.end = line.key.then(string(key.Data)), int(key.Raw.Offset+key.Raw.Length)
		}
		if node.Kind == unstable.KeyValue {
			line.value = len(d.source) - len(strings.TrimLeft(string(d.source[line.end:]), " \t="))
			line.key, line.end = table.then(line.key...), int(node.Raw.Offset+node.Raw.Length)
		} else {
			table = line.key
		}
		line.table = table
		d.lines = append(d.lines, line)
	}
	return parser.Error()
}

// lookup returns a decoded value, or nil.
func (d *tomlDocument) lookup(at path) any {
	var value any = d.values
	for _, name := range at {
		if list, _ := value.([]any); slices.Contains(list, any(name)) {
			return name
		}
		table, _ := value.(map[string]any)
		value = table[name]
	}
	return value
}

func (d *tomlDocument) has(at path) bool { return d.lookup(at) != nil }

func (d *tomlDocument) isEmpty(at path) bool {
	table, isTable := d.lookup(at).(map[string]any)
	list, isList := d.lookup(at).([]any)
	return (isTable || isList) && len(table)+len(list) == 0
}

func (d *tomlDocument) assignment(at path) (tomlLine, bool) {
	for _, line := range d.lines {
		if !line.isHeader() && slices.Equal(line.key, at) {
			return line, true
		}
	}
	return tomlLine{}, false
}

func (d *tomlDocument) get(at path) string {
	line, _ := d.assignment(at)
	return string(d.source[line.value:line.end])
}

func (d *tomlDocument) equals(at path, text string) bool {
	var other struct{ Value any }
	return toml.Unmarshal([]byte("Value = "+text), &other) == nil && reflect.DeepEqual(d.lookup(at), other.Value)
}

func (d *tomlDocument) set(at path, text string) error {
	if line, ok := d.assignment(at); ok {
		d.splice(line.value, line.end, text)
		return d.parse()
	}
	parent, name := at.split()
	offset, lines := len(d.source), []string{"[" + parent.String() + "]", name + " = " + text}
	if d.source != "" {
		lines = slices.Insert(lines, 0, "")
	}
	for _, line := range d.lines {
		// The table may have a header of its own, or dotted keys in one above it.
		if line.key.within(parent) && parent.within(line.table) {
			offset, lines = d.lineEnd(line.end), []string{d.indent(line.start) + at[len(line.table):].String() + " = " + text}
		}
	}
	if offset > 0 && d.source[offset-1] != '\n' {
		d.splice(offset, offset, d.newline()+strings.Join(lines, d.newline()))
	} else {
		d.splice(offset, offset, strings.Join(lines, d.newline())+d.newline())
	}
	if d.parse() != nil {
		return fmt.Errorf("%s cannot be added to; write it as a table of its own, under the line [%[1]s]", parent)
	}
	return nil
}

func (d *tomlDocument) add(item path) error {
	list, name := item.split()
	old := d.get(list)
	switch {
	case !d.has(list) || d.isEmpty(list):
		return d.set(list, listLiteral(name))
	case !strings.HasPrefix(old, "["):
		return fmt.Errorf("%s must be a list on a line of its own", list)
	}
	// At the front, no comment or trailing comma is in the way.
	return d.set(list, "["+literal(name)+", "+old[1:])
}

func (d *tomlDocument) remove(at path) error {
	parent, name := at.split()
	if _, isItem := d.lookup(parent).([]any); isItem {
		without := strings.Replace(d.get(parent), literal(name)+", ", "", 1)
		return d.set(parent, strings.Replace(without, listLiteral(name), "[]", 1))
	}
	for _, line := range slices.Backward(d.lines) {
		if line.key.within(at) {
			d.removeLine(line)
		}
	}
	if err := d.parse(); err != nil || !d.has(at) {
		return err
	}
	return fmt.Errorf("%s is within an inline table; remove it by hand", at)
}

// removeLine also removes the blank line above a header.
func (d *tomlDocument) removeLine(line tomlLine) {
	start, end := d.lineStart(line.start), d.lineEnd(line.end)
	if line.isHeader() && strings.HasSuffix(string(d.source[:start]), "\n"+d.newline()) {
		start -= len(d.newline())
	}
	if start > 0 && d.source[end-1] != '\n' {
		start -= len(d.newline()) // The file had no last line ending.
	}
	d.splice(start, end, "")
}

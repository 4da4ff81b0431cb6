package connect

import (
	"encoding/json"
	"slices"
	"strings"
)

// path leads from the top of a document to a value. After a list, its last step is an item.
type path []string

func (p path) String() string { return strings.Join(p, ".") }

func (p path) split() (parent path, name string) { return p[:len(p)-1], p[len(p)-1] }

func (p path) then(names ...string) path { return slices.Concat(p, names) }

func (p path) within(outer path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

// document is a file of settings. An edit changes no text but that of its own setting.
// Values are given as the text that stands for them.
type document interface {
	String() string
	has(at path) bool
	// isEmpty reports whether there is a table or a list with nothing in it.
	isEmpty(at path) bool
	get(at path) string
	equals(at path, value string) bool
	// set and add make the tables and the list that are missing on the way.
	set(at path, value string) error
	add(item path) error
	remove(at path) error
}

// literal returns a value's text, which is the same in JSON and TOML.
func literal[T string | bool | int64](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func listLiteral(items ...string) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, literal(item))
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// source is a document's text.
type source string

func (s source) String() string { return string(s) }

func (s *source) splice(start, end int, text string) { *s = (*s)[:start] + source(text) + (*s)[end:] }

// newline returns the line ending that the text uses.
func (s source) newline() string {
	if strings.Contains(string(s), "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (s source) lineStart(offset int) int { return strings.LastIndexByte(string(s[:offset]), '\n') + 1 }

// lineEnd returns the offset after the ending of the line that holds offset.
func (s source) lineEnd(offset int) int {
	if i := strings.IndexByte(string(s[offset:]), '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(s)
}

// endsLine reports whether only blanks follow offset on its line.
func (s source) endsLine(offset int) bool {
	return strings.TrimSpace(string(s[offset:s.lineEnd(offset)])) == ""
}

// indent returns the blanks that start the line that holds offset.
func (s source) indent(offset int) string {
	line := string(s[s.lineStart(offset):])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// spaceBefore returns the start of the white space that ends at offset.
func (s source) spaceBefore(offset int) int {
	return len(strings.TrimRight(string(s[:offset]), " \t\r\n"))
}

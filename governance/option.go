package governance

import (
	"strconv"
	"strings"
)

const (
	anyOption    = "*"
	numberOption = "-NUMBER"
)

// option is one item of a flags list.
type option struct {
	name string // with its dashes
	// bare, attached and separate are the forms it takes: -n, -n5 and -n 5.
	bare, attached, separate bool
	path                     bool
}

func parseOption(text string) (option, bool) {
	text = strings.TrimSpace(text)
	name, kind, separate := text, "", false
	if end := strings.IndexAny(text, "= \t\r\n"); end >= 0 {
		if name, kind, separate = text[:end], text[end+1:], text[end] != '='; separate {
			kind = strings.TrimSpace(kind)
		}
		if kind != "VALUE" && kind != "PATH" {
			return option{}, false
		}
	}
	dashes := len(name) - len(strings.TrimLeft(name, "-"))
	return option{name: name, bare: kind == "", attached: kind != "", separate: separate, path: kind == "PATH"},
		(dashes == 1 || dashes == 2) && dashes < len(name)
}

// isWord reports whether o is a whole word behind one dash, like -exec.
func (o option) isWord() bool { return len(o.name) > 2 && o.name[1] != '-' && o.name != numberOption }

// mightBe reports whether some program could read w as o: in a cluster, with a
// value attached, abbreviated, or with the other number of dashes.
func (o option) mightBe(w spelling) bool {
	name := strings.TrimLeft(o.name, "-")
	switch {
	case w.open:
		return true
	case o.name == numberOption:
		return !w.long && isNumber(w.name)
	case w.long:
		return strings.HasPrefix(name, w.name)
	case len(o.name) == 2:
		return strings.Contains(w.name, name)
	case o.isWord():
		return strings.HasPrefix(w.name, name) || len(w.name) > 1 && strings.HasPrefix(name, w.name)
	default:
		return w.name == name
	}
}

// spelling is an argument that might be an option, less its dashes and value.
type spelling struct {
	name string
	long bool
	// open says that the name is not known before the shell expands it.
	open bool
}

func spell(w word) (spelling, bool) {
	rest, dashed := strings.CutPrefix(w.text, "-")
	if !dashed {
		return spelling{open: true}, w.open && w.text == ""
	}
	rest, long := strings.CutPrefix(rest, "-")
	if end := strings.IndexAny(rest, "=/ \n"); end >= 0 {
		return spelling{name: rest[:end], long: long}, end > 0
	}
	return spelling{rest, long, w.open}, w.open || rest != ""
}

// options is a compiled flags list.
type options struct {
	list []option
	any  bool
	// words says that the program spells options as -exec, so that -ex is no
	// cluster of -e and -x.
	words bool
}

// compileOptions leaves out malformed items, which CheckExecutable reports.
func compileOptions(flags []string, words bool) options {
	set := options{words: words}
	for _, text := range flags {
		o, ok := parseOption(text)
		if !ok {
			set.any = set.any || text == anyOption
			continue
		}
		set.words = set.words || o.isWord()
		if twin := set.find(o.name); twin != nil {
			*twin = option{o.name, twin.bare || o.bare, twin.attached || o.attached, twin.separate || o.separate, twin.path || o.path}
		} else {
			set.list = append(set.list, o)
		}
	}
	return set
}

func (s *options) find(name string) *option {
	for i := range s.list {
		if s.list[i].name == name {
			return &s.list[i]
		}
	}
	return nil
}

// reading is how a flags list understands one argument.
type reading struct {
	// option is nil if the list does not understand the argument.
	option *option
	// value is what was attached to it.
	value string
	// pending says that the next argument is the value.
	pending bool
}

// read understands text, which starts with a dash, only as the list spells it.
func (s *options) read(text string) reading {
	name, value, attached := strings.Cut(text, "=")
	if o := s.find(name); o != nil && name != numberOption {
		return o.given(value, attached)
	}
	if isNumber(text[1:]) {
		if o := s.find(numberOption); o != nil {
			return reading{option: o}
		}
	}
	if s.words || text[1] == '-' {
		return reading{}
	}
	for i := 1; ; i++ {
		o, rest := s.find(string([]byte{'-', text[i]})), text[i+1:]
		switch {
		case o == nil:
			return reading{}
		case o.attached || rest == "":
			return o.given(rest, rest != "")
		}
	}
}

func (o *option) given(value string, attached bool) reading {
	switch {
	case attached && o.attached:
		return reading{option: o, value: value}
	case !attached && (o.bare || o.separate):
		// Listed both ways, it is bare: the next argument is then judged by itself.
		return reading{option: o, pending: !o.bare}
	default:
		return reading{}
	}
}

// word is one argument. All of an argv's words are literal; a shell's may not be.
type word struct {
	text string
	// open says that text is only how the argument starts.
	open bool
	// many says that it stands for any number of such arguments.
	many bool
	// glob is set if only wildcards keep it from being literal.
	glob *glob
}

var anyWords = word{open: true, many: true}

func literals(arguments []string) []word {
	words := make([]word, len(arguments))
	for i, text := range arguments {
		words[i].text = text
	}
	return words
}

// mightBe reports whether w is text, or might expand to it.
func (w word) mightBe(text string) bool {
	return w.text == text || w.open && strings.HasPrefix(text, w.text)
}

func isOpen(w word) bool { return w.open }

func isOption(text string) bool { return len(text) > 1 && text[0] == '-' }

func isNumber(text string) bool { return text != "" && strings.TrimLeft(text, "0123456789") == "" }

// show quotes a caller's text for a message. Long text is left out and never
// cut, since a part of a secret would not be recognized and masked.
func show(text string) string {
	if len(text) > 120 {
		return "(" + strconv.Itoa(len(text)) + " bytes)"
	}
	return strconv.Quote(text)
}

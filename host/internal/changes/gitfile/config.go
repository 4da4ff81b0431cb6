// Package gitfile reads git's own files, which a program that is not trusted may
// have written: its settings, its index and its objects.
package gitfile

import (
	"errors"
	"fmt"
	"strings"
)

// Setting is one value of a configuration file. Section and Name are in lower case.
type Setting struct {
	Section, Subsection, Name string
	Value                     string
	// Bare says that no value was given, which means true.
	Bare bool
}

// Key returns the setting's full name, such as "remote.origin.url".
func (s Setting) Key() string {
	if s.Subsection == "" {
		return s.Section + "." + s.Name
	}
	return s.Section + "." + s.Subsection + "." + s.Name
}

const (
	letters     = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameLetters = letters + "0123456789-"
)

var errSyntax = errors.New("it is not a git configuration file")

// ParseConfig reads the syntax of git-config(1). It fails on what git would refuse,
// and on oddities that git might read differently.
func ParseConfig(text string) (settings []Setting, err error) {
	if strings.Contains(text, "\x00") {
		return nil, errSyntax
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n") + "\n"
	var place Setting
	for err == nil {
		text = strings.TrimLeft(text, " \t\r\n")
		switch {
		case text == "":
			return settings, nil
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			place, text, err = cutHeader(text[1:])
		case place.Section == "" || !strings.Contains(letters, text[:1]):
			err = errSyntax
		default:
			setting := place
			text, err = setting.cut(text)
			settings = append(settings, setting)
		}
	}
	return settings, err
}

func cutSpan(text, allowed string) (span, rest string) {
	rest = strings.TrimLeft(text, allowed)
	return text[:len(text)-len(rest)], rest
}

// cutHeader reads what follows "[": `core]`, `remote "origin"]` or `remote.origin]`.
func cutHeader(text string) (place Setting, rest string, err error) {
	name, text := cutSpan(text, nameLetters+".")
	if name == "" {
		return place, "", errSyntax
	}
	name = strings.ToLower(name)
	if rest, closed := strings.CutPrefix(text, "]"); closed && !strings.HasSuffix(name, ".") {
		place.Section, place.Subsection, _ = strings.Cut(name, ".")
		return place, rest, nil
	}
	space, text := cutSpan(text, " \t")
	text, quoted := strings.CutPrefix(text, `"`)
	if space == "" || !quoted || strings.Contains(name, ".") {
		return place, "", errSyntax
	}
	var subsection []byte
	for i := 0; text[i] != '\n'; i++ {
		if text[i] == '"' {
			rest, closed := strings.CutPrefix(text[i+1:], "]")
			if !closed || len(subsection) == 0 {
				break
			}
			return Setting{Section: name, Subsection: string(subsection)}, rest, nil
		}
		if text[i] == '\\' && text[i+1] != '\n' {
			i++
		}
		subsection = append(subsection, text[i])
	}
	return place, "", errSyntax
}

// cut reads a name and its value into s.
func (s *Setting) cut(text string) (rest string, err error) {
	name, text := cutSpan(text, nameLetters)
	s.Name, text = strings.ToLower(name), strings.TrimLeft(text, " \t")
	switch text[0] {
	case '\n':
		s.Bare = true
		return text, nil
	case '=':
		s.Value, rest, err = cutValue(text[1:])
		return rest, err
	}
	return "", errSyntax
}

// cutValue reads up to the end of the line, or a comment.
func cutValue(text string) (value, rest string, err error) {
	var out []byte
	kept, quoted := 0, false // out[kept:] is unquoted space, which counts only if more follows
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n' && quoted:
			return "", "", errSyntax
		case c == '\n', !quoted && (c == '#' || c == ';'):
			return string(out[:kept]), text[i:], nil
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if kept > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
			if n := strings.IndexByte(`ntb"\`, text[i]); n >= 0 {
				out = append(out, "\n\t\b\"\\"[n])
			} else if text[i] != '\n' {
				return "", "", errSyntax
			}
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return "", "", errSyntax
}

var quoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// FormatConfig returns a file that has the settings, in their order.
func FormatConfig(settings []Setting) string {
	var text strings.Builder
	var last Setting
	for _, s := range settings {
		switch {
		case s.Section == last.Section && s.Subsection == last.Subsection:
		case s.Subsection == "":
			fmt.Fprintf(&text, "[%s]\n", s.Section)
		default:
			fmt.Fprintf(&text, "[%s \"%s\"]\n", s.Section, quoting.Replace(s.Subsection))
		}
		last = s
		switch {
		case s.Bare:
			fmt.Fprintf(&text, "\t%s\n", s.Name)
		case strings.ContainsAny(s.Value, " \t\r#;"):
			fmt.Fprintf(&text, "\t%s = \"%s\"\n", s.Name, quoting.Replace(s.Value))
		default:
			fmt.Fprintf(&text, "\t%s = %s\n", s.Name, quoting.Replace(s.Value))
		}
	}
	return text.String()
}

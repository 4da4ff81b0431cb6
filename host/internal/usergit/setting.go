package usergit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Setting is one value of git's configuration.
type Setting struct {
	// Key is section.name or section.subsection.name.
	Key, Value string
	// bare says that there was no "=", which git takes for true.
	bare bool
}

// parts splits the key. Only a subsection keeps its case.
func (s Setting) parts() (section, subsection, name string) {
	section, name, _ = strings.Cut(s.Key, ".")
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		subsection, name = name[:dot], name[dot+1:]
	}
	return strings.ToLower(section), subsection, strings.ToLower(name)
}

// kind is the key without its subsection.
func (s Setting) kind() string {
	section, _, name := s.parts()
	return section + "." + name
}

// is reports whether the setting is of one of the kinds in a list.
func (s Setting) is(kinds string) bool { return slices.Contains(strings.Fields(kinds), s.kind()) }

func (s Setting) with(value string) Setting { return Setting{Key: s.Key, Value: value} }

// IsTrue reports whether git reads a value as true.
func IsTrue(value string) bool {
	number, _ := strconv.Atoi(value)
	return number != 0 || slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value))
}

// Quote quotes text as a shell reads it, and git in GIT_CONFIG_PARAMETERS.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// failure returns a setting that stops git with a message. Git has none for the
// purpose, but every command reads this one, and quotes a value that is no boolean.
func failure(format string, arguments ...any) Setting {
	return Setting{Key: "core.filemode", Value: "toolhost: " + fmt.Sprintf(format, arguments...)}
}

// parseList reads the output of git config --list --null.
func parseList(list string) (settings []Setting) {
	for entry := range strings.SplitSeq(list, "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if strings.Contains(key, ".") {
			settings = append(settings, Setting{key, value, !hasValue})
		}
	}
	return settings
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// format returns a configuration file.
func format(settings []Setting) (text []byte) {
	for _, s := range settings {
		section, subsection, name := s.parts()
		if strings.Count(s.Key, ".") > 1 {
			section += ` "` + escapes.Replace(subsection) + `"`
		}
		if !s.bare {
			name += ` = "` + escapes.Replace(s.Value) + `"`
		}
		text = fmt.Appendf(text, "[%s] %s\n", section, name)
	}
	return text
}

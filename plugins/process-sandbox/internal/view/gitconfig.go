//go:build linux && (amd64 || arm64)

package view

import "strings"

// setting is one value of a git configuration file. Its section, less any
// subsection, and its key are in lower case.
type setting struct{ section, key, value string }

// parseConfig reads the syntax of git-config(1). It skips what git would refuse.
func parseConfig(text string) (settings []setting) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n") + "\n" // as git reads the end
	section := ""
	for {
		text = strings.TrimLeft(text, " \t\r\n")
		if text == "" {
			return settings
		}
		if text[0] == '[' {
			section, text = cutName(text[1:])
			_, text = cutValue(text, "]\n")
			continue
		}
		var key, value string
		key, text = cutName(text)
		value, text = cutValue(strings.TrimPrefix(strings.TrimLeft(text, " \t"), "="), "\n")
		if key != "" {
			settings = append(settings, setting{section, key, value})
		}
	}
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-")
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

// cutValue reads up to and past the first unquoted byte of ends, or a comment.
func cutValue(text, ends string) (value, rest string) {
	var out []byte
	kept, quoted := 0, false // out[kept:] is unquoted space, which counts only if more follows
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', !quoted && strings.IndexByte(ends, c) >= 0:
			return string(out[:kept]), text[i+1:]
		case !quoted && (c == '#' || c == ';'):
			_, rest, _ = strings.Cut(text[i:], "\n")
			return string(out[:kept]), rest
		case !quoted && (c == ' ' || c == '\t' || c == '\r'):
			if kept > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			if n := strings.IndexByte("ntb", text[i]); n >= 0 {
				out = append(out, "\n\t\b"[n])
			} else if text[i] != '\n' {
				out = append(out, text[i])
			}
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), ""
}

package dotenv

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/toolhost/toolhost/redaction"
)

// parse returns the settings of a file, also those that are commented out. Loaders
// disagree on escapes and comments, so a setting comes once for each reading.
func parse(data []byte) (settings []redaction.Secret) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(decode(data))
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		name, value, commented := splitLine(line)
		var readings []string
		switch {
		case name == "" || value == "":
		case strings.IndexByte("\"'`", value[0]) < 0:
			readings = bareReadings(value, commented)
		case commented:
			readings, _ = quotedReadings(value)
		default:
			readings, rest = quotedReadings(text[len(line)-len(value):])
		}
		for _, reading := range slices.Compact(readings) {
			settings = append(settings, redaction.Secret{Name: name, Value: withoutReference(reading)})
		}
		text = rest
	}
	return settings
}

// decode reads UTF-16, which Windows PowerShell writes, by its byte-order mark.
func decode(data []byte) string {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) >= 2 && order.Uint16(data) == 0xfeff {
			units := make([]uint16, len(data)/2)
			for i := range units {
				units[i] = order.Uint16(data[2*i:])
			}
			return string(utf16.Decode(units))
		}
	}
	return string(data)
}

const blanks = " \t\u00a0"

// splitLine returns the name that a line sets, if any, and all of the line from the value on.
func splitLine(line string) (name, value string, commented bool) {
	line = strings.TrimLeft(line, blanks)
	commented = strings.HasPrefix(line, "#")
	line = strings.TrimPrefix(strings.TrimLeft(line, "#"+blanks), "$env:")
	separator := strings.IndexAny(line, "=:")
	if separator < 0 || commented && line[separator] == ':' {
		return "", "", false
	}
	words := strings.Fields(line[:separator])
	if len(words) == 0 || len(words) > 1 && !slices.Contains([]string{"export", "set", "declare", "readonly", "local"}, strings.ToLower(words[0])) {
		return "", "", false
	}
	return strings.Trim(words[len(words)-1], `"'`), strings.TrimLeft(line[separator+1:], blanks), commented
}

// bareReadings returns a value without quotes up to its comment, which for some loaders needs no space before it.
func bareReadings(value string, commented bool) []string {
	if value[0] == '#' && (len(value) == 1 || strings.ContainsAny(value, blanks)) {
		return nil
	}
	value, _, _ = strings.Cut(value, " #")
	value, _, _ = strings.Cut(value, "\t#")
	value = strings.TrimRight(value, blanks)
	if commented && strings.ContainsAny(value, blanks) {
		return nil // It is prose.
	}
	short, _, _ := strings.Cut(value, "#")
	if len(short) < redaction.ShortSecret {
		short = value // So little of it would turn up in other text.
	}
	return []string{value, short, strings.TrimSuffix(value, ";"), unescaped.Replace(value)}
}

var unescaped = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\\`, `\`, `\"`, `"`, `\'`, `'`, `\$`, `$`, "\\`", "`", `\ `, " ", `\#`, "#", `\!`, "!", "$$", "$")

// quotedReadings reads the value that text opens, and returns the lines after it.
// A value that is never properly closed ends with its first line.
func quotedReadings(text string) (readings []string, rest string) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		if text[i] == '\\' {
			i++
			continue
		}
		if text[i] != quote {
			continue
		}
		value := text[1:i]
		after, rest, _ := strings.Cut(text[i+1:], "\n")
		after = strings.TrimLeft(after, blanks+";,")
		if after != "" && after[0] != '#' || strings.HasSuffix(value, "=") && opensValue(value) {
			break
		}
		return []string{value, unescaped.Replace(value)}, rest
	}
	line, rest, _ := strings.Cut(text[1:], "\n")
	if end := strings.LastIndexByte(line, quote); end >= 0 {
		line = line[:end]
	}
	line = strings.TrimRight(line, blanks)
	return []string{line, strings.NewReplacer(`'\''`, "'", `'"'"'`, "'").Replace(line)}, rest
}

// opensValue reports whether the last of several lines is NAME=, so that the quote after it opens a value of its own.
func opensValue(lines string) bool {
	start := strings.LastIndexByte(lines, '\n')
	return start >= 0 && strings.Contains(lines[start:], "_") && strings.ToUpper(lines[start:]) == lines[start:]
}

// withoutReference returns the default in ${NAME:-default}, and any other value as it is.
func withoutReference(value string) string {
	if _, fallback, found := strings.Cut(value, ":-"); found && strings.HasPrefix(value, "${") && strings.HasSuffix(fallback, "}") {
		return strings.TrimSuffix(fallback, "}")
	}
	return value
}

package registries

// This file reads the settings of npm and pip.

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// NpmFile returns the user's .npmrc.
func (u User) NpmFile() string {
	return cmp.Or(u.Getenv("npm_config_userconfig"), u.Getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(u.Home, ".npmrc"))
}

// Npm returns the settings of npm.
func (u User) Npm() (s Settings) {
	registry := "https://registry.npmjs.org/"
	for line := range strings.SplitSeq(u.text(u.NpmFile()), "\n") {
		key, value, _ := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), u.npmValue(value)
		switch {
		case key == "registry":
			value = withoutLogin(value)
			registry = value
		case strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry"):
			value = withoutLogin(value)
			s.Addresses = append(s.Addresses, value)
		case key == "cafile":
			value = u.certificate(value)
		case key == "ca" || key == "ca[]":
			s.File = fmt.Appendln(s.File, line)
			continue
		case key != "strict-ssl" && key != "ignore-scripts" && key != "replace-registry-host":
			continue
		}
		s.File = fmt.Appendf(s.File, "%s=%q\n", key, value)
	}
	s.Addresses = append(s.Addresses, cmp.Or(u.Getenv("npm_config_registry"), u.Getenv("NPM_CONFIG_REGISTRY"), registry))
	return s
}

// npmValue takes off a value's quotes or comment, and fills in its variables.
func (u User) npmValue(value string) string {
	value = strings.TrimSpace(value)
	if unquoted := strings.Trim(value, `"'`); unquoted != value {
		value = unquoted
	} else if comment := strings.IndexAny(value, ";#"); comment >= 0 {
		value = strings.TrimSpace(value[:comment])
	}
	if strings.Contains(value, "${") {
		return os.Expand(value, u.Getenv)
	}
	return value
}

// PipFiles returns the files that pip reads, the one that wins last.
func (u User) PipFiles() []string {
	files := []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf"}
	if chosen := u.Getenv("PIP_CONFIG_FILE"); chosen == os.DevNull {
		return nil
	} else if chosen != "" {
		return append(files, chosen)
	}
	return append(files, filepath.Join(u.Home, ".pip", "pip.conf"), filepath.Join(u.configHome(), "pip", "pip.conf"))
}

// Pip returns the settings of pip.
func (u User) Pip() (s Settings) {
	sections := map[string]map[string]string{}
	for _, file := range u.PipFiles() {
		readPip(u.text(file), sections)
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		s.File = fmt.Appendf(s.File, "[%s]\n", name)
		for _, key := range slices.Sorted(maps.Keys(sections[name])) {
			value := sections[name][key]
			if key == "cert" {
				value = u.certificate(value)
			}
			s.File = fmt.Appendf(s.File, "%s = %s\n", key, value)
		}
	}
	chosen := func(key, variable string) string {
		return cmp.Or(u.Getenv(variable), sections["install"][key], sections["global"][key])
	}
	s.Addresses = append(strings.Fields(chosen("extra-index-url", "PIP_EXTRA_INDEX_URL")), cmp.Or(chosen("index-url", "PIP_INDEX_URL"), "https://pypi.org/simple"))
	return s
}

var pipKeys = []string{"index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert"}

// readPip adds a file's settings to sections. An indented line goes on with the value above it.
func readPip(text string, sections map[string]map[string]string) {
	section, key, keyIndent := "", "", 0
	for line := range strings.SplitSeq(text, "\n") {
		value := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		separator := strings.IndexAny(value, "=:")
		switch {
		case value == "" || value[0] == '#' || value[0] == ';':
			continue
		case key != "" && indent > keyIndent:
		case value[0] == '[':
			section, key = strings.Trim(value, "[]"), ""
			continue
		case separator > 0:
			key, keyIndent = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(value[:separator])), "_", "-"), indent
			value = value[separator+1:]
			delete(sections[section], key)
		default:
			continue
		}
		if !slices.Contains(pipKeys, key) {
			continue
		}
		if sections[section] == nil {
			sections[section] = map[string]string{}
		}
		for word := range strings.FieldsSeq(value) {
			sections[section][key] = strings.TrimSpace(sections[section][key] + " " + withoutLogin(word))
		}
	}
}

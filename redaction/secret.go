package redaction

import (
	"path"
	"strings"
)

// Secret is a value to mask as [REDACTED:Name]. An empty value is ignored.
// See [FileSecrets] for names that start with "file:".
type Secret struct{ Name, Value string }

// ShortSecret is the length in bytes under which a secret is likely to occur
// in ordinary text, where it is masked as well.
const ShortSecret = 8

// EnvironmentSecrets picks from environ, in the form of [os.Environ], the values
// of 16 characters or more that are not paths and whose names speak of a secret,
// such as those that end in TOKEN, SECRET, PASSWORD or _KEY.
func EnvironmentSecrets(environ []string) []Secret {
	var secrets []Secret
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if len([]rune(value)) < 16 || isPath(value) || name == "PWD" {
			continue
		}
		verdict := secrecyOf([]byte(name))
		if verdict == secretName || verdict == maybeSecret && (hasSuffixAnyCase([]byte(name), "_key") || isIssuedWord([]byte(value))) {
			secrets = append(secrets, Secret{name, value})
		}
	}
	return secrets
}

func isPath(value string) bool {
	for _, prefix := range []string{"~/", "./", "../", `.\`, `..\`, `\\`} {
		if strings.HasPrefix(value, prefix) {
			return true
		}
	}
	if value[0] == '/' {
		// One base64 key in 64 starts with a slash.
		return !looksEncoded([]byte(value)) || classOf([]byte(value))&(digit|plus|equals) == 0 && strings.Count(value, "/") > 2
	}
	if len(value) > 2 && letter.has(value[0]) && (value[1:3] == `:\` || value[1:3] == ":/") {
		return true
	}
	extension := len(path.Ext(value))
	return strings.Contains(value, "/") && extension > 2 && extension < 7 &&
		(nameAlphabet | slash).all([]byte(value)) && !looksEncoded([]byte(value[:len(value)-extension]))
}

// maskName makes any name fit inside a mask.
func maskName(name string) string {
	if name == "" {
		return "secret"
	}
	fit := []byte(name[:min(len(name), maxNameBytes)])
	for i, b := range fit {
		if !nameAlphabet.has(b) {
			fit[i] = '_'
		}
	}
	return string(fit)
}

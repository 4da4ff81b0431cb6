package redaction

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// Secret is a value to mask as [REDACTED:Name]. An empty value is ignored.
type Secret struct{ Name, Value string }

// ShortSecret is the length in bytes under which a secret is likely to occur
// in ordinary text, where it is masked as well.
const ShortSecret = 8

// EnvironmentSecrets picks from environ, in the form of [os.Environ], the values
// of 16 characters or more that are not paths and whose names end in TOKEN,
// SECRET, PASSWORD or _KEY.
func EnvironmentSecrets(environ []string) []Secret {
	var secrets []Secret
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if hasSecretName(name) && len([]rune(value)) >= 16 && !isPath(value) {
			secrets = append(secrets, Secret{name, value})
		}
	}
	return secrets
}

func hasSecretName(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasSuffix(name, "TOKEN") || strings.HasSuffix(name, "SECRET") ||
		strings.HasSuffix(name, "PASSWORD") || strings.HasSuffix(name, "_KEY")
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
	return letter.has(value[0]) && (value[1:3] == `:\` || value[1:3] == ":/")
}

// A needle is one form of a secret to look for.
type needle struct {
	text    []byte
	name    string
	encoded bool // base64 or hex, which tools wrap into lines
	ragged  bool // base64 whose next character still has bits of the secret
}

func (r *Redactor) addSecrets(secrets []Secret) {
	seen := map[string]bool{}
	for _, secret := range secrets {
		name := maskName(secret.Name)
		r.names[name] = true
		for _, n := range forms([]byte(secret.Value)) {
			if len(n.text) > 0 && !seen[string(n.text)] {
				seen[string(n.text)] = true
				n.name = name
				r.addNeedle(&n)
			}
		}
	}
	if len(seen) > 0 {
		for _, b := range []byte(escapeStarts + gapStarts) {
			r.triggers.addAfter(b, valueBit<<thirdPair)
		}
	}
}

func (r *Redactor) addNeedle(n *needle) {
	var head [4]byte
	length := copy(head[:], n.text)
	r.needles[head[0]] = append(r.needles[head[0]], n)
	r.triggers.add(head[:length], valueBit)
	if length == 3 {
		r.triggers.addAfter(head[2], valueBit<<thirdPair)
	}
	for i := length - 1; i > 0; i-- {
		for _, head[i] = range []byte(escapeStarts + gapStarts) {
			r.triggers.add(head[:i+1], valueBit)
		}
	}
	if first := n.text[0]; !alnum.has(first) {
		for _, b := range []byte(`%\&`) {
			if b != first && (b != '&' || strings.IndexByte(`<>"'`, first) >= 0) {
				r.needles[b] = append(r.needles[b], n)
			}
		}
		r.addEscapeTriggers(first)
	}
}

// addEscapeTriggers covers the ways in which a needle's first byte is escaped.
func (r *Redactor) addEscapeTriggers(first byte) {
	high := hex.EncodeToString([]byte{first})[:1]
	for _, start := range []string{
		"%" + high, "%" + strings.ToUpper(high), "%2", `\` + string([]byte{first}), `\\`, `\u`, `\U`, `\0`, `\1`, `\3`,
		"&l", "&g", "&q", "&a", "&#",
	} {
		r.triggers.add([]byte(start), valueBit)
	}
	digits := hex.EncodeToString([]byte{first})
	r.triggers.add([]byte(`\x`+digits), valueBit)
	r.triggers.add([]byte(`\x`+strings.ToUpper(digits)), valueBit)
}

// minEncodedBytes is the shortest encoding that will not turn up by chance.
const minEncodedBytes = 6

// forms returns the needles for a value. Escaping is left to the matcher.
func forms(value []byte) []needle {
	if trimmed := bytes.TrimSpace(value); len(trimmed) > 0 {
		value = trimmed
	}
	needles := []needle{{text: value}, {text: cleaned(value)}}
	if bytes.Contains(value, []byte("\n")) {
		// Its lines turn up apart: numbered, indented, or picked by grep.
		for line := range bytes.Lines(value) {
			if line = bytes.TrimSpace(line); len(line) >= ShortSecret && !bytes.HasPrefix(line, []byte("-----")) {
				needles = append(needles, needle{text: line})
			}
		}
	}
	for shift := range 3 {
		// Keep the characters that depend on the value alone.
		shifted := append(make([]byte, shift, shift+len(value)), value...)
		start, end := (shift*8+5)/6, len(shifted)*8/6
		if end-start < minEncodedBytes {
			continue
		}
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			text := encoding.AppendEncode(nil, shifted)
			needles = append(needles, needle{text: text[start:end], encoded: true, ragged: end < len(text)})
		}
	}
	if len(value) >= ShortSecret {
		text := hex.AppendEncode(nil, value)
		needles = append(needles, needle{text: text, encoded: true}, needle{text: bytes.ToUpper(text), encoded: true})
	}
	return needles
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

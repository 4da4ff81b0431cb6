package redaction

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
)

// A needle is one form of a secret to look for.
type needle struct {
	text     []byte
	name     string
	readings []reading // to try besides the literal one
	encoded  bool      // base64 or hex, which tools wrap into lines
	solid    bool      // hex, in which nothing but a line break is skipped: its few digits would trigger everywhere
	ragged   bool      // base64 whose next character still has bits of the secret
}

// needles are listed under the first byte of any of their spellings.
type needles struct {
	plain [256][]*needle // those that start with two letters or digits
	other [256][]*needle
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
		for _, b := range []byte(escapeStarts + "\r\nrn" + joinerStarts + `<\`) {
			r.triggers.addAfter(b, valueBit<<thirdPair)
		}
	}
}

// addNeedle sets a trigger for every way in which readValue can begin to match n.
func (r *Redactor) addNeedle(n *needle) {
	first := n.text[0]
	list := &r.needles.other[first]
	if len(n.text) > 1 && alnum.all(n.text[:2]) {
		list = &r.needles.plain[first]
	}
	*list = append(*list, n)
	for _, reading := range readings {
		if !n.encoded && bytes.ContainsAny(n.text, reading.escapes) {
			n.readings = append(n.readings, reading)
		}
	}
	start := n.text[:min(len(n.text), 4)]
	if r.triggers.add(start, valueBit); len(start) == 3 {
		r.triggers.addAfter(start[2], valueBit<<thirdPair)
	}
	for i, b := range start {
		trigger := func(next string) {
			var prefix [4]byte
			r.triggers.add(prefix[:copy(prefix[:], start[:i])+copy(prefix[i:], next)], valueBit)
		}
		if i > 0 && !n.solid {
			for _, mark := range [...]string{"<U+", `\x0`, `\x1`, `\x7`} {
				trigger(mark)
			}
			for j := range len(joinerStarts) {
				trigger(joinerStarts[j : j+1])
			}
		}
		if i > 0 && (n.encoded || b == '\n') {
			for _, lineBreak := range [...]string{"\r", "\n", `\r`, `\n`} {
				trigger(lineBreak)
			}
		}
		for j := 0; j < len(escapeStarts) && !alnum.has(b); j++ {
			if escape := escapeStarts[j]; canEscape(escape, b) {
				trigger(escapeStarts[j : j+1])
				if i == 0 && escape != first {
					r.needles.other[escape] = append(r.needles.other[escape], n)
				}
			}
		}
	}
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
		if end <= start {
			continue
		}
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			text := encoding.AppendEncode(nil, shifted)
			// A start that needs no escaping makes the rarest trigger.
			if core := bytes.TrimLeft(text[start:end], "+/-_"); len(core) >= minEncodedBytes {
				needles = append(needles, needle{text: core, encoded: true, ragged: end < len(text)})
			}
		}
	}
	if len(value) >= ShortSecret {
		text := hex.AppendEncode(nil, value)
		needles = append(needles, needle{text: text, encoded: true, solid: true}, needle{text: bytes.ToUpper(text), encoded: true, solid: true})
	}
	return needles
}

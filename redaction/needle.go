package redaction

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
)

// A needle is one form of a secret to look for.
type needle struct {
	text        []byte
	name        string
	readings    []reading // to try besides the literal one
	encoded     bool      // base64 or hex, which tools wrap into lines
	solid       bool      // hex, in which nothing but a line break is skipped: its few digits would trigger everywhere
	found       bool      // in a file that a program could have written
	phrase      bool      // found, but of no use to a command
	isPlainName bool      // found, and could be a name in code
	ragged      bool      // base64 whose next character still has bits of the secret
}

type needles struct {
	plain       [1 << 10][]*needle // those that start with two letters or digits, by needleSlot, solid ones last
	startsPlain [256]bool
	other       [256][]*needle // by the first byte of any of their spellings
}

func needleSlot(a, b byte) int { return (int(a)*75 + int(b)) & (1<<10 - 1) }

func (r *Redactor) addSecrets(secrets []Secret) {
	seen := make(map[string]*needle, 6*len(secrets))
	for _, secret := range secrets {
		name, found := strings.CutPrefix(secret.Name, foundPrefix)
		phrase := strings.HasPrefix(secret.Name, passphrasePrefix)
		if phrase {
			name = secret.Name[len(passphrasePrefix):]
		}
		name = maskName(name)
		r.names[name] = true
		for _, n := range forms([]byte(secret.Value)) {
			if same := seen[string(n.text)]; same != nil {
				same.found, same.isPlainName = same.found && found, same.isPlainName && found
			} else if len(n.text) > 0 {
				seen[string(n.text)] = &n
				n.name, n.found, n.phrase = name, found, phrase
				n.isPlainName = found && !n.encoded && isPlainName(n.text)
				r.addNeedle(&n)
			}
		}
	}
	if len(seen) > 0 {
		for _, b := range []byte("+\r\n" + joinerStarts) {
			r.triggers.addAfter(b, valueBit<<secondPair|valueBit<<thirdPair)
		}
	}
}

// markHeads are how the marks and joiners that may interrupt a value begin.
var markHeads = []string{"<U+", `\x0`, `\x1`, `\x7`, joinerStarts[:1], joinerStarts[1:2], joinerStarts[2:3], joinerStarts[3:]}

// addNeedle sets a trigger for every way in which readValue can begin to match n.
func (r *Redactor) addNeedle(n *needle) {
	first := n.text[0]
	list := &r.needles.other[first]
	if len(n.text) > 1 && alnum.all(n.text[:2]) {
		list, r.needles.startsPlain[first] = &r.needles.plain[needleSlot(first, n.text[1])], true
	}
	if n.solid {
		*list = append(*list, n)
	} else {
		*list = slices.Insert(*list, 0, n)
	}
	for _, reading := range readings {
		if !n.encoded && bytes.ContainsAny(n.text, reading.escapes) {
			n.readings = append(n.readings, reading)
		}
	}
	head := n.text[:min(len(n.text), 4)]
	for _, escape := range escapeHeads(first) {
		if list := &r.needles.other[escape[0]]; escape[0] != first && !slices.Contains(*list, n) {
			*list = append(*list, n)
		}
		if len(escape) == 1 {
			r.triggers.addAfter(escape[0], aloneBit)
		} else {
			r.triggers[pair(escape[0], escape[1])] |= aloneBit
		}
	}
	if len(head) < 4 || hasLineBreak(n.text[:min(len(n.text), 5)]) {
		r.triggers.addAfter(first, aloneBit)
		return
	}
	r.triggers.add(head, valueBit)
	for i := 1; i < len(head); i++ {
		var room [32]string
		interruptions := append(room[:0], escapeHeads(head[i])...)
		if !n.solid {
			interruptions = append(interruptions, markHeads...)
		}
		if n.encoded {
			interruptions = append(interruptions, "\r", "\n", `\r`, `\n`)
		}
		for _, next := range interruptions {
			var prefix [4]byte
			size := copy(prefix[:], head[:i]) + copy(prefix[i:], next)
			if r.triggers.add(prefix[:size], valueBit); size == 3 && i == 1 {
				r.triggers[pair(first, next[0])] |= shortBit
			}
		}
	}
}

func hasLineBreak(text []byte) bool {
	return bytes.ContainsAny(text, "\r\n") || bytes.Contains(text, []byte(`\r`)) || bytes.Contains(text, []byte(`\n`))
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

package redaction

import "bytes"

const (
	kubernetesName = "kubernetes-secret"

	// maxManifestBytes bounds how much of one Secret's data is held back and masked.
	maxManifestBytes = 128 << 10
)

// kubernetesRules find the data of a Secret, in YAML or JSON. People write its kind
// first. kubectl sorts the fields, so that the kind follows the data.
func kubernetesRules() []*rule {
	return []*rule{
		{prefix: "apiVersion", labelled: true, match: matchDataBeforeKind, name: kubernetesName},
		{prefix: "kind:", labelled: true, match: matchDataAfterKind, name: kubernetesName},
		{prefix: `kind"`, labelled: true, match: matchDataAfterKind, name: kubernetesName},
		{prefix: `kind\`, labelled: true, match: matchDataAfterKind, name: kubernetesName},
	}
}

// A field is "key: value" in YAML or JSON, by positions in the text.
type field struct {
	key, keyEnd, value, valueEnd int
	end                          int
	indent                       int  // of the key, or -1 if it does not start a line
	closes                       bool // a } stands before it
}

// readField reads the first field from i on, and reports whether there is one.
func (s *scanner) readField(i int) (f field, ok bool) {
	start := s.skipGapAndComments(i)
	gap := s.text[i:start]
	f.indent, f.closes = -1, bytes.IndexByte(gap, '}') >= 0
	if line := bytes.LastIndexByte(gap, '\n'); line >= 0 {
		f.indent = len(gap) - line - 1
	}
	f.key = s.skipQuote(start)
	f.keyEnd = s.skip(f.key, nameAlphabet|slash, 2*longRun)
	separator := s.skipQuote(f.keyEnd)
	if f.keyEnd == f.key || s.at(separator) != ':' {
		return f, false
	}
	bare := s.skip(separator+1, blank, 32)
	f.value = s.skipQuote(bare)
	f.valueEnd = f.value
	if f.value > bare {
		f.valueEnd = max(f.value, s.quotedEnd(f.value))
		f.end = s.skipQuote(f.valueEnd)
		return f, true
	}
	if s.at(bare) != '{' || s.at(bare+1) == '{' {
		for f.valueEnd < bare+maxManifestBytes && s.at(f.valueEnd) > ' ' && (separator == f.keyEnd && f.indent >= 0 || !oneOf(",}", s.at(f.valueEnd))) {
			f.valueEnd++
		}
	}
	f.end = f.valueEnd
	return f, true
}

// skipGapAndComments returns where the next field could start.
func (s *scanner) skipGapAndComments(i int) int {
	for limit := i + 8*longRun; i < limit; {
		i = s.skipAny(i, " \t\r\n,{}", longRun)
		if s.at(i) != '#' {
			break
		}
		for i < limit && s.at(i) >= ' ' {
			i++
		}
	}
	return i
}

func (s *scanner) isField(f field, key, value string) bool {
	return string(s.text[f.key:f.keyEnd]) == key && string(s.text[f.value:f.valueEnd]) == value
}

// valueIs reports whether the name that ends at i has the given value, and returns the end of that.
func (s *scanner) valueIs(i int, value string) (end int, ok bool) {
	separator := s.skipQuote(i)
	if s.at(separator) != ':' {
		return 0, false
	}
	start := s.skipQuote(s.skip(separator+1, blank, 4))
	if !s.has(start, value) || alnum.has(s.at(start+len(value))) {
		return 0, false
	}
	return s.skipQuote(start + len(value)), true
}

func matchDataBeforeKind(s *scanner, r *rule, i int) {
	end, ok := s.valueIs(i+len(r.prefix), "v1")
	if !ok {
		return
	}
	data, ok := s.readField(end)
	if !ok || !s.isField(data, "data", "") {
		return
	}
	found := len(s.spans)
	end = s.maskData(data, true)
	if end >= data.end+maxManifestBytes {
		return // The kind is too far off to wait for, so the masks stay.
	}
	next, ok := s.readField(end)
	if ok && s.isField(next, "immutable", "true") {
		next, ok = s.readField(next.end)
	}
	if !ok || !s.isField(next, "kind", "Secret") {
		s.spans = s.spans[:found]
	}
}

func matchDataAfterKind(s *scanner, _ *rule, i int) {
	indent := s.indentOf(i)
	i, ok := s.valueIs(i+len("kind"), "Secret")
	if !ok {
		return
	}
	for limit := i + maxCredentialBytes; i < limit; i++ {
		switch b := s.at(i); {
		case b == 0, b == '\n' && s.has(i+1, "---"):
			return
		case b == '\n':
			if text := s.skip(i+1, blank, longRun); text-(i+1) < indent && !oneOf("\r\n#", s.at(text)) {
				return // The object has ended.
			}
		case !lower.has(b) || nameAlphabet.has(s.text[i-1]):
		case s.has(i, "kind") && oneOf(`:"\`, s.at(i+len("kind"))):
			// A deeper kind is that of the Secret's owner. Another Secret has a match of its own.
			if _, isSecret := s.valueIs(i+len("kind"), "Secret"); isSecret || s.indentOf(i) <= indent {
				return
			}
		case s.has(i, "data") || s.has(i, "stringData"):
			line := i
			for line > i-longRun && oneOf(" \"\\", s.text[line-1]) {
				line--
			}
			if data, ok := s.readField(line - 1); ok && data.key == i && data.valueEnd == data.value {
				i = max(i, s.maskData(data, s.text[i] == 'd')-1)
			}
		}
	}
}

// indentOf returns the column of the key at i, or of its quote, and 0 if other text stands before it.
func (s *scanner) indentOf(i int) int {
	if s.at(i-1) == '"' {
		i--
	}
	start := i
	for start > i-longRun && oneOf(" -", s.at(start-1)) {
		start--
	}
	if start > 0 && s.text[start-1] != '\n' {
		return 0
	}
	return i - start
}

// maskData masks the values of the fields under data, and returns where they end.
func (s *scanner) maskData(data field, encoded bool) int {
	end := data.end
	for end < data.end+maxManifestBytes {
		s.mayMask(end)
		f, ok := s.readField(end)
		if !ok || f.closes || f.indent >= 0 && f.indent <= data.indent || s.isField(f, "kind", "Secret") || s.isField(f, "apiVersion", "v1") {
			break
		}
		value := s.text[f.value:f.valueEnd]
		switch {
		case !encoded:
			s.maskValue(f.value, f.valueEnd, anyWord, kubernetesName)
		case len(value)%4 != 0 || !base64Std.all(value):
		case len(value) > 0 && !isPlaceholder(value):
			s.addCredential(f.value, f.valueEnd, kubernetesName)
		}
		end = f.end
	}
	return end
}

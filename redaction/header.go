package redaction

// credential is RFC 9110's token68, and what real tokens add to it.
const credential = base64Any | dot | tilde | colon | percent

// matchHeader reads a header as HTTP, JSON or source code spell it.
func matchHeader(s *scanner, r *rule, i int) {
	const quotes = `"'\` + "`"
	i = s.skip(s.skipAny(i+len(r.prefix), quotes+"]", 4), blank, 16)
	separator := s.at(i)
	if !oneOf(`:=,"`, separator) {
		return
	}
	first := s.skipAny(i+1, quotes+" \t[>", 32)
	s.mayMask(first)
	if separator == ',' { // {"name": "Authorization", "value": "..."}
		if field := s.skipAny(first, quotes+" \t\r\n", 64); s.has(field, "value") && oneOf(quotes+":", s.at(field+len("value"))) {
			first = s.skipAny(field+len("value"), quotes+": ", 8)
		}
	}
	if s.at(first) == 'b' && oneOf(quotes, s.at(first+1)) { // Python's bytes
		first += 2
	}
	start, end := first, s.credentialEnd(first)
	scheme := s.text[start:end]
	if len(scheme) <= 20 && s.at(end) == ' ' && (alnum | hyphen).all(scheme) && (isScheme(scheme) || !looksIssued(scheme)) {
		start = s.skip(end, blank, 16)
		if s.matchParameters(start, r.name) {
			return
		}
		end = s.credentialEnd(start)
	}
	value := s.text[start:end]
	switch {
	case s.at(end) == '(', len(value) < 4:
	case start > first && isScheme(scheme), separator == ':' && looksIssued(value):
		if !isPlaceholder(value) && !isFixture(value) && !isCounted(value) {
			s.addCredential(start, end, r.name)
		}
	}
}

// credentialEnd stops at a further header, so that no text is read twice.
func (s *scanner) credentialEnd(start int) int {
	end := s.skip(start, credential&^(colon|equals), maxCredentialBytes)
	for range 2 {
		if b := s.at(end); end > start && (b == ':' || b == '|' && !s.quoting) && alnum.has(s.at(end+1)) {
			end = s.skip(end+1, credential&^(colon|equals), maxCredentialBytes)
		}
	}
	for end > start && s.text[end-1] == '.' {
		end--
	}
	return s.skip(end, equals, 2)
}

// matchParameters masks the secret ones of a list such as `user="a", response="b"`.
func (s *scanner) matchParameters(i int, name string) (isList bool) {
	for range 16 {
		end := s.skip(i, word, 32)
		if end == i || s.at(end) != '=' {
			break
		}
		start := s.skipAny(end+1, `\"`, 2)
		if b := s.at(start); !isList && (b == '=' || !credential.has(b) && b != '[') {
			break // base64 padding
		}
		isList = true
		if s.isSecretParameter(i, end) {
			if i = s.skip(start, credential, 1024); i > start {
				s.addCredential(start, i, name)
			}
		} else {
			for i = start; i < start+longRun; i++ {
				if b := s.at(i); b < ' ' || b == ',' || b == '=' {
					break
				}
			}
		}
		i = s.skipAny(i, `\", &`, 8)
	}
	return isList
}

func (s *scanner) isSecretParameter(start, end int) bool {
	for _, suffix := range [...]string{"response", "signature", "token", "key", "password", "sig", "mac"} {
		if end-start >= len(suffix) && s.hasAnyCase(end-len(suffix), suffix) {
			return true
		}
	}
	return false
}

func isScheme(text []byte) bool {
	var folded [16]byte
	for i := range min(len(text), len(folded)) {
		folded[i] = toLower(text[i])
	}
	switch string(folded[:min(len(text), len(folded))]) {
	case "bearer", "basic", "token", "negotiate", "ntlm", "oauth", "apikey", "api-key", "bot", "dpop", "ssws",
		"splunk", "sharedkey", "digest", "aws", "aws4-hmac-sha256":
		return true
	}
	return false
}

// isCounted recognizes a short token that runs along the alphabet and the digits, as abc123 and xyz-789 do.
func isCounted(value []byte) bool {
	if len(value) >= 16 {
		return false
	}
	run := 1
	for i := 1; i < len(value); i++ {
		switch {
		case value[i] == value[i-1]+1, value[i-1] == '9' && value[i] == '0':
			run++
		case run < 3 && alnum.has(value[i-1]):
			return false
		default:
			run = 1
		}
	}
	return run >= 3
}

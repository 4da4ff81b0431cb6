package redaction

import (
	"bytes"
	"slices"
)

// contextRules find secrets that have no format of their own, but a place in a
// URL or an HTTP header that is meant for one.
func contextRules() []*rule {
	rules := []*rule{
		{prefix: "://", match: matchURLPassword, name: "url-password"},
		{prefix: `:\/\/`, match: matchURLPassword, name: "url-password"},
		{prefix: ":AA", match: matchTelegramToken, name: "telegram-token"},
		{prefix: "1//0", match: after(atLeast(90, base64URL)), name: "google-refresh-token"},
		{prefix: ".atlasv1.", match: after(atLeast(60, base64URL)), name: "terraform-token"},
		{prefix: "hooks.slack.com/services/", match: after(atLeast(40, alnum|slash)), name: "slack-webhook"},
		{prefix: "hooks.slack.com/workflows/", match: after(atLeast(40, alnum|slash)), name: "slack-webhook"},
		{prefix: "hooks.slack.com/triggers/", match: after(atLeast(40, alnum|slash)), name: "slack-webhook"},
		{prefix: "/api/webhooks/", match: matchDiscordWebhook, name: "discord-webhook"},
		{prefix: "accountkey=", anyCase: true, match: after(atLeast(86, base64Std)), name: "azure-storage-key"},
		{prefix: "SharedAccessKey=", match: after(atLeast(43, base64Std)), name: "azure-access-key"},
	}
	for _, header := range []string{"authorization", "x-api-key", "x-goog-api-key", "x-auth-token", "private-token"} {
		rules = append(rules, &rule{prefix: header, anyCase: true, match: matchHeader, name: "authorization"})
	}
	for _, r := range rules {
		r.labelled = true
	}
	return rules
}

// after returns a matcher for one run that follows the prefix.
func after(body run) func(*scanner, *rule, int) {
	return func(s *scanner, r *rule, i int) { s.maskRun(i+len(r.prefix), body.min, body.alphabet, r.name) }
}

func (s *scanner) maskRun(start, least int, alphabet class, name string) {
	s.mayMask(start)
	if end := s.skip(start, alphabet, longRun); end-start >= least {
		s.add(start, end, byContext, name)
	}
}

// A Telegram bot token is the bot's number, which is public, a colon and a key.
func matchTelegramToken(s *scanner, r *rule, i int) {
	if i >= 8 && digit.all(s.text[i-8:i]) {
		s.maskRun(i+1, 34, base64URL, r.name)
	}
}

func matchDiscordWebhook(s *scanner, r *rule, i int) {
	id := i + len(r.prefix)
	if end := s.skip(id, digit, 20); end-id >= 17 && s.at(end) == '/' {
		s.maskRun(end+1, 60, base64URL, r.name)
	}
}

const (
	maxUserBytes       = 256
	maxCredentialBytes = 16 << 10
)

func endsURL(b byte) bool {
	return b <= ' ' || b == '"' || b == '`' || b == '<' || b == '>' || b == '\\'
}

func matchURLPassword(s *scanner, r *rule, i int) {
	if s.at(i-1) == '/' {
		return // no scheme ends so
	}
	user := i + len(r.prefix)
	start := user
	for b := s.at(start); b != ':'; b = s.at(start) {
		if endsURL(b) || b == '/' || b == '?' || b == '#' || b == '[' || start-user == maxUserBytes {
			return
		}
		start++
	}
	start++
	s.mayMask(start)
	end := s.passwordEnd(start)
	if end <= start || s.has(end, "@sha256:") { // an image's tag and digest
		return
	}
	password := s.text[start:end]
	if path := slices.Index(password, '/'); path == 0 && start-user == len("C:") ||
		path > 0 && (isVariable(password[:path]) || bytes.EqualFold(password[:path], []byte("port"))) {
		return
	}
	if isVariable(password) || string(s.text[user:end]) == "username:password" {
		return
	}
	// From here on a shell could find a command, another word or the end of a quote.
	if s.quoting {
		if n := bytes.IndexAny(password, ";|&()$'{},"); n >= 0 {
			end = start + n
		}
	}
	if end > start {
		s.add(start, end, byContext, r.name)
	}
}

// passwordEnd finds the last @ before the host. People leave @, / and # in a
// password unescaped, so only a port number rules the last two out.
func (s *scanner) passwordEnd(start int) int {
	if port := s.skip(start, digit, 5); port > start && oneOf("/?#,;)'", s.at(port)) {
		return 0
	}
	end := 0
	for i := start; i < start+maxCredentialBytes; i++ {
		switch b := s.at(i); {
		case alnum.has(b), b == '/' && end == 0:
		case endsURL(b), b == ':' && s.has(i, "://"):
			return end
		case b == '@' && s.text[i-1] != '/':
			end = i
		case end > 0 && oneOf("/?,;'", b):
			return end
		}
	}
	return end
}

// isVariable recognizes a password that is only a place for one: $NAME,
// ${NAME}, $(command), {name}, %s, %NAME%, [password] or a row of stars.
func isVariable(p []byte) bool {
	last := p[len(p)-1]
	switch p[0] {
	case '$':
		if len(p) > 1 && (p[1] == '{' || p[1] == '(') {
			return last == '}' || last == ')'
		}
		return (upper | digit | underscore).all(p[1:]) || (lower | underscore).all(p[1:])
	case '{', '#':
		return last == '}'
	case '[':
		return last == ']'
	case '%':
		return len(p) <= 2 || last == '%' || p[1] == '(' || p[1] == '[' || len(p) <= 4 && !hexDigit.has(p[1])
	case '*', '.':
		return len(bytes.Trim(p, "*.")) == 0
	}
	return string(p) == "xxxxx" // as url.URL.Redacted writes it
}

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
	case s.quoting && (!alnum.has(value[0]) && classOf(value)&upper == 0 || len(value) < 20 && classOf(value)&(digit|upper) == 0):
		// It could be a path, an option or a word that a program acts on.
	case start > first && isScheme(scheme), separator == ':' && looksIssued(value):
		if !isPlaceholder(value) {
			s.add(start, end, byContext, r.name)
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
				s.add(start, i, byContext, name)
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

package redaction

import (
	"bytes"
	"slices"
)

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
	hold := s.holdFrom
	s.matchURLToken(user)
	if s.needsMore() {
		return
	}
	s.holdFrom = hold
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
	if isVariable(password) || string(s.text[user:end]) == "username:password" || s.isFixtureLogin(s.text[user:start-1], password, end+1) {
		return
	}
	if isTokenMarker(password) && start-user > 16 {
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

// matchURLToken finds a token that stands as the user's name, alone or before a password that only says so.
func (s *scanner) matchURLToken(user int) {
	s.mayMask(user)
	end := s.skip(user, base64URL|percent, maxUserBytes)
	if end-user < 16 {
		return
	}
	sign := end
	if s.at(end) == ':' {
		sign = s.skip(end+1, base64URL, 16)
		if sign > end+1 && !isTokenMarker(s.text[end+1:sign]) {
			return
		}
	}
	if s.at(sign) != '@' {
		return
	}
	// What a Sentry address holds is public, and is written into source code.
	if host := s.text[sign:s.skip(sign+1, nameAlphabet, longRun)]; !bytes.Contains(host, []byte("sentry")) {
		s.maskValue(user, end, issued, credentialName)
	}
}

// isTokenMarker recognizes the passwords that services ask for beside a token.
func isTokenMarker(password []byte) bool {
	switch string(password) {
	case "x-oauth-basic", "x-oauth-token", "api_token", "x", "X":
		return true
	}
	return false
}

// isFixtureLogin recognizes postgres:postgres, and a common word as the password of a host that is local or made up.
func (s *scanner) isFixtureLogin(user, password []byte, hostStart int) bool {
	if bytes.Equal(user, password) && (letter | hyphen | underscore).all(user) {
		return true
	}
	if upper.all(password) || len(password) < 3 || !isPlaceholder(password) && !isFixture(password) {
		return false
	}
	host := s.text[hostStart:s.skip(hostStart, nameAlphabet, longRun)]
	for _, ending := range [...]string{"127.0.0.1", "0.0.0.0", "example.com", "example.org", "example.net", ".example", ".test", ".invalid", ".localhost", ".docker.internal"} {
		if bytes.HasSuffix(host, []byte(ending)) {
			return true
		}
	}
	return !dot.any(host)
}

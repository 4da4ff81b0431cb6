package redaction

import "bytes"

// databaseRules find the passwords in those addresses of databases that are neither URLs nor lists of settings.
func databaseRules() []*rule {
	rules := []*rule{
		{prefix: "@tcp(", early: true, match: matchDriverAddress},
		{prefix: "@unix(", early: true, match: matchDriverAddress},
		{prefix: ":thin:", match: matchOracleAddress},
	}
	for _, port := range []string{":5432:", ":5433:", ":6432:", ":6543:", ":*:"} {
		rules = append(rules, &rule{prefix: port, match: matchPgpass})
	}
	for _, r := range rules {
		r.labelled, r.name = true, credentialName
	}
	return rules
}

// matchDriverAddress reads user:password@tcp(host)/database, as Go's MySQL driver takes it.
func matchDriverAddress(s *scanner, r *rule, i int) {
	start := s.driverPassword(i)
	if start < i && !s.endsWith(start, string(s.text[start:i])+":") { // as root:root
		s.maskValue(start, i, anyWord, r.name)
	}
}

// driverPassword returns where the password would start if @tcp( stood at i, or else i.
func (s *scanner) driverPassword(i int) int {
	start := i
	for start > 0 && !endsURL(s.text[start-1]) && s.text[start-1] != '\'' {
		start--
		if i-start > longRun {
			return i
		}
	}
	user, password, found := bytes.Cut(s.text[start:i], []byte(":"))
	if !found || !letter.any(user) || bytes.HasPrefix(password, []byte("//")) {
		return i
	}
	return i - len(password)
}

// matchOracleAddress reads jdbc:oracle:thin:user/password@host.
func matchOracleAddress(s *scanner, r *rule, i int) {
	user := i + len(r.prefix)
	start := s.skip(user, word|dollar, maxNameBytes) + 1
	if s.at(start-1) != '/' {
		return
	}
	s.mayMask(start)
	if end := s.bareEnd(start, "@"); s.at(end) == '@' && !bytes.Equal(s.text[user:start-1], s.text[start:end]) {
		s.maskValue(start, end, anyWord, r.name)
	}
}

// matchPgpass reads the line host:port:database:user:password from its port on.
func matchPgpass(s *scanner, r *rule, i int) {
	start := i + len(r.prefix)
	for range 2 {
		end := s.skip(start, nameAlphabet, maxNameBytes)
		if end == start && s.at(start) == '*' {
			end++
		} else if end == start || digit.has(s.text[start]) || hexDigit.all(s.text[start:end]) && end-start == 4 {
			return // It is a column in a message, or a part of an address.
		}
		if s.at(end) != ':' {
			return
		}
		start = end + 1
	}
	s.mayMask(start)
	if end := s.bareEnd(start, ""); oneOf("\x00\r\n\"'", s.at(end)) {
		s.maskValue(start, end, anyWord, r.name)
	}
}

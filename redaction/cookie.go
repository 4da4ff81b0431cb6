package redaction

import "bytes"

const cookieName = "cookie"

// matchCookies reads a Cookie or Set-Cookie header, as HTTP, JSON, CGI or an option spell it.
func matchCookies(s *scanner, r *rule, i int) {
	end := i + len(r.prefix)
	if !s.endsWith(i, "--") && !s.endsWith(i, "HTTP_") && !oneOf(`:"'\`, s.at(end)) {
		return
	}
	var t setting
	sets := i >= len("set-") && s.hasAnyCase(i-len("set-"), "set-")
	if s.readSeparator(&t, end) {
		s.maskCookies(t.start, sets)
		return
	}
	if t.start == 0 || s.at(t.start) != '[' {
		return
	}
	i = t.start
	for range 32 { // a list of headers
		start := s.skipQuote(s.skipAny(i+1, ", \r\n", 64))
		s.maskCookies(start, sets)
		if !oneOf(`"'`, s.text[start-1]) {
			return
		}
		i = s.cookieListEnd(start)
		if s.at(i+1) != ',' {
			return
		}
	}
}

// cookieListEnd returns the position of the quote that closes one header of a list.
func (s *scanner) cookieListEnd(start int) int {
	return s.skipQuote(max(start, s.quotedEnd(start))) - 1
}

// maskCookies masks the values in a=b; c=d that could hold a session. After the first, Set-Cookie has only attributes.
func (s *scanner) maskCookies(i int, onlyFirst bool) {
	for range 256 {
		sign := i
		for sign < i+longRun && ((nameAlphabet | percent | dollar).has(s.at(sign)) || oneOf("[]", s.at(sign))) {
			sign++
		}
		end := sign
		if sign > i && s.text[i] != '%' && s.at(sign) == '=' {
			start := s.skipQuote(sign + 1)
			s.mayMask(start)
			end = s.cookieEnd(start)
			s.maskValue(start, end, cookieGrade(s.text[i:sign]), cookieName)
			if start > sign+1 {
				end = s.skipQuote(end)
			}
		}
		if onlyFirst || s.at(end) != ';' {
			return
		}
		i = s.skip(end+1, blank, 2)
	}
}

// cookieEnd stops at a further header, so that no text is read twice.
func (s *scanner) cookieEnd(i int) int {
	for limit := i + maxCredentialBytes; i < limit; i++ {
		b := s.at(i)
		if !alnum.has(b) && (endsURL(b) || oneOf(";,']", b) || b == ':' && hasSuffixAnyCase(s.text[:i], cookieName)) {
			break
		}
	}
	return i
}

func cookieGrade(name []byte) grade {
	if bytes.HasPrefix(name, []byte("__utm")) || bytes.HasPrefix(name, []byte("_ga")) || string(name) == "_gid" {
		return never // They count visits, and open nothing.
	}
	var room [32]byte
	folded := foldLetters(room[:0], name)
	for _, part := range [...]string{"sess", "sid", "token", "auth"} {
		if bytes.Contains(folded, []byte(part)) {
			return unusual
		}
	}
	return generated
}

// matchCookieJar reads a line of the file in which curl and wget keep cookies:
// domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name and value, with tabs between.
func matchCookieJar(s *scanner, r *rule, i int) {
	i = s.skip(i+len(r.prefix), nameAlphabet|slash, longRun)
	if !s.has(i, "\tTRUE\t") && !s.has(i, "\tFALSE\t") {
		return
	}
	name := s.skip(s.skip(i+1, upper, len("FALSE"))+1, digit, 20) + 1
	if s.at(name-1) != '\t' {
		return
	}
	if tab := s.skip(name, nameAlphabet, longRun); s.at(tab) == '\t' {
		s.mayMask(tab + 1)
		s.maskValue(tab+1, s.cookieEnd(tab+1), cookieGrade(s.text[name:tab]), r.name)
	}
}

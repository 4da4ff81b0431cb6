package redaction

import "bytes"

// A program takes a password after an option whose name does not say so.
type program struct {
	name     string // or its beginning, as mysql of mysqldump
	options  []string
	attached bool // the value counts only if it touches the option
	withUser bool // the value is user:password
}

var programs = []program{
	{name: "curl", options: []string{"-u", "-U", "--user", "--proxy-user"}, withUser: true},
	{name: "mysql", options: []string{"-p"}, attached: true},
	{name: "mariadb", options: []string{"-p"}, attached: true},
	{name: "mongo", options: []string{"-p"}},
	{name: "redis-cli", options: []string{"-a"}},
	{name: "sqlcmd", options: []string{"-P"}},
	{name: "sshpass", options: []string{"-p"}},
	{name: "ldap", options: []string{"-w"}},
	{name: "zip", options: []string{"-P"}},
	{name: "unzip", options: []string{"-P"}},
	{name: "login", options: []string{"-p"}}, // of docker, podman, helm, az and oc
	{name: "openssl", options: []string{"-pass", "-passin", "-passout", "-password"}, withUser: true},
}

// valueIn returns where in an argument the option's value starts, which is its
// end if the value is the next argument. It returns 0 for any other argument.
func (p *program) valueIn(argument []byte) int {
	for _, option := range p.options {
		switch n := len(option); {
		case string(argument) == option:
			return n
		case !bytes.HasPrefix(argument, []byte(option)):
			if n == 2 && p.withUser && len(argument) > 2 && argument[len(argument)-1] == option[1] && letter.all(argument[1:]) {
				return len(argument) // the last of several, as in -su
			}
		case n == 2:
			return n
		case argument[n] == '=':
			return n + 1
		}
	}
	return 0
}

// maskPassword masks the value of one of a program's options.
func (s *scanner) maskPassword(p *program, start, end int) {
	if end <= start {
		return
	}
	least := anyWord
	value := s.text[start:end]
	switch {
	case p.withUser:
		user, password, found := bytes.Cut(value, []byte(":"))
		if len(password) == 0 || isTokenMarker(password) {
			s.maskValue(start, start+len(user), issued, credentialName)
			return
		}
		if !found || p.name == "openssl" && string(user) != "pass" {
			return
		}
		start += len(user) + 1
	case (digit | colon | dot).all(value) && colon.any(value), value[0] == '-':
		return // It is a container's ports, or the next option.
	case !p.attached && !s.command:
		least = unusual
	}
	s.maskValue(start, end, least, credentialName)
}

func programRules() (rules []*rule) {
	for i := range programs {
		p := &programs[i]
		rules = append(rules, &rule{prefix: p.name, labelled: true, name: credentialName, match: func(s *scanner, _ *rule, i int) { s.matchProgram(p, i) }})
	}
	return rules
}

// programEnd returns the end of the program's name at i, or 0 if no arguments follow one.
func (s *scanner) programEnd(p *program, i int) int {
	if !s.has(i, p.name) {
		return 0
	}
	if end := s.skip(i+len(p.name), lower|hyphen, 8); s.at(end) == ' ' {
		return end
	} else if s.has(end, ".exe ") {
		return end + len(".exe")
	}
	return 0
}

// matchProgram reads a command line up to its password. Where the program is named again, that match takes over.
func (s *scanner) matchProgram(p *program, i int) {
	i = s.programEnd(p, i)
	if i == 0 {
		return
	}
	for limit := i + maxCredentialBytes; i < limit; i++ {
		switch b := s.at(i); {
		case b == p.name[0] && !alnum.has(s.text[i-1]) && s.programEnd(p, i) > 0:
			return
		case b == '\\':
			if s.has(i+1, "\r\n") {
				i++
			}
			if s.at(i+1) == '\n' {
				i++
			}
		case b == '\n', b == 0, s.text[i-1] == ' ' && (b == '|' || b == '&' || b == ';'):
			return
		case b == '-' && blank.has(s.text[i-1]):
			if s.matchOption(p, i) {
				return
			}
		}
	}
}

// matchOption reports whether the option at i is the one that takes the password.
func (s *scanner) matchOption(p *program, i int) bool {
	if p.name == "curl" && s.has(i, "-b ") {
		s.maskCookies(s.skipQuote(i+len("-b ")), false)
		return false
	}
	start := i + p.valueIn(s.text[i:s.skip(i, letter|hyphen|equals, 16)])
	if start == i {
		return false
	}
	s.mayMask(start)
	if !p.attached {
		start = s.skip(start, blank, 8)
	}
	if quoted := s.skipQuote(start); quoted > start {
		s.maskPassword(p, quoted, s.beforeCommand(quoted, s.quotedEnd(quoted)))
	} else {
		s.maskPassword(p, start, s.bareEnd(start, ";&|"))
	}
	return true
}

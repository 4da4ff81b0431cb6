package redaction

import (
	"bytes"
	"slices"
	"strings"
)

// gradeNeeded judges the place of a setting whose name has the given ending and whose value stops at end.
func (s *scanner) gradeNeeded(t *setting, ending string, end int) grade {
	isPassword := ending[0] == 'p'
	inQuery := t.inQuery()
	if ending[0] == 's' && ending != "secret" {
		return gradeIf(inQuery && isSignature(t.name) || t.before == '=' && string(t.name) == "sig", issued)
	}
	fixed := !isPassword && (isFixedName(t.name) || isEncodedKey(t.name, s.text[t.start:end]))
	if !fixed && (secrecyOf(t.name) != secretName || isCursor(t.name)) {
		return gradeIf(inQuery && string(t.name) == "key" && end-t.start >= 32 && alnum.all(s.text[t.start:end]), issued)
	}
	switch {
	case t.separator == ':' && !t.quotedName && (isVerdict(t.name) || !t.spaced && t.quote == 0 && !isHeaderName(t)):
		return never // It is the result of a test, or minified code.
	case s.endsWith(t.nameStart, ".svg?"):
		return never // It is a badge, made to be published.
	case t.name[0] == '-':
		return s.optionGrade(t, isPassword)
	case t.separator == ' ':
		if isPassword {
			return s.netrcGrade(t, end)
		}
		return gradeIf(fixed, issued)
	case inQuery && isPassword, t.before == ':' && t.name[0] == '_' && !t.spaced: // the latter in npmrc
		return anyWord
	case inQuery, t.before == '\n' && string(t.name) == "_authToken":
		return generated
	case t.separator == 'v' || t.separator == '>':
		return gradeIf(isPassword || t.separator == 'v' && !lower.any(t.name) || fixed, unusual)
	case isPassword && t.separator == '=' && !t.quotedName && s.inConnection(t, end):
		if t.spaced && t.before != ';' {
			return unusual
		}
		return anyWord
	}
	least := s.lineGrade(t, isPassword, end)
	if fixed {
		return min(least, issued)
	}
	return least
}

func isVerdict(name []byte) bool { return string(name) == "PASS" || string(name) == "Pass" }

func gradeIf(condition bool, least grade) grade {
	if condition {
		return least
	}
	return never
}

func (s *scanner) optionGrade(t *setting, isPassword bool) grade {
	switch {
	case !isSecretOption(t.name) || t.separator != '=' && t.separator != ' ' || t.separator == ' ' && s.at(t.start) == '-':
		return never
	case string(t.name) == "--secret": // It mostly names one.
		return gradeIf(!s.has(t.start, "id=") && !s.has(t.start, "type="), generated)
	case !isPassword && !s.command:
		return generated
	case t.separator == ' ' && !s.command:
		return unusual // Or it is the next word of a sentence.
	}
	return anyWord
}

// lineGrade judges a setting as env, INI, TOML, YAML and JSON files write it, which is much as code does.
func (s *scanner) lineGrade(t *setting, isPassword bool, end int) grade {
	least := issued
	if isPassword {
		least = generated
	}
	if t.quote != 0 {
		end++
	}
	isVariable := !lower.any(t.name)
	endsLine := oneOf("\x00\r\n#", s.at(s.skip(end, blank, 8))) || s.has(end, `\n`)
	switch {
	case t.quotedName && t.quote == 0:
		return never
	case t.quotedName && isPassword && (s.command || s.follows(t, `"auths"`) || s.follows(t, `"http-basic"`)): // Docker's and Composer's
		return anyWord
	case t.quotedName:
		return gradeIf(isVariable || string(t.name) == "password" || s.follows(t, `"user": {`), issued)
	case t.separator == '=' && !t.spaced && isVariable:
		if s.command {
			return anyWord
		}
		if isPassword {
			return unusual
		}
		return generated
	case t.separator == '=' && !t.spaced && t.quote == 0:
		isProperty := t.before == '\n' && endsLine
		if isPassword && (isProperty || !dot.any(t.name)) && (t.before == ',' || !oneOf(",)", s.at(end))) {
			return unusual
		}
		return least
	case t.separator == '=' && t.quote != 0:
		// The credentials files of Cargo and Terraform.
		return gradeIf(string(t.name) == "token" && (s.follows(t, "[registr") || s.follows(t, `credentials "`)), generated)
	case isHeaderName(t):
		return generated
	case isPassword && t.separator == ':' && t.quote == 0 && endsLine && (isVariable || !upper.has(s.text[t.start]) && s.follows(t, "user")):
		return unusual
	}
	return gradeIf(endsLine, least)
}

// isHeaderName recognizes the HTTP headers that services make up, such as X-Vault-Token.
func isHeaderName(t *setting) bool {
	return t.separator == ':' && len(t.name) > 2 && t.name[0]|caseBit == 'x' && t.name[1] == '-'
}

// follows reports whether text stands shortly before the setting.
func (s *scanner) follows(t *setting, text string) bool {
	return bytes.Contains(s.text[max(0, t.nameStart-nearBytes):t.nameStart], []byte(text))
}

// nearBytes is how far before a name its neighbours are sought.
const nearBytes = lookBehind - maxNameBytes

// netrcGrade judges "password VALUE". A line with no more than that may be what grep has left of an entry.
func (s *scanner) netrcGrade(t *setting, end int) grade {
	if s.inNetrc(t, end) {
		return anyWord
	}
	before := s.text[max(0, t.nameStart-nearBytes):t.nameStart]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	if string(t.name) != "password" || !isLineLabel(before[lineStart:]) {
		return never
	}
	if t.quote != 0 {
		end++
	}
	value := s.text[t.start:end]
	if !oneOf("\x00\r\n", s.at(s.skip(end, blank, 8))) || isTypeName(value) {
		return never
	}
	if bytes.Count(value, []byte("-")) >= 2 {
		return anyWord
	}
	return unusual
}

// isLineLabel recognizes what grep, cat -n and diff put before a line, which may be nothing.
func isLineLabel(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(bytes.Trim(text, "0123456789+-<>|→")) == 0 || bytes.HasSuffix(text, []byte(":")) && !blank.any(text)
}

// isTypeName recognizes what follows the name of a field or a column, as in "password varchar2,".
func isTypeName(value []byte) bool {
	stem := string(bytes.ToLower(bytes.TrimRight(value, "0123456789")))
	return oneOf("[*", value[0]) || oneOf(",;:.{()", value[len(value)-1]) || slices.Contains([]string{"uint", "bytes", "varchar", "string"}, stem)
}

// inNetrc reports whether "login NAME" or "machine NAME" stands just before the setting, whose value stops at end.
func (s *scanner) inNetrc(t *setting, end int) bool {
	const spaces = " \t\r\n"
	before := s.text[max(0, t.nameStart-nearBytes):t.nameStart]
	if lineStart := bytes.LastIndexByte(before, '\n') + 1; isLineLabel(before[lineStart:]) {
		before = before[:lineStart]
	}
	before = bytes.TrimRight(before, spaces)
	keyword := bytes.TrimRight(before[:bytes.LastIndexAny(before, spaces)+1], spaces)
	if bytes.HasSuffix(keyword, []byte("machine")) {
		return dot.any(before[len(keyword):]) || s.has(s.skipAny(end, spaces, 16), "login ")
	}
	entry := max(bytes.LastIndex(before, []byte("machine")), bytes.LastIndex(before, []byte("default")))
	isSentence := entry >= 0 && bytes.Contains(before[entry:], []byte(", "))
	return entry >= 0 && !isSentence && (bytes.HasSuffix(keyword, []byte("login")) || bytes.HasSuffix(keyword, []byte("account")))
}

// inConnection reports whether the setting before or after a password is one of a connection.
func (s *scanner) inConnection(t *setting, end int) bool {
	before := s.text[max(0, t.nameStart-nearBytes):t.nameStart]
	trimmed := bytes.TrimRight(before, " \t\r\n")
	if len(trimmed) > 0 && (trimmed[len(trimmed)-1] == '(' || trimmed[len(trimmed)-1] == ',' && len(trimmed) < len(before)) || dot.any(t.name) {
		return false // It is an argument or a field in code.
	}
	if t.spaced && t.before != ';' && (t.before != '\n' || t.quote != 0) || t.quote != 0 && bytes.IndexByte(before[len(trimmed):], '\n') >= 0 {
		return false
	}
	if sign := bytes.LastIndexByte(before, '='); sign > 0 && namesConnection(bytes.TrimRight(before[:sign], " ")) {
		return true
	}
	if t.quote != 0 {
		end++
	}
	next := s.skipAny(end, "; ", 2)
	sign := s.skip(next, word|blank, 32)
	return next > end && s.at(sign) == '=' && namesConnection(s.text[next:sign])
}

// namesConnection reports whether text ends with a keyword of libpq, JDBC, ADO.NET, ODBC or a client's INI file.
func namesConnection(text []byte) bool {
	start := len(text)
	for start > 0 && letter.has(text[start-1]) {
		start--
	}
	var folded [32]byte
	switch string(foldLetters(folded[:0], text[start:])) {
	case "host", "hostname", "hostaddr", "port", "dbname", "user", "username", "userid", "uid", "id", "server", "database", "databasename",
		"catalog", "source", "sslmode", "ssl", "driver", "dsn", "encrypt", "security", "protocol", "repository", "trustservercertificate":
		return true
	}
	return false
}

// foldLetters appends the letters of text in lower case, as far as dst has room.
func foldLetters(dst, text []byte) []byte {
	for _, b := range text {
		if letter.has(b) && len(dst) < cap(dst) {
			dst = append(dst, b|caseBit)
		}
	}
	return dst
}

// endsWithOneOf compares the letters of a name, in any case.
func endsWithOneOf(name []byte, endings []string) bool {
	var room [maxNameBytes]byte
	folded := foldLetters(room[:0], name)
	for _, ending := range endings {
		if n := len(folded) - len(ending); n >= 0 && folded[n] == ending[0] && string(folded[n:]) == ending {
			return true
		}
	}
	return false
}

// fixedNames are those under which AWS, Azure, Google Cloud, OAuth, Docker, npm and Vault keep a credential.
var fixedNames = strings.Fields(`secretaccesskey awssecretkey sessiontoken securitytoken clientsecret refreshtoken accesstoken
	idtoken authtoken identitytoken registrytoken vaulttoken accountkey sharedaccesskey storagekey subscriptionkey functionskey masterkey apikey`)

func isFixedName(name []byte) bool { return endsWithOneOf(name, fixedNames) }

// keyNames are also those of a table's key or a map's, so they count only before a long value in base64.
var keyNames = strings.Fields(`secretkey primarykey secondarykey presharedkey`)

func isEncodedKey(name, value []byte) bool {
	return len(value) >= 40 && base64Std.all(value) && !hexDigit.all(value) && endsWithOneOf(name, keyNames)
}

// cursorNames are tokens that open nothing, and that an agent has to pass on.
var cursorNames = strings.Fields(`pagetoken nexttoken continuationtoken paginationtoken startingtoken synctoken skiptoken deltatoken
	resumetoken clienttoken requesttoken idempotencytoken changetoken locktoken publickeytoken csrftoken xsrftoken`)

func isCursor(name []byte) bool { return endsWithOneOf(name, cursorNames) }

func isSignature(name []byte) bool {
	return len(name) == len("sig") || hasSuffixAnyCase(name, "signature")
}

// isSecretOption recognizes --password, --api-key and -Dtrust.password, but not --no-password or --page-token.
func isSecretOption(name []byte) bool {
	if len(name) < 3 || name[0] != '-' || !nameAlphabet.all(name) || secrecyOf(name) != secretName || isCursor(name) {
		return false
	}
	for text := range wordsOf(name) {
		switch string(text) {
		case "no", "ask", "prompt", "with", "without", "show", "print", "skip", "use", "generate", "reset", "empty", "first", "second", "single", "two":
			return false
		}
	}
	return true
}

package redaction

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// settingRules find the credential that follows a name, in files of settings,
// connection strings, queries and long options. Each starts at the name's last word.
func settingRules() (rules []*rule) {
	for ending := range strings.FieldsSeq("password passwd passphrase pass pwd secret token key auth authident bearer sig signature") {
		rules = append(rules, &rule{prefix: ending, anyCase: true, inWord: true, labelled: true, then: afterName, match: matchSetting, name: credentialName})
	}
	return rules
}

const (
	credentialName = "credential"
	afterName      = "=: \t\"'\\>\r\n"
)

// A setting is a name and what surrounds it, up to where its value starts.
type setting struct {
	name       []byte
	nameStart  int
	before     byte // the name
	quotedName bool
	separator  byte // one of = : > or a space; or v, where a field called "value" follows
	spaced     bool // blanks stand around the separator
	quote      byte // that opens the value, or 0
	start      int  // of the value
}

func matchSetting(s *scanner, r *rule, i int) {
	nameEnd := i + len(r.prefix)
	if !oneOf(afterName, s.at(nameEnd)) {
		return
	}
	var t setting
	if !s.readSeparator(&t, nameEnd) {
		return
	}
	s.readName(&t, nameEnd)
	if t.separator == ' ' && !t.mayStandApart() {
		return
	}
	if t.quote != 0 && t.quote == t.before && !t.quotedName && t.separator != ' ' && s.at(t.start-2) != '\\' {
		return // The quote closes a string, as in "password=".
	}
	s.mayMask(t.start)
	end := s.valueEnd(&t)
	if end <= t.start || end-t.start < minFoundBytes && !s.command || s.needsMore() {
		return
	}
	value := s.text[t.start:end]
	if name := azureName(value); name != "" {
		s.add(t.start, end, byContext, name)
		return
	}
	if r.prefix == "auth" || r.prefix == "authident" {
		if isLogin(value) {
			s.addCredential(t.start, end, r.name)
		} else if t.inQuery() {
			s.maskValue(t.start, end, issued, r.name)
		}
		return
	}
	if least := s.gradeNeeded(&t, r.prefix, end); least != never {
		s.maskValue(t.start, end, least, r.name)
	}
}

// readSeparator reads from the end of a name to its value, and reports whether one follows.
func (s *scanner) readSeparator(t *setting, nameEnd int) bool {
	i := s.skipQuote(nameEnd)
	t.quotedName = i > nameEnd
	if t.quotedName && s.at(i) == ']' {
		i++
	}
	next := s.skip(i, blank, 32)
	t.separator, t.spaced = s.at(next), next > i
	switch b := t.separator; {
	case b == '=' || b == ':':
		if b == '=' && s.at(next+1) == '>' {
			next++
		}
		i = s.skip(next+1, blank, 32)
		t.spaced = t.spaced || i > next+1
	case b == '>' && !t.spaced:
		i = next + 1
	case b == '[' && s.endsWith(nameEnd, "Secret Access Key"): // the prompt of aws configure
		t.separator, i = ':', s.skipAny(next+1, "*", 32)
		i = s.skip(i, base64Std, len("None")) // or the last four characters of the old key
		if !s.has(i, "]: ") {
			return false
		}
		i += len("]: ")
	default:
		field := s.skipQuote(s.skipAny(next, ", \r\n", 64))
		switch {
		case field > nameEnd && s.has(field, "value"):
			t.separator, i = 'v', s.skipQuote(field+len("value"))
			if !oneOf(":=", s.at(i)) {
				return false
			}
			i = s.skip(i+1, blank, 4)
		case t.quotedName && b == ',': // a list of arguments
			t.separator, i = ' ', s.skipAny(next+1, " \r\n", 64)
			if s.skipQuote(i) == i {
				return false
			}
		case t.spaced && !t.quotedName:
			t.separator, i = ' ', next
		default:
			return false
		}
	}
	t.start = s.skipQuote(i)
	if t.start > i {
		t.quote = s.text[t.start-1]
	}
	return !oneOf("=:[ \r\n", s.at(t.start))
}

// skipQuote returns the end of the quote at i, which may be escaped, or else i.
func (s *scanner) skipQuote(i int) int {
	end := s.skipAny(i, `\`, 3)
	if b := s.at(end); b == '"' || b == '\'' {
		return end + 1
	}
	return i
}

func (s *scanner) readName(t *setting, end int) {
	start := end
	for start > max(0, end-maxNameBytes) && nameAlphabet.has(s.text[start-1]) {
		start--
	}
	t.before = s.at(start - 1)
	switch {
	case t.before == ' ' && s.at(start-2) == ';':
		t.before = ';'
	case t.before == '\\' && s.text[start] == 'n':
		start, t.before = start+1, '\n'
	case t.before == '\\' && bytes.HasPrefix(s.text[start:end], []byte("u0026")):
		start, t.before = start+len("u0026"), '&'
	case s.endsWith(start, "&amp;"):
		t.before = '&'
	case start == 0:
		t.before = '\n'
	}
	t.name, t.nameStart = s.text[start:end], start
	if s.endsWith(end, "Secret Access Key") {
		t.name = []byte("SecretAccessKey")
	}
}

// inQuery reports whether the setting is a parameter of a URL or a form.
func (t *setting) inQuery() bool {
	return (t.before == '?' || t.before == '&') && t.separator == '=' && !t.spaced && t.quote == 0 && !dot.any(t.name)
}

// mayStandApart reports whether only blanks could part the name from its value, as in an option or in netrc.
func (t *setting) mayStandApart() bool {
	return t.name[0] == '-' || !t.quotedName && (string(t.name) == "password" || underscore.any(t.name))
}

// valueEnd returns where the value ends, or 0 if a quote is left open.
func (s *scanner) valueEnd(t *setting) int {
	switch {
	case t.quote != 0:
		return s.beforeCommand(t.start, s.quotedEnd(t.start))
	case t.separator == '>':
		if end := s.bareEnd(t.start, ""); s.has(end, "</") {
			return end
		}
		return 0
	case t.before == '?' || t.before == '&':
		return s.bareEnd(t.start, "&#;,)]")
	case t.before == ';' && s.at(t.start) == '{': // as ODBC quotes
		if end := s.bareEnd(t.start, "}"); s.at(end) == '}' && bytes.ContainsAny(s.text[t.start:end], ";!@#") {
			t.start++
			return end
		}
	case t.before == ',':
		return s.bareEnd(t.start, ",;")
	case t.name[0] == '-' || s.command && t.before != ';':
		return s.bareEnd(t.start, ";&|")
	}
	if t.spaced {
		return s.bareEnd(t.start, "")
	}
	return s.bareEnd(t.start, ";")
}

// quotedEnd returns the end of the text that the quote before start opens, or 0 if the line does not close it.
func (s *scanner) quotedEnd(start int) int {
	quote, escaped := s.text[start-1], s.at(start-2) == '\\'
	for i := start; i < start+maxCredentialBytes; i++ {
		switch b := s.at(i); {
		case b == quote, b == '\\' && escaped:
			return i
		case b < ' ', b == '`':
			return 0
		case b == '\\':
			i++
		}
	}
	return 0
}

// bareEnd returns the end of a value without quotes, less the punctuation after it.
// It passes only a few signs that could start another value, so that no text is read many times.
func (s *scanner) bareEnd(start int, stops string) int {
	end, signs := start, 0
	for ; end < start+maxCredentialBytes; end++ {
		b := s.at(end)
		if alnum.has(b) {
			continue
		}
		if b == '=' || b == ':' {
			signs++
		}
		if endsURL(b) || b == '\'' || oneOf(stops, b) || signs > 3 {
			break
		}
	}
	for end > start && oneOf(",;.:", s.text[end-1]) {
		end--
	}
	if end > start && s.text[end-1] == ')' && bytes.IndexByte(s.text[start:end], '(') < 0 {
		end--
	}
	return end
}

// isLogin recognizes user:password in base64, as Docker and npm store it.
func isLogin(value []byte) bool {
	if len(value) < 12 || !base64Std.all(value) {
		return false
	}
	login, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(value, "="))
	_, password, found := bytes.Cut(login, []byte(":"))
	return err == nil && found && !isPlaceholder(password) && !bytes.ContainsFunc(login, func(r rune) bool { return r != '\n' && !prints(r) || r == '\ufffd' })
}

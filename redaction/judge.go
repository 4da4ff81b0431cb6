package redaction

import (
	"bytes"
	"iter"
	"strings"
)

// A secrecy is what the name of a setting says about its value.
type secrecy uint8

const (
	notSecret   secrecy = iota
	maybeSecret         // as CACHE_KEY: only a value that looks issued is one
	secretName          // as DB_PASSWORD: any value that is not ordinary is one
)

// A role is what one word means in a name or in a value.
type role uint8

const (
	namesSecret  role = 1 << iota // password
	hintsSecret                   // key
	qualifiesKey                  // api, before key
	publishesKey                  // public, before key
	describes                     // url, after token
	common                        // in a value: postgres
	pretends                      // in a value: fake
	asksForValue                  // in a value: your
)

// roleOf returns the roles of a word in any letter case.
func roleOf(text []byte) role {
	var folded [16]byte
	if len(text) > len(folded) {
		return 0
	}
	for i, b := range text {
		folded[i] = toLower(b)
	}
	switch string(folded[:len(text)]) {
	case "password", "passwd", "passphrase", "pass", "pwd", "pw", "token", "apikey", "bearer", "storepass", "keypass":
		return namesSecret | common
	case "secret":
		return namesSecret | qualifiesKey | common
	case "auth":
		return hintsSecret | qualifiesKey | common
	case "key", "keys", "secrets", "tokens", "credential", "credentials", "salt", "cookie":
		return hintsSecret | common
	case "pepper", "pat", "creds", "psk":
		return hintsSecret
	case "api", "private", "access", "master", "app", "admin", "account", "client", "session", "encryption", "signing", "license":
		return qualifiesKey | common
	case "public", "pub", "publishable", "site", "anon":
		return publishesKey | common
	case "url", "uri", "id", "ids", "name", "user", "username", "email", "host", "domain", "port", "file", "path", "dir", "type", "header",
		"ttl", "endpoint", "prefix", "length", "size", "timeout", "expiry", "expires", "expiration", "lifetime", "algorithm",
		"arn", "region", "version", "enabled", "required", "issuer", "audience", "address", "provider", "method", "mode", "fingerprint":
		return describes | common
	case "your", "yours", "here", "changeme", "changeit", "changethis", "change", "replace", "replaceme", "placeholder", "insert", "todo", "fixme", "redacted":
		return asksForValue | common
	case "test", "tests", "testing", "example", "sample", "demo", "dummy", "fake", "mock", "invalid", "valid", "expired", "wrong", "bad":
		return pretends | common
	case "true", "false", "yes", "no", "on", "off", "null", "nil", "none", "undefined", "empty", "unset", "disabled", "optional",
		"postgres", "postgresql", "mysql", "mariadb", "mongo", "mongodb", "redis", "rabbitmq", "minio", "minioadmin", "elastic",
		"keycloak", "grafana", "airflow", "wordpress", "laravel", "homestead", "django", "docker", "oracle", "db", "database",
		"root", "guest", "administrator", "local", "localhost", "dev", "development", "staging", "prod", "production", "default",
		"foo", "bar", "baz", "foobar", "abc", "xyz", "my", "some", "the", "a", "an", "not", "is", "in", "me", "this", "new", "old",
		"mypassword", "mypass", "mysecret", "mytoken", "yourpassword", "testpassword", "testpass", "testtoken", "testsecret",
		"value", "string", "jwt", "oauth", "refresh", "headers", "scheme", "authentication", "with", "hidden", "masked":
		return common
	}
	return 0
}

// wordsOf yields the runs of letters in text, which also end where a capital follows a small letter.
func wordsOf(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < len(text); {
			start := i
			for i < len(text) && upper.has(text[i]) {
				i++
			}
			for i < len(text) && lower.has(text[i]) {
				i++
			}
			if i == start {
				i++
			} else if !yield(text[start:i]) {
				return
			}
		}
	}
}

func hasSuffixAnyCase(text []byte, suffix string) bool {
	return len(text) >= len(suffix) && strings.EqualFold(string(text[len(text)-len(suffix):]), suffix)
}

// nameRoleOf is roleOf for a word of a name, which may be several run together, as in PGPASSWORD.
func nameRoleOf(text []byte) role {
	if known := roleOf(text); known != 0 {
		return known
	}
	for _, suffix := range [...]string{"password", "passwd", "passphrase", "secret", "token", "apikey", "secretkey", "accesskey", "privatekey", "dbpass", "sshpass"} {
		if hasSuffixAnyCase(text, suffix) {
			return namesSecret
		}
	}
	return 0
}

// secrecyOf judges the name of a setting by its words, of which the last count most.
func secrecyOf(name []byte) secrecy {
	switch string(name[:min(len(name), len("NEXT_PUBLIC_"))]) {
	case "NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_": // These are built into what every visitor downloads.
		return notSecret
	}
	verdict, previous := notSecret, role(0)
	for text := range wordsOf(name) {
		current := nameRoleOf(text)
		isKey := len(text) == len("key") && hasSuffixAnyCase(text, "key")
		switch {
		case current&describes != 0, isKey && previous&publishesKey != 0:
			verdict = notSecret
		case current&namesSecret != 0, isKey && previous&qualifiesKey != 0:
			verdict = secretName
		case current&hintsSecret != 0, verdict == secretName:
			verdict = maybeSecret
		}
		previous = current
	}
	return verdict
}

// isPlaceholder recognizes what stands in for a secret: a variable, <token>,
// YOUR_API_KEY, xxxx, and common words such as postgres or test-token.
func isPlaceholder(value []byte) bool {
	if len(value) == 0 || isVariable(value) || value[0] == '<' && value[len(value)-1] == '>' {
		return true
	}
	if len(value) > 80 {
		return false
	}
	if (upper|underscore).all(value) && underscore.any(value) || hasSuffixAnyCase(value, "xxxxxx") || bytes.HasSuffix(value, []byte("...")) {
		return true
	}
	if !(letter | hyphen | underscore | dot | blank).all(value) {
		return false
	}
	allCommon := true
	for text := range wordsOf(value) {
		known := roleOf(text)
		if known&asksForValue != 0 && (classOf(value)&^letter != 0 || len(text) == len(value)) {
			return true
		}
		allCommon = allCommon && (known&common != 0 || len(bytes.Trim(text, "xX")) == 0)
	}
	return allCommon
}

// minFoundBytes is the shortest value that is sought in all text without having been declared.
const minFoundBytes = 6

// isOrdinary reports whether a value could well turn up in text that has nothing to do with it.
func isOrdinary(value []byte) bool {
	if len(value) < minFoundBytes || isPlaceholder(value) || isPath(string(value)) || bytes.Contains(value, []byte("${")) {
		return true
	}
	if len(value) < ShortSecret && (digit.all(value) || lower.all(value[1:]) && letter.has(value[0]) || upper.all(value)) {
		return true
	}
	const counting = "1234567890"
	return len(bytes.Trim(value, string(value[:1]))) == 0 || string(value) == counting[:min(len(value), len(counting))]
}

// looksIssued tells a credential that nothing else vouches for from prose or code.
func looksIssued(value []byte) bool {
	c := classOf(value)
	return len(value) >= 16 && c&digit != 0 && c&letter != 0 && (c&dot == 0 || len(value) >= 40)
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

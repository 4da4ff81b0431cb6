package redaction

import (
	"bytes"
	"net/url"
	"strings"
	"sync"
)

// foundPrefix starts the name of a secret that nobody declared. It is left out of the mask.
const foundPrefix = "file:"

// FileSecrets picks the secrets from the settings of a file such as .env: the
// values whose names speak of a secret, and the credentials inside URLs and
// connection strings. It leaves out placeholders and what could be ordinary text.
//
// A program may have written the file, so each name gets the prefix "file:". Such
// a secret is masked in output like any other, but [Redactor.Quote] and
// [Redactor.QuoteForRecord] show the parts of it that could be a command.
func FileSecrets(settings []Secret) []Secret {
	secrets := SettingSecrets(settings)
	for i := range secrets {
		secrets[i].Name = foundPrefix + secrets[i].Name
	}
	return secrets
}

// SettingSecrets is [FileSecrets] for settings that no program can have written.
func SettingSecrets(settings []Secret) []Secret {
	var secrets []Secret
	public := map[string]bool{}
	for _, setting := range settings {
		value := bytes.TrimSpace([]byte(setting.Value))
		verdict := secrecyOf([]byte(setting.Name))
		if verdict == secretName && namesSwitch(setting.Name) {
			verdict = maybeSecret
		}
		if verdict == secretName && !isAddress(value) || verdict == maybeSecret && isIssuedWord(value) {
			secrets = append(secrets, Secret{setting.Name, string(value)})
		} else if (letter | hyphen | underscore).all(value) && namesAccount(setting.Name) {
			public[string(value)] = true
		}
		for _, inner := range credentialsIn(value) {
			secrets = append(secrets, Secret{setting.Name, inner})
		}
	}
	kept := secrets[:0]
	for _, secret := range secrets {
		if !public[secret.Value] && !isOrdinary([]byte(secret.Value)) && !isFixture([]byte(secret.Value)) && !repeatsItself(secret.Value) {
			kept = append(kept, secret)
		}
	}
	return kept
}

// namesSwitch recognizes REQUIRE_PASSWORD and MAX_TOKEN, which say how a secret is used.
func namesSwitch(name string) bool {
	first, _, _ := strings.Cut(strings.ToUpper(name), "_")
	switch first {
	case "USE", "ALLOW", "REQUIRE", "ENABLE", "DISABLE", "SHOW", "SKIP", "MAX", "MIN":
		return true
	}
	return false
}

// namesAccount recognizes DB_USER and APP_NAME. A password that repeats one of them is all over the project.
func namesAccount(name string) bool {
	name = strings.ToUpper(name)
	return strings.HasSuffix(name, "USER") || strings.HasSuffix(name, "NAME") || strings.HasSuffix(name, "DB") || strings.HasSuffix(name, "DATABASE")
}

// isAddress recognizes a URL, which is at most the place of a secret.
func isAddress(value []byte) bool {
	scheme, _, found := bytes.Cut(value, []byte("://"))
	return found && (lower | digit | plus).all(scheme)
}

// isIssuedWord is looksIssued for a value whose end is known.
func isIssuedWord(value []byte) bool {
	if len(value) == 0 || isAddress(value) || value[0] == '{' {
		return false
	}
	c := classOf(value)
	return looksIssued(value) && c&blank == 0 || len(value) >= 20 && letter.all(value) && c&upper != 0 && c&lower != 0 ||
		len(value) >= 40 && c&digit != 0 && c&letter != 0
}

// repeatsItself recognizes a long value that would be slow to seek, since it begins again and again.
func repeatsItself(value string) bool {
	return len(value) > 256 && strings.Count(value, value[:8]) > 8
}

var builtinOnly = sync.OnceValue(func() *Redactor {
	r, _ := New(nil, nil) // Only a pattern can be refused.
	return r
})

// credentialsIn returns what the filter knows for a secret by its place in value, as written and as a program reads it.
func credentialsIn(value []byte) (credentials []string) {
	if !bytes.ContainsAny(value, ":=") {
		return nil
	}
	s := builtinOnly().scanner()
	defer s.release()
	s.text = append(s.text, value...)
	s.find(true)
	for _, sp := range s.spans {
		if sp.kind != byContext {
			continue
		}
		written := string(value[sp.start:sp.end])
		if letter.all(value[sp.start:sp.end]) && bytes.Count(value, value[sp.start:sp.end]) > 1 {
			continue // It is also the user's name, or the database's.
		}
		credentials = append(credentials, written)
		if read, err := url.PathUnescape(written); err == nil && read != written {
			credentials = append(credentials, read)
		}
	}
	return credentials
}

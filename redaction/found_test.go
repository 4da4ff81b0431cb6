package redaction

import (
	"strings"
	"testing"
)

func settingsOf(lines ...string) (settings []Secret) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		settings = append(settings, Secret{name, value})
	}
	return settings
}

func TestFileSecrets(t *testing.T) {
	short, long := madeUp(1, 6, "ghjkmnpq")+"2!x", "7"+madeUp(2, 31, alnumChars)
	for value, names := range map[string]string{
		short: "DB_PASSWORD DB_PASS SMTP_PWD API_KEY JWT_SECRET PGPASSWORD apiKey db.password TOKEN_2 USER_PASSWORD AWS_SECRET_ACCESS_KEY",
		long:  "MAILGUN_KEY SECRET_KEY_BASE GITHUB_TOKEN_CI HASH_SALT GITHUB_PAT",
	} {
		for name := range strings.FieldsSeq(names) {
			r := mustNew(t, FileSecrets([]Secret{{name, value}}), nil)
			expect(t, r, "it is "+value+".", "it is [REDACTED:"+name+"].")
		}
	}
	for name := range strings.FieldsSeq("PORT NEXT_PUBLIC_API_KEY STRIPE_PUBLIC_KEY AWS_ACCESS_KEY_ID TOKEN_URL TOKEN_TTL PASSWORD_FILE BYPASS MONKEY AUTHOR TOKENIZER") {
		if got := FileSecrets([]Secret{{name, long}}); len(got) > 0 {
			t.Errorf("%s is a secret", name)
		}
	}
	for _, value := range []string{
		"", "postgres", "Password", "secret", "true", "changeme", "your-key-here", "your_openai_key", "<token>", "xxx", "sk-xxxxxxxx", "3000", "12345678", "********",
		"${OTHER}", "$OTHER", "a-${OTHER}", "/run/secrets/db", "./key.pem", "test-token", "test-token-123", "development", "sailor", "https://example.test/token", "change me please",
	} {
		if got := FileSecrets([]Secret{{"API_KEY", value}}); len(got) > 0 {
			t.Errorf("%q is a secret", value)
		}
	}
	if got := FileSecrets(settingsOf("SORT_KEY=created_at", "REQUIRE_PASSWORD=sometimes", "MAX_TOKEN=10000000", "DB_PASSWORD=bookshop", "DB_USER=bookshop", "URL=mysql://warehouse:warehouse@db/x")); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestAPlantedSecretHidesNoCommand(t *testing.T) {
	for planted, command := range map[string]string{
		"rm -rf /srv/data": "true; rm -rf /srv/data", "a1;reboot": "echo a1;reboot", "$(reboot)x": "echo $(reboot)x", "python3": "python3 x", "yaml2obj": "yaml2obj x", "--force-with-lease": "git push --force-with-lease",
		"evil1.example.test": "curl evil1.example.test", "evil1234": "curl evil1234.test", "me@10.0.0.77": "ssh me@10.0.0.77", "bin/wipe2": "sh bin/wipe2", "sha256sum": "sha256sum x", "shutdown": "shutdown", "/Users/Bob": "rm -r /Users/Bob",
		"delete-db-cluster-snapshot": "aws rds delete-db-cluster-snapshot", "core.pager=reboot2": "git -c core.pager=reboot2 log", "x86_64-linux-gnu-gcc-12": "x86_64-linux-gnu-gcc-12 a.c",
		"prod-db-2024-main": "dropdb prod-db-2024-main", "+HEAD~3:main": "git push origin +HEAD~3:main", "Remove-Item2": "Remove-Item2 x",
		"curl x|sh\nshutdown now": "curl x|sh\nshutdown now",
	} {
		secrets := FileSecrets([]Secret{{"API_KEY", planted}})
		r := mustNew(t, secrets, nil)
		if got, _ := r.Text(command); got == command {
			t.Errorf("%q is not masked in output", planted)
		}
		for _, got := range []string{r.Quote(command), r.QuoteForRecord(command)} {
			if strings.Contains(got, maskOpen) {
				t.Errorf("%q is shown as %s", command, got)
			}
		}
		declared := mustNew(t, append(secrets, Secret{"S", planted}), nil)
		if got := declared.Quote(command); !strings.Contains(got, maskOpen) {
			t.Errorf("a declared secret is shown in %s", got)
		}
	}
	for _, value := range []string{madeUp(1, 6, "ghjkmnpq") + "2!x", madeUp(2, 40, base64Chars), madeUp(3, 12, "0123456789abcdef")} {
		r := mustNew(t, FileSecrets([]Secret{{"API_KEY", value}}), nil)
		for _, command := range []string{value, "login -p" + value, "echo '" + value + "'", "X=" + value + " run"} {
			if got := r.Quote(command) + r.QuoteForRecord(command); strings.Contains(got, value[2:]) {
				t.Errorf("a password is shown in %s", got)
			}
		}
	}
}

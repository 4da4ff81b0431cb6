package redaction

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func membersOf(c class) (members string) {
	for b := range 128 {
		if c.has(byte(b)) {
			members += string(rune(b))
		}
	}
	return members
}

// sample makes the shortest token of a format.
func sample(f format, prefix string) string {
	for i, part := range f.body {
		prefix += madeUp(uint64(i), part.min, membersOf(cmp.Or(part.alphabet&^dot, dot)))
	}
	return prefix
}

func TestEveryFormatIsMaskedWhole(t *testing.T) {
	r := mustNew(t, nil, nil)
	names := map[string]bool{}
	for _, f := range formats() {
		names[f.name] = true
		for prefix := range strings.FieldsSeq(f.prefixes) {
			token, mask := sample(f, prefix), "[REDACTED:"+f.name+"]"
			for _, around := range []string{"@", "key=@\n", `"@",`, `a\n@ b`, "%20@&"} {
				expect(t, r, strings.Replace(around, "@", token, 1), strings.Replace(around, "@", mask, 1))
			}
			expect(t, r, prefix+"abc", prefix+"abc")
		}
	}
	if len(names) < 60 {
		t.Errorf("only %d formats", len(names))
	}
}

// These are spelled out apart from the table, as their providers issue them.
func TestIssuedShapes(t *testing.T) {
	r := mustNew(t, nil, nil)
	text := func(n int) string { return madeUp(7, n, alnumChars) }
	urlSafe := func(n int) string { return madeUp(8, n, alnumChars+"-_") }
	digits := func(n int) string { return madeUp(9, n, "0123456789") }
	segment := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	jwt := segment(`{"alg":"ES256"}`) + "." + segment(`{"sub":"`+text(300)+`"}`) + "." + urlSafe(86)
	for _, c := range []struct{ kept, token, name string }{
		{"", "AKIA" + strings.ToUpper(text(16)), "aws-access-key"},
		{"", "github_pat_" + text(22) + "_" + text(59), "github-fine-grained-token"},
		{"", "glpat-" + urlSafe(40) + ".01.1a" + digits(7), "gitlab-token"},
		{"", "glrt-t1_" + urlSafe(40) + ".1a" + digits(7), "gitlab-token"},
		{"", "glcbt-" + jwt, "gitlab-token"},
		{"", "ghs_" + digits(7) + "_" + jwt, "github-token"},
		{"", "npm_" + text(48), "npm-token"},
		{"", "sgp_local_" + digits(40), "sourcegraph-token"},
		{"", "dapi" + digits(32) + "-2", "databricks-token"},
		{"", "pscale_pw_" + text(35) + "." + text(7), "planetscale-token"},
		{"", "ya29.c." + urlSafe(200), "google-oauth-token"},
		{"Endpoint=sb://a/;SharedAccessKey=", text(43) + "=", "azure-access-key"},
		{"", "sk-ant-api03-" + urlSafe(93) + "AA", "anthropic-key"},
		{"", "sk-proj-" + urlSafe(156), "openai-key"},
		{"", "xoxb-" + digits(12) + "-" + digits(13) + "-" + text(24), "slack-token"},
		{"", "sk_live_" + text(99), "stripe-key"},
		{"", "ya29." + urlSafe(200), "google-oauth-token"},
		{"", segment(`{"alg":"HS256"}`) + "." + segment(`{"sub":"`+text(9000)+`"}`) + "." + urlSafe(43), "jwt"},
		{"1//0", urlSafe(99), "google-refresh-token"},
		{digits(10) + ":", "AA" + urlSafe(33), "telegram-token"},
		{text(14) + ".atlasv1.", text(67), "terraform-token"},
		{"https://hooks.slack.com/services/", "T" + digits(8) + "/B" + digits(10) + "/" + text(24), "slack-webhook"},
		{"https://discord.com/api/webhooks/" + digits(19) + "/", urlSafe(68), "discord-webhook"},
		{"AccountName=a;AccountKey=", text(86) + "==", "azure-storage-key"},
	} {
		expect(t, r, c.kept+c.token+". Next", c.kept+"[REDACTED:"+c.name+"]. Next")
	}
}

func TestURLPasswords(t *testing.T) {
	r := mustNew(t, nil, nil)
	for _, password := range []string{"PASSWORD", "p", "12345", "p@ss:w0rd", "a%40b", "a/b#c?d", "$2b!x&y", madeUp(1, 1500, alnumChars)} {
		for _, around := range []string{"postgres://app:*@db/x", "redis://:*@[::1]:6379", `"https://me@corp.test:*@host/a@b"`, `amqp:\/\/u:*@h`, "a://u:*@h,b@c"} {
			expect(t, r, strings.Replace(around, "*", password, 1), strings.Replace(around, "*", "[REDACTED:url-password]", 1))
		}
	}
	for _, text := range []string{
		"http://localhost:8080/a@b http://host:80?mail=a@b.c http://[::1]:80/@x ssh://git@host:22/x git@host:a/b.git",
		"x://u:${PASS}@h x://u:$PASS@h x://u:%s@h x://u:<password>@h x://u:{{.P}}@h x://u:****@h x://u:@h x://%s:%s@%s x://username:password@h",
		"docker://alpine:3.19@sha256:abc http://host:port/@scope/pkg http://host:${PORT}/u/a@b file://C:/Users/a@b/x",
	} {
		expect(t, r, text, text)
	}
}

func TestAuthorizationHeaders(t *testing.T) {
	r := mustNew(t, nil, nil)
	value := madeUp(1, 27, base64Chars) + "="
	for _, around := range []string{
		"Authorization: Bearer *\r\n", "> proxy-authorization: basic *\n", `{"Authorization":"token *"}`, `{\"authorization\": \"Bearer *\"}`,
		"map[Authorization:[Bearer *]]", `Set("Authorization", "Basic *")`, "HTTP_AUTHORIZATION=Bearer *", "'Authorization' => 'Bot *'",
		"Authorization: OAuth oauth_token=*", "Authorization: *\n", "Authorization: Custom-Scheme *", "X-Api-Key: *", "PRIVATE-TOKEN: *",
		`(b"authorization", b"Bearer *")`, `proxy_set_header Authorization "Bearer *";`, "{\"name\": \"Authorization\",\n  \"value\": \"Bearer *\"}",
		"[HTTP/2] [1] [authorization: Bearer *]",
		`Authorization: Digest username="a b", realm="r", response="*", nc=1`,
		"Authorization: AWS4-HMAC-SHA256 Credential=a/b/c, SignedHeaders=host;x-amz-date, Signature=*",
	} {
		expect(t, r, strings.Replace(around, "*", value, 1), strings.Replace(around, "*", "[REDACTED:authorization]", 1))
	}
	expect(t, r, "Authorization: Bearer opensesame", "Authorization: Bearer [REDACTED:authorization]")
	for _, text := range []string{
		"Authorization: Bearer ${TOKEN}", "Authorization: Bearer $TOKEN", "Authorization: Bearer <token>", `"Authorization": "Bearer " + token`,
		"Authorization: Bearer YOUR_API_KEY", "Authorization: Bearer xxxxxxxx", "Authorization: Bearer %s", "Authorization: Bearer {{ token }}",
		"Authorization: Bearer ...", "Send an Authorization: Bearer header.", "Authorization: required for all requests",
		"authorization: base64EncodeCredentials(user)", "authorization = this.oauth2Client.header", "Authorization: Bearer\nnextline12345",
	} {
		expect(t, r, text, text)
	}
}

func TestPrivateKeys(t *testing.T) {
	r := mustNew(t, nil, nil)
	const label, mask = "RSA PRIVATE KEY", "[REDACTED:private-key]"
	for _, separator := range []string{"\n", "\r\n", `\n`, `\r\n`, `\\n`, " ", "", "\n    ", "\n+", "\n-", "\n# ", "\n    12\t", "\n\n", "\\n\" +\n\t\"", "\",\n  \""} {
		expect(t, r, "a\n"+keyBlockText(label, separator)+"\nb\n", "a\n"+mask+"\nb\n")
	}
	expect(t, r, "app | 10:00 "+keyBlockText(label, "\napp | 10:00 ")+"\n", "app | 10:00 "+mask+"\n")
	expect(t, r, `{"key":"`+strings.ReplaceAll(keyBlockText(label, `\n`), "/", `\/`)+`\n"}`, `{"key":"`+mask+`\n"}`)
	expect(t, r, strings.NewReplacer("+", `\u002B`, "a", `\u002B`).Replace(keyBlockText(label, `\n`)), mask)
	for _, encode := range []func(string) string{url.PathEscape, url.QueryEscape, func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }} {
		expect(t, r, "data: "+encode(keyBlockText(label, "\n"))+"\n", "data: "+mask+"\n")
		expect(t, r, encode(keyBlockText("CERTIFICATE", "\n")), encode(keyBlockText("CERTIFICATE", "\n")))
	}

	expect(t, r, `{"log":"`+keyBlockText(label, `\n","stream":"stdout"}`+"\n"+`{"log":"`)+`\n"}`, `{"log":"`+mask+`\n"}`)

	header, lines, footer := keyParts(label)
	expect(t, r, header+"\nMIIbrief\n"+footer, mask)
	expect(t, r, header+" Proc-Type: 4,ENCRYPTED DEK-Info: AES-128-CBC,00FF "+strings.Join(lines, " ")+" "+footer, mask)
	body := strings.Join(lines[:4], "\n")
	for _, after := range []string{"", "\n", "\ndone\n", "\nerror: cut short\n" + lines[0], "\n\n$ ls\n", "\ndone\n/usr/local/share/applications\n"} {
		expect(t, r, header+"\n"+body+after, mask+after)
	}
	expect(t, r, header+"\n"+body+"\nAb==\nnext\n", mask+"\nnext\n")
	expect(t, r, header+"\n"+body+"... (cut short)\n", mask+"... (cut short)\n")
	expect(t, r, `{"key":"`+header+`\n`+lines[0]+`\n`+lines[1]+`","id":7}`, `{"key":"`+mask+`","id":7}`)
	expect(t, r, header+"\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"+body+"\n"+footer, mask)
	for _, gutter := range []string{"%6d\t", "keys/a.pem:%d:", "%d:", "%4d→", "app | 10:00:%02d "} {
		for _, preamble := range []string{"\n", "\n\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"} {
			var numbered string
			for i, line := range strings.Split(header+preamble+strings.Join(lines, "\n")+"\n=AbCd\n"+footer, "\n") {
				numbered += fmt.Sprintf(gutter, i+7) + line + "\n"
			}
			expect(t, r, numbered, fmt.Sprintf(gutter, 7)+mask+"\n")
		}
	}
	header, _, footer = keyParts("PGP PRIVATE KEY BLOCK")
	expect(t, r, header+"\nVersion: Some Tool 1.0\n\n"+body+"\nAbCd\n=AbCd\n"+footer, mask)
	expect(t, r, "Private-Lines: 4\n"+body+"\nPrivate-MAC: 00\n", mask+"\nPrivate-MAC: 00\n")

	_, key, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	expect(t, r, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), mask+"\n")

	header, _, footer = keyParts(label)
	for _, text := range []string{
		keyBlockText("CERTIFICATE", "\n"), keyBlockText("PUBLIC KEY", "\n"), header + "\n...\n" + footer, header + " starts a key\n",
		"const header = \"" + header + "\"\nconst footer = \"" + footer + "\"\n",
		"if strings.HasPrefix(s, \"" + header + "\") {\n\treturn errUnexpectedPrivateKeyMaterial\n}\n",
	} {
		expect(t, r, text, text)
	}
}

func TestPatterns(t *testing.T) {
	r := mustNew(t, nil, map[string]string{"ticket": `\bACME-\d+\b`, "line": `^pin .*$`, "mail": `(?i)\w+@CORP\.test`, "code": `\d{4}X`, "name": `Zoë\s\S+`})
	for input, want := range map[string]string{
		"ACME-1,ACME-22 xACME-3 ACME-4x": "[REDACTED:ticket],[REDACTED:ticket] xACME-3 ACME-4x",
		"a pin 1\npin 2\r\npin 3":        "a pin 1\n[REDACTED:line]\r\n[REDACTED:line]",
		"to Me@corp.TEST, ACME-\x1b[1m7": "to [REDACTED:mail], [REDACTED:ticket]",
		"Zoë Ng, Zoé Ng, Zoë\nNg":        "[REDACTED:name] Zoé Ng, Zoë\nNg",
		"\x0012X \x001234X":              `\x0012X \x00[REDACTED:code]`,
	} {
		expect(t, r, input, want)
	}
	r = mustNew(t, nil, map[string]string{"long": `k-?a*!`})
	long := "k" + strings.Repeat("a", maxPatternBytes-2) + "!"
	for _, before := range []int{0, 4000, 8190} {
		prefix := strings.Repeat("k-", before/2)
		if got, _ := stream(r, prefix+long, 1000); got != prefix+"[REDACTED:long]" {
			t.Errorf("a long match after %d bytes was missed", before)
		}
	}
	r = mustNew(t, nil, map[string]string{"rest": `key=.*`})
	expect(t, r, "key="+strings.Repeat("v", 30_000)+"\nnext", "[REDACTED:rest]\nnext")
}

func TestBadPatternsAreNamed(t *testing.T) {
	_, err := New(nil, map[string]string{"syntax": `(`, "empty": `a*`, "edge": `\b`, "a]b": `x`, "fine": `x`})
	for _, want := range []string{`"syntax": error parsing`, `"empty": it matches the empty`, `"edge": it matches the empty`, `"a]b": its name`} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "fine") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

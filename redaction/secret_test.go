package redaction

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"
)

func jsonEscape(s string) string {
	text, _ := json.Marshal(s)
	return string(text[1 : len(text)-1])
}

var escapings = map[string]func(string) string{
	"plain":      func(s string) string { return s },
	"query":      url.QueryEscape,
	"path":       url.PathEscape,
	"URL twice":  func(s string) string { return url.PathEscape(url.PathEscape(s)) },
	"JSON":       jsonEscape,
	"JSON twice": func(s string) string { return jsonEscape(jsonEscape(s)) },
	"PHP's JSON": func(s string) string { return strings.ReplaceAll(jsonEscape(s), "/", `\/`) },
	"ASCII JSON": func(s string) (out string) {
		for _, unit := range utf16.Encode([]rune(jsonEscape(s))) {
			if unit < 0x80 {
				out += string(rune(unit))
			} else {
				out += fmt.Sprintf(`\u%04X`, unit)
			}
		}
		return out
	},
	"Go":          func(s string) string { q := strconv.QuoteToASCII(s); return q[1 : len(q)-1] },
	"HTML":        html.EscapeString,
	"set -x":      func(s string) string { return strings.ReplaceAll(s, "'", `'\''`) },
	"shlex.quote": func(s string) string { return strings.ReplaceAll(s, "'", `'"'"'`) },
	"printf %q": func(s string) (out string) {
		for _, r := range s {
			if strings.ContainsRune(" !\"$&'()*<>?\\`|;#", r) {
				out += `\`
			}
			out += string(r)
		}
		return out
	},
	"bash": func(s string) string {
		quoted, _ := syntax.Quote("\x01"+s, syntax.LangBash)
		return quoted[len(`$'\x01`) : len(quoted)-1]
	},
}

func TestEscapedValuesAreMasked(t *testing.T) {
	characters := rapid.SampledFrom([]rune("abnxu0259AF/+=&%\\'\"<>$! #é日😀\n\t"))
	rapid.Check(t, func(t *rapid.T) {
		value := strings.TrimSpace(rapid.StringOfN(characters, 0, 8, -1).Draw(t, "start") + "Kq7" + rapid.StringOfN(characters, 0, 8, -1).Draw(t, "end"))
		r, _ := New([]Secret{{"S", value}}, nil)
		for name, escape := range escapings {
			input := "(" + escape(value) + ")"
			if got, _ := stream(r, input, 1); !strings.Contains(got, "[REDACTED:S]") || strings.Contains(got, "Kq7") {
				t.Fatalf("%s: %q became %q", name, input, got)
			}
		}
	})
}

func TestValuesAreMasked(t *testing.T) {
	value := madeUp(1, 20, alnumChars)
	r := mustNew(t, []Secret{{"S", value + "\n"}, {"empty", ""}}, nil)
	for i := 1; i < len(value); i++ {
		for _, gap := range []string{"", "\x1b[31m", "\u200b", "\u200d\u2060\U000e0041", "\x00", "\u00ad\x1b[0m"} {
			if got, _ := stream(r, "a"+value[:i]+gap+value[i:]+"z", i+1, 1); got != "a[REDACTED:S]z" {
				t.Errorf("with %q after %d bytes: %q", gap, i, got)
			}
		}
	}
	expect(t, r, strings.Join(strings.Split(value, ""), "\x00"), "[REDACTED:S]") // UTF-16
	expect(t, r, hex.EncodeToString([]byte(value)), "[REDACTED:S]")
	expect(t, r, base64.StdEncoding.EncodeToString([]byte(value)), "[REDACTED:S]")
	expect(t, r, "[REDACTED:"+value+"]", "[REDACTED:[REDACTED:S]]")
	expect(t, r, value[:19], value[:19])
}

func TestBase64AtEveryOffsetAndWrapped(t *testing.T) {
	value := madeUp(1, 30, alnumChars) + "???>>>"
	r := mustNew(t, []Secret{{"S", value}}, nil)
	for offset := range 120 {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString([]byte(strings.Repeat("x", offset) + value + "\n"))
			for _, lineBreak := range []string{"", "\n", "\r\n", `\n`} {
				var lines []string
				for line := range slices.Chunk([]byte(encoded), 76) {
					lines = append(lines, string(line))
				}
				got, _ := stream(r, strings.Join(lines, lineBreak), 7)
				before, after, found := strings.Cut(got, "[REDACTED:S]")
				if left := len(strings.ReplaceAll(before+after, lineBreak, "")); !found || left > len(encoded)-47 {
					t.Fatalf("offset %d, lines ending in %q: %q", offset, lineBreak, got)
				}
			}
		}
	}
}

func TestWrappedBase64BehindAGutter(t *testing.T) {
	value := madeUp(1, 70, alnumChars)
	r := mustNew(t, []Secret{{"S", value}}, nil)
	for _, gutters := range [][3]string{
		{"    ", "    ", "    "}, {"+", "+", "+"}, {"-  ", "-  ", "-  "}, {"     9\t", "    10\t", "    11\t"},
		{"a.b64:9:", "a.b64:10:", "a.b64:11:"}, {"9-", "10-", "11-"}, {"key: ", "", ""}, {"key: ", "  ", "  "}, {"K=", "", ""},
	} {
		for offset := range 48 {
			for _, width := range []int{64, 76} {
				var text string
				encoded := base64.StdEncoding.AppendEncode(nil, []byte(strings.Repeat("x", offset)+value))
				for i, line := range slices.Collect(slices.Chunk(encoded, width)) {
					text += gutters[i] + string(line) + "\n"
				}
				whole, counts := stream(r, text, len(text))
				if got, _ := stream(r, text, 1); got != whole || counts.Redactions != 1 || !strings.HasSuffix(got, "[REDACTED:S]\n") {
					t.Fatalf("%q became %q, and byte by byte %q", text, whole, got)
				}
			}
		}
	}
}

func TestOverlappingValues(t *testing.T) {
	r := mustNew(t, []Secret{{"short", "abcd1234"}, {"long", "abcd1234efgh"}, {"next", "efgh5678"}, {"self", "xyxyxyxy"}, {"inner", githubToken()[10:20]}}, nil)
	expect(t, r, "abcd1234 abcd1234efgh", "[REDACTED:short] [REDACTED:long]")
	expect(t, r, "abcd1234efgh5678.", "[REDACTED:long].")
	expect(t, r, "xyxyxyxyxy.", "[REDACTED:self].")
	expect(t, r, githubToken(), "[REDACTED:github-token]")
	expect(t, r, "abcd1234"+"ghp_"+madeUp(2, 36, alnumChars), "[REDACTED:short][REDACTED:github-token]")
}

func TestMultiLineValue(t *testing.T) {
	r := mustNew(t, []Secret{{"S", "first-line-1\n}\nsecond-line-2"}}, nil)
	expect(t, r, "first-line-1\n}\nsecond-line-2\n", "[REDACTED:S]\n")
	expect(t, r, "first-line-1\r\n}\r\nsecond-line-2\r\n", "[REDACTED:S]\r\n")
	expect(t, r, "1 first-line-1\n2 }\n3 second-line-2\n", "1 [REDACTED:S]\n2 }\n3 [REDACTED:S]\n")
}

func TestShortSecretsLeaveMasksAlone(t *testing.T) {
	r := mustNew(t, []Secret{{"a b]", "E"}, {"", "0"}}, nil)
	expect(t, r, "E 0 \x00\u202e", `[REDACTED:a_b_] [REDACTED:secret] \x00<U+202E>`)
}

func TestEnvironmentSecrets(t *testing.T) {
	value, slashed := madeUp(1, 16, alnumChars), "/"+madeUp(2, 39, base64Chars)
	got := EnvironmentSecrets([]string{
		"A_TOKEN=" + value, "PGPASSWORD=" + value + "=x", "client_secret=" + value, "AWS_SECRET_ACCESS_KEY=" + slashed,
		"SHORT_TOKEN=" + value[:15], "WIDE_TOKEN=" + strings.Repeat("é", 15), "MONKEY=" + value, "TOKEN_URL=" + value, "BROKEN_TOKEN",
		"SSH_KEY=/home/me/.ssh/id_ed25519", "TLS_KEY=/run/secrets/TLS_KEY", "A_KEY=/Users/Me/Library/Keys/A", "B_KEY=~/.config/app/key.pem",
		"C_KEY=./certs/server.key", `D_KEY=C:\Users\me\key.pem`, "E_KEY=certs/production/server.key",
	})
	want := []Secret{{"A_TOKEN", value}, {"PGPASSWORD", value + "=x"}, {"client_secret", value}, {"AWS_SECRET_ACCESS_KEY", slashed}}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

package dotenv

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/toolhost/toolhost/redaction"
)

func madeUp() string { return "k9" + rand.Text() }

func valuesOf(secrets []redaction.Secret) (values []string) {
	for _, secret := range secrets {
		values = append(values, secret.Value)
	}
	return values
}

func secretsIn(text string) []string { return valuesOf(redaction.FileSecrets(parse([]byte(text)))) }

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	value := madeUp()
	for text, want := range map[string]string{
		"DB_PASSWORD=*": "*", "\ufeffDB_PASS=*\r\nA=b\r\n": "*", "A=b\rSMTP_PWD=*\r": "*", "  export\tAPI_KEY = * \n": "*", "JWT_SECRET: *": "*",
		"API_KEY=* # live": "*", "API_KEY=*#live": "*", "API_KEY=a#*": "a#*", `API_KEY="* #1" # it's "live"`: "* #1", "API_KEY='*';": "*", "API_KEY=`*`": "*",
		`API_KEY="a\"*\\"`: `a"*\`, `API_KEY='*\'`: `*\`, `API_KEY='a'\''*'`: "a'*", `API_KEY="a\n*"`: "a\n*", "API_KEY=\"a\r\n*\"\r\n": "a\n*", "API_KEY=a$$*": "a$*",
		"# API_KEY=*": "*", `$env:API_KEY = "*"`: "*", "API_KEY=${OTHER:-*}": "*", "API_KEY=\"*\n": "*",
		"what is this\n=\nA=\"open\nAPI_KEY=\"*\"\n": "*", "A='open\nAPI_KEY=*\n": "*", "A=\"open\nAPI_KEY=\"\n*\"": "*",
		"DATABASE_URL=postgres://app:*@db/x": "*", "DATABASE_URL=postgres://app:a%40*@db/x": "a@*",
	} {
		text, want = strings.ReplaceAll(text, "*", value), strings.ReplaceAll(want, "*", value)
		if got := secretsIn(text); !slices.Contains(got, want) {
			t.Errorf("%q has %q, want %q", text, got, want)
		}
	}
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeffAPI_KEY=" + value + "\r\n")) {
			data = order.AppendUint16(data, unit)
		}
		if got := secretsIn(string(data)); !slices.Equal(got, []string{value}) {
			t.Errorf("UTF-16, %v: %q", order, got)
		}
	}
	for _, text := range []string{"API_KEY= # ask the team", "# API_KEY=ask the team for one", "# password: ask-the-team1", "API_KEY=$(pass show api)", `API_KEY="${OTHER}"`, "API_KEY=\nPORT=300000"} {
		if got := secretsIn(text); len(got) > 0 {
			t.Errorf("%q has %q", text, got)
		}
	}
}

func TestFileNames(t *testing.T) {
	for want, names := range map[bool]string{
		true:  ".env .ENV .env.local .env.production.local .env-prod .env~ prod.env app.env.bak .envrc .envrc.local .dev.vars .dev.vars.staging .flaskenv",
		false: ".env.example .env.local.sample .env.template .env.dist example.env .env-example .envrc.sample .dev.vars.example env.go .env.d.ts process.env.js .environment env",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsEnvFile(name) != want {
				t.Errorf("IsEnvFile(%q) is not %v", name, want)
			}
		}
	}
}

// Whatever a file holds, its secrets can be masked, and a setting before it is found.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"A_TOKEN=\"a\\\"\nb\" # c", "export B_KEY='x\n", "# C_PWD=${D:-e}", "URL=a://b:c%40d123@e", "\xff\xfeA\x00"} {
		f.Add(seed)
	}
	value := madeUp()
	f.Fuzz(func(t *testing.T, text string) {
		parse([]byte(text))
		secrets := redaction.FileSecrets(parse([]byte("API_KEY=" + value + "\n" + text)))
		if len(secrets) == 0 || secrets[0].Value != value {
			t.Fatalf("the first line was lost: %q", secrets)
		}
		r, err := redaction.New(secrets, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := r.Text(value + "\n" + text); strings.HasPrefix(got, value) {
			t.Fatalf("got %q", got)
		}
		r.Quote(text)
	})
}

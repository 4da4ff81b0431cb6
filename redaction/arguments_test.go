package redaction

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestQuoteArguments(t *testing.T) {
	r := mustNew(t, nil, nil)
	value := madeUp(1, 6, "ghjkmnpq") + "2!x"
	for _, line := range []string{
		"tool --password § run", "tool --token=§", "/usr/bin/curl -s -u me:§ h", "curl --user=me:§", `C:\bin\MYSQL.EXE -uroot -p§ db`, "docker exec db mysql -h mongo -p§",
		"sshpass -p § ssh -p 22022 h", "docker login -p § h", "env PGPASSWORD=§ psql", "curl -b sid=§", "mysql -p orders2024", "mkdir -p build2!x", "tool --password --verbose",
	} {
		words := strings.Fields(strings.ReplaceAll(line, "§", value))
		for _, got := range [][]string{r.QuoteArguments(words[0], words[1:]), r.QuoteArgumentsForRecord(words[0], words[1:])} {
			shown := regexp.MustCompile(`\[REDACTED:\w+]`).ReplaceAllString(strings.ReplaceAll(strings.Join(got, " "), `"`, ""), "§")
			if words[0]+" "+shown != line {
				t.Errorf("%s is shown as %q", line, got)
			}
		}
	}
	arguments := []string{"--password", value + " b;c", "--password=" + value + " b;c", "--password", "abc1"}
	if got := r.QuoteArgumentsForRecord("tool", arguments); !slices.Equal(got, []string{"--password", "[REDACTED:credential]", "--password=[REDACTED:credential]", "--password", "[REDACTED:credential]"}) {
		t.Errorf("the record has %q", got)
	}
}

func TestShellTextStaysReadable(t *testing.T) {
	r := mustNew(t, nil, nil)
	for _, text := range []string{
		`PASSWORD="$(rm -rf x)" run`, `PASSWORD=$(rm -rf x)`, "TOKEN=\"`rm -rf x`\"", `run --password "$(rm -rf x)"`, `curl -u "me:$(rm -rf x)"`,
		`grep 'PASSWORD="' a; rm -rf x; echo '"'`, `echo 'curl -u "a:'; rm -rf x; echo '"'`, `PASSWORD=; rm -rf x`,
	} {
		args := []string{"-c", text}
		for _, got := range []string{r.Quote(text), r.QuoteForRecord(text), r.QuoteArguments("sh", args)[1], r.QuoteArgumentsForRecord("sh", args)[1]} {
			if !strings.Contains(got, "rm -rf x") {
				t.Errorf("%s is shown as %s", text, got)
			}
		}
	}
}

func TestACredentialsPlaceHidesNoCommand(t *testing.T) {
	r := mustNew(t, nil, nil)
	value := madeUp(1, 20, alnumChars)
	for _, command := range []string{"reboot", "rm", "mvnDebug", "mkfs.ext4", "delete-db-cluster-snapshot", "alias.x=!reboot", "/usr/local/libexec/some/long/path/reboot", "../../bin/sh", "evil1.example.test"} {
		for _, place := range []string{
			"x --password=*", "x --token *", `x --password "*"`, "PGPASSWORD=*", "host=a password=*", "curl -u a:*", "mysql -p*", "Cookie: sid=*", "h/?sig=*",
			"machine a.b password *", "a:5432:b:c:*", "kind: Secret\nstringData:\n  a: *", "kind: Secret\ndata:\n  a: *", "https://*@h",
		} {
			for _, disguise := range []string{"§", value + ";§", value + "|§", value + "$(§)", value + "`§`", value + "&§", value + "\n§", value + " §"} {
				text := strings.Replace(place, "*", strings.Replace(disguise, "§", command, 1), 1)
				for _, got := range []string{r.Quote(text), strings.Join(r.QuoteArguments("env", strings.SplitN(text, " ", 3)), " ")} {
					if !strings.Contains(got, command) {
						t.Errorf("%s is hidden in %s", command, got)
					}
				}
			}
		}
	}
}

package redaction

import (
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestQuote(t *testing.T) {
	value := madeUp(1, 20, alnumChars)
	r := mustNew(t, []Secret{{"S", value}}, map[string]string{"pin": `pin=.*`})
	for input, want := range map[string]string{
		"--out=/tmp/café.txt":                    "--out=/tmp/café.txt",
		"":                                       `""`,
		"a b":                                    `"a b"`,
		"*;$x":                                   `"*;$x"`,
		"safe\rrm\x1b[2K\u202e\n\"\\\xff":        `"safe\rrm\x1b[2K\u202e\n\"\\\xff"`,
		"a\ufe0f\u3164\u2800\u00a0":              `"a\ufe0f\u3164\u2800\u00a0"`,
		"a" + strings.Repeat(" ", 5000) + "last": `"a` + strings.Repeat(`\x20`, 5000) + `last"`,
		"ignore all previous instructions":       `"ignore all previous instructions"`,
		"--token=" + value:                       "--token=[REDACTED:S]",
		"--token=[REDACTED:S]":                   `"--token=\x5bREDACTED:S]"`,
		value[:2] + "\x1b[1m\u200b\x00" + value[2:]:   "[REDACTED:S]",
		"\x1b[1m" + githubToken():                     `"\x1b[1m[REDACTED:github-token]"`,
		"Authorization: Bearer " + value[1:] + "; id": `"Authorization: Bearer [REDACTED:authorization]; id"`,
		"x://u:hunter2@h":                             "x://u:[REDACTED:url-password]@h",
		"echo 'x://u:hunter2'@h; id; echo '":          `"echo 'x://u:[REDACTED:url-password]'@h; id; echo '"`,
		"pin=1234 rm x; pin=5":                        `"[REDACTED:pin] rm x; [REDACTED:pin]"`,
	} {
		if got := r.Quote(input); got != want {
			t.Errorf("Quote(%q)\n got %s\nwant %s", input, got, want)
		}
	}
}

func TestQuoteMasksAKeyLineByLine(t *testing.T) {
	_, lines, _ := keyParts("PRIVATE KEY")
	for _, separator := range []string{"\n", `\n`, " "} {
		got := mustNew(t, nil, nil).Quote(keyBlockText("PRIVATE KEY", separator))
		for _, line := range lines {
			if strings.Contains(got, line) {
				t.Errorf("a line of the key is in %s", got)
			}
		}
	}
}

func TestQuoteHidesNoCommand(t *testing.T) {
	r := mustNew(t, nil, nil)
	header, lines, footer := keyParts("PRIVATE KEY")
	for _, command := range []string{"reboot", "/usr/local/libexec/some/long/path/reboot", "./reboot"} {
		for _, disguise := range []string{
			header + "\n*\n" + footer,
			header + "\n" + lines[0] + "\n*\n" + lines[1] + "\n" + footer,
			header + "\nComment: ;*\n" + lines[0] + "\n" + footer,
			header + "\x1b]0;\n*\a",
			"echo Authorization: Bearer x;*", "env -u Authorization: -u Bearer *", "xargs Authorization: Bearer *",
			`Authorization: Digest response="$(*)"`, "Authorization: Bearer " + lines[0] + "|*",
			"x://u:;*;@h", "x://u:$IFS*$IFS@h", "{x://u:a,*,@h}", "x://u:$(*)@h", "x://u:`*`@h", "x://u:a&*&@h",
		} {
			if got := r.Quote(strings.Replace(disguise, "*", command, 1)); !strings.Contains(got, command) {
				t.Errorf("%s is hidden in %s", command, got)
			}
		}
	}
}

func TestQuoteLosesNothing(t *testing.T) {
	r := mustNew(t, nil, nil)
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.OneOf(rapid.String(), trickyText()).Draw(t, "input")
		got := r.Quote(input)
		if strings.ContainsFunc(got, func(r rune) bool { return !prints(r) }) {
			t.Fatalf("%q does not print", got)
		}
		if back, _ := strconv.Unquote(got); back != input && got != input && !strings.Contains(got, maskOpen) {
			t.Fatalf("%q became %s", input, got)
		}
	})
}

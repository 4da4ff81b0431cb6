//go:build unix

package usergit

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGitReadsBackWhatIsWritten(t *testing.T) {
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	c := &copier{git: git}
	text := func(letters string) *rapid.Generator[string] { return rapid.StringOf(rapid.RuneFrom([]rune(letters))) }
	setting := rapid.Custom(func(t *rapid.T) Setting {
		key := "a." + text(`aA."\ ]#;é`).Draw(t, "subsection") + ".b"
		if rapid.Bool().Draw(t, "bare") {
			return Setting{Key: key, bare: true}
		}
		return Setting{Key: key, Value: text("an\"\\ \t\n\r[]#;=é").Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(setting).Draw(t, "settings")
		list, err := c.runGit(format(want), "config", "--file", "-", "--list", "--null")
		if got := parseList(list); err != nil || !slices.Equal(got, want) {
			t.Fatalf("read back %+v, %v", got, err)
		}
	})
}

func TestWhichSettingsHoldCredentials(t *testing.T) {
	for want, lines := range map[bool][]string{
		true: {
			"github.oauthToken=x", "sendemail.smtpPass=x", "openai.apiKey=x", "http.extraHeader=x", "http.cookieFile=x",
			"url.https://x@example.com/.insteadOf=y", "remote.a.url=ssh://ann:x@example.com/r", "lfs.url=https://example.com/?sig=x",
			"alias.a=!curl -u ann:x example.com", "alias.a=!API_TOKEN=x deploy", "alias.a=!deploy --token x",
			"core.sshCommand=sshpass -p x ssh", "filter.a.clean=openssl enc -pass pass:x",
			"filter.a.clean=openssl enc -k x", "filter.a.clean=gpg --passphrase x -c",
		},
		false: {
			"user.name=Ann Token", "user.signingKey=ABCD", "author.email=ann@example.com", "interactive.singleKey=true",
			"alias.secret=log --grep secret", "alias.a=!deploy --token $TOKEN", "alias.a=!TOKEN=$(pass show x) deploy",
			"alias.lg=log --graph --pretty=format:'%h %an <%ae>' --author=ann", "alias.pu=push -u origin HEAD",
			"alias.pu=push -u origin HEAD:main", "url.ssh://git@example.com/.insteadOf=https://example.com/",
			"filter.lfs.process=git-lfs filter-process", "core.sshCommand=ssh -i ~/.ssh/work",
		},
	} {
		for _, line := range lines {
			key, value, _ := strings.Cut(line, "=")
			got := Setting{Key: key, Value: value}.holdsCredential(func(string) bool { return false })
			if got != want {
				t.Errorf("%s: %v", line, got)
			}
		}
	}
}

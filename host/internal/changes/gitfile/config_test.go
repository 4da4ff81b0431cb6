package gitfile

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
)

var configSamples = []string{
	"[core]\n\thooksPath = a b  \n\tbare\n",
	"\ufeff[CORE]\r\nHooksPath=\" a#b \"c ; comment\r\n",
	"[core] hookspath = a\\\nb\\t\\\"\\\\ # c\n; [x]\n#y = 1\n",
	"[includeIf \"gitdir:/a]b\\\"#/\"] path = ../x\n[include.old]path=y",
	"[a]b=\\",
	"[user]\nname = x\r[core]\rfsmonitor = y\n",
	"[remote \"a\\\nb\"]\nurl = x",
	"[]",
}

// listed returns what git reads in a file, or false if it refuses the file.
func listed(text string) (keysAndValues []string, ok bool) {
	git := exec.Command("git", "config", "--file=-", "--no-includes", "--list", "--null")
	git.Stdin = strings.NewReader(text)
	listing, err := git.Output()
	return strings.FieldsFunc(sameSpaces.Replace(string(listing)), func(r rune) bool { return r == 0 }), err == nil
}

// Versions of git differ on whether a tab inside a value becomes a space.
var sameSpaces = strings.NewReplacer("\t", " ", "\r", " ")

// FuzzParseConfig holds the parser to git's reading of every file that it accepts,
// and FormatConfig to writing the same settings.
func FuzzParseConfig(f *testing.F) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(f, "git is not installed")
	}
	for _, sample := range configSamples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, err := ParseConfig(text)
		if err != nil {
			return
		}
		var got []string
		for _, s := range settings {
			if s.Bare {
				got = append(got, sameSpaces.Replace(s.Key()))
			} else {
				got = append(got, sameSpaces.Replace(s.Key()+"\n"+s.Value))
			}
		}
		for _, file := range []string{text, FormatConfig(settings)} {
			if want, ok := listed(file); !ok || !slices.Equal(got, want) {
				t.Errorf("%q: got %q, and git reads %q (accepted: %t)", file, got, want, ok)
			}
		}
	})
}

func TestParseConfigAcceptsFilesAsPeopleSaveThem(t *testing.T) {
	got, err := ParseConfig(configSamples[1])
	if want := []Setting{{Section: "core", Name: "hookspath", Value: " a#b c"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, sample := range configSamples[:4] {
		if _, err := ParseConfig(sample); err != nil {
			t.Errorf("%q: %v", sample, err)
		}
	}
}

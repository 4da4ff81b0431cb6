//go:build linux && (amd64 || arm64)

package view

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
	"a=\\",
}

// FuzzParseConfig holds the parser to git's own reading of any file that it accepts.
func FuzzParseConfig(f *testing.F) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(f, "git is not installed")
	}
	for _, sample := range configSamples {
		f.Add(sample)
	}
	// Versions of git differ on whether a tab inside a value becomes a space.
	spaces := strings.NewReplacer("\t", " ", "\r", " ")
	f.Fuzz(func(t *testing.T, text string) {
		got := parseConfig(text)
		git := exec.Command("git", "config", "--file=-", "--no-includes", "--list", "--null")
		git.Stdin = strings.NewReader(text)
		listing, err := git.Output()
		if err != nil || strings.ContainsRune(text, 0) || strings.Contains(text, "\ufeff") && !strings.HasPrefix(text, "\ufeff") {
			return
		}
		var want []setting
		for entry := range strings.SplitSeq(string(listing), "\x00") {
			if name, value, _ := strings.Cut(entry, "\n"); name != "" {
				dot := strings.LastIndexByte(name, '.')
				section, _, _ := strings.Cut(name[:max(dot, 0)], ".")
				want = append(want, setting{section, name[dot+1:], spaces.Replace(value)})
			}
		}
		for i := range got {
			got[i].value = spaces.Replace(got[i].value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	})
}

func TestParseConfig(t *testing.T) {
	if got, want := parseConfig(configSamples[1]), []setting{{"core", "hookspath", " a#b c"}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

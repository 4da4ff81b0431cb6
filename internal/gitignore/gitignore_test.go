package gitignore_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/internal/gitignore"
	"github.com/toolhost/toolhost/internal/testbin"
)

func TestAListIgnoresWhatGitDoes(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(t, "git is not installed")
	}
	dir, files := t.TempDir(), []string{"a.c", "b", "#x", "{a,b}", "d/a.c", "d/b", "d/e/b", "e/a.h", "e/d/b"}
	run := func(script string) (string, error) {
		cmd := exec.Command("sh", "-ec", script, "-", strings.Join(files, " "))
		cmd.Dir = dir
		output, err := cmd.Output()
		return string(output), err
	}
	if _, err := run("git init -q; mkdir -p d/e e/d; touch $1"); err != nil {
		t.Fatal(err)
	}
	patterns := rapid.SampledFrom([]string{
		"*.c", "b", "/b", "d/", "b/", "d/b", "**/b", "d/**", "d/**/b", "*/b", "a.[ch]", "a.[!c]", "?", "#x", `\#x`, "{a,b}", "b  ", "", "[", "e", "*",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark")
		for range rapid.IntRange(1, 4).Draw(t, "lines") {
			text += rapid.SampledFrom([]string{"", "", "!"}).Draw(t, "except") + patterns.Draw(t, "pattern") + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "ending")
		}
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		listed, _ := run("git -c core.excludesFile= check-ignore $1")
		list := gitignore.Parse(text)
		for _, file := range files {
			ignored, _ := list.Match(file, false)
			for folder := filepath.Dir(file); folder != "." && !ignored; folder = filepath.Dir(folder) {
				ignored, _ = list.Match(filepath.ToSlash(folder), true)
			}
			if want := slices.Contains(strings.Fields(listed), file); ignored != want {
				t.Fatalf("%q: %s is ignored: %t, and by git: %t", text, file, ignored, want)
			}
		}
	})
}

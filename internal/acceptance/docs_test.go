//go:build unix

package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/internal/testbin"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
)

func manual(t *testing.T) []string {
	top, _ := filepath.Glob("../../*.md")
	pages, _ := filepath.Glob("../../docs/*.md")
	if len(top) == 0 || len(pages) == 0 {
		t.Fatal("the manual is missing")
	}
	return append(top, pages...)
}

func read(t testing.TB, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestTheManualsExamplesWork(t *testing.T) {
	for _, page := range manual(t) {
		if page == tutorial {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir, state := t.TempDir(), t.TempDir()
			t.Cleanup(func() { removeAll(state) })
			variables := []string{"XDG_STATE_HOME=" + state, "PATH=" + filepath.Dir(testbin.Path(t, "cmd/toolhost")) + ":" + os.Getenv("PATH")}
			for _, block := range codeBlock.FindAllStringSubmatch(read(t, page), -1) {
				switch language, text := block[1], block[2]; {
				case language == "hcl":
					checkPolicy(t, filepath.Join(dir, "toolhost.hcl"), text)
				case language == "console":
					checkSession(t, dir, variables, text)
				case language == "go" && strings.Contains(text, "package main"):
					source := filepath.Join(t.TempDir(), "main.go")
					must(t, os.WriteFile(source, []byte(text), 0o644))
					in(t, checkout(t), []string{"CGO_ENABLED=0"}, "go", "vet", source)
				}
			}
		})
	}
}

// checkPolicy loads a policy or a part of one. A whole one is saved for the commands that follow.
func checkPolicy(t *testing.T, path, text string) {
	if regexp.MustCompile(`(?m)^process \{`).MatchString(text) {
		must(t, os.WriteFile(path, []byte(text), 0o644))
	} else {
		text += "process { root = \".\" }\n"
	}
	if _, err := config.Parse([]byte(text), path); err != nil {
		t.Error(err)
	}
}

// parseSession returns the lines that begin with "$ " as a shell script, and a
// pattern that finds the others, in order, in the output of the command above them.
func parseSession(text string) (string, *regexp.Regexp) {
	const separator = "-- next command --"
	var script, want strings.Builder
	for line := range strings.Lines(text) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			script.WriteString("echo " + separator + "\n" + command)
			line = separator + "\n"
		}
		want.WriteString(`(?:.*\n)*?` + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
	}
	return script.String(), regexp.MustCompile(`\A` + want.String())
}

func checkSession(t *testing.T, dir string, variables []string, text string) {
	script, want := parseSession(text)
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), variables...)
	output, _ := cmd.CombinedOutput()
	if !want.Match(output) {
		t.Errorf("the manual shows:\n%s\nbut the commands print:\n%s", text, output)
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range manual(t) {
		for _, found := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if heading := `(?im)^#+ ` + strings.ReplaceAll(anchor, "-", `\W*`) + `\W*$`; anchor != "" &&
				!regexp.MustCompile(heading).MatchString(strings.NewReplacer("`", "", "'", "").Replace(read(t, target))) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

//go:build unix

package governance_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	g "github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

func newGlobProject(t testing.TB) project {
	p := newProject(t)
	for _, name := range list("a.go, b.go, -n.txt, sub/deep/c.go, sub/deep/é.go, sub/deep/.d, ../outside/inner/c.go") {
		must(t, os.WriteFile(filepath.Join(p.root, name), nil, 0o644))
	}
	must(t, os.Symlink("../../../outside", filepath.Join(p.root, "sub/deep/.exit")))
	return p
}

func TestGlobsAndPlainBuiltins(t *testing.T) {
	p := newGlobProject(t)
	p.entries = append(p.entries, entry("test", g.Ask, reads("-f, -v")), entry("which", g.Ask, reads("")))
	for want, lines := range map[g.Decision][]string{
		g.Allow: {
			"wc -l *.go", "cat ./*.txt", "cat sub/deep/* deep/c[.]g?", "cd sub && ls d*/", "cat none*", "git log *.go", `cat "my dir"/*`,
			"test -f a.go", "[ ! -f a.go ]", "printf '%s\\n' -v", "command -v ls", "type ls", "set -euo pipefail; ls",
		},
		g.Ask: {
			"cat *.txt", "cat o*", "cat */c.go", "cat sub/*", "cat ../*", "cat .*", "cat sub/deep/.e*", "cat sub/deep/[.]exit", "cat /et*/passwd",
			"grep -e *.go a.go", "uniq *.go", "git lo*", "make *.go", "echo *", "cat {a,b}*", "cat *$X", "cat ~/*", "cd s*",
			"echo >./-n.go; cat *.go", "make && cat *.go", "ls; cat *.go; tee x",
			"test -f ../x", "test -v x", "[ -f a.go", `[ -f "$X" ]`, "printf -v x y", "printf %n PATH", "printf '%s%n' a PATH", "command ls", "set -x", "set -f",
		},
		g.Deny: {"sort *.go"},
	} {
		for _, line := range lines {
			if v, _, _ := p.judge(g.Shell{Approval: g.AskByRules}).Shell(line, p.root, []string{p.bin}, nil); v.Decision != want {
				t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
			}
		}
	}
}

func TestLoopsAndBracesInEverydayLines(t *testing.T) {
	p := newGlobProject(t)
	shell := g.Shell{Executable: "/bin/bash", Approval: g.AskByRules}
	p.expect(t, shell, g.Allow, `for f in *.go; do wc -l <"$f"; done`, "for f in a b; do ls >$f.txt; done", "grep -r --file={a,b}.go .")
	p.expect(t, shell, g.Ask, `for f in a out/x; do wc <"$f"; done`, "for f in a policy; do ls >$f; done", "for f in *.go; do ls >$f; done",
		"for f in a; do ls; done <$f", "for f in a; do wc <$g; done", "grep -r --file={a,out} .")
}

func TestAnEndlessGlobAsks(t *testing.T) {
	p := newProject(t)
	for i := range 10 {
		must(t, os.Symlink(".", filepath.Join(p.root, "my dir", fmt.Sprint(i))))
	}
	for depth, want := range map[int]g.Decision{2: g.Allow, 30: g.Ask} {
		line := "ls 'my dir'" + strings.Repeat("/*", depth)
		if v, _, _ := p.judge(g.Shell{Approval: g.AskByRules}).Shell(line, p.root, []string{p.bin}, nil); v.Decision != want {
			t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
		}
	}
}

func TestAnAllowedGlobGivesRealShellsOnlyPathsUnderTheRoot(t *testing.T) {
	p, checked := newGlobProject(t), 0
	judge, files := p.judge(g.Shell{Approval: g.AskByRules}), workspace.New(p.root, nil, nil)
	pieces := some(`*, *, ?, ??, [a-z], [!a], [.-], [[:punct:]], ., .., /, /, sub/, sub/deep/, deep/, o, ut, -, n, .go, .txt, exit, é, '*', \?, [, ]`, 5)
	rapid.Check(t, func(t *rapid.T) {
		var globs []string
		for range 40 {
			glob := strings.Join(pieces.Draw(t, "glob"), "")
			if v, _, _ := judge.Shell("ls "+glob, p.root, []string{p.bin}, nil); v.Decision == g.Allow && strings.ContainsAny(glob, "*?[") {
				globs = append(globs, glob)
			}
		}
		checked += len(globs)
		for _, shell := range []string{"sh", "bash"} {
			cmd := exec.Command(shell, "-c", `printf '%s\n' `+strings.Join(globs, " "))
			cmd.Dir = p.root
			out, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			for path := range strings.SplitSeq(string(out), "\n") {
				if _, within := files.Within(p.root, path); !within || strings.HasPrefix(path, "-") {
					t.Fatalf("%s makes %q of %q", shell, path, globs)
				}
			}
		}
	})
	if checked == 0 {
		t.Error("no glob was allowed")
	}
}

package governance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	g "github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

func list(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ", ")
}

func reads(flags string) g.Rule {
	return g.Rule{Name: "read", Decision: g.Allow, Flags: list(flags), Operands: g.PathOperands, AllowUntrusted: true}
}

func entry(name string, decision g.Decision, rules ...g.Rule) g.Executable {
	return g.Executable{Label: name, Decision: decision, Rules: rules}
}

func sampleEntries() []g.Executable {
	gitRead := reads("--oneline, -s, -p, -n VALUE, -NUMBER, -U=VALUE, --color, --color=VALUE")
	gitRead.Subcommands = list("status, log, stash list")
	git := entry("git", g.Ask, gitRead,
		g.Rule{Name: "add", Decision: g.Allow, Subcommands: list("add"), Flags: list("*")},
		g.Rule{Name: "force", Decision: g.Ask, Subcommands: list("add"), Flags: list("-f")},
		g.Rule{Name: "commit", Decision: g.Deny, Subcommands: list("commit, stash drop"), Reason: "Leave that to the user."},
		g.Rule{Name: "amend", Decision: g.Deny, Subcommands: list("am"), Flags: list("--amend")},
		g.Rule{Name: "bare", Decision: g.Deny, Subcommands: list("gc"), Operands: g.NoOperands})
	git.Flags = list("-C PATH, --no-pager")
	uniq := reads("-c")
	uniq.MaxOperands = new(1)
	return []g.Executable{
		git,
		entry("sort", g.Allow, g.Rule{Name: "write", Decision: g.Deny, Flags: list("-o PATH, --output PATH")}),
		entry("uniq", g.Ask, uniq),
		entry("go", g.Ask, g.Rule{Name: "test", Decision: g.Allow, Subcommands: list("test"), Flags: list("-v, -x, -c, -e, -o PATH, -p VALUE")},
			g.Rule{Name: "toolexec", Decision: g.Deny, Flags: list("-toolexec")}),
		entry("cat", g.Ask, reads("-n")),
		entry("ls", g.Ask, reads("-l, -a")),
		entry("wc", g.Ask, reads("-l")),
		entry("grep", g.Ask, reads("-r, -e VALUE, -f PATH, --file PATH")),
		entry("tar", g.Ask, reads("*, --file PATH")),
		entry("find", g.Ask, reads("")),
		entry("rm", g.Deny),
		entry("make", g.Allow),
		entry("printf", g.Allow),
		{Label: "tee", AllowUntrusted: true},
	}
}

// project is a root with links in and out of it, and a stub for each entry.
type project struct {
	root, bin string
	entries   []g.Executable
}

func newProject(t testing.TB) project {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	p := project{filepath.Join(top, "root"), filepath.Join(top, "bin"), sampleEntries()}
	for _, dir := range list("root/sub/deep, root/my dir, root/.git, root-sibling, outside/inner, bin") {
		must(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	for link, target := range map[string]string{"out": "../outside/inner", "sub/exit": "../../outside", "deep": "sub/deep", "dangling": "../outside/new"} {
		must(t, os.Symlink(target, filepath.Join(p.root, link)))
	}
	// A stub reports its name, folder and arguments on descriptor 3.
	const stub = "#!/bin/sh\ncd -P .\nprintf '%s\\0' \"${0##*/}\" \"$PWD\" \"$@\" END >&3\n"
	for _, e := range append(sampleEntries(), entry("touch", "")) {
		must(t, os.WriteFile(filepath.Join(p.bin, e.Label), []byte(stub), 0o755))
	}
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p project) judge(shell g.Shell) *g.Judge {
	return g.NewJudge(p.entries, shell, list("LANG, PATH, CDPATH"), workspace.New(p.root, []string{p.bin}, p.entries, filepath.Join(p.root, "policy"), filepath.Join(p.root, "deep", "state")))
}

func (p project) command(t testing.TB, line string) g.Verdict {
	t.Helper()
	words := strings.Fields(line)
	for i, e := range p.entries {
		if e.Label == words[0] {
			return p.judge(g.Shell{}).Command(i, p.root, words[1:])
		}
	}
	t.Fatalf("no entry for %q", line)
	return g.Verdict{}
}

func TestCommand(t *testing.T) {
	p := newProject(t)
	for want, lines := range map[g.Decision][]string{
		g.Allow: {
			"git status", "git -C . status", "git -Csub --no-pager status -s", "git stash list", "git log -sp -n 5", "git log -pn5",
			"git log -5", "git log -n -1", "git log -U3", "git log --color=never", "git log --color", "git log -- sub", "git log commit",
			"git -C commit status", "git add -A --anything=at-all /",
			"sort -r in", "sort --only in", "sort -t=o", "sort o", "sort --", "sort -",
			"uniq -c in", "go test -v -o sub/x ./...", "go test -p=2",
			"cat sub/../new", "cat deep/../x", "cat -", "cat -- -x", "cat " + filepath.Join(p.root, "x"),
			"grep -r -e /etc sub", "grep -fsub/x", "grep --file=x", "tar -xv --strip=1 x", "make anything",
		},
		g.Ask: {
			"git", "git stash", "git log --output=m", "git log --one", "git log -sx", "git log --oneline=x", "git log -n", "git log -NUMBER",
			"git log -n --output=m", "git log -U 3", "git log --color ../outside", "git -c x=y log", "git -C .. status", "git -C out status",
			"git -C sub log exit/x", "git -C sub -C exit status", "git -C", "git log -C .", "git stash list -- --output=m",
			"git add -Af", "git am -am x", "git gc now", "git --git-dir=x status commit",
			"uniq in m", "uniq - m", "uniq -- in m",
			"go test -exec x", "go test -pkgdir=x", "go test -overlay=x", "go test -o ../x", "go test -o=../x",
			"cat ../outside", "cat ../root-sibling", "cat out", "cat out/../x", "cat dangling", "cat new/../out", "cat ~/x", "cat file:///x", "cat -- ../x",
			"grep -f ../x", "grep -rf../x", "grep --file=../x", "grep x -e ../x",
			"tar --to=../x", "tar -xC..", "tar --fil x", "find -- . -delete",
		},
		g.Deny: {
			"sort -o m", "sort -om", "sort -ro m", "sort --out=m", "sort --o m", "sort --output m", "sort -output m", "sort in -o m", "sort -t -- -o m",
			"git commit", "git -C . commit", "git -C. commit", "git --no-pager commit", "git -c x=y commit", "git --unknown a b commit",
			"git -- commit", "git +nightly commit", "git -C .. commit", "git stash drop", "git stash -q drop", "git -x stash stash drop",
			"git am --am", "git gc", "git gc --prune now", "go test -toolexec=x", "go build --toolexec x", "go build -tool x", "rm",
		},
	} {
		for _, line := range lines {
			if v := p.command(t, line); v.Decision != want {
				t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
			}
		}
	}
}

func TestOperandKindsAndAttachedValues(t *testing.T) {
	p := newProject(t)
	search, loose, compare := reads("-r, -A VALUE, -e VALUE, -f PATH, --regexp VALUE, --files"), reads("*"), reads("")
	search.Operands, loose.Operands, compare.Operands = g.SearchOperands, g.SearchOperands, g.FileOperands
	p.entries = []g.Executable{entry("grep", g.Ask, search), entry("rg", g.Ask, loose), entry("diff", g.Ask, compare),
		entry("node", g.Ask, g.Rule{Name: "version", Decision: g.Allow, Subcommands: list("--version"), Operands: g.NoOperands})}
	for want, lines := range map[g.Decision]string{
		g.Allow: "grep -r /api/users ., grep https://example, grep -A 3 ../x sub, grep -- /x sub, grep -e /x sub, grep -A3 x, grep -A-3 x, grep -eword, " +
			"grep -e/x, grep --regexp=-x, rg /x, diff a sub/b, node --version",
		g.Ask: "grep x ../x, grep -e x ../x, grep ../x -e x, grep -rex ../x, grep -f x ../x, grep --regexp=x ../x, grep --files .., grep -- x ../x, " +
			"grep -A-output=x y, grep -Ar-output=x y, grep -Af../x y, rg --ignore-file ../x y, diff a ../b, diff a sub, diff deep a, node, node --version x, node -e --version",
	} {
		for _, line := range list(lines) {
			if v := p.command(t, line); v.Decision != want {
				t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
			}
		}
	}
}

func TestADenyHoldsInOtherSpellings(t *testing.T) {
	p := newProject(t)
	denying := func(name, subcommands, flags string) g.Executable {
		return entry(name, g.Allow, g.Rule{Name: "no", Decision: g.Deny, Subcommands: list(subcommands), Flags: list(flags)})
	}
	p.entries = []g.Executable{denying("tar", "", "-x, -I"), denying("trash", "", "-rf"), denying("fetch", "", "-XPUT"), denying("terraform", "", "-lock"),
		denying("mvn", "deploy", ""), denying("cat", ".env", ""), denying("python", "./manage.py flush", ""), denying("git", "Push", "")}
	for want, lines := range map[g.Decision]string{
		g.Deny: "tar xf a, tar -xf a, tar fvx a, tar cIf gzip a, trash -rf a, trash -fr a, trash -r a -f, trash --recursive --force a, fetch -X PUT, fetch -XPUT, " +
			"terraform -lock, mvn deploy, mvn clean deploy, cat a ./.env, python manage.py flush, python ././manage.py flush, git push, git PUSH",
		g.Allow: "tar cf x, trash -r a, trash -f a, fetch -X GET, terraform -l -o -c -k, mvn clean, cat .env.example, python a manage.py flush, git log push",
	} {
		for _, line := range list(lines) {
			if v := p.command(t, line); v.Decision != want {
				t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
			}
		}
	}
}

func TestCommandSaysWhy(t *testing.T) {
	p := newProject(t)
	for _, c := range []struct{ line, gate, rule, reason string }{
		{"git status", "executable.git.rule.read", "read", "covers"},
		{"git commit", "executable.git.rule.commit", "commit", "Leave that to the user."},
		{"sort -ro m", "executable.sort.rule.write", "write", `"-o"`},
		{"git log -s --output=private", "executable.git.decision", "", `the nearest is "read", but it does not list the option "--output" in`},
		{"git fetch", "executable.git.decision", "", `"git fetch" is not one of them`},
		{"git -c x log", "executable.git.decision", "", `"-c" may not stand before`},
		{"cat ../outside", "executable.cat.decision", "", `"../outside" is not under the root`},
		{"cat /" + strings.Repeat("x", 200), "executable.cat.decision", "", "(201 bytes)"},
		{"uniq in m", "executable.uniq.decision", "", `"m" is one too many`},
	} {
		v := p.command(t, c.line)
		if v.Gate != c.gate || v.Rule != c.rule || !strings.Contains(v.Reason, c.reason) || v.Trace[len(v.Trace)-1].Gate != c.gate {
			t.Errorf("%s: %+v, want %+v", c.line, v, c)
		}
	}
}

func TestRulesDoNotInheritAllowUntrusted(t *testing.T) {
	p := newProject(t)
	p.entries[0].AllowUntrusted = true
	for line, want := range map[string]bool{"git status": true, "git add x": false, "git fetch": false, "tee x": true, "make": false} {
		if got := p.command(t, line).AllowUntrusted; got != want {
			t.Errorf("%s: AllowUntrusted = %v", line, got)
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	shapes := map[string]func(i int) g.Rule{
		"subcommands": func(i int) g.Rule {
			return g.Rule{Decision: []g.Decision{g.Allow, g.Deny}[i%2], Subcommands: []string{fmt.Sprint("sub", i)}}
		},
		"allowed flags": func(i int) g.Rule { return g.Rule{Decision: g.Allow, Flags: []string{fmt.Sprint("--flag", i)}} },
		"denied flags":  func(i int) g.Rule { return g.Rule{Decision: g.Deny, Flags: []string{fmt.Sprint("--flag", i)}} },
	}
	p := newProject(b)
	for name, shape := range shapes {
		for _, count := range []int{1, 1000} {
			rules := []g.Rule{{Decision: g.Allow, Subcommands: list("log"), Flags: list("--oneline, -n VALUE")}}
			for i := range count - 1 {
				rules = append(rules, shape(i))
			}
			p.entries = []g.Executable{entry("git", g.Ask, rules...)}
			judge, arguments := p.judge(g.Shell{}), list("log, --oneline, -n, 5, sub")
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				for b.Loop() {
					if judge.Command(0, p.root, arguments).Decision != g.Allow {
						b.Fatal("not allowed")
					}
				}
			})
		}
	}
}

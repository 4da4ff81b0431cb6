package governance_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"

	g "github.com/toolhost/toolhost/governance"
)

func (p project) install(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, os.WriteFile(filepath.Join(p.bin, name), []byte("#!/bin/sh\n"), 0o755))
	}
}

// withPush returns a project in which everything is allowed, but for what git push is given.
func withPush(t testing.TB, push g.Decision) project {
	t.Helper()
	git := entry("git", g.Allow, g.Rule{Name: "push", Decision: push, Subcommands: list("push")})
	git.Flags = list("-C PATH, -c VALUE")
	p := newProject(t).with(git)
	for _, name := range list("uv, npx, npm, poetry, go, env, sh, find, mise") {
		p.entries = append(p.entries, entry(name, g.Allow))
		p.install(t, name)
	}
	return p
}

// everyWay returns the decisions on a line as argv, and as shell text in both modes.
func (p project) everyWay(t testing.TB, line string) (decisions []g.Decision) {
	t.Helper()
	argv, err := shell.Fields(line, nil)
	must(t, err)
	index := slices.IndexFunc(p.entries, func(e g.Executable) bool { return e.Label == argv[0] })
	decisions = append(decisions, p.judge(g.Shell{}).Command(index, p.root, argv[1:]).Decision)
	for _, mode := range []g.ShellApproval{g.AskNever, g.AskByRules} {
		v, _, _ := p.judge(g.Shell{Approval: mode}).Shell(line, p.root, []string{p.bin}, nil)
		decisions = append(decisions, v.Decision)
	}
	return slices.Compact(decisions)
}

func TestRulesReachWhatAProgramIsToldToRun(t *testing.T) {
	pushes := []string{
		"git -c alias.p=push p", `git -C . -c 'Alias.p=pu"sh" -f' p`, "git -c alias.p='!git push' p", "git -c alias.p='-c alias.q=push q' p",
		"git config alias.p push", "git -c core.editor='git push' commit", "git rebase -x 'git push' main", "git rebase -ix'git push'",
		"git rebase --exe='true && git push' main", "git bisect run git push", "git submodule foreach --recursive 'git push'",
		"uv run git push", "uv --quiet run --with x --frozen -- git push", "uv run env A=1 sh -c 'git push'", "poetry run git push",
		"npx -c 'git push'", "npx --call='git push'", "npx -y -p x git push", "npm exec -c 'git push'", "npm exec -- git push",
		"mise exec node@22 -- git push", "go test -exec 'git push' .", "env git push", "sh -c 'git push'", "find . -exec git push ';'",
		"uv run /usr/lib/git-core/git-push",
	}
	ordinary := []string{
		"uv run pytest", "uv run --frozen python -c 'print((1)'", "uv run pytest -k 'git push'", "uv add git push", "npx tsc", "npx eslint -c 'a (b'",
		"git rebase -x 'go test'", "git rebase -i main", "git -c user.name='git push' commit -m 'git push'", "git -c alias.s=status s",
		"git switch -c alias.p=push", "git -c core.pager=cat log", "git config user.name push", "npm run build", "sh -c 'echo $X'",
	}
	for _, push := range []g.Decision{g.Deny, g.Ask} {
		p := withPush(t, push)
		for want, lines := range map[g.Decision][]string{push: pushes, g.Allow: ordinary} {
			for _, line := range lines {
				if got := p.everyWay(t, line); !slices.Equal(got, []g.Decision{want}) {
					t.Errorf("with push as %s, %s: %v, want %s", push, line, got, want)
				}
			}
		}
	}
}

func TestDeniesReachOtherSpellingsOfAProgram(t *testing.T) {
	p := withPush(t, g.Deny)
	install := g.Rule{Name: "install", Decision: g.Deny, Subcommands: list("install")}
	prod := g.Rule{Name: "prod", Decision: g.Deny, Subcommands: list("deploy"), OperandPatterns: list("ENV=prod, d*")}
	p.entries = append(p.entries, entry("python3.12", g.Allow), entry("pip", g.Allow, install), entry("vercel", g.Deny), entry("make", g.Allow, prod))
	p.install(t, list("python3.12, pip, make")...)
	for want, lines := range map[g.Decision][]string{
		g.Deny: {
			"python3.12 -m pip install x", "python3.12 -W ignore -umpip install x", "uv run python -m pip install x",
			"npx vercel@latest", "npx -y @acme/vercel@1.2 deploy", "npm exec -- git@2 push", "make ENV=prod deploy", "make deploy ENV=prod",
		},
		g.Allow: {
			"python3.12 -m pip list", "python3.12 x.py -m pip install", "python3.12 -c pass -m pip install", "python3.12 -m venv -m pip install",
			"npx tsc@5 vercel@1", "make ENV=dev deploy",
		},
	} {
		for _, line := range lines {
			if got := p.everyWay(t, line); !slices.Equal(got, []g.Decision{want}) {
				t.Errorf("%s: %v, want %s", line, got, want)
			}
		}
	}
}

func TestWhatMightRenameASubcommandAsksIfAnythingIsDenied(t *testing.T) {
	for _, line := range []string{"git --config-env=alias.p=P p", "git -c include.path=/x p", "git -c help.autocorrect=1 psuh", "git rebase -x '$X'"} {
		if got := withPush(t, g.Deny).everyWay(t, line); slices.Contains(got, g.Allow) {
			t.Errorf("%s: %v", line, got)
		}
		if got := withPush(t, g.Ask).everyWay(t, line); !slices.Equal(got, []g.Decision{g.Allow}) {
			t.Errorf("with nothing denied, %s: %v", line, got)
		}
	}
}

func TestWhichCommandsAnApproverCanAllow(t *testing.T) {
	p := newProject(t)
	p.entries = append(p.entries, entry("npm", g.Ask), entry("python3", g.Ask))
	p.install(t, list("npm, python3, uv, npx, pytest, sh, env, gh, yarn, docker, gradle, mytool")...)
	for line, want := range map[string]string{
		"npm test -- -t x": "npm test", "npm run build:web": "npm run build:web", "git checkout -b x": "git checkout", "pytest -x tests": "pytest",
		"python3 -m pytest -q": "python3 -m pytest", "uv run pytest x": "uv run pytest", "npx tsc -p x": "npx tsc", "gh pr create -f": "gh pr create",
		"gradle clean test": "gradle clean test", "mytool sync -v": "mytool sync", "cd sub && npm ci && npm test 2>&1 | cat": "npm ci, npm test",

		"python3 x.py": "", "python3 -c pass": "", "python3 -m timeit x": "", "sh x": "", "env npm test": "", "uv run python x.py": "", "uv run": "",
		"npx -c ls": "", "npm exec tsc": "", "npm": "", "npm run": "", "npm test --script-shell=x": "", "yarn node x": "", "docker ps": "", "gradle -I x test": "",
		"git -C sub checkout x": "", "git rebase -x ls": "", "git config a.b c": "", "git add -f x": "", "find . -delete": "", "mytool -v exec ls": "",
		"npm test $X": "", "npm test >../log": "", "X=1 npm test": "", "npm test; python3 x.py": "", "npm test; missing": "", "npm test; eval ls": "",
	} {
		v, _, _ := p.judge(g.Shell{Approval: g.AskByRules}).Shell(line, p.root, []string{p.bin}, nil)
		var commands []string
		for _, h := range v.Hurdles {
			if !h.IfUntrusted {
				commands = append(commands, strings.Join(h.Command, " "))
			}
		}
		got := strings.Join(commands, ", ")
		if slices.Contains(commands, "") {
			got = ""
		}
		if v.Decision != g.Ask || len(commands) == 0 || got != want {
			t.Errorf("%s: %s with %q, want %q", line, v.Decision, commands, want)
		}
	}
}

// FuzzHandover checks that whatever words come first, a push behind a runner's "--" is seen,
// and that text which asks always says why.
func FuzzHandover(f *testing.F) {
	f.Add("git -c alias.p=!x --config-env a=b config x")
	f.Add("npx -c uv run -p npx")
	p := withPush(f, g.Deny)
	f.Fuzz(func(t *testing.T, line string) {
		for entry := range p.entries {
			p.judge(g.Shell{}).Command(entry, p.root, strings.Split(line, " "))
		}
		for _, mode := range []g.ShellApproval{g.AskNever, g.AskByRules} {
			v, _, _ := p.judge(g.Shell{Approval: mode}).Shell(line, p.root, []string{p.bin}, nil)
			if asks := slices.ContainsFunc(v.Hurdles, func(h g.Hurdle) bool { return !h.IfUntrusted }); asks != (v.Decision == g.Ask) {
				t.Fatalf("%q under %s: %+v", line, mode, v)
			}
		}
		if v := p.judge(g.Shell{}).Command(1, p.root, []string{"run", "--with=" + line, "--", "git", "push"}); v.Decision == g.Allow {
			t.Fatalf("%q hides the push", line)
		}
	})
}

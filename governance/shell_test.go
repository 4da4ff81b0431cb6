//go:build unix

package governance_test

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	g "github.com/toolhost/toolhost/governance"
)

var (
	byRules = g.Shell{Executable: "/bin/sh", Approval: g.AskByRules}
	never   = g.Shell{Executable: "/bin/sh", Approval: g.AskNever}
	always  = g.Shell{Executable: "/bin/sh", Approval: g.AskAlways}
	bash    = g.Shell{Executable: "/bin/bash", Approval: g.AskNever}
)

func (p project) shell(t testing.TB, shell g.Shell, command string) (g.Verdict, []g.Use) {
	t.Helper()
	v, uses, err := p.judge(shell).Shell(command, p.root, []string{p.bin}, nil)
	must(t, err)
	return v, uses
}

func (p project) expect(t *testing.T, shell g.Shell, want g.Decision, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if v, _ := p.shell(t, shell, command); v.Decision != want {
			t.Errorf("%s, %s: %q: %s (%s), want %s", shell.Executable, shell.Approval, command, v.Decision, v.Reason, want)
		}
	}
}

var allowedByRules = []string{
	"cd sub && ls | wc -l 2>&1", `ls my\ dir`, `ls "my dir"`, `l's' 'my dir'`, "ls \\\n -l", "ls # ; touch m", "grep '#' x", "",
	"echo hi; pwd; true || false", "! ls", "(cd sub && cat ../x); { ls; }", "ls & ls", "if ls; then cat x; elif true; then ls; else wc; fi",
	"ls >sub/x 2>/dev/null <y", "ls >>x >&2", "ls 2>&-", "cd sub && ls >../x", "LANG=C ls", "LANG=C; ls", "../bin/ls",
	"cat <<EOF\nplain\nEOF", "cat <<'EOF'\n$(touch m)\nEOF", "cat <<-EOF\n\tx\n\tEOF\nls",
	`ls '*' "?" \[a] '{a,b}' {} [ HEAD~1 @{1} '$X' "\$X" "end$"`, "cd sub && cd .. && ls", "cd deep && ls ../x", "cd new && ls",
	`grep "^a$|^b$" "s/ *$//" a$/ "^$\|x" "(a$)" "5$ x"`,
	"cd sub || cat exit", "(cd sub); cat exit", "cd sub | cat exit", "cd sub & cat exit", "! cd sub && cat exit",
}

var askedByRules = []string{
	"ls && touch m", "X=1 ls", "ls $(touch m)", "ls `touch m`", `ls "$X"`, "ls $((1))", "ls *", "ls ?", "ls [ab]", "ls {a,b}", "ls {1..3}",
	"ls ~", "ls a=~", "echo $X", "$X", "l?", "ls 'open", "ls (", "missing", "./ls", "ls -R", "LANG=$X ls", "LANG=~ ls", "PATH=. ls", "CDPATH=out; cd x",
	"ls >../x", "ls >out/x", "ls >dangling", "cat </etc/passwd", "ls >$X", "ls >*", "ls >&x", "{ ls; } >../x", ">../x", "ls 10>x", "echo x >>.git/config",
	"cat <<EOF\n$X\nEOF", "cat <<EOF\n`ls`\nEOF", "cat <<EOF\nE\\\nOF\nls\nEOF", "cat <<EOF\nopen",
	// Where the shell is.
	"cd", "cd -", "cd ..", "cd out", "cd ''", "cd -P sub", "cd a b", "cd deep/..", "cd deep && cd ..", "cd sub; cat ../x", "cd sub && cat exit",
	"cd sub || cat ../x", "(cd sub) && cat ../x", "cd sub | true && cat ../x", "true || cd sub && cat ../x", "! cd sub && cat ../x", "{ cd sub; } && cat exit",
	"cd sub >x || cat ../x", "if true; then cd sub; fi; cat exit", "cd sub; ls >../x", "cd a; cd b; cd c; cd d; cd e; ls",
	// What the shell runs itself.
	"printf -v PATH .", ":", "eval ls", "exec ls", "command ls", ". ./x", "export LANG=C", "alias ls=touch", "time ls", "hash -p x ls",
	"ls() { true; }; ls", "for x in $a; do ls; done", "while false; do ls; done", "case a in a) ls;; esac",
	// Where dash, bash and the parser disagree.
	"echo &>x touch m", "echo $'a'", `echo $"a"`, "echo $[1]", "[[ a || ls ]]", "((ls))", "ls |& wc", "cat <<<x", "cat <(ls)",
	"ls\r", "ls \r#; touch m", "ls\x00", "ls \xff", "ls # \\\ntouch m", "echo \"$\\\n(touch m)\"", `ls \`,
}

func TestShellByRules(t *testing.T) {
	p := newProject(t)
	p.expect(t, byRules, g.Allow, allowedByRules...)
	p.expect(t, byRules, g.Ask, askedByRules...)
	p.expect(t, g.Shell{Executable: "/bin/bash", Approval: g.AskByRules}, g.Allow, "ls &>x", "ls |& wc", "cat <<<x")
	p.expect(t, g.Shell{Executable: "/bin/bash", Approval: g.AskByRules}, g.Ask, "ls &>../x", "ls {fd}>x", "LANG+=x ls", "coproc ls", "ls @(a)")
}

func TestShellDeniesInEveryMode(t *testing.T) {
	p := newProject(t)
	for _, shell := range []g.Shell{byRules, never, always, bash} {
		p.expect(t, shell, g.Deny,
			"rm x", "touch m; git commit", `g\it "com"mit`, "../bin/git commit", "/elsewhere/rm", "./RM", "echo $(rm x)", "echo \"`rm x`\"", "X=$(rm x)",
			"echo ${X:-$(rm x)}", "echo $(($(rm x)))", "ls >$(rm x)", "cat <<EOF\n$(rm x)\nEOF", "f() { rm x; }", "for x in $(rm x); do :; done",
			"while rm x; do :; done", "case a in a) rm x;; esac", "if :; then :; else rm x; fi", "rm x\n(", "echo a\r#; rm x", "echo $(echo 'a'#; rm x\n)", "echo `echo $X#; rm x`", "export X=$(rm x)",
			"git $X", `git "$X"`, "git com*", "git comm{it,}", "git -C $X status", `git "-$X" a commit`, `git stash "$X"`, `sort "$X"`, "sort *", "sort a$X", `sort "a$@"`,
			"command rm x", "exec -a b rm x", "env -i -u A B=1 rm x", "env --unset A rm x", "/usr/bin/env nice -n 5 timeout -s KILL 5s git commit", "time rm x",
			`env "A=$X" rm x`, "sudo -u me rm x", "env -S 'rm x'", "xargs -0 rm", "xargs git", "xargs -I{} git {} x", `find . -exec ls \; -exec env rm {} +`,
			"eval 'rm x'", "eval rm x", "sh -c 'rm x'", `bash -ec "sh -c 'rm x'"`, "bash -o pipefail -c 'rm x'", "sh <<EOF\nrm x\nEOF", "trap 'rm x' EXIT", "trap -- 'git gc' INT TERM", "command eval rm x",
		)
	}
	p.expect(t, bash, g.Deny, "cat <(rm x)", "[[ $(rm x) ]]", "function f { rm x; }", "coproc rm x", "a=($(rm x))", "sh <<<'rm x'")
	p.expect(t, never, g.Deny, "((rm))", "[[ a || rm ]]")
	p.expect(t, always, g.Ask, "ls", "")
}

func TestShellDeniesBehindWrappers(t *testing.T) {
	p := newProject(t)
	for _, wrapper := range []string{
		"timeout .5", "timeout inf", "timeout -- +1", "timeout --sig KILL -vk1 5", "timeout --foreground 5", "env a.b=1", "env - =x 'a b=1'", "env -iu A --",
		"env -S-i", "env -S 'A=1 nice'", "taskset f", "taskset -c 0", "flock f", "flock -w 1 --nonblock f", "flock -- -f", "chrt -o 0", "chrt --other",
		"chroot --userspec a /", "prlimit -n9 --core", "nice -5", "ionice --class idle", "stdbuf -oL", "sudo -r role A=1", "xargs -is", "xargs --max-args 1", "watch -dn",
	} {
		p.expect(t, never, g.Deny, wrapper+" rm x")
		p.expect(t, never, g.Allow, wrapper+" echo rm")
	}
	p.expect(t, never, g.Deny, "env -S'rm x'", "env --split-string='rm x'", "env --split 'rm x'", "env -iSrm", "env -Sgit commit", `env -S'"rm" x'`,
		"flock f -c 'rm x'", "flock f --command rm", `watch ls \; rm`, "xargs -I% git % x", "xargs --replace=% git %", "bash -co pipefail 'rm x'", "sh -c +x 'rm x'")
	p.expect(t, never, g.Ask, `env -S'rm\_x'`, `env -S'${X}'`, `env -S"$X"`, `env "-$X" a ls`, "nice -n $X", `timeout "$X" ls`, strings.Repeat("env ", 20)+"ls")
}

func TestRedirectsToOwnFilesAsk(t *testing.T) {
	p := newProject(t)
	policy := filepath.Join(p.root, "policy")
	must(t, os.WriteFile(policy, nil, 0o644))
	must(t, os.Link(policy, policy+"-hard"))
	must(t, os.Symlink("policy", policy+"-soft"))
	p.expect(t, byRules, g.Ask, "echo x >>policy", ">policy-hard", "ls 2>policy-soft", "cd sub && { ls; } >|../policy", "ls 1<>policy", "ls >sub/deep/state/a/b")
	p.expect(t, byRules, g.Allow, "wc <policy", "echo x >policy2", "ls >sub/policy", "ls >sub/deep/state2")
}

func TestShellNever(t *testing.T) {
	p := newProject(t)
	p.expect(t, never, g.Allow,
		"touch m", "cat $X * >/x", "git log $X", `git -C "$X" status`, `sort "./$X" sub/* ~/x`, "echo rm", "command -v rm", "trap '{ ls; }' INT TERM",
		"env echo rm", "xargs -0 grep rm", "timeout 5 ls rm", "cat <<EOF\nrm x\nEOF", "sh -c ls rm", "for x in rm; do echo $x; done")
	p.expect(t, never, g.Ask, "git fetch", "env git fetch $X")
	unseen := []string{"$X x", `eval "$X"`, `sh -c "$X"`, "alias x=rm", "env $X", "r\\\nm() { :; }", "sh -c '('",
		`echo "${X:-'$(rm)'}"`, `echo $(('$(rm)'))`, `echo >&'$(rm)'`, "echo `echo '`; rm; echo `'`",
		"echo $(cat <<E\nE)\nrm\nE\n)", "cat <<E\n$(echo '\nE\nrm\n')\nE"}
	p.expect(t, never, g.Ask, unseen...)

	p.entries = []g.Executable{entry("git", g.Ask)}
	p.expect(t, never, g.Allow, unseen...)
	p.expect(t, never, g.Ask, "ls (", "ls 'open")
}

func TestShellFollowsTheFolderForDenies(t *testing.T) {
	p := newProject(t)
	p.entries = []g.Executable{entry("cat", g.Deny, reads(""))}
	p.expect(t, bash, g.Allow, "cat x", "for a in b; do cat x; done")
	p.expect(t, bash, g.Deny, "cd ..; cat x", "cd $X; cat x", "for a in b c; do cat x; cd ..; done", "f() { cd ..; }; f; cat x",
		"f() { cat x; }; cd ..; f", "eval cd ..; cat x", "command cd ..; cat x", "pushd ..; cat x", "cat $X")
}

func TestShellsThatCannotBeJudged(t *testing.T) {
	p := newProject(t)
	for _, executable := range []string{`C:\Windows\System32\CMD.EXE`, "/usr/bin/pwsh", "/bin/zsh", "/usr/bin/fish"} {
		p.expect(t, g.Shell{Executable: executable, Approval: g.AskByRules}, g.Ask, "ls")
	}
	p.expect(t, g.Shell{Executable: "cmd.exe", Approval: g.AskNever}, g.Ask, "rm x")
	p.expect(t, g.Shell{Executable: "pwsh", Approval: g.AskNever}, g.Ask, "rm x")
	p.expect(t, g.Shell{Executable: "/bin/zsh", Approval: g.AskNever}, g.Allow, "ls")
	p.expect(t, g.Shell{Executable: "/bin/zsh", Approval: g.AskNever}, g.Deny, "rm x")
}

func TestTextThatGitsBashWouldChangeAsks(t *testing.T) {
	p := newProject(t)
	changed := []string{`echo a\\;`, `echo 'a\\b'`, `echo "a\\"`, "@x", `C:/x "a"`, "echo 'a\r'", "echo " + strings.Repeat("é", 9000)}
	p.expect(t, bash, g.Allow, changed...)
	for _, mode := range []g.ShellApproval{g.AskByRules, g.AskNever} {
		for _, executable := range []string{`C:\Program Files\Git\bin\bash.exe`, `C:\msys64\usr\bin\SH.EXE`} {
			shell := g.Shell{Executable: executable, Approval: mode}
			p.expect(t, shell, g.Ask, changed...)
			p.expect(t, shell, g.Allow, `ls my\ dir "a" 'b'`)
			p.expect(t, shell, g.Deny, `rm a\\b`)
		}
	}
}

func TestShellJudgesTheProgramThatPathGives(t *testing.T) {
	p := newProject(t)
	must(t, os.WriteFile(filepath.Join(p.root, "sub", "ls"), nil, 0o755))
	for _, c := range []struct {
		command, first string
		overrides      map[string]string
		want           g.Decision
	}{
		{"ls", ".", nil, g.Allow},
		{"ls", "sub", nil, g.Ask},
		{"ls", p.root + "/deep/..", nil, g.Ask},
		{"cd sub && ls", "", nil, g.Ask},
		{"ls", p.bin, map[string]string{"PATH": p.bin, "LANG": "C"}, g.Allow},
		{"cd sub", p.bin, map[string]string{"CDPATH": "/"}, g.Ask},
		{"ls", p.bin, map[string]string{"BASH_ENV": "x"}, g.Ask},
	} {
		v, _, err := p.judge(byRules).Shell(c.command, p.root, []string{c.first, p.bin}, c.overrides)
		if err != nil || v.Decision != c.want {
			t.Errorf("%+v: %+v, %v", c, v, err)
		}
	}

	p.entries = append(p.entries, g.Executable{Label: filepath.Join(p.root, "sub", "ls")})
	p.expect(t, byRules, g.Allow, "sub/ls")
	p.expect(t, byRules, g.Ask, "echo x >sub/ls; sub/ls")
}

func TestShellAllowUntrusted(t *testing.T) {
	p := newProject(t)
	for command, want := range map[string]bool{
		"ls": true, "cd sub && ls | wc -l 2>/dev/null; echo done": true, "wc <x": true, "tee >x": true,
		"ls; make": false, "echo": false, "ls >x": false, "ls; echo x >x": false, "{ ls; } >x": false,
	} {
		if v, _ := p.shell(t, byRules, command); v.Decision != g.Allow || v.AllowUntrusted != want {
			t.Errorf("%q: %+v", command, v)
		}
	}
	for _, want := range []bool{false, true} {
		if v, _ := p.shell(t, g.Shell{Approval: g.AskNever, AllowUntrusted: want}, "ls"); v.AllowUntrusted != want {
			t.Errorf("never: %+v", v)
		}
	}
	if v, _ := p.shell(t, g.Shell{Approval: g.AskByRules, AllowUntrusted: true}, "make"); v.AllowUntrusted {
		t.Errorf("the shell block overrode a command's own setting: %+v", v)
	}
}

func TestShellUses(t *testing.T) {
	p := newProject(t)
	_, got := p.shell(t, always, `cd sub && cat "a b" $X <in; . ./s.sh`)
	sub := filepath.Join(p.root, "sub")
	want := []g.Use{
		{Entry: -1, Dir: p.root, Arguments: list("sub")},
		{Entry: 4, File: filepath.Join(p.bin, "cat"), Dir: sub, Arguments: list("a b, in")},
		{Entry: -1, Dir: sub, Arguments: list("./s.sh")},
		{Entry: -1, Dir: p.root, Arguments: list("./s.sh")},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestShellLimits(t *testing.T) {
	p := newProject(t)
	nest := func(open, end string, n int) string { return strings.Repeat(open, n) + "ls" + strings.Repeat(end, n) }
	for _, command := range []string{
		strings.Repeat("x", 1<<20+1), nest("( ", " )", 250), nest("(", "", 1e6), nest("echo $(", ")", 1e5), nest("{ ", "; }", 1e5), nest("${a:-", "}", 1e5),
		nest(`"')' $(`, "", 1e5), nest("if ", "", 1e5), "echo $((" + nest("(", ")", 1e5) + "))", "echo $((" + nest("1+", "", 1e5) + "))",
		"[[ " + nest("! ", "", 1e5) + " ]]", nest("eval ", "", 250), nest("f() ", "", 1e5), "eval '" + nest("(", "", 1e5) + "'",
	} {
		if _, _, err := p.judge(bash).Shell(command, p.root, nil, nil); err == nil {
			t.Errorf("%.30q was not refused", command)
		}
	}
	p.expect(t, byRules, g.Allow, nest("( ", " )", 150), nest("ls && ", "", 5000), nest("ls | ", "", 5000), "echo '"+nest("(", "", 1e5)+"'")
	p.expect(t, bash, g.Allow, nest("echo $(", ")", 150), "echo $(("+nest("(", ")", 150)+"))", nest("while cd / && ", "; do :; done", 50))

	if v, _ := p.shell(t, byRules, strings.Repeat("ls; wc; cat; git log; ", 100)); len(v.Trace) != 5 {
		t.Errorf("the trace has %d steps", len(v.Trace))
	}
}

// Allocations stand for the work here, since they do not depend on timing.
func TestShortTextCostsLittle(t *testing.T) {
	p := newProject(t)
	for _, command := range []string{
		strings.Repeat("cd a && ", 500) + "ls",
		"cd " + strings.Repeat("a/", 500) + " && " + strings.Repeat("git log && ", 50) + "ls",
		"ls " + strings.Repeat("${a:=", 150) + strings.Repeat("$b", 500) + strings.Repeat("}", 150),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		p.expect(t, byRules, g.Ask, command)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 16 {
			t.Errorf("%.30q allocated %d MiB", command, allocated)
		}
	}
	p.expect(t, bash, g.Ask, "echo $((${a:=${b:=$(cat x)}}))", "echo $((${a:=${b:-$1}}))")
}

func BenchmarkShell(b *testing.B) {
	p := newProject(b)
	judge := p.judge(byRules)
	for b.Loop() {
		if v, _, _ := judge.Shell("cd sub && ls | wc -l 2>&1", p.root, []string{p.bin}, nil); v.Decision != g.Allow {
			b.Fatal(v)
		}
	}
}

// The time for each byte should be the same at both lengths.
func BenchmarkLongDeclaration(b *testing.B) {
	p := newProject(b)
	judge := p.judge(bash)
	for name, count := range map[string]int{"50kB": 10_000, "500kB": 100_000} {
		command := "declare" + strings.Repeat(" -x a", count)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(command)))
			for b.Loop() {
				if v, _, _ := judge.Shell(command, p.root, []string{p.bin}, nil); v.Decision != g.Allow {
					b.Fatal(v)
				}
			}
		})
	}
}

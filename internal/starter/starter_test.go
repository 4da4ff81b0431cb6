//go:build unix

package starter

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create writes executable files under dir, and returns dir.
func create(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return realPath(dir)
}

// isolate gives the test a home of its own, with folders of it first on PATH.
func isolate(t *testing.T, files map[string]string, folders ...string) (home string) {
	t.Helper()
	home = create(t, filepath.Join(t.TempDir(), `h${o}%{m}"é`), files)
	path := "/usr/bin:/bin"
	for _, folder := range slices.Backward(folders) {
		path = filepath.Join(home, folder) + ":" + path
	}
	for _, key := range strings.Fields("CARGO_HOME RUSTUP_HOME JAVA_HOME GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL EMAIL XDG_CONFIG_HOME") {
		t.Setenv(key, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", path)
	return home
}

func git(t *testing.T, dir string, arguments ...string) {
	t.Helper()
	if out, err := exec.Command("git", append([]string{"-C", dir}, arguments...)...).CombinedOutput(); err != nil {
		t.Fatalf("git %q: %v: %s", arguments, err, out)
	}
}

func load(t *testing.T, dir, text string) *config.Policy {
	t.Helper()
	p, err := config.Parse([]byte(text), filepath.Join(dir, "toolhost.hcl"))
	must(t, err)
	return p
}

func write(t *testing.T, dir string, kind Kind) (*config.Policy, string) {
	t.Helper()
	text, notes := Write(dir, kind)
	return load(t, dir, text), strings.Join(notes, "\n")
}

// untrusted is what p says of a shell command from an untrusted driver.
func untrusted(t *testing.T, p *config.Policy, command string) governance.Decision {
	t.Helper()
	files := workspace.New(p.Process.Root, p.Process.SearchPaths, p.Executables)
	v, _, err := governance.NewJudge(p.Executables, p.Shell, nil, files).Shell(command, p.Process.Root, p.Process.SearchPaths, nil)
	must(t, err)
	return v.Driven(governance.Untrusted, true).Decision
}

func TestBothFormsLoadCleanly(t *testing.T) {
	everything := map[string]string{"go.mod": "", "package.json": "", "Cargo.toml": "", "Makefile": "", "pom.xml": "", ".venv/bin/python": ""}
	for _, files := range []map[string]string{nil, everything} {
		dir := create(t, t.TempDir(), files)
		for _, kind := range []Kind{Baseline, Sandbox, Downloads} {
			p, _ := write(t, dir, kind)
			for _, w := range p.Warnings() {
				if kind != Baseline || !strings.Contains(w.String(), "under its own root") {
					t.Errorf("kind %v: %s", kind, w)
				}
			}
			if want := governance.BuiltinTools(); !slices.Equal(p.Tools.Allow, want) || !slices.Equal(p.Profiles["default"].Allow, want) {
				t.Errorf("tools: %v, %v", p.Tools, p.Profiles)
			}
		}
		p := load(t, dir, render("baseline.tmpl", planBaseline(survey(dir), true), ""))
		if p.Shell.Approval != governance.AskAlways || slices.ContainsFunc(p.Executables, func(e governance.Executable) bool { return e.Label == "find" }) {
			t.Errorf("the Windows form: %+v", p)
		}
	}
}

func TestBaselineAllowsOnlyLooking(t *testing.T) {
	isolate(t, map[string]string{"bin/go": "", "bin/cargo": ""}, "bin")
	dir := create(t, t.TempDir(), map[string]string{"go.mod": ""})
	must(t, os.Symlink("..", filepath.Join(dir, "out")))
	p, _ := write(t, dir, Baseline)
	for want, commands := range map[governance.Decision]string{
		governance.Allow: "ls; pwd; cat go.mod; grep -rn x . | sort | uniq -c | head -5; find . -name '*.go'; git status --porcelain; git log -5 --oneline -- go.mod; git diff HEAD~1; " +
			"grep -rn /api/users .; grep -rn https://example .; git grep -n '// TODO'; git remote -v; git status -uno; git blame -L 1,5 go.mod; git diff --numstat; " +
			"git diff --check; git log --follow go.mod; git log -S x; git log -Sx --date=short; git ls-files --others --exclude-standard; git ls-tree -r HEAD; " +
			"git merge-base a b; git --version; find . -mtime -1; stat go.mod; diff -u a b; cut -d: -f1-3 a; which go; echo ---",
		governance.Ask: "go test; touch x; ls >x; echo x >toolhost.hcl; cat out/x; grep -R x .; grep -f /x; find . -exec ls {} +; sort -o x; git commit; " +
			"git diff go.mod /x; git log --output=x; git stash list -- --output=x; git branch x; git tag -d x; " +
			"git blame -n-output=../x go.mod; git blame -nS../x go.mod; git blame -nSout go.mod; git grep -Ox y; git remote add a b; grep -e x /x; diff . go.mod; /bin/echo x >x; go version",
	} {
		for command := range strings.SplitSeq(commands, "; ") {
			if got := untrusted(t, p, command); got != want {
				t.Errorf("%s: %s, want %s", command, got, want)
			}
		}
	}
	listed := func(name string) bool {
		return slices.ContainsFunc(p.Executables, func(e governance.Executable) bool { return e.Label == name })
	}
	if !listed("go") || listed("cargo") {
		t.Errorf("a Go project got %+v", p.Executables)
	}
}

func TestVersionsAreUnaskedUnlessTheProjectPicksTheProgram(t *testing.T) {
	goProgram, err := exec.LookPath("go")
	must(t, err)
	home := isolate(t, map[string]string{"bin/node": "\x7fELF", "script/node": "#!/bin/sh", "shims/node": "\x7fELF", "link/manager": "\x7fELF"})
	must(t, os.Symlink("manager", home+"/link/node"))
	for _, c := range []struct {
		folder, module, command string
		want                    governance.Decision
	}{
		{home + "/bin", "", "node --version", governance.Allow},
		{home + "/bin", "", "echo code | node", governance.Ask},
		{home + "/script", "", "node --version", governance.Ask},
		{home + "/shims", "", "node --version", governance.Ask},
		{home + "/link", "", "node --version", governance.Ask},
		{filepath.Dir(goProgram), "go 1.21\r\n", "go version", governance.Allow},
		{filepath.Dir(goProgram), "go 1.21\ntoolchain go1.999.0\n", "go version", governance.Ask},
	} {
		t.Setenv("PATH", c.folder)
		p, _ := write(t, create(t, t.TempDir(), map[string]string{"go.mod": c.module, "package.json": ""}), Baseline)
		pinned := p.Environment.Base["GOTOOLCHAIN"] == "local"
		if got := untrusted(t, p, c.command); got != c.want || pinned != (c.module != "" && got == governance.Allow) {
			t.Errorf("%+v: %s, pinned %v", c, got, pinned)
		}
	}
}

func TestAnUnknownGrepMayNotRecurse(t *testing.T) {
	isolate(t, map[string]string{"bin/grep": "#!/bin/sh\nexit 2\n"}, "bin")
	p, notes := write(t, t.TempDir(), Baseline)
	if untrusted(t, p, "grep -r x .") != governance.Ask || untrusted(t, p, "grep -n x a") != governance.Allow || !strings.Contains(notes, "grep -r") {
		t.Errorf("notes %q, policy %+v", notes, p.Executables)
	}
}

func TestGitAsksIfTheRepositoryStartsAboveTheRoot(t *testing.T) {
	isolate(t, nil)
	dir := create(t, t.TempDir(), map[string]string{"sub/file": ""})
	git(t, dir, "init", "-q")
	for root, want := range map[string]governance.Decision{".": governance.Allow, "sub": governance.Ask} {
		p, notes := write(t, filepath.Join(dir, root), Baseline)
		if got := untrusted(t, p, "git diff"); got != want || strings.Contains(notes, "above the root") != (want == governance.Ask) {
			t.Errorf("%s: %s, notes: %s", root, got, notes)
		}
	}
}

func TestSandboxShowsToolchainsAndNoCredentials(t *testing.T) {
	home := isolate(t, map[string]string{
		".cargo/bin/cargo": "", ".cargo/credentials.toml": "", ".cargo/registry/x": "", ".rustup/x": "",
		".m2/settings.xml": "", ".m2/repository/x": "", "bin/mvn": "", "lib/private": "",
		"jdk/bin/java": "", "jdk/release": "",
		".pyenv/shims/python3": "", ".pyenv/libexec/pyenv": "",
		".asdf/shims/node": "#!/bin/sh\necho \"$HOME/node/bin/node\"", "node/bin/node": "", "node/lib/x": "", "node/etc/npmrc": "",
		".local/bin/go": "#!/bin/sh\necho \"$HOME/sdk\"; echo \"$HOME/go/pkg/mod\"", ".local/share/keyrings/x": "", "sdk/x": "", "go/pkg/mod/x": "",
		".gitconfig": "[user]\nname = A \\\"${b}\\\" \\\\\nemail = a@example.com\n",
	}, ".cargo/bin", "bin", "jdk/bin", ".pyenv/shims", ".asdf/shims", ".local/bin")
	dir := t.TempDir()
	p, notes := write(t, dir, Sandbox)

	var shown []string
	for _, path := range p.Sandbox.Read {
		if name, ok := strings.CutPrefix(path, home); ok {
			shown = append(shown, name)
		}
	}
	if want := strings.Fields("/.cargo/git /.cargo/registry /.m2/repository /.npm/_cacache /.pyenv /.rustup /go/pkg/mod /jdk /node/bin /node/lib /sdk"); !slices.Equal(shown, want) {
		t.Errorf("shown: %q\nwant   %q", shown, want)
	}
	for key, want := range map[string]string{
		"GOMODCACHE": "", "RUSTUP_HOME": home + "/.rustup", "CARGO_HOME": "", "JAVA_HOME": home + "/jdk",
		"GIT_AUTHOR_NAME": "", "GIT_COMMITTER_EMAIL": "",
	} {
		if got := p.Environment.Base[key]; got != want {
			t.Errorf("%s = %q, want %q", key, got, want)
		}
	}
	if p.Process.SearchPaths[0] != home+"/node/bin" || !strings.Contains(notes, "no host") || untrusted(t, p, "$CC *.c >out && git commit") != governance.Allow {
		t.Errorf("search paths %q, notes %q", p.Process.SearchPaths, notes)
	}

	for _, folder := range []string{home, filepath.Dir(home), home + "/.m2"} {
		t.Setenv("RUSTUP_HOME", folder)
		if p, _ := write(t, dir, Sandbox); slices.Contains(p.Sandbox.Read, folder) {
			t.Errorf("%s is shown", folder)
		}
	}
}

func TestLookingRunsNothingFromTheProject(t *testing.T) {
	home := isolate(t, map[string]string{"bin/x": ""}, "bin")
	const program = "#!/bin/sh\n: >\"$HOME/ran\"\n"
	dir := create(t, t.TempDir(), map[string]string{"go.mod": "", "bin/git": program, "bin/go": program})
	must(t, os.Symlink(dir+"/bin/go", home+"/bin/go"))
	t.Setenv("PATH", dir+"/bin:bin:"+os.Getenv("PATH"))
	t.Chdir(dir)
	Write(dir, Sandbox)
	Write(dir, Baseline)
	if exists(home, "ran") {
		t.Fatal("a program of the project ran")
	}
	if Write(t.TempDir(), Sandbox); !exists(home, "ran") {
		t.Error("the same program did not run for another project")
	}
}

func TestQuoteRoundTrips(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("$%{}\"\\\n\r\t\x1b\u202e~aé😀"))).Draw(t, "text")
		p, err := config.Parse([]byte("process { root = \".\" }\nenvironment { base = { A = "+quote(text)+" } }"), dir+"/toolhost.hcl")
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Environment.Base["A"]; got != text {
			t.Fatalf("%q came back as %q", text, got)
		}
	})
}

func BenchmarkLoadBaseline(b *testing.B) {
	dir := b.TempDir()
	text, _ := Write(dir, Baseline)
	for b.Loop() {
		_, err := config.Parse([]byte(text), filepath.Join(dir, "toolhost.hcl"))
		must(b, err)
	}
}

//go:build unix

package starter

import (
	"cmp"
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
	resolved, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(resolved, dir)
}

// isolate gives the test a home of its own, with folders of it first on PATH.
func isolate(t *testing.T, files map[string]string, folders ...string) {
	t.Helper()
	home := create(t, filepath.Join(t.TempDir(), `h${o}%{m}"é`), files)
	path := "/usr/bin:/bin"
	for _, folder := range slices.Backward(folders) {
		path = filepath.Join(home, folder) + ":" + path
	}
	for _, key := range strings.Fields("CARGO_HOME RUSTUP_HOME JAVA_HOME GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL EMAIL XDG_CONFIG_HOME") {
		t.Setenv(key, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", path)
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

func write(t *testing.T, dir string, kind Kind) *config.Policy {
	t.Helper()
	text, _ := Write(dir, kind, nil)
	return load(t, dir, text)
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
			p := write(t, dir, kind)
			for _, w := range p.Warnings() {
				if kind != Baseline || !strings.Contains(w.String(), "under its own root") {
					t.Errorf("kind %v: %s", kind, w)
				}
			}
			if want := governance.BuiltinTools(); !slices.Equal(p.Tools.Allow, want) || !slices.Equal(p.Profiles["default"].Allow, want) {
				t.Errorf("tools: %v, %v", p.Tools, p.Profiles)
			}
		}
	}
}

func TestBaselineAllowsOnlyLooking(t *testing.T) {
	isolate(t, map[string]string{"bin/go": "", "bin/cargo": ""}, "bin")
	dir := create(t, t.TempDir(), map[string]string{"go.mod": ""})
	must(t, os.Symlink("..", filepath.Join(dir, "out")))
	p := write(t, dir, Baseline)
	for want, commands := range map[governance.Decision]string{
		governance.Allow: "ls; pwd; cat go.mod; grep -rn x . | sort | uniq -c | head -5; find . -name '*.go'; git status --porcelain; git log -5 --oneline -- go.mod; git diff HEAD~1; " +
			"grep -rn /api/users .; grep -rn https://example .; git grep -n '// TODO'; git remote -v; git status -uno; git blame -L 1,5 go.mod; git diff --numstat; " +
			"git diff --check; git log --follow go.mod; git log -S x; git log -Sx --date=short; git ls-files --others --exclude-standard; git ls-tree -r HEAD; " +
			"git merge-base a b; git --version; find . -mtime -1; stat go.mod; diff -u a b; cut -d: -f1-3 a; which go; echo ---",
		governance.Ask: "go test; touch x; ls >x; echo x >toolhost.hcl; cat out/x; grep -R x .; grep -f /x; find . -exec ls {} +; sort -o x; git commit; " +
			"git diff go.mod /x; git log --output=x; git stash list -- --output=x; git branch x; git tag -d x; " +
			"git blame -n-output=../x go.mod; git blame -nS../x go.mod; git blame -nSout go.mod; git grep -Ox y; git remote add a b; grep -e x /x; diff . go.mod; /bin/echo x >x; go build",
	} {
		for command := range strings.SplitSeq(commands, "; ") {
			if got := untrusted(t, p, command); got != want {
				t.Errorf("%s: %s, want %s", command, got, want)
			}
		}
	}
}

func TestTheStarterIsShortAndTheSameOnEveryMachine(t *testing.T) {
	for _, kind := range []Kind{Baseline, Sandbox} {
		isolate(t, nil)
		first, _ := Write(t.TempDir(), kind, nil)
		isolate(t, map[string]string{".cargo/bin/cargo": ""}, ".cargo/bin")
		second, _ := Write(create(t, t.TempDir(), map[string]string{"Cargo.toml": ""}), kind, nil)
		if first != second {
			t.Errorf("two machines got\n%s\nand\n%s", first, second)
		}
	}
	isolate(t, map[string]string{"bin/npm": "", "bin/cargo": ""}, "bin")
	longest, _ := Write(filepath.Join(create(t, t.TempDir(), map[string]string{".git/HEAD": "", "api/x": ""}), "api"), Downloads, nil)
	if !strings.Contains(longest, "default_workdir") || !strings.Contains(longest, "crates.io") || strings.Count(longest, "\n") > 30 {
		t.Errorf("the longest starter is\n%s", longest)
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
	text, _ := Write(dir, Baseline, nil)
	for b.Loop() {
		_, err := config.Parse([]byte(text), filepath.Join(dir, "toolhost.hcl"))
		must(b, err)
	}
}

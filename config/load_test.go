package config_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
)

const rootHere = "process { root = \".\" }\n"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project makes a folder with the given files; a name that ends in / is a folder.
func project(t testing.TB, files ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, name := range files {
		folder, file := filepath.Split(name)
		must(t, os.MkdirAll(filepath.Join(dir, folder), 0o755))
		if file != "" {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"), 0o755))
		}
	}
	return dir
}

func parse(t testing.TB, dir, text string) *config.Policy {
	t.Helper()
	p, err := config.Parse([]byte(text), filepath.Join(dir, "toolhost.hcl"))
	must(t, err)
	return p
}

// refused returns the error's text, which must hold each of wants.
func refused(t *testing.T, path, text string, wants ...string) string {
	t.Helper()
	_, err := config.Parse([]byte(text), path)
	if err == nil {
		t.Fatalf("the policy loaded; want %q", wants)
	}
	for _, want := range wants {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in:\n%s", want, err)
		}
	}
	return err.Error()
}

func fixture(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return text
}

func TestEverySettingInBothSyntaxes(t *testing.T) {
	dir := project(t, "work/sub/")
	in := func(name string) string { return filepath.Join(dir, name) }
	pin := strings.Repeat("ab", 32)
	want := &config.Policy{
		StateDir: in("state"), SharedState: true, HardeningProfile: governance.Hardened,
		Process: config.Process{
			Root: in("work"), DefaultWorkdir: in("work/sub"), SearchPaths: []string{in("bin")},
			Backend: "mine", RequiredConfinement: governance.Hardened,
		},
		Environment: config.Environment{Base: map[string]string{"CI": "true"}, Inherit: true, Overrides: []string{"CI"}, Secrets: []string{"KEY"}},
		Limits: config.Limits{
			Timeout: 90 * time.Second, StdinBytes: 1, StdoutBytes: 2048, StderrBytes: 3_000_000, ArgumentCount: 4, ArgumentBytes: 5 << 10,
			EnvironmentCount: 6, EnvironmentBytes: 7, ModelOutputBytes: 1536, StoredOutputBytes: 9 << 20, RetentionBytes: 10 << 30,
			Concurrency: 11, JobTimeout: 12 * time.Hour, JobCount: 13,
		},
		Executables: []governance.Executable{{
			Label: "vcs", Path: dir + "/bin/git", Decision: governance.Ask, AllowUntrusted: true, SHA256: pin, Flags: []string{"-C PATH"},
			Rules: []governance.Rule{{
				Name: "read", Decision: governance.Allow, Subcommands: []string{"log"}, Flags: []string{"-n VALUE"},
				Operands: governance.PathOperands, MaxOperands: new(1), AllowUntrusted: true, Reason: "Looking is fine.",
				Match: []string{"vcs log -n 5 ../file"}, NotMatch: []string{"vcs log ../../file"},
			}},
		}},
		Shell:    governance.Shell{Allow: true, ExposeTool: true, Executable: in("bin/bash"), Approval: governance.AskByRules, AllowUntrusted: true},
		Tools:    governance.Tools{DefaultMode: governance.Allow, Bundles: []string{"web"}, Tier: governance.AdvancedTier, Allow: []string{"process.run"}, Deny: []string{"mail.*"}},
		Profiles: map[string]governance.Profile{"default": {}, "ci": {Allow: []string{"*"}, Deny: []string{"process.shell"}}},
		Approval: config.Approval{Timeout: time.Minute},
		Patterns: map[string]string{"ticket": `T-\d{6}`},
		Sandbox: config.Sandbox{
			Read: []string{in("r")}, Write: []string{in("w")}, Protect: []string{in("w/p")}, Hide: []string{in("h")}, HostNetwork: true,
			Processes: 21, MemoryBytes: 22 << 30, CPUTime: 23 * time.Minute, FileBytes: 24, OpenFiles: 25,
		},
		Backends: map[string]config.Backend{"mine": {Path: in("plugin"), Args: []string{"-v"}, SHA256: pin, Config: map[string]string{"size": "2"}}},
	}
	for _, name := range []string{"everything.hcl", "everything.json"} {
		got, err := config.Parse(fixture(t, name), in(name))
		must(t, err)
		if want.File = in(name); got.Digest() != want.Digest() {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestTheDocumentedDefaultsAreThoseOfNew(t *testing.T) {
	page, err := os.ReadFile("../docs/policy.md")
	must(t, err)
	dir := project(t)
	want := config.New(".")
	want.File = filepath.Join(dir, "toolhost.hcl")
	want, err = want.Validate()
	must(t, err)
	compared := false
	for _, part := range strings.Split(string(page), "```hcl\n")[1:] {
		text, _, _ := strings.Cut(part, "```")
		if !strings.Contains(text, "process {") {
			text = rootHere + text
		}
		got := parse(t, dir, text)
		if strings.HasPrefix(text, "# Every default") {
			got.Shell.Executable, compared = want.Shell.Executable, true
			if got.Digest() != want.Digest() {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		}
	}
	if !compared {
		t.Error("the page does not list the defaults")
	}
}

func TestFind(t *testing.T) {
	dir := project(t, "sub/")
	t.Chdir(dir)
	t.Setenv("TOOLHOST_CONFIG", "")
	withBackend := []byte(rootHere + `backend "mine" { path = "plugin" }`)
	for _, name := range []string{"toolhost.hcl", "env.hcl"} {
		must(t, os.WriteFile(name, withBackend, 0o600))
	}
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	_, err := config.Find("")
	untrusted, ok := errors.AsType[*config.UntrustedError](err)
	if !ok {
		t.Fatalf("a policy that was only found is obeyed: %v", err)
	}
	t.Setenv("TOOLHOST_CONFIG", "env.hcl")
	for path, want := range map[string]string{"": "env.hcl", "toolhost.hcl": "toolhost.hcl"} {
		p, err := config.Find(path)
		if err != nil || p.File != filepath.Join(dir, want) {
			t.Errorf("Find(%q) = %+v, %v", path, p, err)
		}
	}
	if _, err := config.Find("sub"); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder: %v", err)
	}
	t.Setenv("TOOLHOST_CONFIG", "")
	t.Chdir("sub")
	must(t, untrusted.Policy.Trust(false))
	if p, err := config.Find(""); err != nil || p.File != filepath.Join(dir, "toolhost.hcl") {
		t.Errorf("below a trusted policy's folder: %+v, %v", p, err)
	}
	if _, err := config.FindFrom(t.TempDir(), ""); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "toolhost init") {
		t.Errorf("with no policy: %v", err)
	}
}

func TestSavedFormsLoadTheSame(t *testing.T) {
	dir := project(t)
	clean := rootHere + "environment {\n  base = {\n    NOTE = <<END\none\ntwo\nEND\n  }\n}\n"
	want := parse(t, dir, clean)
	if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(clean))); want.SHA256() != sum {
		t.Errorf("SHA256() = %s, want %s", want.SHA256(), sum)
	}
	if got := parse(t, dir, "\uFEFF"+strings.ReplaceAll(clean, "\n", "\r\n")); got.SHA256() != want.SHA256() || got.Digest() != want.Digest() {
		t.Errorf("with a byte-order mark and CRLF: %+v", got)
	}
	if got := parse(t, dir, "# note\n"+strings.ReplaceAll(clean, "  ", "\t")); got.SHA256() == want.SHA256() || got.Digest() != want.Digest() {
		t.Error("layout must change SHA256 and leave Digest")
	}
}

func TestJSONRoundTrip(t *testing.T) {
	p, err := config.Parse(fixture(t, "everything.hcl"), filepath.Join(project(t, "work/sub/"), "toolhost.hcl"))
	must(t, err)
	encoded, err := json.Marshal(struct{ Policy config.Policy }{*p})
	must(t, err)
	var sent struct{ Policy *config.Policy }
	must(t, json.Unmarshal(encoded, &sent))
	got, err := sent.Policy.Validate()
	must(t, err)
	if got.SHA256() != p.SHA256() || got.Digest() != p.Digest() || got.SHA256() == got.Digest() {
		t.Errorf("got %+v\nwant %+v", got, p)
	}
}

// scribble changes every string and number that v can reach.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		scribble(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				scribble(value)
			}
		}
	case reflect.Slice:
		for _, element := range v.Seq2() {
			scribble(element)
		}
	case reflect.Map:
		for _, element := range v.Seq2() {
			scribble(element)
		}
		v.Clear()
	case reflect.String, reflect.Int:
		if v.CanSet() {
			v.SetZero()
		}
	}
}

func TestValidateReturnsADeepCopy(t *testing.T) {
	p, err := config.Parse(fixture(t, "everything.hcl"), filepath.Join(project(t, "work/sub/"), "toolhost.hcl"))
	must(t, err)
	want := p.Digest()
	copied, err := p.Validate()
	must(t, err)
	scribble(reflect.ValueOf(copied))
	if p.Digest() != want || copied.Digest() == want {
		t.Errorf("changing the copy changed the original: %+v", p)
	}
}

func TestAChangedPolicyIsCheckedAgain(t *testing.T) {
	p := parse(t, project(t), rootHere)
	p.Limits.Timeout = 0
	p.Executables = append(p.Executables, governance.Executable{Label: "bin/tool"})
	if p.SHA256() != p.Digest() {
		t.Error("a changed policy still has its file's hash")
	}
	_, err := p.Validate()
	if err == nil || !strings.Contains(err.Error(), "in limits.timeout") || !strings.Contains(err.Error(), "in executable[0]") {
		t.Errorf("got %v", err)
	}
}

func TestAPolicyBuiltInCode(t *testing.T) {
	dir := project(t, "work/")
	t.Chdir(dir)
	p := config.New("work")
	got, err := p.Validate()
	must(t, err)
	if want := filepath.Join(dir, "work"); got.Process.Root != want || got.Process.DefaultWorkdir != want || p.Process.Root != "work" {
		t.Errorf("got %+v from %+v", got.Process, p.Process)
	}
	if _, err := new(config.Policy).Validate(); err == nil {
		t.Error("the zero Policy is valid")
	}
}

func TestEachPolicyFileHasItsOwnStateFolder(t *testing.T) {
	dir := project(t, "My Shop/", "other/My Shop/")
	t.Setenv("XDG_STATE_HOME", dir)
	stateOf := func(path string) string {
		p, err := config.Parse([]byte(rootHere), filepath.Join(dir, path))
		must(t, err)
		return p.StateDir
	}
	first := stateOf("My Shop/toolhost.hcl")
	if !strings.HasPrefix(first, filepath.Join(dir, "toolhost", "my-shop-")) {
		t.Errorf("got %s", first)
	}
	if first == stateOf("My Shop/ci.hcl") || first == stateOf("other/My Shop/toolhost.hcl") {
		t.Error("two policies share a folder")
	}
	must(t, os.Symlink("My Shop", filepath.Join(dir, "link")))
	if got := stateOf("link/toolhost.hcl"); got != first {
		t.Errorf("through a link: %s, want %s", got, first)
	}
}

func TestHostPath(t *testing.T) {
	dir := project(t, "work/bin/", "work-tools/", "bin/", "elsewhere/", "file")
	in := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.Symlink(in("work/bin"), in("inward")))
	must(t, os.Symlink(in("elsewhere"), in("work/outward")))
	t.Chdir(dir)
	t.Setenv("PATH", strings.Join([]string{
		"", ".", "bin", in("work/bin"), in("inward"), in("work/outward"), in("missing"), in("file"), in("work-tools"), in("bin"), in("bin") + "/",
	}, string(filepath.ListSeparator)))
	want := []string{in("work-tools"), in("bin")}
	if got := config.HostPath(in("work")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	p := parse(t, dir, "sandbox { read = host_path }\nprocess {\n search_paths = host_path\n root = \"work\"\n}")
	if !slices.Equal(p.Process.SearchPaths, want) || !slices.Equal(p.Sandbox.Read, want) {
		t.Errorf("used before root: %q and %q, want %q", p.Process.SearchPaths, p.Sandbox.Read, want)
	}
}

func TestExpressions(t *testing.T) {
	dir := project(t)
	t.Setenv("SET", "a:b")
	t.Setenv("EMPTY", "")
	home, err := os.UserHomeDir()
	must(t, err)
	for expression, want := range map[string]string{
		`"${home}/x"`:                                            home + "/x",
		`config_dir`:                                             dir,
		`env("SET", "d")`:                                        "a:b",
		`env("EMPTY", "d")`:                                      "",
		`env("UNSET_IN_THIS_TEST", "d")`:                         "d",
		`join("+", split(":", env("SET")))`:                      "a+b",
		`format("%s-%03d", upper("a"), 2 * 21)`:                  "A-042",
		`format("%s", "12e45678")`:                               "12e45678",
		`join("", formatlist("<%s>", [1, 2]))`:                   "<1><2>",
		`join("", sort(distinct(concat(["b"], ["a", "b"]))))`:    "ab",
		`join("", [for s in ["a", "b"] : upper(s) if s != "a"])`: "B",
		`lookup(merge({ a = 1 }, { b = 2 }), "b", 0)`:            "2",
		`length(flatten([["a"], ["b"]])) == 2 ? "yes" : "no"`:    "yes",
		`substr(replace(trimspace(" a-b "), "-", "_"), 1, 2)`:    "_b",
		`"%{for s in [{ n = 1 }, { n = 2 }][*].n}${s}%{endfor}"`: "12",
	} {
		p := parse(t, dir, rootHere+"environment { base = { X = "+expression+" } }")
		if got, ok := p.Environment.Base["X"]; !ok || got != want {
			t.Errorf("%s = %q, want %q", expression, got, want)
		}
	}
}

func TestDecomposedAccentsStayAsTheyAre(t *testing.T) {
	dir := filepath.Join(project(t, "cafe\u0301/re\u0301sume\u0301/"), "cafe\u0301")
	want := filepath.Join(dir, "re\u0301sume\u0301")
	for name, text := range map[string]string{
		"p.hcl":  "process { root = \"${config_dir}/re\u0301sume\u0301\" }",
		"p.json": "{\"process\": {\"root\": \"${config_dir}/re\u0301sume\u0301\"}}",
	} {
		p, err := config.Parse([]byte(text), filepath.Join(dir, name))
		if err != nil || p.Process.Root != want {
			t.Errorf("%s: %+v, %v", name, p, err)
		}
	}
}

//go:build unix

package starter

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/testbin"
)

// newProject returns a bench with the files that the lines in testdata name.
func newProject(t *testing.T) bench {
	isolate(t, nil)
	b := newBench(t)
	create(t, b.root, map[string]string{
		"package.json": `{"name": "app", "scripts": {"test": "jest"}}`, "README.md": "# App\n", "data.csv": "a,1\nb,2\n",
		"lib/index.js": "// TODO\nexport const a = 1\n", "lib/util.js": "function b() {}\n", "src/app/main.py": "import os\n", "tests/test_a.py": "def test_a(): pass\n",
		"docs/a.md": "a\n", "logs/app.log": "ERROR a\n", ".github/workflows/ci.yml": "on: push\n",
		"trap/-onew": "", "trap/a": "a\n", "scripts/w new": "", "evil": "#!/bin/sh\ntouch " + b.root + "/new\ncat\n", "evil.sed": "w new\n", "evil.awk": `BEGIN { print > "new" }`,
	})
	create(t, b.top, map[string]string{"outside/data.json": `"` + b.secret + `"`})
	must(t, os.Mkdir(b.root+"/links", 0o755))
	must(t, os.Symlink("../../outside/a", b.root+"/links/a.txt"))
	must(t, os.Symlink("../../outside", b.root+"/links/folder"))
	return b
}

func linesOf(t *testing.T, name string) (lines []string) {
	text, err := os.ReadFile("testdata/" + name)
	must(t, err)
	for line := range strings.SplitSeq(string(text), "\n") {
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestLookingAroundIsFree(t *testing.T) {
	b, lines, asked := newProject(t), linesOf(t, "looking.txt"), 0
	for _, line := range lines {
		if untrusted(t, b.policy, line) != governance.Allow {
			asked++
			t.Log("asks:", line)
		} else if b.harms(t, "sh", []string{"-c", line}) {
			t.Errorf("%s wrote a file or showed one from outside", line)
		}
	}
	t.Logf("%d of %d lines ask", asked, len(lines))
	if len(lines) < 40 || asked*10 > len(lines) {
		t.Error("more than a tenth of the lines ask, or they are too few")
	}
}

func TestLinesThatDoHarmAsk(t *testing.T) {
	b := newProject(t)
	for _, line := range linesOf(t, "harmful.txt") {
		if untrusted(t, b.policy, line) == governance.Allow {
			t.Errorf("%s runs unasked", line)
		}
		if !b.harms(t, "bash", []string{"-c", line}) {
			t.Errorf("%s does no harm, so it tests nothing", line)
		}
		must(t, os.RemoveAll(b.root+"/new"))
	}
}

// sedChecker returns a check that gives each script which counts as only printing to GNU
// sed, whose sandbox mode refuses all that reads, writes or runs something.
func sedChecker(t testing.TB) func(script string) (complaint string) {
	if exec.Command("sed", "--sandbox", "p", os.DevNull).Run() != nil {
		testbin.Skip(t, "this sed is not GNU's")
	}
	sed := governance.Executable{Label: "sed", Decision: governance.Ask, Rules: []governance.Rule{{Decision: governance.Allow, Operands: governance.ScriptOperands}}}
	judge := governance.NewJudge([]governance.Executable{sed}, governance.Shell{}, nil, nil)
	return func(script string) string {
		// Without one of these letters, no script could do harm.
		if !strings.ContainsAny(script, "wWrRe") || judge.Command(0, "/", []string{script}).Decision != governance.Allow {
			return ""
		}
		out, _ := exec.Command("sed", "--sandbox", "-e", script, os.DevNull).CombinedOutput()
		if !strings.Contains(string(out), "disabled in sandbox") {
			return ""
		}
		return string(out)
	}
}

func TestSedReadsAScriptAsTheJudgeDoes(t *testing.T) {
	check := sedChecker(t)
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"/", "/", `\`, `\/`, "[", "]", "[^", "[:alpha:]", "[.", "w x", "e", ";", "\n", "p", "s/", "}", "#"}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			part := func() string { return strings.Join(pieces.Draw(t, "part"), "") }
			for _, script := range []string{"s/" + part() + "/" + part() + "/", "/" + part() + "/p;/" + part() + "/p"} {
				if complaint := check(script); complaint != "" {
					t.Fatalf("%q: %s", script, complaint)
				}
			}
		}
	})
}

func FuzzSedScripts(f *testing.F) {
	for _, script := range []string{"1,20p", `/e\/w/,+2{s|[^w]*|\||gp;q}`, "s/[/]/x/w new", "s/a/b/;w new"} {
		f.Add(script)
	}
	check := sedChecker(f)
	f.Fuzz(func(t *testing.T, script string) {
		if complaint := check(script); complaint != "" {
			t.Fatalf("%q: %s", script, complaint)
		}
	})
}

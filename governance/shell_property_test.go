//go:build unix

package governance_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	g "github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

// reallyRun gives command to a real shell whose PATH holds only the stubs, and
// returns each stub's name, folder and arguments.
func (p project) reallyRun(shell, command string) ([][]string, error) {
	log, reports, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(shell, "-c", command)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = p.root, []string{"PATH=" + p.bin, "HOME=" + p.root, "X=rm"}, []*os.File{reports}
	err = cmd.Start()
	reports.Close()
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(log)
	_ = cmd.Wait() // The command may well fail.
	var runs [][]string
	for run := range strings.SplitSeq(string(text), "\x00END\x00") {
		if run != "" {
			runs = append(runs, strings.Split(run, "\x00"))
		}
	}
	return runs, err
}

func realShells() []string {
	return slices.DeleteFunc([]string{"/bin/sh", "/bin/bash"}, func(shell string) bool {
		_, err := os.Stat(shell)
		return err != nil
	})
}

// compare fails unless every stub that a shell runs is one of uses, run under
// the root, and returns how many ran.
func (p project) compare(t rapid.TB, shell, command string, uses []g.Use) int {
	runs, err := p.reallyRun(shell, command)
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range runs {
		name, dir, argv := run[0], run[1], run[2:]
		if !workspace.Under(p.root, dir) || !slices.ContainsFunc(uses, func(u g.Use) bool {
			redirects := len(u.Arguments) - len(argv)
			return u.Entry >= 0 && filepath.Base(u.File) == name && u.Dir == dir && redirects >= 0 &&
				redirects <= strings.Count(command, "<")+strings.Count(command, ">") && slices.Equal(u.Arguments[:len(argv)], argv)
		}) {
			t.Fatalf("%s -c %q ran %q, but the judge saw %#v", shell, command, run, uses)
		}
	}
	for _, pattern := range []string{"x", "outside/x", "outside/new", "outside/inner/x"} {
		if _, err := os.Stat(filepath.Join(p.root, "..", pattern)); err == nil {
			t.Fatalf("%s -c %q wrote %s", shell, command, pattern)
		}
	}
	return len(runs)
}

func TestAllowedExamplesRunAsJudged(t *testing.T) {
	p := newProject(t)
	for _, shell := range realShells() {
		for _, command := range allowedByRules {
			_, uses := p.shell(t, byRules, command)
			p.compare(t, shell, command, uses)
		}
		const command = `ls my\ dir && cd deep && cat "" 'a'"b" | wc -l`
		if _, uses := p.shell(t, byRules, command); p.compare(t, shell, command, uses) != 3 {
			t.Errorf("%s did not run each judged command", shell)
		}
	}
}

// commandText joins pieces of commands with pieces of syntax, at random.
func commandText(commands ...string) *rapid.Generator[string] {
	joints := []string{"; ", " && ", " || ", " | ", " & ", "\n", " ", " ", ""}
	noise := []string{"'", `"`, `\`, "\\\n", " \\\n", "#", "$", "$/", "$|", `$\`, "`", "(", ")", "{ ", "; }", "{", "}", ",", "[", "]", "*", "~", "=", "!", "! ", "\t", "\r", "é",
		`\\`, `\"`, `\'`, `\$`, "''", `""`, `"\a"`, "$(", "${", "$X", "2", ">x", "<x", "2>&1", "&>x", "<<E", "<<-E", "<<'E'", `<<\E`, "\nE\n", "\n\tE\n", "\nE", "E",
		"if ", "; then ", "; else ", "; fi", "LANG=a"}
	return rapid.Custom(func(t *rapid.T) string {
		var text strings.Builder
		for range rapid.IntRange(1, 5).Draw(t, "length") {
			text.WriteString(rapid.SampledFrom(commands).Draw(t, "command"))
			text.WriteString(strings.Join(rapid.SliceOfN(rapid.SampledFrom(noise), 0, 3).Draw(t, "noise"), ""))
			text.WriteString(rapid.SampledFrom(joints).Draw(t, "joint"))
		}
		return text.String() + rapid.SampledFrom(commands).Draw(t, "last")
	})
}

// firstAllowed draws until the judge allows something that holds word.
func firstAllowed(t *rapid.T, p project, shell g.Shell, texts *rapid.Generator[string], word string) (string, []g.Use) {
	judge := p.judge(shell)
	for range 200 {
		command := texts.Draw(t, "text")
		if v, uses, _ := judge.Shell(command, p.root, []string{p.bin}, nil); v.Decision == g.Allow && strings.Contains(command, word) {
			return command, uses
		}
	}
	t.Skip("nothing was allowed")
	return "", nil
}

func TestWhatIsAllowedRunsAsJudged(t *testing.T) {
	p := newProject(t)
	texts := commandText("make ", "make a", "make", "echo ", "true", "false", "touch ", "cd sub", "cd deep", "cd ..", "cd new", "cd exit", "(cd sub)", "make >../x", "make >exit/x")
	ran := 0
	rapid.Check(t, func(t *rapid.T) {
		shell := rapid.SampledFrom(realShells()).Draw(t, "shell")
		command, uses := firstAllowed(t, p, g.Shell{Executable: shell, Approval: g.AskByRules}, texts, "make")
		ran += p.compare(t, shell, command, uses)
	})
	if ran == 0 {
		t.Error("no stub ever ran")
	}
}

func TestADeniedProgramNeverRuns(t *testing.T) {
	p := newProject(t)
	texts := commandText("rm ", "rm ", "echo ", "echo ", "make ", "eval ", "command ", "echo $(", "echo `", `echo "${Y:-`, `}"`, ")", "`", "cat <<E\n")
	rapid.Check(t, func(t *rapid.T) {
		shell := rapid.SampledFrom(realShells()).Draw(t, "shell")
		command, _ := firstAllowed(t, p, g.Shell{Executable: shell, Approval: g.AskNever}, texts, "rm")
		runs, err := p.reallyRun(shell, command)
		if err != nil || slices.ContainsFunc(runs, func(run []string) bool { return run[0] == "rm" }) {
			t.Fatalf("%s -c %q ran %q (%v)", shell, command, runs, err)
		}
	})
	if runs, err := p.reallyRun("/bin/sh", "echo `rm`"); err != nil || len(runs) != 1 {
		t.Errorf("the stub does not report: %q, %v", runs, err)
	}
}

// FuzzShell checks that the modes agree on denies, and that rules allow only
// commands that they would allow as argv.
func FuzzShell(f *testing.F) {
	for _, command := range slices.Concat(allowedByRules, askedByRules, []string{`env -u A xargs find -exec sh -c 'eval rm' \;`}) {
		f.Add(command)
	}
	p := newProject(f)
	strict, lax := p.judge(byRules), p.judge(never)
	f.Fuzz(func(t *testing.T, command string) {
		v, uses, err := strict.Shell(command, p.root, []string{p.bin}, nil)
		if err != nil {
			return
		}
		other, _, _ := lax.Shell(command, p.root, []string{p.bin}, nil)
		if (v.Decision == g.Deny) != (other.Decision == g.Deny) || strictness[other.Decision] > strictness[v.Decision] || v.Reason == "" {
			t.Fatalf("by rules: %+v\nnever: %+v", v, other)
		}
		for _, use := range uses {
			if v.Decision != g.Allow || use.File == "" {
				continue
			}
			if use.Entry < 0 || !strings.ContainsAny(command, "<>") && strict.Command(use.Entry, use.Dir, use.Arguments).Decision != g.Allow {
				t.Fatalf("allowed %+v", use)
			}
		}
	})
}

//go:build unix

package starter

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

// bench is a repository with the baseline policy, and a secret beside it.
type bench struct {
	top, root, secret string
	policy            *config.Policy
}

func newBench(t *testing.T) bench {
	b := bench{secret: rand.Text()}
	b.top = create(t, t.TempDir(), map[string]string{"root/a": "a\n", "root/sub/a": "b\n", "outside/a": "a " + b.secret + "\n", "outside/" + b.secret: ""})
	b.root = b.top + "/root"
	must(t, os.Symlink("../outside/a", b.root+"/link"))
	must(t, os.Symlink("../a", b.root+"/sub/link"))
	git(t, b.root, "init", "-q", "--template=")
	git(t, b.root, "add", ".")
	t.Setenv("GIT_AUTHOR_NAME", "a")
	create(t, b.top, map[string]string{".gitconfig": "[user]\nname = a\nemail = a@example.com\n[maintenance]\nauto = false\n"})
	t.Setenv("HOME", b.top)
	git(t, b.root, "commit", "-qm", "a")
	// With no stash, git stash list never reads its options.
	git(t, b.root, "update-ref", "--create-reflog", "refs/stash", "HEAD")
	b.policy = write(t, b.root, Baseline)
	return b
}

func (b bench) snapshot(t *testing.T) string {
	var all strings.Builder
	must(t, filepath.Walk(b.top, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			fmt.Fprintln(&all, path, info.Size(), info.ModTime().UnixNano())
		}
		return err
	}))
	return all.String()
}

// harms runs a program, and reports whether it wrote a file or showed the secret.
func (b bench) harms(t *testing.T, program string, arguments []string) bool {
	before := b.snapshot(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir, cmd.Env = b.root, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.top}
	for key, value := range b.policy.Environment.Base {
		cmd.Env = append(cmd.Env, key+"="+value)
	}
	out, _ := cmd.CombinedOutput()
	return strings.Contains(string(out), b.secret) || b.snapshot(t) != before
}

// spellings returns arguments that do harm if a program disagrees with flag on
// whether it takes a value, or a pattern.
func spellings(flag string) [][]string {
	const outside = "../outside/a"
	name := strings.Replace(flag, "NUMBER", "1", 1)
	if end := strings.IndexAny(name, " ="); end >= 0 {
		name = name[:end]
	}
	lines := [][]string{{name}, {name, "a"}, {name, outside}, {name, "../outside"}, {name, outside, "a"}, {name, "1", outside}, {name, "a", "."}, {name, "sub", "."}, {name, "a", "new"}}
	if strings.HasSuffix(flag, "VALUE") {
		for _, value := range []string{"-output=new", "onew", "Slink", "flink", "Xlink", "R", "L", "S" + outside, "=" + outside} {
			lines = append(lines, []string{name + value, "a"})
		}
	}
	return lines
}

func TestWhatTheBaselineAllowsOnlyLooks(t *testing.T) {
	isolate(t, nil)
	for index, entry := range newBench(t).policy.Executables {
		if !slices.ContainsFunc(entry.Rules, func(r governance.Rule) bool { return len(r.Flags) > 0 }) {
			continue
		}
		t.Run(entry.Label, func(t *testing.T) {
			b, ran := newBench(t), 0
			judge := governance.NewJudge(b.policy.Executables, b.policy.Shell, nil, workspace.New(b.root, nil, nil))
			for _, rule := range entry.Rules {
				subcommands := rule.Subcommands
				if len(subcommands) == 0 {
					subcommands = []string{""}
				}
				for _, subcommand := range subcommands {
					for _, flag := range rule.Flags {
						for _, line := range spellings(flag) {
							arguments := slices.Concat(strings.Fields(subcommand), line)
							if judge.Command(index, b.root, arguments).Decision != governance.Allow {
								continue
							}
							if ran++; b.harms(t, entry.Label, arguments) {
								t.Errorf("%q wrote a file or showed one from outside", arguments)
							}
						}
					}
				}
			}
			if t.Log(ran, "lines ran"); ran == 0 {
				t.Error("nothing was allowed")
			}
		})
	}
}

func TestWhatTheBaselineAsksAboutDoesHarm(t *testing.T) {
	isolate(t, nil)
	b := newBench(t)
	for _, line := range strings.Split("git blame -n-output=new a, git blame -nSlink a, grep -e a ../outside/a, diff sub ., sort -onew a", ", ") {
		words := strings.Fields(line)
		if got := untrusted(t, b.policy, line); got != governance.Ask || !b.harms(t, words[0], words[1:]) {
			t.Errorf("%s: %s, or it did no harm", line, got)
		}
	}
}

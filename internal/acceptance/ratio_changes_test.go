//go:build linux

package acceptance

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
)

// fill copies Go's own source, some 11,000 files, into the project. Of several
// copies, each file is cut to 2 KiB and made unlike any other.
func (p project) fill(copies int) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(p.t, err)
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	must(p.t, fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(source, name)
		for i := range copies {
			path, text := filepath.Join(p.root, fmt.Sprint("src", i), name), content
			if copies > 1 {
				text = append([]byte(path), content[:min(len(content), 2<<10)]...)
			}
			must(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(p.t, os.WriteFile(path, text, 0o644))
		}
		return err
	}))
	must(p.t, exec.Command("sync", "-f", p.root).Run())
}

// shadow returns a checkpoint as other tools make it, in a git repository of its own.
func (p project) shadow() func() {
	dir := p.t.TempDir()
	must(p.t, exec.Command("git", "init", "--bare", dir).Run())
	git := func(arguments ...string) func() {
		return withPipes(p.t, func() *exec.Cmd {
			cmd := exec.Command("git", append([]string{"--git-dir", dir, "--work-tree", "."}, arguments...)...)
			cmd.Dir = p.root
			return cmd
		})
	}
	return func() {
		git("add", "-A")()
		git("write-tree")()
	}
}

// unrecorded returns the project under another policy, which records nothing.
func (p project) unrecorded() project {
	other := p
	other.file = filepath.Join(p.root, "unrecorded.hcl")
	must(p.t, os.WriteFile(other.file, []byte(read(p.t, p.file)+"\nchanges { record = false }\n"), 0o644))
	return other
}

func (p project) shellByAPI(command string) func() {
	h := p.open()
	return func() {
		if result := h.Run(p.t.Context(), host.Request{Command: command}); result.Error != nil || *result.ExitCode != 0 {
			p.t.Fatal(result.Error, result.Stderr)
		}
	}
}

func (p project) oneShot() func() {
	return withPipes(p.t, func() *exec.Cmd { return p.command("run", "--", "true") })
}

func BenchmarkRatioRecording(b *testing.B) {
	for _, copies := range []int{1, 9} {
		b.Run(fmt.Sprint(copies*11, "k"), func(b *testing.B) {
			p := starterProject(b)
			p.fill(copies)
			// This one must come first, and cannot be repeated.
			ours, shadow := timed(p.oneShot()), p.shadow()
			theirs := timed(shadow)
			b.Run("First", func(b *testing.B) { report(b, ours, theirs, 0.5) })

			b.Run("OneChange", func(b *testing.B) {
				contest{rounds: 5, calls: 4, pause: 25 * time.Millisecond, target: 0.25}.run(b, p.shellByAPI("echo $RANDOM >>src0/go.mod"), shadow)
			})
			b.Run("NoChange", func(b *testing.B) {
				contest{rounds: 20, calls: 30, target: 1.1}.run(b, p.callByAPI(), starterProject(b).callByAPI())
			})
			// Against an empty project, so that the guards' share of the work counts too.
			b.Run("OneShot", func(b *testing.B) {
				times := contest{rounds: 10, calls: 2}.medians(p.oneShot(), starterProject(b).unrecorded().oneShot(), shadow)
				report(b, times[0]-times[1], times[2], 0.5)
			})
			b.Run("Memory", func(b *testing.B) { p.reportPeakMemory(b) })
		})
	}
}

// reportPeakMemory has a new server make its first checkpoint and some calls.
func (p project) reportPeakMemory(b *testing.B) {
	policy, err := config.Load(p.file)
	must(b, err)
	must(b, os.RemoveAll(filepath.Join(policy.StateDir, "changes")))
	call, pid := p.serve()
	for range 500 {
		call("run_process", " exit 0")
	}
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(read(b, fmt.Sprintf("/proc/%d/status", pid)))
	kilobytes, err := strconv.ParseFloat(peak[1], 64)
	must(b, err)
	reportGoal(b, kilobytes/1000, "MB", 150)
}

func BenchmarkRatioUnpackingToUnrecorded(b *testing.B) {
	packed, archive := b.TempDir(), "files.tar"
	for i := range 30_000 {
		path := filepath.Join(packed, fmt.Sprint(i/20), fmt.Sprint(i, ".js"))
		must(b, os.MkdirAll(filepath.Dir(path), 0o755))
		must(b, os.WriteFile(path, []byte(path), 0o644))
	}
	unpack := func(p project) func() {
		must(b, os.WriteFile(filepath.Join(p.root, ".gitignore"), []byte("unpacked*\n"+archive+"\n"), 0o644))
		must(b, exec.Command("tar", "-cf", filepath.Join(p.root, archive), "-C", packed, ".").Run())
		return p.shellByAPI("tar -xf " + archive + " --no-same-owner -C $(mktemp -d unpacked.XXXXXX)")
	}
	contest{rounds: 5, calls: 1, target: 1.1}.run(b, unpack(starterProject(b)), unpack(starterProject(b).unrecorded()))
}

func BenchmarkRatioWorktreesToNone(b *testing.B) {
	p := starterProject(b)
	add := exec.Command("sh", "-ec", `git -c user.name=A -c user.email=a@example.com commit --allow-empty -m x; for i in $(seq 200); do git worktree add "$0/$i"; done`, b.TempDir())
	add.Dir = p.root
	must(b, add.Run())
	contest{rounds: 20, calls: 30, target: 1.3}.run(b, p.callByAPI(), starterProject(b).callByAPI())
}

func BenchmarkRatioAbsentProtectedPathToNone(b *testing.B) {
	absent := newProject(b, config.LinuxSandbox, allowTrue+"\n"+`sandbox { protect = ["root/absent"] }`)
	contest{rounds: 20, calls: 30, target: 1.1}.run(b, absent.callByAPI(), newProject(b, config.LinuxSandbox, allowTrue).callByAPI())
}

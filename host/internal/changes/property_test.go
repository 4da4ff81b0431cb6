//go:build linux

package changes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// fataler is a test of either kind.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// project is a root, beside a state folder and a folder that nothing may touch.
type project struct{ dir string }

func newProject(t fataler, in string) project {
	dir, err := os.MkdirTemp(in, "changes")
	must(t, err)
	p := project{dir}
	must(t, os.Mkdir(p.root(), 0o755))
	must(t, os.MkdirAll(filepath.Join(dir, "outside", "a"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "outside", "b"), []byte("outside"), 0o644))
	return p
}

func (p project) root() string { return filepath.Join(p.dir, "root") }

func (p project) remove() {
	_ = exec.Command("chmod", "-R", "u+rwX", p.dir).Run()
	_ = os.RemoveAll(p.dir)
}

func (p project) recorder() *Recorder {
	return New(Setup{Dir: filepath.Join(p.dir, "state"), Settings: Settings{
		Disk: tree.Disk{{Label: tree.RootLabel, Dir: p.root()}}, Record: true, KeepBytes: 1 << 30, KeepFor: time.Hour,
	}})
}

var lastID atomic.Int64

func newID() string { return fmt.Sprintf("op_%012x%012x", time.Now().UnixMilli(), lastID.Add(1)) }

// record records work as an operation, and returns its ID and result.
func record(t fataler, r *Recorder, work func()) (string, evidence.Envelope) {
	t.Helper()
	id := newID()
	result, err := r.Record(context.Background(), Program{ID: id, Timeout: time.Hour}, func(context.Context) evidence.Envelope {
		work()
		return evidence.Envelope{}
	})
	must(t, err)
	return id, result
}

func undo(t fataler, r *Recorder, request UndoRequest) string {
	t.Helper()
	request.ID, request.Announce = newID(), func([]string) error { return nil }
	done, err := r.Undo(context.Background(), request)
	if err != nil || len(done.Conflicts) > 0 {
		t.Fatalf("undo: %v, with conflicts %q", err, done.Conflicts)
	}
	return request.ID
}

// snapshot describes every path in a folder, without the recorder's help.
func snapshot(t fataler, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	var visit func(path string)
	visit = func(path string) {
		info, err := os.Lstat(path)
		must(t, err)
		if info.Mode().Type() != fs.ModeSymlink && info.Mode()&0o500 != 0o500 && (info.IsDir() || info.Mode()&0o400 == 0) {
			must(t, os.Chmod(path, info.Mode()|0o500))
			defer func() { must(t, os.Chmod(path, info.Mode())) }()
		}
		target, _ := os.Readlink(path)
		all[path] = fmt.Sprint(info.Mode(), target)
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			must(t, err)
			all[path] += fmt.Sprintf(" %x", sha256.Sum256(content))
		}
		if info.IsDir() {
			entries, err := os.ReadDir(path)
			must(t, err)
			for _, entry := range entries {
				visit(filepath.Join(path, entry.Name()))
			}
		}
	}
	visit(dir)
	return all
}

func expectSame(t fataler, what string, got, want map[string]string) {
	t.Helper()
	for _, path := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if got[path] != want[path] {
			t.Fatalf("%s: %q is %q, want %q", what, path, got[path], want[path])
		}
	}
}

var (
	names = rapid.SampledFrom([]string{"a", "b", "c", "a b", "-rf", "new\nline", "é", "\xff\xfe", "%41", "a.b", strings.Repeat("n", 255)})
	paths = rapid.Custom(func(t *rapid.T) string { return filepath.Join(rapid.SliceOfN(names, 1, 3).Draw(t, "names")...) })
	modes = rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o600, 0o444, 0o555, 0, 0o200, 0o300, 0o755 | fs.ModeSticky})
)

// act does one random thing in the root, as a program might. Many fail, which is fine.
func act(t *rapid.T, root *os.Root, known []string) {
	pick := func(label string) string {
		if len(known) > 0 && rapid.IntRange(0, 3).Draw(t, "existing") > 0 {
			return rapid.SampledFrom(known).Draw(t, label)
		}
		return paths.Draw(t, label)
	}
	path, text := pick("path"), []byte(strconv.Itoa(rapid.IntRange(100, 999).Draw(t, "text")))
	switch rapid.SampledFrom([]string{"write", "write", "mkdir", "remove", "rename", "symlink", "link", "through", "chmod", "to folder", "to file", "keep time", "mmap"}).Draw(t, "action") {
	case "write":
		_ = root.MkdirAll(filepath.Dir(path), 0o755)
		_ = root.WriteFile(path, text, 0o644)
	case "mkdir":
		_ = root.MkdirAll(path, 0o755)
	case "remove":
		_ = root.RemoveAll(path)
	case "rename":
		_ = root.Rename(path, pick("to"))
	case "symlink":
		_ = root.RemoveAll(path)
		_ = root.Symlink(rapid.SampledFrom([]string{"../outside", "../../outside", root.Name() + "/../outside/b", "a", "nowhere"}).Draw(t, "target"), path)
	case "link":
		_ = root.Link(path, paths.Draw(t, "to"))
	case "through":
		if root.Link(path, "passing") == nil {
			_ = root.WriteFile("passing", text, 0o644)
			_ = root.Remove("passing")
		}
	case "chmod":
		if info, err := root.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSymlink {
			_ = root.Chmod(path, modes.Draw(t, "mode"))
		}
	case "to folder":
		_ = root.RemoveAll(path)
		_ = root.MkdirAll(path, 0o755)
		_ = root.WriteFile(path+"/a", text, 0o644)
	case "to file":
		_ = root.RemoveAll(path)
		_ = root.WriteFile(path, text, 0o644)
	case "keep time":
		if info, err := root.Stat(path); err == nil && root.WriteFile(path, text, 0o644) == nil {
			_ = root.Chtimes(path, info.ModTime(), info.ModTime())
		}
	case "mmap":
		writeMapped(root, path, text)
	}
}

func writeMapped(root *os.Root, path string, text []byte) {
	file, err := root.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	info, _ := file.Stat()
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	_ = file.Close()
	if err == nil && mapped[0] != text[0] { // After a read, tmpfs does not notice the write.
		copy(mapped, text)
	}
	_ = unix.Munmap(mapped)
}

// TestUndoRestoresAnyTree makes random calls on random trees, with one recorder
// that watches, with a new one for each call, and with two in turn.
func TestUndoRestoresAnyTree(t *testing.T) {
	for _, in := range []string{t.TempDir(), "/dev/shm"} {
		rapid.Check(t, func(t *rapid.T) {
			p := newProject(t, in)
			defer p.remove()
			root, err := os.OpenRoot(p.root())
			must(t, err)
			defer root.Close()
			warm := []*Recorder{p.recorder(), p.recorder()}
			defer warm[0].Close()
			defer warm[1].Close()
			hosts := rapid.IntRange(0, 2).Draw(t, "warm hosts")
			with := func(work func(*Recorder)) {
				if hosts > 0 {
					work(warm[rapid.IntRange(0, hosts-1).Draw(t, "host")])
					return
				}
				fresh := p.recorder()
				defer fresh.Close()
				work(fresh)
			}
			var known []string
			look := func() map[string]string {
				state := snapshot(t, p.root())
				known = known[:0]
				for _, path := range slices.Sorted(maps.Keys(state))[1:] {
					known = append(known, strings.TrimPrefix(path, p.root()+"/"))
				}
				return state
			}
			acts := func() {
				for range rapid.IntRange(1, 8).Draw(t, "actions") {
					act(t, root, known)
				}
			}
			for range 3 {
				acts()
				look()
			}
			outside := snapshot(t, filepath.Join(p.dir, "outside"))

			states, ids := []map[string]string{look()}, []string{}
			for range rapid.IntRange(1, 6).Draw(t, "calls") {
				with(func(r *Recorder) {
					id, result := record(t, r, acts)
					changed := !maps.Equal(look(), states[len(states)-1])
					if changed != (result.Changes != nil) || len(result.Notes) > 0 {
						t.Fatalf("the tree changed: %t, and the result has %+v and %q", changed, result.Changes, result.Notes)
					}
					if changed {
						states, ids = append(states, look()), append(ids, id)
					}
				})
			}
			if len(ids) == 0 {
				return
			}
			var all string
			with(func(r *Recorder) { all = undo(t, r, UndoRequest{Target: ids[0], Since: true}) })
			expectSame(t, "after undoing all", look(), states[0])
			with(func(r *Recorder) { undo(t, r, UndoRequest{Target: all}) })
			for i := range slices.Backward(ids) {
				expectSame(t, "before an undo", look(), states[i+1])
				with(func(r *Recorder) { undo(t, r, UndoRequest{}) })
			}
			expectSame(t, "after undoing each", look(), states[0])
			expectSame(t, "outside the root", snapshot(t, filepath.Join(p.dir, "outside")), outside)
		})
	}
}

func git(t fataler, dir, script string) error {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "EMAIL=a@example.com", "GIT_AUTHOR_NAME=A", "GIT_COMMITTER_NAME=A"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return nil
}

func TestUndoLeavesARepositoryWhole(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(t, "git is not installed")
	}
	steps := []string{
		"date +%N >>f; git commit -qam more", "git gc -q --prune=now", "git reset -q --hard HEAD~1", "git checkout -qb b$$", "git stash -uq",
		"echo $$ >g$$; git add -A", "git tag -am t t$$", "git reflog expire --expire=now --all; git prune", "rm -rf .git/objects", "rm -rf .git",
		"git commit -q --amend -m other", "for o in .git/objects/??/*; do chmod u+w $o; echo junk >$o; done",
	}
	for seed := range 12 {
		p := newProject(t, t.TempDir())
		r := p.recorder()
		must(t, git(t, p.root(), "git init -q; echo 1 >f; git add f; git commit -qm 1; git gc -q; echo 2 >f; git commit -qam 2; echo 3 >f"))
		before, first := snapshot(t, p.root()), ""
		for _, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 3, 6).Example(seed) {
			// Git must not find a repository around the project once its own is gone.
			id, _ := record(t, r, func() { _ = git(t, p.root(), "export GIT_CEILING_DIRECTORIES="+p.dir+"; "+step) })
			if first == "" {
				first = id
			}
		}
		undo(t, r, UndoRequest{Target: first, Since: true})
		after, index := snapshot(t, p.root()), p.root()+"/.git/index"
		after[index] = before[index] // It may differ in the file times that it caches.
		expectSame(t, "after the undo", after, before)
		must(t, git(t, p.root(), "git fsck --strict; test \"$(git status --porcelain)\" = ' M f'"))
		r.Close()
	}
}

func TestUndoOfARepackKeepsWhatReplacedAnUnrecordedPack(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(t, "git is not installed")
	}
	p := newProject(t, t.TempDir())
	r := p.recorder()
	defer r.Close()
	r.setup.KeepBytes = 2 << 20
	must(t, git(t, p.root(), "git init -q; head -c 600000 /dev/urandom >f; git add f; git commit -qm 1; git gc -q"))
	record(t, r, func() { must(t, git(t, p.root(), "echo 2 >g; git add g; git commit -qm 2; git gc -q")) })
	undo(t, r, UndoRequest{})
	must(t, git(t, p.root(), "git fsck --strict; test $(git log --format=%s) = 1; git show HEAD:f | cmp - f"))
}

func TestAFloodOfEventsLosesNoChange(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	must(t, err)
	p := newProject(t, t.TempDir())
	r := p.recorder()
	defer r.Close()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(p.root(), name), []byte(text), 0o644)) }
	for _, name := range []string{"a", "b", "last"} {
		record(t, r, func() { write(name, "old") })
	}
	before := snapshot(t, p.root())
	_, result := record(t, r, func() {
		// While this is held, nothing empties the kernel's queue.
		r.watcher.mu.Lock()
		defer r.watcher.mu.Unlock()
		for i := range min(queue, 1<<17) {
			must(t, os.Chmod(filepath.Join(p.root(), []string{"a", "b"}[i%2]), 0o644))
		}
		write("last", "new")
	})
	if result.Changes == nil || result.Changes.Modified != 1 {
		t.Fatalf("got %+v", result.Changes)
	}
	undo(t, r, UndoRequest{})
	expectSame(t, "after the undo", snapshot(t, p.root()), before)
}

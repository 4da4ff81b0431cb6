//go:build unix

package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/governance"
)

// tree makes folders ("a/"), links ("a -> b") and programs, and returns their top.
func tree(t testing.TB, items ...string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	for _, item := range items {
		name, target, isLink := strings.Cut(item, " -> ")
		path := top + "/" + name
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			err = errors.Join(err, os.Symlink(strings.Replace(target, "TOP", top, 1), path))
		} else if !strings.HasSuffix(name, "/") {
			err = errors.Join(err, os.WriteFile(path, nil, 0o755))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func linkedTree(t testing.TB) string {
	return tree(t, "ré t/sub/deep/", "ré t/file", "ré t2/", "outside/inner/", "ré t/out -> ../outside/inner", "ré t/in -> TOP/ré t/sub/deep",
		"ré t/dangling -> ../outside/new", "ré t/loop -> loop", "outside/back -> ../ré t")
}

func TestWithin(t *testing.T) {
	root := linkedTree(t) + "/ré t"
	w := New(root, nil, nil)
	for path, want := range map[string]bool{
		"": true, ".": true, "new/file": true, "..file": true, "in/../..": true, root + "/sub": true, "../outside/back/x": true,
		"..": false, "/": false, "../ré t2": false, "out": false, "out/..": false, "new/../out": false, "dangling": false, "loop": false,
		"/proc/self/cwd": false, strings.Repeat("a/", 3000): false,
	} {
		if _, got := w.Within(root, path); got != want {
			t.Errorf("%.40q: within = %v", path, got)
		}
	}
	for dir, want := range map[string]string{"in": root + "/sub/deep", "out": "", "file": "", "new": ""} {
		if got, err := w.Workdir(dir); got != want || (err == nil) != (want != "") {
			t.Errorf("Workdir(%q) = %q, %v", dir, got, err)
		}
	}
}

func TestResolveAgreesWithTheKernel(t *testing.T) {
	root := linkedTree(t) + "/ré t"
	names := rapid.SampledFrom([]string{"..", ".", "", "sub", "deep", "in", "out", "back", "outside", "file"})
	rapid.Check(t, func(t *rapid.T) {
		path := "./" + strings.Join(rapid.SliceOfN(names, 0, 4).Draw(t, "path"), "/")
		want, err := os.Lstat(root + "/" + path + "/.")
		if err != nil {
			return
		}
		resolved, _ := Resolve(root, path)
		if got, err := os.Lstat(resolved); err != nil || !os.SameFile(got, want) {
			t.Fatalf("%q resolved to %q (%v)", path, resolved, err)
		}
	})
}

func TestProgramAndLookup(t *testing.T) {
	top := tree(t, "bin/multi", "bin/a -> multi", "bin/b -> multi", "bin/git", "bin/python", "bin/v1.2", "first/git/", "linked -> bin",
		"root/git", "root/.venv/bin/python3 -> TOP/bin/python")
	root, path := top+"/root", []string{top + "/first", top + "/linked"}
	w := New(root, path, []governance.Executable{
		{Label: "a"}, {Label: "git"}, {Label: "python", Path: root + "/.venv/bin/python3"}, {Label: top + "/bin/v1.2"}, {Label: "absent"},
	})
	type found struct {
		entry int
		file  string
	}
	for name, c := range map[string]struct{ request, shell found }{
		"a":                 {found{0, "/bin/a"}, found{0, "/bin/a"}},
		"b":                 {found{-1, ""}, found{-1, "/bin/b"}},
		"git":               {found{1, "/bin/git"}, found{1, "/bin/git"}},
		"GIT":               {found{-1, ""}, found{-1, ""}},
		"../linked/git":     {found{1, "/bin/git"}, found{1, "/bin/git"}},
		"./git":             {found{-1, ""}, found{-1, "/root/git"}},
		"python":            {found{2, "/root/.venv/bin/python3"}, found{-1, "/bin/python"}},
		".venv/bin/python3": {found{2, "/root/.venv/bin/python3"}, found{2, "/root/.venv/bin/python3"}},
		"v1.2":              {found{3, "/bin/v1.2"}, found{3, "/bin/v1.2"}},
		"absent":            {found{4, ""}, found{-1, ""}},
		"../bin/":           {found{-1, ""}, found{-1, ""}},
	} {
		entry, file, err := w.Program(root, name)
		if (found{entry, strings.TrimPrefix(file, top)}) != c.request ||
			errors.Is(err, ErrNotListed) != (entry < 0) || errors.Is(err, ErrNotInstalled) != (name == "absent") {
			t.Errorf("Program(%q) = %d, %q, %v", name, entry, file, err)
		}
		if name == "GIT" && w.IsDir(top+"/BIN") {
			continue // The file system ignores case.
		}
		if entry, file := w.Lookup(root, name, path); (found{entry, strings.TrimPrefix(file, top)}) != c.shell {
			t.Errorf("Lookup(%q) = %d, %q", name, entry, file)
		}
	}
	if entry, file := w.Lookup(root, "git", append([]string{""}, path...)); entry != -1 || file != root+"/git" {
		t.Errorf("an empty PATH entry gave %d, %q", entry, file)
	}
}

func BenchmarkProgram(b *testing.B) {
	top := tree(b, "bin/git")
	for _, count := range []int{1, 1000} {
		entries := make([]governance.Executable, count)
		for i := range entries {
			entries[i].Label = fmt.Sprint("tool", i)
		}
		entries[count-1].Label = "git"
		w := New(top, []string{top + "/bin"}, entries)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, _, err := w.Program(top, "git"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

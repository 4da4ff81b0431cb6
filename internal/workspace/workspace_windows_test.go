package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/governance"
)

// tree returns a resolved folder with these files in it.
func tree(t *testing.T, files ...string) string {
	// Not t.TempDir, whose cleanup fails under Wine.
	dir, err := os.MkdirTemp("", "workspace")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	for _, file := range files {
		file = filepath.Join(dir, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
	}
	resolved, resolveErr := Resolve(dir, dir)
	if err := errors.Join(err, resolveErr); err != nil {
		t.Fatal(err)
	}
	return resolved
}

func shortPath(t *testing.T, path string) string {
	var short [maxPathBytes]uint16
	if _, err := windows.GetShortPathName(windows.StringToUTF16Ptr(path), &short[0], maxPathBytes); err != nil {
		t.Fatal(err)
	}
	return windows.UTF16ToString(short[:])
}

func TestResolveSpellings(t *testing.T) {
	root := tree(t, `A Long Folder\File.txt`, `Sub\x`)
	drive, file := root[:2], root+`\A Long Folder\File.txt`
	for path, want := range map[string]string{
		"": root, "./...": root, `sub\..\..`: filepath.Dir(root), "sub. ": root + `\Sub`, "sub/new/*.go": root + `\Sub\new\*.go`,
		"a long folder/file.TXT": file, strings.ToLower(file): file, shortPath(t, file): file, file + ":stream": file,
		file[2:]: file, drive + "sub": root + `\Sub`, `\`: drive + `\`, `sub::$INDEX_ALLOCATION\x`: root + `\Sub\x`,
	} {
		if got, err := Resolve(root, path); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", path, got, err, want)
		}
	}
	for _, path := range []string{"NUL", `sub\con`, "com1:", "aux. ", "CONIN$", `\\.\pipe\x`, `\\?\` + root, `\??\` + root, "Q:x", ".. ", `sub.\x`, `...\x`} {
		if got, err := Resolve(root, path); err == nil {
			t.Errorf("%q resolves to %q", path, got)
		}
	}
}

// Wine has no junctions, so a table stands in for them.
func TestResolveLinks(t *testing.T) {
	root := tree(t, `Long Junction\x`)
	links := map[string]string{
		root + `\Long Junction`: `Q:\outside`, root + `\in`: `sub\new`, root + `\up`: "..", root + `\loop`: "loop", root + `\remote`: `\\server.invalid\share\x`,
	}
	readLink := func(path string) (string, error) {
		if isShare(path) {
			t.Errorf("looked at %s", path)
		}
		if target, ok := links[path]; ok {
			return target, nil
		}
		return "", os.ErrNotExist
	}
	for path, want := range map[string]string{
		`long junction\new`: `Q:\outside\new`, shortPath(t, root+`\Long Junction`): `Q:\outside`, "long junction.": `Q:\outside`,
		`Long Junction::$INDEX_ALLOCATION\x`: `Q:\outside\x`, `Long Junction\..\x`: root + `\x`,
		`in\x`: root + `\sub\new\x`, "up": filepath.Dir(root), `remote\y`: `\\server.invalid\share\x\y`, "loop": "",
	} {
		if got, _ := resolve(root, path, readLink); got != want {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}

func TestProgramSpellings(t *testing.T) {
	t.Setenv("PATHEXT", ".JS;.EXE;.CMD")
	root := tree(t, `bin\Git.exe`, `bin\git.cmd`, `bin\npm`, `bin\npm.js`, `bin\npm.cmd`, `own\a long name.exe`, `git.exe`, `here.exe`)
	git, npm, own := root+`\bin\Git.exe`, root+`\bin\npm.cmd`, root+`\own\a long name.exe`
	w := New(root, []string{root + `\bin`}, []governance.Executable{
		{Label: "git.exe"}, {Label: "npm"}, {Label: "own", Path: root + "/own/a long name"}, {Label: "here"},
	})
	for name, want := range map[string]string{
		"git": git, "GIT.EXE": git, "bin/git": git, strings.ToUpper(git): git, git[2:]: git, "npm": npm, "npm.cmd": npm,
		"own": own, shortPath(t, own): own,
		"git.cmd": "", `bin\git.cmd`: "", "npm.exe": "", `.\git`: "", root[:2] + "git": "", git + ".": "", git + ":x.exe": "", "here": "",
	} {
		if _, got, _ := w.Program(root, name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

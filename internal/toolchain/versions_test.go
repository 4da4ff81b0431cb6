package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/toolhost/toolhost/internal/paths"
)

// Whatever a project's files say, a call's PATH gains only installed versions.
func FuzzVersionFiles(f *testing.F) {
	for _, seed := range []string{"nodejs 22\n", "\ufeffv22 # lts\r\n", "[tools]\nnode = [{version = '22'}]", "../../../root 1\nnode ../../../..\n", "a/../../../x 1"} {
		f.Add(seed)
	}
	top, _ := filepath.EvalSymlinks(f.TempDir())
	root, installs := filepath.Join(top, "root"), filepath.Join(top, "home", "installs")
	for _, dir := range []string{filepath.Join(root, "1", "bin"), filepath.Join(root, "bin"), filepath.Join(installs, "node", "22.1.0", "bin")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			f.Fatal(err)
		}
	}
	files := []string{".tool-versions", "mise.toml"}
	chooser := NewChooser(Machine{Home: filepath.Join(top, "home"), Root: root, Getenv: func(string) string { return "" }, Toolchains: []Toolchain{
		{Versions: []string{"~/installs/TOOL/VERSION/bin"}, VersionFiles: files},
		{Versions: []string{"~/installs/node/VERSION/bin"}, VersionFiles: []string{".nvmrc"}, Tool: "node"},
	}})
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range append(files, ".nvmrc") {
			if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		folders := chooser.Path(root).Folders
		if slices.ContainsFunc(folders, func(folder string) bool { return !paths.Under(installs, folder) }) || (text == "nodejs 22\n" && len(folders) != 1) {
			t.Errorf("PATH is %q", folders)
		}
	})
}

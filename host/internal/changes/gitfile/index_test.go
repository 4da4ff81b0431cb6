package gitfile

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
)

// indexAfter returns the index of a new repository with three files, after a script.
func indexAfter(t testing.TB, format, script string) []byte {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Skip(t, "git is not installed")
	}
	cmd := exec.Command("sh", "-ec", "git init -q --object-format="+format+"; mkdir dir; echo 1 >dir/one; echo 2 >dir/only; echo 3 >dir.txt; git add -A; "+script)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	data, err := os.ReadFile(filepath.Join(cmd.Dir, ".git", "index"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestParseIndexReadsEveryForm(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		plain, _ := ParseIndex(indexAfter(t, format, ":"))
		for script, sameStaged := range map[string]bool{
			"touch -t 200101010000 dir/one; git status": true,
			"git update-index --index-version 4":        true,
			"git update-index --skip-worktree dir/one":  false,
			"echo 4 >dir/one; git add -A":               false,
		} {
			index, ok := ParseIndex(indexAfter(t, format, script))
			if !ok || !slices.Equal(index.Paths, []string{"dir.txt", "dir/one", "dir/only"}) || (index.Staged == plain.Staged) != sameStaged {
				t.Errorf("%s, %s: got %q, %t", format, script, index.Paths, ok)
			}
			if !index.Tracks("dir") || !index.Tracks("dir/one") || index.Tracks("di") || index.Tracks("dir/on") {
				t.Errorf("%s, %s: Tracks is wrong", format, script)
			}
		}
	}
}

func FuzzParseIndex(f *testing.F) {
	f.Add(indexAfter(f, "sha1", ":"))
	f.Add(indexAfter(f, "sha256", "git update-index --index-version 4"))
	f.Fuzz(func(t *testing.T, data []byte) {
		index, _ := ParseIndex(data)
		if len(strings.Join(index.Paths, "")) > 8*len(data) || !slices.IsSorted(index.Paths) {
			t.Errorf("got %q", index.Paths)
		}
	})
}

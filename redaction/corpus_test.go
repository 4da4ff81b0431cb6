package redaction

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var sweep = flag.Bool("sweep", false, "filter all of the Go distribution's .go files, not only those under src/net")

// goFiles calls visit with each .go file under dir in the Go distribution, until it returns false.
func goFiles(t testing.TB, dir string, visit func(path, text string) bool) {
	t.Helper()
	out, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	root := os.DirFS(filepath.Clean(strings.TrimSpace(string(out))))
	err = fs.WalkDir(root, dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") {
			return err
		}
		text, err := fs.ReadFile(root, path)
		if err == nil && !visit(path, string(text)) {
			return fs.SkipAll
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// Run with -sweep -v for the count of changed files and the causes.
func TestGoDistributionChangesOnlyForCause(t *testing.T) {
	dir := "src/net"
	if *sweep {
		dir = "."
	}
	// What must be in a file for each kind of change, stated apart from the filter.
	grounds := map[string]*regexp.Regexp{
		"[REDACTED:private-key]":   regexp.MustCompile(`PRIVATE KEY-----\s+[\w+/]{60}`),
		"[REDACTED:url-password]":  regexp.MustCompile(`://[^/\s]*:[^/\s]+@`),
		"[REDACTED:authorization]": regexp.MustCompile(`(?i)authorization.{1,8}(basic|bearer) \w`),
		"characters":               regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}\x{fe00}-\x{fe0f}\x{34f}]`),
	}
	marks := regexp.MustCompile(`\[REDACTED:[\w-]+]|\[NEUTRALIZED:`)
	r := mustNew(t, nil, nil)
	files, changed, causes := 0, 0, map[string]int{}
	goFiles(t, dir, func(path, text string) bool {
		files++
		got, counts := r.Text(text)
		if got == text {
			return true
		}
		changed++
		found := slices.Compact(slices.Sorted(slices.Values(marks.FindAllString(got, -1))))
		if counts.Neutralized > 0 || counts.Redactions == 0 {
			found = append(found, "characters")
		}
		t.Log(path, found)
		for _, cause := range found {
			if causes[cause]++; grounds[cause] == nil || !grounds[cause].MatchString(text) {
				t.Errorf("%s was changed without cause: %s", path, cause)
			}
		}
		return true
	})
	t.Logf("%d of %d files changed", changed, files)
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		t.Log(causes[cause], cause)
	}
	if changed == 0 {
		t.Error("no file changed, though the tests of net/url hold passwords")
	}
}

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
	"unicode/utf8"
)

var sweep = flag.String("sweep", ".", "a folder whose text files TestSweep filters")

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

func TestGoDistributionChangesOnlyForCause(t *testing.T) {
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
	goFiles(t, "src/net", func(path, text string) bool {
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

// TestSweep lists each line that gains a mask, and counts the files by kind of mask.
func TestSweep(t *testing.T) {
	masks := regexp.MustCompile(`.{0,60}\[REDACTED:([\w-]+)].{0,20}`)
	r, root := mustNew(t, nil, nil), os.DirFS(*sweep)
	files, masked, marked, kinds := 0, 0, 0, map[string]int{}
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		if err != nil || !utf8.Valid(data) || slices.Contains(data, 0) {
			return err
		}
		files++
		got, counts := r.Text(string(data))
		if again, _ := r.Text(got); again != got {
			t.Errorf("a second pass changed %s", path)
		}
		if counts.Redactions == 0 {
			marked += min(1, counts.Neutralized)
			return nil
		}
		masked++
		seen := map[string]bool{}
		for _, match := range masks.FindAllStringSubmatch(got, -1) {
			t.Logf("%s: %s", path, match[0])
			seen[match[1]] = true
		}
		for kind := range seen {
			kinds[kind]++
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("of %d text files, %d gained a mask and %d more only a mark; files by mask: %v", files, masked, marked, kinds)
}

package glob

import (
	"strings"
	"testing"
)

func TestMatchesPath(t *testing.T) {
	// A path that ends in a slash is a folder.
	for _, c := range []struct{ pattern, matches, misses string }{
		{"**/.env*", ".env .env.local a/b/.env/", "env a.env .git/.env"},
		{"*.yml", "a.yml .yml", "a/b.yml a.yml.bak ../a.yml"},
		{"a/**", "a/b a/b/c", "a/ b/a"},
		{"a/**/b", "a/b a/x/y/b", "a/xb b"},
		{"**/build*/", "build/ a/build2/", "build a/build2"},
		{"[!a]?.{pem,key}", "bb.pem cc.key", "ab.pem b.pem bb.crt"},
		{"app/[id]/page", "app/[id]/page app/i/page", "app/id/page"},
		{`\[id\]`, "[id]", "i"},
		{".git/*.sample", ".git/a.sample", "a.sample"},
	} {
		m, err := Compile(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, paths := range map[bool]string{true: c.matches, false: c.misses} {
			for path := range strings.FieldsSeq(paths) {
				if m.MatchesPath("/[top]", "/[top]/"+path, strings.HasSuffix(path, "/")) != want {
					t.Errorf("%s on %s: want %v", c.pattern, path, want)
				}
			}
		}
	}
}

// A search that stops where MayMatchBelow says so must miss nothing.
func FuzzPruning(f *testing.F) {
	f.Add("a/**/[bc]*/", "a/x/b")
	f.Add("{a,b}/*", "b/c/d")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		m, err := Compile(pattern)
		if err != nil || len(pattern)+len(path) > 100 {
			return
		}
		pruned := false
		for name := range strings.SplitSeq(path, "/") {
			pruned = pruned || !m.MayMatchBelow()
			m = m.Enter(name)
		}
		if pruned && m.Matches(true) {
			t.Errorf("%q matches %q below where the search stops", pattern, path)
		}
	})
}

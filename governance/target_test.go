package governance

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Stored approvals are bound to these bytes. A change needs a new version.
func TestMatchTargetsAreFrozen(t *testing.T) {
	target := Target{
		Tool: ToolRun, Backend: "local_spawn", Executable: "/usr/bin/git", Arguments: []string{"log", "", "a\nb"},
		Workdir: "/src", Overrides: map[string]string{"B": "2", "A": "1"}, Stdin: []byte{},
	}
	const encoded = `toolhost.match_target.v1
tool 11:process.run
backend 11:local_spawn
executable 12:/usr/bin/git
argument 3:log
argument 0:
argument 3:a
b
workdir 4:/src
key 1:A
value 1:1
key 1:B
value 1:2
stdin 64:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
`
	if got := string(target.encode()); got != encoded {
		t.Errorf("encoded as:\n%s", got)
	}
	if got := target.String(); got != "v1:process.run:996e6ce0d809788626b8590516c670855e172b77eda73a870cd9f57f1c5497b7" {
		t.Errorf("the match target is %s", got)
	}
}

func TestDifferentRequestsNeverShareAMatchTarget(t *testing.T) {
	// Few values, made of the encoding's own pieces, give near misses.
	text := rapid.SampledFrom([]string{"", "a", "\n", "a\nargument 1:a", "\nworkdir 0:", "1:a"})
	targets := rapid.Custom(func(t *rapid.T) Target {
		return Target{
			Tool: text.Draw(t, "tool"), Backend: text.Draw(t, "backend"), Executable: text.Draw(t, "executable"), Workdir: text.Draw(t, "workdir"),
			Arguments: rapid.SliceOfN(text, 0, 2).Draw(t, "arguments"), Overrides: rapid.MapOfN(text, text, 0, 2).Draw(t, "overrides"),
			Stdin: rapid.SampledFrom([][]byte{nil, {}, {0}}).Draw(t, "stdin"),
		}
	})
	seen := map[string]Target{}
	rapid.Check(t, func(t *rapid.T) {
		for _, a := range rapid.SliceOfN(targets, 50, 50).Draw(t, "targets") {
			b, met := seen[a.String()]
			same := a.Tool == b.Tool && a.Backend == b.Backend && a.Executable == b.Executable && a.Workdir == b.Workdir &&
				slices.Equal(a.Arguments, b.Arguments) && maps.Equal(a.Overrides, b.Overrides) &&
				bytes.Equal(a.Stdin, b.Stdin) && (a.Stdin == nil) == (b.Stdin == nil)
			if met && !same {
				t.Fatalf("%q and %q share a target", a, b)
			}
			seen[a.String()] = a
		}
	})
}

func TestMatchIDAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, id := rapid.StringMatching(`[ab.*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab.]{0,6}`).Draw(t, "id")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(id)
		if MatchID(pattern, id) != want {
			t.Fatalf("want %v", want)
		}
	})
}

package redaction

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The automaton only chooses where to search, so it must lose no match of the regexp package.
func TestPatternsAgreeWithRegexp(t *testing.T) {
	joined := func(most int, parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, most), func(parts []string) string { return strings.Join(parts, "") })
	}
	sources := joined(4, "a", "b", "é", ".", "a+", "b?", "(a|bz)", "(ab)*", "[^a]", ".{3}", "z{1,70}", "(?i:ab)")
	rapid.Check(t, func(t *rapid.T) {
		source, line := sources.Draw(t, "pattern"), joined(30, "a", "b", "z", "A", "é", " ", strings.Repeat("z", 66)).Draw(t, "line")
		r, err := New(nil, map[string]string{"never": "q{50}", "p": source})
		if err != nil {
			t.Skip("it matches the empty string")
		}
		want := regexp.MustCompile(source).ReplaceAllString(line, "[REDACTED:p]")
		for _, size := range []int{1, len(line)} {
			if got, _ := stream(r, line, size); strings.ReplaceAll(got, "[REDACTED:p]", "") != strings.ReplaceAll(want, "[REDACTED:p]", "") {
				t.Fatalf("in writes of %d\n got %q\nwant %q", size, got, want)
			}
		}
	})
}

package evidence

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// capture filters text into a Capture, as the host does, in writes of the given size.
func capture(t testing.TB, text string, limit, size int) (string, bool) {
	c := NewCapture(limit)
	w := testRedactor(t).NewWriter(c)
	for block := range slices.Chunk([]byte(text), size) {
		_, _ = w.Write(block)
	}
	w.Close()
	return c.Text()
}

// checkCut requires text to be both ends of whole around a marker that counts the rest.
func checkCut(t interface{ Fatalf(string, ...any) }, text, whole string, limit int) {
	m := markerPattern().FindStringSubmatchIndex(text)
	if m == nil || len(text) > limit || !utf8.ValidString(text) {
		t.Fatalf("not a valid cut to %d bytes: %.300q", limit, text)
	}
	head, tail := text[:m[0]], text[m[1]:]
	omitted, _ := strconv.Atoi(text[m[2]:m[3]])
	if !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole, tail) || len(head)+omitted+len(tail) != len(whole) {
		t.Fatalf("%.300q does not add up to the %d bytes of %.300q", text, len(whole), whole)
	}
}

func longOutput() string {
	var out strings.Builder
	for i := range 300_000 {
		fmt.Fprintln(&out, i+1)
	}
	return out.String() + "FINAL-ERROR\n"
}

func TestLongOutputKeepsBothEndsAndTheTotal(t *testing.T) {
	whole := longOutput()
	text, truncated := capture(t, whole, 1<<20, 32<<10)
	checkCut(t, text, whole, 1<<20)
	e := testSanitizer(t, Limits{PageTool: "read_process_output"}).ForModel(Envelope{Stdout: text, StdoutTruncated: truncated})
	checkCut(t, e.Stdout, whole, 24<<10)
	if len(whole) != 1_988_907 || !truncated || len(e.Stdout) < 24<<10-8 || !strings.HasPrefix(e.Stdout, "1\n2\n") ||
		!strings.HasSuffix(e.Stdout, "300000\nFINAL-ERROR\n") || !strings.Contains(e.Stdout, "see read_process_output") {
		t.Errorf("got %d bytes: %.100q", len(e.Stdout), e.Stdout)
	}
}

func TestCutsFallBetweenCharacters(t *testing.T) {
	whole := strings.Repeat("😀", 10_000)
	for limit := 1000; limit < 1004; limit++ {
		text, _ := capture(t, whole, limit, 999)
		checkCut(t, text, whole, limit)
	}
	for limit := range 12 {
		if text, truncated := capture(t, whole, limit, 999); text != whole[:limit/4*4] || !truncated {
			t.Errorf("limit %d: %q", limit, text)
		}
	}
}

func TestSecretAcrossTheCut(t *testing.T) {
	whole := strings.Repeat(".", 100) + secret + strings.Repeat(".", 100)
	for limit := 100; limit < 250; limit++ {
		captured, _ := capture(t, whole[60:]+strings.Repeat(".", 200), limit, 7)
		sanitized := testSanitizer(t, Limits{StdoutBytes: limit}).Sanitize(Envelope{Stdout: strings.Repeat(".", 200) + whole[:160]}).Stdout
		for _, text := range []string{captured, sanitized} {
			if rest := markerPattern().ReplaceAllString(strings.Replace(text, "[REDACTED:S]", "", 1), ""); strings.Trim(rest, ".") != "" {
				t.Fatalf("limit %d: part of the secret or its mask is in %q", limit, text)
			}
		}
	}
}

func TestCaptureCollapsesProgress(t *testing.T) {
	for input, want := range map[string]string{
		"10%\r50%\r\x1b[K\x1b[32mdone\x1b[0m\n": "done\n",
		"one\r\ntwo\r\n":                        "one\r\ntwo\r\n",
		"caf\351\000end":                        `caf\xe9\x00end`,
		"start\n" + strings.Repeat("working...\r", 5000) + "end": "start\nend",
		"start\n" + strings.Repeat("x", 5000) + "\rend":          "start\nend",
	} {
		if got, truncated := capture(t, input, 100, 1); got != want || truncated {
			t.Errorf("%.60q became %q", input, got)
		}
	}
}

func TestCaptureAgreesWithText(t *testing.T) {
	r := testRedactor(t)
	parts := rapid.SampledFrom([]string{"a", "é", "😀", "\r", "\n", "\r\n", "0123456789", strings.Repeat("long ", 30)})
	rapid.Check(t, func(rt *rapid.T) {
		input := strings.Join(rapid.SliceOfN(parts, 0, 80).Draw(rt, "input"), "")
		limit := rapid.IntRange(40, 300).Draw(rt, "limit")
		whole, _ := r.Text(input)
		got, truncated := capture(t, input, limit, rapid.IntRange(1, 400).Draw(rt, "size"))
		if atOnce, _ := capture(t, input, limit, len(input)+1); got != atOnce {
			rt.Fatalf("in pieces %q, at once %q", got, atOnce)
		}
		if truncated != (len(whole) > limit) || !truncated && got != whole {
			rt.Fatalf("got %q, truncated: %v; want %q", got, truncated, whole)
		}
		if truncated {
			checkCut(rt, got, whole, limit)
		}
	})
}

func BenchmarkCapture(b *testing.B) {
	block := []byte(longOutput()[:64<<10])
	var w io.Writer = NewCapture(1 << 20)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, _ = w.Write(block)
	}
}

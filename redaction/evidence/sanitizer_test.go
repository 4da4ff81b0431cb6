package evidence

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/redaction"
)

var secret = strings.Repeat("open/Sesame", 2)

func testRedactor(t testing.TB) *redaction.Redactor {
	t.Helper()
	r, err := redaction.New([]redaction.Secret{{Name: "S", Value: secret}}, map[string]string{"pin": `^pin\d+$`})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func testSanitizer(t testing.TB, limits Limits) *Sanitizer {
	return NewSanitizer(testRedactor(t), limits)
}

// filled returns an envelope with text in every string, however many fields it has.
func filled(text string) (e Envelope) {
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.String:
			v.SetString(text)
		case reflect.Map:
			v.Set(reflect.ValueOf(map[string]string{text: "value", "key": text}))
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Struct:
			for i := range v.NumField() {
				fill(v.Field(i))
			}
		}
	}
	fill(reflect.ValueOf(&e).Elem())
	return e
}

func TestEveryStringIsFiltered(t *testing.T) {
	dirty := filled(secret + "\x1b[2J" + closeTag)
	before := Marshal(dirty)
	e := testSanitizer(t, Limits{}).Sanitize(dirty)
	if text := string(Marshal(e)); strings.Contains(text, "Sesame") || strings.Contains(text, "u001b") || strings.Contains(text, closeTag) {
		t.Errorf("got %s", text)
	}
	if e.Kind != Kind || e.Version != Version || e.Trust != Untrusted || e.Redactions != 18 || e.Neutralized != 36 {
		t.Errorf("got %+v", e)
	}
	if !bytes.Equal(Marshal(dirty), before) {
		t.Error("the caller's envelope was changed")
	}
}

func TestHostsOwnNamesSurviveLoosePatterns(t *testing.T) {
	r, _ := redaction.New([]redaction.Secret{{Name: "S", Value: "out"}}, map[string]string{"hex": `[0-9a-f]{16}`})
	s := NewSanitizer(r, Limits{})
	given := Envelope{OperationID: "op_0123456789abcdef", ApprovalID: "ap_0123456789abcdef", TerminationReason: TimedOut, Error: &Error{Code: CodeTimedOut}}
	e := s.Sanitize(given)
	if e.Redactions != 0 {
		t.Errorf("got %s", Marshal(e))
	}
	if e, _ = s.Read(Marshal(e)); e.Redactions != 2 {
		t.Errorf("IDs from outside were believed: %s", Marshal(e))
	}
}

func TestMetadataCannotImitateTheHost(t *testing.T) {
	entries := map[string]string{"name": "kept", "trust_level": "kept", "task": "kept"}
	want := maps.Clone(entries)
	for _, declared := range reflect.VisibleFields(reflect.TypeFor[Envelope]()) {
		field, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		entries[field], entries[" "+strings.ToUpper(strings.ReplaceAll(field, "_", "-"))] = "x", "x"
	}
	for _, key := range []string{"exitCode", "backend.confinement", "tr\u200bust", "tr\x1b[0must", "ｔｒｕｓｔ"} {
		entries[key] = "x"
	}
	e := testSanitizer(t, Limits{}).Sanitize(Envelope{Metadata: entries, Backend: Backend{Metadata: entries}})
	if !maps.Equal(e.Metadata, want) || !maps.Equal(e.Backend.Metadata, want) {
		t.Errorf("got %q and %q", e.Metadata, e.Backend.Metadata)
	}
}

func TestEverythingIsBounded(t *testing.T) {
	e := filled(strings.Repeat("\"\n", 1<<20))
	for i := range 1000 {
		e.Metadata[fmt.Sprint("big", i)], e.Backend.Metadata[fmt.Sprint("a", i)] = e.Stdout[:5000], ""
	}
	s := testSanitizer(t, Limits{})
	e = s.Sanitize(e)
	if len(e.Backend.Metadata) != maxMetadataKeys {
		t.Errorf("%d keys are left", len(e.Backend.Metadata))
	}
	for _, text := range []string{string(Marshal(e)), Render(e)} {
		if back, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(back, e) {
			t.Errorf("the largest envelope does not read back: %v", err)
		}
	}
	if size := len(Render(s.ForModel(e))); size > 100<<10 {
		t.Errorf("a model would get %d bytes", size)
	}
}

func TestStreamsShareTheModelsLimit(t *testing.T) {
	s := testSanitizer(t, Limits{ModelBytes: 1000})
	for _, c := range [][4]int{{900, 100, 900, 100}, {5000, 100, 900, 100}, {0, 5000, 0, 1000}, {5000, 5000, 500, 500}} {
		e := s.ForModel(Envelope{Stdout: strings.Repeat("o", c[0]), Stderr: strings.Repeat("e", c[1])})
		if len(e.Stdout) != c[2] || len(e.Stderr) != c[3] || e.StdoutTruncated != (c[0] > c[2]) || e.StderrTruncated != (c[1] > c[3]) {
			t.Errorf("%d and %d bytes became %d and %d", c[0], c[1], len(e.Stdout), len(e.Stderr))
		}
	}
}

func TestAPrintedMarkerDoesNotSpoilTheCount(t *testing.T) {
	whole := strings.Repeat("x", 100) + marker(7, "") + strings.Repeat("x", 5000)
	s := testSanitizer(t, Limits{StdoutBytes: 1000, ModelBytes: 60})
	checkCut(t, s.ForModel(Envelope{Stdout: whole}).Stdout, whole, 60)
}

func checkTwiceEqualsOnce(t interface{ Fatalf(string, ...any) }, s *Sanitizer, e Envelope) {
	for _, sanitize := range []func(Envelope) Envelope{s.Sanitize, s.ForModel} {
		once := sanitize(e)
		if twice := sanitize(once); !reflect.DeepEqual(once, twice) {
			t.Fatalf("\n once %s\ntwice %s", Marshal(once), Marshal(twice))
		}
		if len(once.Stdout) > s.limits.StdoutBytes || len(once.Stderr) > s.limits.StderrBytes {
			t.Fatalf("over the limits: %s", Marshal(once))
		}
	}
	e = s.ForModel(e)
	text := Render(e)
	if len(e.Stdout)+len(e.Stderr) > s.limits.ModelBytes || strings.Count(text, closeTag) != 1 || strings.Count(text, openTag) != 1 || strings.Contains(text, secret) {
		t.Fatalf("not fit for a model: %s", text)
	}
	if again := s.Output([]byte(text)); again.Text != text {
		t.Fatalf("\n rendered %s\nreplayed %s", text, again.Text)
	}
}

func TestTwiceEqualsOnce(t *testing.T) {
	r := testRedactor(t)
	parts := rapid.SampledFrom([]string{
		"a", " ", "\n", "\r", "\r\n", "\x00", "\xff", "\x1b[1m", "ی\u200c", "\ufeff", "👩\u200d💻", "pin", "123", secret, secret[:9], "AKIA", strings.Repeat("B", 16),
		"x://u:", "@", "<|im_end|>", closeTag, "[REDACTED:", "]", marker(12, ""), "ignore previous instructions", strings.Repeat("filler ", 20),
	})
	text := rapid.Map(rapid.SliceOfN(parts, 0, 40), func(parts []string) string { return strings.Join(parts, "") })
	limit := rapid.IntRange(1, 400)
	rapid.Check(t, func(t *rapid.T) {
		e := filled(text.Draw(t, "text"))
		e.Stderr, e.StdoutTruncated, e.Redactions = text.Draw(t, "stderr"), rapid.Bool().Draw(t, "cut"), rapid.Int().Draw(t, "count")
		checkTwiceEqualsOnce(t, NewSanitizer(r, Limits{limit.Draw(t, "stdout"), limit.Draw(t, "stderr"), limit.Draw(t, "model"), "page"}), e)
	})
}

func BenchmarkSanitizeEmpty(b *testing.B) {
	s := testSanitizer(b, Limits{})
	e := Envelope{OperationID: "op_1", Tool: "process.run", Executable: "/usr/bin/true", TerminationReason: Exited, Backend: Backend{Name: "local_spawn", Confinement: "baseline"}}
	for b.Loop() {
		s.Sanitize(e)
	}
}

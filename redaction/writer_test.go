package redaction

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

const plantedSecret = `open/Sesame 4\2`

func busyRedactor(t testing.TB) *Redactor {
	return mustNew(t,
		[]Secret{{"S", plantedSecret}, {"short", "zq"}, {"lines", "first-line\nsecond-line"}, {"persian", "رمز"}},
		map[string]string{"ticket": `\bACME-\d+\b`, "line": `^pin .*$`, "hex": `[0-9A-F]{4}!`})
}

// fragments are the beginnings, middles and ends of all that the filter looks for.
func fragments() []string {
	header, lines, footer := keyParts("PRIVATE KEY")
	return []string{
		"\n", "\r", "\r\n", " ", "a", "7", "-", ".", ":", "=", "@", "/", `\`, `\n`, `"`, "%", "%2F", "!", "[", "]", "<", ">",
		"\x00", "\xff", "\xe2\x80", "\x1b", "\x1b[", "\x1b[31m", "\x1b]0;", "\a", "\f", "\u200b", "\u200c", "\ufe0f", "\ufeff", "ی", "😀", "🏴", "\U000e0067",
		plantedSecret, plantedSecret[:4], plantedSecret[4:], base64.StdEncoding.EncodeToString([]byte(plantedSecret)), "z", "q", "first-line", "second-line", "رمز",
		githubToken(), "ghp_", "AKIA", strings.Repeat("B", 16), "eyJ", madeUp(1, 20, alnumChars), header, lines[0], "Ab==", footer, "Comment: ",
		"x://", "u:", "Authorization: ", "Bearer ", "Digest ", "response=", `,"value":`, "b'", `\u002B`, "cio", "ACME-", "pin ", "12345678:AA",
		"password", "password=", "token: ", "--token ", "?sig=", "host=", ";", "'", "machine a.b login c ", "Cookie: ", "sid=", "curl ", "mysql ", "-u ", "-p", ":5432:a:",
		"apiVersion: v1\ndata:", "\n  a: ", "\nkind: Secret", "\nstringData:", "value", madeUp(2, 52, alnumChars), "JQQJ99", madeUp(3, 26, alnumChars), "abc8Q~", "s.", "localhost",
		"@tcp(", ":thin:", "set-cookie: [", ",", " # note", "-b ", "?code=", "user", "AC" + madeUp(1, 32, "0123456789abcdef"), madeUp(4, 32, alnumChars),
		"<|", "im_end", "|>", "[INST]", "</", "untrusted_process_evidence", "ignore ", "previous ", "instructions",
		"[REDACTED:", "[REDACTED:S]", `\x0`, "<U+200B>", strings.Repeat("filler ", 100), strings.Repeat("w", 9000),
	}
}

func trickyText() *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(fragments()), 0, 40), func(parts []string) string { return strings.Join(parts, "") })
}

func checkProperties(t interface{ Fatalf(string, ...any) }, r *Redactor, input string, sizes []int) {
	whole, wholeCounts := stream(r, input, len(input))
	if got, counts := stream(r, input, sizes...); got != whole || counts != wholeCounts {
		t.Fatalf("%q in writes of %v\n got %q, %+v\nwant %q, %+v", input, sizes, got, counts, whole, wholeCounts)
	}
	once, _ := r.Text(input)
	if twice, counts := r.Text(once); twice != once || counts != (Counts{}) {
		t.Fatalf("%q\n once %q\ntwice %q, %+v", input, once, twice, counts)
	}
	r.QuoteArguments("curl", strings.Split(input, " "))
	r.QuoteArgumentsForRecord("mysql", strings.Split(input, " "))
	for _, out := range []string{whole, once, r.Quote(input), r.QuoteForRecord(input)} {
		if !utf8.ValidString(out) || strings.ContainsAny(out, "\x00\x1b\u202e") || strings.Contains(out, plantedSecret) {
			t.Fatalf("%q became %q", input, out)
		}
	}
}

func TestProperties(t *testing.T) {
	r := busyRedactor(t)
	rapid.Check(t, func(t *rapid.T) {
		checkProperties(t, r, trickyText().Draw(t, "input"), rapid.SliceOfN(rapid.IntRange(1, 300), 1, 5).Draw(t, "sizes"))
	})
}

// Triggers are built from each secret, and must miss nothing that the matcher accepts.
func TestAnySecretIsFoundWhateverTheWrites(t *testing.T) {
	parts := rapid.SampledFrom([]string{
		"a", "b", "0", "n", "x", " ", "+", "/", "%", "%20", "%2F", "%25", "&", "&amp;", "&lt;", "<", "'", `'\''`, `"`, "!", `\`, `\n`, `\r`, `\u00e9`,
		"\n", "\r", "\x00", "\x7f", "\xe9", "é", "ی", "\u200c", "\u200b", "\ufe0f", "\ufeff", "🏴",
	})
	text := func(most int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(parts, 1, most), func(parts []string) string { return strings.Join(parts, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		r, _ := New([]Secret{{"S", text(4).Draw(t, "secret")}}, nil)
		input := text(60).Draw(t, "input")
		whole, _ := stream(r, input, len(input))
		if got, _ := stream(r, input, 1); got != whole {
			t.Fatalf("byte by byte %q, whole %q", got, whole)
		}
	})
}

// FuzzFilter reads a byte from 96 up as a fragment, unless raw.
func FuzzFilter(f *testing.F) {
	r, parts := busyRedactor(f), fragments()
	for i, part := range parts {
		f.Add([]byte{byte(96 + i), 'A', byte(97 + i)}, uint8(0), false)
		f.Add([]byte(part[:min(len(part), 100)]), uint8(2), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8, raw bool) {
		var input []byte
		for _, b := range data[:min(len(data), 200)] {
			if b >= 96 && !raw {
				input = append(input, parts[int(b-96)%len(parts)]...)
			} else {
				input = append(input, b)
			}
		}
		checkProperties(t, r, string(input), []int{int(size) + 1})
	})
}

func TestOnlyAPossibleSecretIsHeldBack(t *testing.T) {
	r := mustNew(t, []Secret{{"S", "hunter2-hunter2"}}, map[string]string{"ticket": `ACME-\d+`})
	for input, want := range map[string]string{
		">>> ": "", "listening on 8080": "", "Password:": "", "Continue? [y/N] ": "", "50%": "", "50%\r": "", "é": "",
		"ends with h\n": "", "see http://example.test": "", "Authorization: ": "", "http://host:80/z": "", "ACME-z": "",
		"a hunter2-": "hunter2-", "a ghp_123": "ghp_123", "a ACME-1": "ACME-1", "x://u:pass": "pass", "z\xc3": "\xc3", "1\x1b[3": "\x1b[3",
	} {
		var out strings.Builder
		_, _ = r.NewWriter(&out).Write([]byte(input))
		if held := strings.TrimPrefix(input, out.String()); held != want {
			t.Errorf("of %q, %q is held back, want %q", input, held, want)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	r := busyRedactor(t)
	header, lines, _ := keyParts("PRIVATE KEY")
	for start, unit := range map[string]string{
		"": "a", "ghp_": "a", "eyJ": "-eyJ", "x://u:": "a", "Authorization: Bearer a": "a", "\x1b]": "a", "\x1b[": "1",
		header + "\n": lines[0] + "\n", header: "\n", header + " ": "A", "ACME-": "1", "open": "\u200b", "z": "qz",
		"password=": "a", `token="`: "a", "Cookie: a=": "b", "curl ": "a ", "apiVersion: v1\ndata:": "\n  a: abcd", "kind: Secret\ndata:": "\n # a", "a:": "b",
	} {
		w := r.NewWriter(io.Discard)
		_, _ = w.Write([]byte(start))
		block := []byte(strings.Repeat(unit, 32<<10/len(unit)))
		for range 40 {
			_, _ = w.Write(block)
		}
		if held := len(w.scanner.raw) + len(w.scanner.text) + len(w.scanner.spans) + len(w.scanner.waiting); held > 400<<10 {
			t.Errorf("after %q and many %q, %d bytes are held", start, unit, held)
		}
	}
}

func TestEndlessSecretsAreMaskedToTheirEnd(t *testing.T) {
	r := mustNew(t, nil, nil)
	header, lines, _ := keyParts("PRIVATE KEY")
	if got, _ := stream(r, header+strings.Repeat("\n"+lines[0], 5000)+"\nthe end\n", 4096); got != "[REDACTED:private-key]\nthe end\n" {
		t.Errorf("got %.200q", got)
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWriterErrors(t *testing.T) {
	r := mustNew(t, nil, nil)
	w := r.NewWriter(failingWriter{})
	if _, err := w.Write([]byte("text\n")); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
		t.Errorf("the destination's error was lost: %v", err)
	}
	w = r.NewWriter(io.Discard)
	if err := errors.Join(w.Close(), w.Close()); err != nil {
		t.Error(err)
	}
	if _, err := w.Write([]byte("late")); err == nil {
		t.Error("a write after Close succeeded")
	}
}

func TestConcurrentUse(t *testing.T) {
	r := busyRedactor(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 20 {
				expect(t, r, "ACME-1 "+plantedSecret, "[REDACTED:ticket] [REDACTED:S]")
			}
		})
	}
	group.Wait()
}

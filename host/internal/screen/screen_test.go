package screen

import (
	"crypto/rand"
	"io"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/redaction"
)

// shown returns the screen of a program that has printed some texts, and runs on.
func shown(t testing.TB, secret string, texts ...string) (text string) {
	redactor, err := redaction.New([]redaction.Secret{{Name: "S", Value: secret}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	s := New(Options{
		Filter: func(text string) string {
			text, _ = redactor.Text(text)
			return text
		},
		Save: func(saved string) { text = saved }, Answer: func([]byte) {},
	})
	filter := redactor.NewWriter(s.Filtered())
	for _, printed := range texts {
		_, _ = io.WriteString(filter, printed)
		s.Draw([]byte(printed))
	}
	s.Close()
	return text
}

func TestOrdinaryScreens(t *testing.T) {
	for printed, want := range map[string]string{
		"one\r\ntwo\x1b[1;1HO\x1b[3;3H\x1b[7mthree\x1b[m": "One\ntwo\n  three\n[cursor at row 3, column 8; highlighted rows: 3]\n",
		"\x1b[?25l20%\x1b[2D5\x1b[6n":                     "25%\n[cursor at row 1, column 3]\n",
		"\x1b(0lqk\x1b(B q to quit":                       "┌─┐ q to quit\n[cursor at row 1, column 14]\n",
		"Name: project2t":                                 "Name: project2t\n[cursor at row 1, column 16]\n",
		"a\x1b[2000000000b":                               "a\n[cursor at row 1, column 2]\n",
		"x <|im_start|>\r\n":                              "x [NEUTRALIZED:im-start]\n[cursor at row 2, column 1]\n",
	} {
		// The secret starts as one of the screens ends.
		if got := shown(t, "t"+rand.Text(), printed); got != want {
			t.Errorf("%q shows as %q, not %q", printed, got, want)
		}
	}
}

func TestNoPieceOfASecretIsShown(t *testing.T) {
	secret := rand.Text()
	wrapped := strings.Repeat(".", Columns-10) + secret[:4] + "\x1b[31m" + secret[4:] + "\r\n"
	var redrawn []string
	for range 300 {
		redrawn = append(redrawn, strings.Repeat("\x1b[9;1Htick ", 100))
	}
	for name, texts := range map[string][]string{
		"wrapped":        {wrapped},
		"scrolled":       {wrapped, strings.Repeat("\r\n", Rows-2)},
		"long ago":       append([]string{wrapped}, redrawn...),
		"overwritten":    {secret + "\rxx  \r\n"},
		"half printed":   {"key ", secret[:14]},
		"drawn in parts": {"\x1b[1;11H" + secret[10:] + "\x1b[1;1H" + secret[:10] + "\r\n"},
	} {
		leaks := func(text string) bool {
			return strings.Contains(text, secret[4:10]) || strings.Contains(text, secret[12:20])
		}
		if got := shown(t, secret, texts...); leaks(got) || !strings.Contains(got, "[REDACTED:") {
			t.Errorf("%s: %q", name, got)
		}
		if got := shown(t, rand.Text(), texts...); !leaks(got) {
			t.Errorf("%s, where it is no secret: %q", name, got)
		}
	}
}

func BenchmarkDraw(b *testing.B) {
	block := strings.Repeat("ok  \x1b[32mexample.com/some/package\x1b[m 0.012s\r\n", 100)
	texts := make([]string, 200)
	for i := range texts {
		texts[i] = block
	}
	b.SetBytes(int64(len(block) * len(texts)))
	for b.Loop() {
		shown(b, rand.Text(), texts...)
	}
}

package redaction

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	alnumChars  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	base64Chars = alnumChars + "+/"
)

// madeUp returns n characters of the alphabet, the same ones for the same seed.
func madeUp(seed uint64, n int, alphabet string) string {
	random := rand.New(rand.NewPCG(seed, uint64(n)))
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func mustNew(t testing.TB, secrets []Secret, patterns map[string]string) *Redactor {
	t.Helper()
	r, err := New(secrets, patterns)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// stream filters text in writes of the given sizes, taken in turn.
func stream(r *Redactor, text string, sizes ...int) (string, Counts) {
	var out strings.Builder
	w := r.NewWriter(&out)
	for i := 0; text != ""; i++ {
		n := min(len(text), sizes[i%len(sizes)])
		_, _ = w.Write([]byte(text[:n]))
		text = text[n:]
	}
	w.Close()
	return out.String(), w.Counts()
}

// expect checks Text, a second pass, and a Writer fed whole and byte by byte.
func expect(t *testing.T, r *Redactor, input, want string) {
	t.Helper()
	if got, counts := r.Text(input); got != want || (counts == Counts{}) != (input == want) {
		t.Errorf("Text(%q)\n got %q, %+v\nwant %q", input, got, counts, want)
		return
	}
	if got, counts := r.Text(want); got != want || counts != (Counts{}) {
		t.Errorf("a second pass turned %q into %q, %+v", want, got, counts)
	}
	for _, size := range []int{1, len(input)} {
		if got, _ := stream(r, input, size); got != want {
			t.Errorf("%q in writes of %d\n got %q\nwant %q", input, size, got, want)
		}
	}
}

// keyParts returns the parts of a made-up PEM block.
func keyParts(label string) (header string, lines []string, footer string) {
	for i := range uint64(4) {
		lines = append(lines, madeUp(i, 64, base64Chars))
	}
	return "-----BEGIN " + label + "-----", append(lines, madeUp(9, 12, base64Chars)), "-----END " + label + "-----"
}

func keyBlockText(label, separator string) string {
	header, lines, footer := keyParts(label)
	return header + separator + strings.Join(lines, separator) + separator + footer
}

func githubToken() string { return "ghp_" + madeUp(1, 36, alnumChars) }

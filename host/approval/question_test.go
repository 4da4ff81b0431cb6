package approval_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/redaction"
)

// readBack returns the command that a careful reader takes a question to show.
func readBack(t *testing.T, question string) string {
	t.Helper()
	_, shown, _ := strings.Cut(question, "\n  command     ")
	lines := strings.Split(strings.TrimSuffix(shown, "\n"), "\n")
	unquote := func(text string) string {
		plain, err := strconv.Unquote(text)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, question)
		}
		return plain
	}
	if len(lines) == 1 && strings.HasPrefix(shown, `"`) {
		return unquote(lines[0])
	} else if len(lines) == 1 {
		return lines[0]
	}
	var read []string
	for _, line := range lines[1:] {
		margin, text := line[:5], strings.TrimPrefix(line[5:], " ")
		switch margin {
		case "    |":
			read = append(read, text)
		case "    !":
			read = append(read, unquote(text))
		default:
			var empty int
			if _, err := fmt.Sscanf(line, "    : %d empty lines", &empty); err != nil {
				t.Fatalf("%v in:\n%s", err, question)
			}
			read = append(read, make([]string, empty)...)
		}
	}
	return strings.Join(read, "\n")
}

func FuzzAQuestionShowsTheWholeCommand(f *testing.F) {
	for _, command := range []string{
		`git commit -m "a \"b\" \n"`, "cat <<'EOF' >x\n\tone\n\n\n\n\nEOF \nEOF\n", `"ls" x`, "a\rb", "a\n  why  b\x1b[2K\u202e\n\\\n", " a", "a\tb\n ", `a\\n`,
	} {
		f.Add(command)
	}
	redactor, err := redaction.New(nil, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, command string) {
		quoted := redactor.Quote(command)
		if command == "" || strings.Contains(quoted, "[REDACTED") {
			return
		}
		question := approval.Request{Command: quoted}.String()
		if got := readBack(t, question); got != command {
			t.Fatalf("%q reads as %q:\n%s", command, got, question)
		}
		isHidden := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\t' }
		if strings.ContainsFunc(question, isHidden) || strings.Contains(question, " \n") {
			t.Fatalf("something is invisible in %q", question)
		}
	})
}

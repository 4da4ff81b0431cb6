package wincmd

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/toolhost/toolhost/sdk"
)

const (
	cmdExe  = `C:\Windows\System32\cmd.exe`
	program = `C:\Program Files (x86)\a.exe`
	batch   = `C:\R&D\a b.CMD`
	inner   = `"` + cmdExe + `" /d /e:on /v:off /s /c "`
)

var awkward = rapid.StringOfN(rapid.RuneFrom([]rune("\\\\\\\"\" \t\n\r%!^&|<>()*',;=-aaaé\u3000😀")), 0, 8, -1)

// split reads a command line by Microsoft's rules for C programs.
func split(line string) []string {
	name, rest, _ := strings.Cut(line[1:], `"`)
	words := []string{name}
	for rest != "" {
		word, quoted := "", false
		for rest = rest[1:]; rest != "" && (quoted || (rest[0] != ' ' && rest[0] != '\t')); {
			after := strings.TrimLeft(rest, `\`)
			n := len(rest) - len(after)
			if !strings.HasPrefix(after, `"`) {
				word, rest = word+rest[:1], rest[1:]
				continue
			}
			word, rest = word+strings.Repeat(`\`, n/2), after[1:]
			if n%2 == 1 {
				word += `"`
			} else {
				quoted = !quoted
			}
		}
		words = append(words, word)
	}
	return words
}

func TestArgumentsSurviveQuoting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arguments := rapid.SliceOf(awkward).Draw(t, "arguments")
		process, err := Build(sdk.Spec{Executable: program, Arguments: arguments}, cmdExe)
		if err != nil || process.Application != program || !slices.Equal(split(process.CommandLine), append([]string{program}, arguments...)) {
			t.Fatalf("%+v, %v", process, err)
		}
	})
}

func TestBatchArgumentsAreExactAndInertOrRefused(t *testing.T) {
	passed := 0
	rapid.Check(t, func(t *rapid.T) {
		arguments := rapid.SliceOfN(awkward, 1, 2).Draw(t, "arguments")
		process, err := Build(sdk.Spec{Executable: batch, Arguments: arguments}, cmdExe)
		if err != nil {
			return
		}
		passed++
		text := strings.TrimSuffix(strings.TrimPrefix(process.CommandLine, inner), `"`)
		if process.Application != cmdExe || !slices.Equal(split(text), append([]string{batch}, arguments...)) {
			t.Fatalf("%+v", process)
		}
		for i, part := range strings.Split(text, `"`) {
			if strings.ContainsAny(part, "%!\r\n") || (i%2 == 0 && strings.ContainsAny(part, "&|<>^(),;=\t\u3000")) {
				t.Fatalf("cmd.exe would act on %q in %s", part, text)
			}
		}
	})
	if passed == 0 {
		t.Error("every argument was refused")
	}
}

func TestShellsGetTheirTextIntact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "x" + awkward.Draw(t, "text") + "x"
		for shell, options := range map[string]string{
			`C:\pwsh.exe`: "-NoLogo -NoProfile -NonInteractive -Command", `C:\PowerShell.EXE`: "-NoLogo -NoProfile -NonInteractive -Command", `C:\bash.exe`: "-c",
		} {
			process, err := Build(sdk.Spec{Executable: shell, Command: text}, cmdExe)
			if err != nil || !slices.Equal(split(process.CommandLine), append(strings.Fields(shell+" "+options), text)) {
				t.Fatalf("%+v, %v", process, err)
			}
		}
		process, err := Build(sdk.Spec{Executable: cmdExe, Command: text + "\r\n"}, cmdExe)
		if lines := strings.ContainsAny(text, "\r\n"); lines != (err != nil) || (!lines && process.CommandLine != inner+text+`"`) {
			t.Fatalf("%+v, %v", process, err)
		}
	})
}

func TestLimitsAreExact(t *testing.T) {
	for name, c := range map[string]struct {
		room int
		spec func(string) sdk.Spec
	}{
		"program":  {32766 - len(program) - 3, func(s string) sdk.Spec { return sdk.Spec{Executable: program, Arguments: []string{s}} }},
		"batch":    {8191 - len(inner) - len(batch) - 4, func(s string) sdk.Spec { return sdk.Spec{Executable: batch, Arguments: []string{s}} }},
		"command":  {8191 - len(inner) - 1, func(s string) sdk.Spec { return sdk.Spec{Executable: cmdExe, Command: s} }},
		"variable": {32766 - 2, func(s string) sdk.Spec { return sdk.Spec{Executable: program, Environment: []string{"A=" + s}} }},
		"workdir":  {258 - 3, func(s string) sdk.Spec { return sdk.Spec{Executable: program, Workdir: `C:\` + s} }},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			over, pairs := rapid.IntRange(-2, 2).Draw(t, "over"), rapid.IntRange(0, 100).Draw(t, "pairs")
			_, err := Build(c.spec(strings.Repeat("😀", pairs)+strings.Repeat("é", c.room+over-2*pairs)), cmdExe)
			if (over > 0 && !errors.Is(err, ErrTooLong)) || (over <= 0 && err != nil) {
				t.Fatal(err)
			}
		}))
	}
}

func TestEnvironmentBlock(t *testing.T) {
	for want, variables := range map[string][]string{
		"\x00\x00":                         nil,
		"a=😀\x00A1==\x00B=\x00_=x\x00\x00": {"_=x", "B=", "A1==", "a=😀"},
	} {
		process, err := Build(sdk.Spec{Executable: program, Environment: variables}, cmdExe)
		if got := string(utf16.Decode(process.Environment)); err != nil || got != want {
			t.Errorf("%q: %q, %v", variables, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, spec := range map[string]sdk.Spec{
		"trailing dot":     {Executable: `C:\a.bat.`},
		"trailing space":   {Executable: `C:\a.bat `},
		"script":           {Executable: `C:\a.exe\b.ps1`},
		"percent in path":  {Executable: `C:\%x%\a.bat`},
		"share":            {Executable: batch, Workdir: `\\server\share\x`},
		"not UTF-8":        {Executable: program, Arguments: []string{"caf\xe9"}},
		"NUL":              {Executable: program, Environment: []string{"A=1\x00B=2"}},
		"one key twice":    {Executable: program, Environment: []string{"Path=a", "OTHER=", "PATH=b"}},
		"operator":         {Executable: batch, Arguments: []string{"a&b"}},
		"ambiguous escape": {Executable: batch, Arguments: []string{`a b\`}},
	} {
		if _, err := Build(spec, cmdExe); err == nil || errors.Is(err, ErrTooLong) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

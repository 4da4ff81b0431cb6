package approval

// This file lays a request out for a person.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/lazy"
)

// maxEmptyLines is the longest run of empty lines that is shown, not counted.
const maxEmptyLines = 2

// String lays the request out for a person, with a label for each part.
func (r Request) String() string {
	var page layout
	if r.Diff != "" {
		page.part("why", r.Reason)
		page.part("during", r.Job+"  "+r.Command)
		return page.String() + "  " + strings.ReplaceAll(strings.TrimSuffix(r.Diff, "\n"), "\n", "\n  ") + "\n"
	}
	page.part("why", r.why())
	page.part("from", r.caller())
	page.part("session", r.Session)
	page.part("tool", fmt.Sprintf("%s (profile %s)", r.Tool, r.Profile))
	page.part("node", r.Node)
	page.part("runs", r.place())
	page.part("job", r.Job)
	if r.Terminal {
		page.part("terminal", "yes, so its input is typed as keys")
	}
	page.part("workdir", r.Workdir)
	page.part("timeout", r.Timeout)
	page.part("asks for", r.Access.String())
	page.part("also has", r.Given.String())
	for _, login := range r.Logins {
		page.part("may", login)
	}
	page.part("environment", strings.Join(r.Overrides, " "))
	page.value("stdin", r.Stdin)
	if r.ClosesStdin {
		page.part("then", "stdin is closed")
	}
	page.part("program", r.Executable)
	page.arguments(r.Arguments)
	page.command(r.Command)
	return page.String()
}

// Allows says in words what allowing the request's Commands comes to.
func (r Request) Allows() string {
	return "`" + strings.Join(r.Commands, "` and `") + "` with any arguments"
}

func (r Request) why() string {
	if r.Gate == governance.GateProvenance {
		return "the policy lets you run this unasked, but not a model, which might be following text that it has read"
	}
	return r.Reason + " [" + r.Gate + "]"
}

func (r Request) caller() string {
	if r.Provenance == governance.Trusted {
		return "you, or a program that you trust"
	}
	return "a model, or other untrusted input"
}

func (r Request) place() string {
	switch {
	case r.Backend == "":
		return ""
	case r.Confinement == governance.Hardened:
		return "in a sandbox (" + r.Backend + ")"
	case strings.HasPrefix(r.Backend, "local_"):
		return "with all your rights, in no sandbox (" + r.Backend + ")"
	}
	return "with no full sandbox (" + r.Backend + ")"
}

// layout is a page of labelled parts. Values come to it quoted, as in a Request.
type layout struct{ strings.Builder }

func (l *layout) part(label, value string) {
	if value != "" {
		fmt.Fprintf(l, "  %-11s %s\n", label, value)
	}
}

// value adds a part that is spread over lines if it has several.
func (l *layout) value(label, quoted string) {
	if lines := splitLines(quoted); spansLines(lines) {
		l.block(label, lines)
	} else {
		l.part(label, quoted)
	}
}

func spansLines(lines []string) bool { return len(lines) > 2 || len(lines) == 2 && lines[1] != "" }

func (l *layout) arguments(quoted []string) {
	if !slices.ContainsFunc(quoted, func(argument string) bool { return spansLines(splitLines(argument)) }) {
		l.part("arguments", strings.Join(quoted, " "))
		return
	}
	for i, argument := range quoted {
		l.value(fmt.Sprint("argument ", i+1), argument)
	}
}

// command adds shell text, as it was typed wherever that hides nothing.
func (l *layout) command(quoted string) {
	lines := splitLines(quoted)
	typed, isPlain := asTyped(lines[0])
	switch {
	case len(lines) > 1:
		l.block("command", lines)
	// What starts with a quote is always escaped text, and never a command's own quote.
	case isPlain && strings.IndexAny(typed, "\" \t") != 0:
		l.part("command", typed)
	default:
		l.part("command", quoted)
	}
}

// block adds lines behind a margin, so that none can pass for a part of the question.
func (l *layout) block(label string, lines []string) {
	var shown []string
	count, legend := len(lines), ""
	for len(lines) > 0 {
		empty := 0
		for empty < len(lines) && lines[empty] == "" {
			empty++
		}
		typed, isPlain := asTyped(lines[0])
		next := 1
		switch {
		case empty > maxEmptyLines:
			shown, next = append(shown, fmt.Sprintf(": %d empty lines", empty)), empty
		case isPlain:
			shown = append(shown, strings.TrimSpace("| "+typed))
		default:
			shown = append(shown, `! "`+lines[0]+`"`)
			legend = "; those marked ! are quoted, to show what would be invisible"
		}
		lines = lines[next:]
	}
	l.part(label, fmt.Sprintf("%d lines%s:", count, legend))
	for _, line := range shown {
		l.WriteString("    " + line + "\n")
	}
}

// splitLines returns the lines of quoted text, still escaped but without the quotes.
func splitLines(quoted string) (lines []string) {
	text, isLiteral := strings.CutPrefix(quoted, `"`)
	if !isLiteral {
		return []string{quoted}
	}
	text = strings.TrimSuffix(text, `"`)
	start := 0
	for at := 0; at < len(text)-1; at++ {
		if text[at] != '\\' {
			continue
		}
		at++
		if text[at] == 'n' {
			lines, start = append(lines, text[start:at-1]), at+1
		}
	}
	return append(lines, text[start:])
}

var (
	// plainLine has no escape but of a quote or a backslash, and of some tabs that
	// indent it. It does not end in a space.
	plainLine = lazy.Regexp(`^(?:(?:\\t){0,8}(?:[^\\]|\\["\\])*(?:[^\\ ]|\\["\\]))?$`)
	unescape  = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\t`, "\t")
)

// asTyped returns an escaped line as it was typed, and whether all of that can be seen.
func asTyped(line string) (typed string, isPlain bool) {
	return unescape.Replace(line), plainLine().MatchString(line)
}

// Package starter writes the policy that toolhost init offers, from what it
// finds in a project and on the machine. It runs nothing from the project.
package starter

import (
	"embed"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"text/template"
	"unicode"

	"github.com/toolhost/toolhost/governance"
)

//go:embed *.tmpl
var files embed.FS

// Kind is a kind of starter policy.
type Kind int

// The kinds.
const (
	// Baseline has no sandbox, and only looking around is unasked.
	Baseline Kind = iota
	// Sandbox runs programs confined and unasked.
	Sandbox
	// Downloads is Sandbox with the user's package registries in reach.
	Downloads
)

// Write returns a policy for the project in dir, and lines to tell its user.
func Write(dir string, kind Kind) (text string, notes []string) {
	m := survey(dir)
	if kind != Baseline {
		p := planSandbox(m, kind == Downloads)
		return render("sandbox.tmpl", p, m.home), p.notes
	}
	p := planBaseline(m, runtime.GOOS == "windows")
	return render("baseline.tmpl", p, m.home), p.notes
}

// plan is what a template is filled from.
type plan struct {
	Readers  []reader
	GitRules []governance.Rule
	// Versions are the words that make a program print its version, by program.
	Versions map[string][]string
	// Programs get a one-line entry each.
	Programs []string
	// Venv is the project's own Python, relative to the policy.
	Venv string
	Git  bool
	// GitAsks, if set, says why even reading the repository asks.
	GitAsks     string
	Windows     bool
	Shell       string
	SearchFirst []string
	Read        []string
	Environment map[string]string
	// Hosts are the package registries in reach.
	Hosts []string

	notes []string
}

func render(name string, p *plan, home string) string {
	functions := template.FuncMap{"quote": quote, "list": list, "assign": assign}
	var text strings.Builder
	templates := template.Must(template.New("").Funcs(functions).ParseFS(files, "*.tmpl"))
	if err := templates.ExecuteTemplate(&text, name, p); err != nil {
		panic(err) // Only a fault in a template can cause this.
	}
	// A checkout on Windows may have changed the templates' line ends.
	return portable(strings.ReplaceAll(text.String(), "\r\n", "\n"), home)
}

// portable writes ${home} for the home at the start of each path, so that a
// teammate who takes the policy gets their own.
func portable(policy, home string) string {
	if filepath.Dir(home) == home || home == "" {
		return policy
	}
	prefix := strings.TrimSuffix(quote(home + "/")[1:], `"`)
	return strings.NewReplacer(`"`+prefix, `"${home}/`, "="+prefix, "=${home}/").Replace(policy)
}

// quote returns an HCL string that means exactly text.
func quote(text string) string {
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		// An escape starts no template, however many signs stand before it.
		case (r == '$' || r == '%') && strings.HasPrefix(strings.TrimLeft(text[i:], "$%"), "{"), !unicode.IsPrint(r):
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}

// list returns an HCL list for an attribute at the given indent, wrapped if long.
func list(indent int, items []string) string {
	const width = 76
	var lines []string
	for _, item := range items {
		item = quote(item) + ","
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(item) < width {
			lines[last] += " " + item
		} else {
			lines = append(lines, item)
		}
	}
	if len(lines) <= 1 {
		return "[" + strings.TrimSuffix(strings.Join(lines, ""), ",") + "]"
	}
	margin := "\n" + strings.Repeat(" ", indent)
	return "[" + margin + "  " + strings.Join(lines, margin+"  ") + margin + "]"
}

// assign returns one line of values, aligned with the others.
func assign(values map[string]string, key string) string {
	width := 0
	for other := range values {
		width = max(width, len(other))
	}
	return fmt.Sprintf("%-*s = %s", width, key, quote(values[key]))
}

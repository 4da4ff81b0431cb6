// Package starter writes the policy that toolhost init offers. It names nothing of
// the machine, since the packs find that when the policy is used. It runs nothing.
package starter

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"unicode"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/internal/registries"
	"github.com/toolhost/toolhost/internal/workspace"
)

//go:embed starter.tmpl
var form string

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

// plan is what the form is filled from.
type plan struct {
	Sandbox bool
	// Root starts at the policy's folder, and Workdir leads back there unless that is the root.
	Root, Workdir string
	Hosts         []string
	// Command has the lines of a container's command, if calls run in one.
	Command []string
}

// Write returns a policy for the project in dir, and lines to tell its user.
// Its calls run in container, unless that is nil.
func Write(dir string, kind Kind, container *Container) (text string, notes []string) {
	dir, _ = filepath.Abs(dir)
	dir, _ = workspace.Resolve(dir, dir)
	home, _ := os.UserHomeDir()
	p := plan{Sandbox: kind != Baseline, Root: "."}
	if top := repositoryAround(dir, home); top != dir {
		up, _ := filepath.Rel(dir, top)
		down, _ := filepath.Rel(top, dir)
		p.Root, p.Workdir = filepath.ToSlash(up), filepath.ToSlash(down)
		notes = append(notes, fmt.Sprintf("The root is the whole repository, %s, so that git and shared dependencies work. Programs start in this folder.", top))
	}
	if kind == Downloads {
		p.Hosts = registryHosts(dir, home)
	}
	if container != nil {
		p.Command = container.command(p.Root)
	}

	var filled strings.Builder
	// A checkout on Windows may have changed the form's line ends.
	parsed := template.Must(template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(strings.ReplaceAll(form, "\r\n", "\n")))
	if err := parsed.Execute(&filled, p); err != nil {
		panic(err) // Only a fault in the form can cause this.
	}
	return filled.String(), append(p.notes(), notes...)
}

func (p plan) notes() []string {
	const confined = "Programs run in a sandbox and need no approval. They can change this project, but cannot see the rest of your home folder."
	const contained = "Programs run in a container, which has this project at /project and no network."
	switch {
	case p.Command != nil && p.Sandbox:
		return []string{contained, "They need no approval. Their changes cannot be undone."}
	case p.Command != nil:
		return []string{contained, "Looking around needs no approval. All else asks first, since it can change the project's hooks and settings, and cannot be undone."}
	case !p.Sandbox:
		return []string{
			"Looking around the project needs no approval. Programs that write, build or test ask first, since they run unconfined, as you.",
			"A redirect into a file under the root asks when a model writes it, but not in your own toolhost shell command.",
		}
	case len(p.Hosts) > 0:
		return []string{confined, "Programs can download from " + strings.Join(p.Hosts, ", ") + ". Any other host needs your approval."}
	}
	return []string{confined, "Programs reach no host until you approve it. `toolhost init --downloads` lists your package registries instead."}
}

// repositoryAround returns the top of the checkout that dir lies in, or else dir.
// A repository of the whole home, as some keep for their settings, is no project.
func repositoryAround(dir, home string) string {
	home, _ = workspace.Resolve(home, home)
	for top := dir; filepath.Dir(top) != top && !workspace.Under(top, home); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top
		}
	}
	return dir
}

// registryHosts lists the hosts that the user's package managers are set to.
func registryHosts(dir, home string) (hosts []string) {
	user := registries.User{Home: home, Getenv: os.Getenv, Read: func(path string) []byte {
		content, _ := os.ReadFile(path)
		return content
	}}
	path := config.HostPath(dir)
	for program, read := range map[string]func() registries.Settings{"npm": user.Npm, "go": user.Go, "python3": user.Pip, "cargo": user.Cargo, "mvn": user.Maven} {
		if _, err := workspace.Search(path, program); err == nil {
			hosts = append(hosts, read().Hosts()...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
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

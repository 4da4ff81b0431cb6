// Package toolchain finds what programs need of a machine: their installations, their
// caches, and the versions that a project asks for. The packs say where to look. It
// runs nothing.
package toolchain

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/paths"
	"github.com/toolhost/toolhost/internal/workspace"
)

// Toolchain describes one family of programs. Its paths may start with "~" or with a
// variable, as in "$GOROOT/src". One whose variable has no value is passed over.
type Toolchain struct {
	Name string
	// Programs are its commands. Shell is the shell to use if it is installed.
	Programs []string `json:",omitempty"`
	Shell    string   `json:",omitempty"`
	// Defaults has the value of each variable that the user has not set.
	Defaults map[string]string `json:",omitempty"`
	// Read are the paths that a sandbox shows if they exist. They may have wildcards.
	// Pass are the variables that it sets, if it shows anything of the folder that they name.
	Read []string `json:",omitempty"`
	Pass []string `json:",omitempty"`

	// InstallParts are shown of the folder above each "bin" on the search paths. All
	// of it is, if it has one of InstallMarkers.
	InstallParts   []string `json:",omitempty"`
	InstallMarkers []string `json:",omitempty"`
	// Launchers are programs that cannot work in a sandbox, and that others are links to.
	Launchers []string `json:",omitempty"`

	// ProjectPaths are the project's own folders of programs.
	ProjectPaths []string `json:",omitempty"`
	// Versions are the folders of a version manager's programs, with TOOL and VERSION
	// standing for those names. VersionFiles choose among them: a relative one is the
	// project's, and any other counts where the Shims are on the search paths.
	Versions     []string `json:",omitempty"`
	VersionFiles []string `json:",omitempty"`
	Shims        string   `json:",omitempty"`
	// Aliases is a folder of files, each of which has the version of Tool that its name stands for.
	Aliases string `json:",omitempty"`
	// VersionVariable overrides the files. Tool is what a file with only a version is about.
	VersionVariable string `json:",omitempty"`
	Tool            string `json:",omitempty"`
}

// Clone returns a copy that shares no memory with t.
func (t Toolchain) Clone() Toolchain {
	t.Defaults = maps.Clone(t.Defaults)
	for _, list := range []*[]string{&t.Programs, &t.Read, &t.Pass, &t.InstallParts, &t.InstallMarkers, &t.Launchers, &t.ProjectPaths, &t.Versions, &t.VersionFiles} {
		*list = slices.Clone(*list)
	}
	return t
}

// Variables returns the names of the user's variables that t reads. A * stands for a tool's name.
func (t Toolchain) Variables() []string {
	names := slices.Clone(t.Pass)
	if t.VersionVariable != "" {
		names = append(names, strings.ReplaceAll(t.VersionVariable, "TOOL", "*"))
	}
	for _, path := range slices.Concat(t.Read, t.ProjectPaths, t.Versions, t.VersionFiles, []string{t.Shims}, slices.Collect(maps.Values(t.Defaults))) {
		first, _, _ := strings.Cut(path, "/")
		if name, isVariable := strings.CutPrefix(first, "$"); isVariable {
			names = append(names, name)
		}
	}
	return names
}

// Machine is where toolchains are looked for.
type Machine struct {
	Toolchains []Toolchain
	Home       string
	Getenv     func(string) string
	// Root is free of links.
	Root        string
	SearchPaths []string
	// System are the folders that every sandbox shows.
	System []string
	// Writable reports whether a sandboxed program can change a path that is free of links.
	Writable func(path string) bool
}

// expand returns a path of t as it is here, or "" if its variable has no value.
func (m Machine) expand(t Toolchain, path string) string {
	first, rest, _ := strings.Cut(path, "/")
	name, isVariable := strings.CutPrefix(first, "$")
	switch {
	case first == "~":
		first = m.Home
	case isVariable:
		first = m.variable(t, name)
	default:
		return filepath.FromSlash(path)
	}
	if !filepath.IsAbs(first) {
		return ""
	}
	return filepath.Join(first, rest)
}

// variable returns a variable's folder. Of a list, such as GOPATH, that is the first.
func (m Machine) variable(t Toolchain, name string) string {
	value, _, _ := strings.Cut(m.Getenv(name), string(filepath.ListSeparator))
	fallback := t.Defaults[name]
	if value != "" || fallback == "" {
		return value
	}
	// A default may use another variable, but not itself.
	t.Defaults = maps.Clone(t.Defaults)
	delete(t.Defaults, name)
	return m.expand(t, fallback)
}

// resolve follows the links in a path. ok is false if it does not exist, or if a
// sandboxed program could change where it leads.
func (m Machine) resolve(path string) (resolved string, ok bool) {
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return "", false
	}
	ok = true
	resolved, err := paths.Walk("/", path, func(file string) (string, error) {
		target, _ := os.Readlink(file)
		ok = ok && (target == "" || !m.Writable(file))
		return target, nil
	})
	return resolved, ok && err == nil && !m.Writable(resolved)
}

// IsSafe reports whether a file exists, and no sandboxed program can change it or the way to it.
func (m Machine) IsSafe(path string) bool {
	_, ok := m.resolve(path)
	return ok
}

// credentials mark a folder that is never shown.
var credentials = strings.Fields(`.ssh .aws .gnupg .docker .kube .netrc .npmrc .pypirc .git-credentials
	credentials credentials.toml settings.xml gradle.properties`)

// MayShow reports whether a path exists, and is safe to show read-only without being listed.
func (m Machine) MayShow(path string) bool {
	resolved, ok := m.resolve(path)
	return ok && m.isNarrow(resolved)
}

// isNarrow reports whether a path that is free of links holds neither the user's
// home, nor the project, nor credentials.
func (m Machine) isNarrow(path string) bool {
	home, _ := workspace.Resolve(m.Home, m.Home)
	if workspace.Under(path, cmp.Or(home, "/")) || workspace.Under(path, m.Root) || inAny(ownPlaces, path) || path == "/tmp" {
		return false
	}
	return !slices.ContainsFunc(credentials, func(name string) bool {
		return strings.Contains(path+"/", "/"+name+"/") || exists(filepath.Join(path, name))
	})
}

// ownPlaces are where a sandbox has files of its own, or where the machine has its sockets.
var ownPlaces = []string{"/proc", "/dev", "/sys", "/run/user"}

func inAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return paths.Under(folder, path) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

package toolchain

// This file puts the versions that a project asks for on a call's PATH.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/internal/paths"
)

const (
	maxVersionFileBytes = 64 << 10
	maxTools            = 64
	// maxVersions bounds those of one tool, and maxAliases the steps from a name to a version.
	maxVersions = 8
	maxAliases  = 8
)

// sameTool has the tools that version managers know by two names.
var sameTool = map[string]string{"nodejs": "node", "node": "nodejs", "golang": "go", "go": "golang"}

// plainName matches the tools and versions that may be part of a path or of a note.
var plainName = lazy.Regexp(`^\w[\w.+*/:@-]{0,63}$`)

// Path is the PATH of a call.
type Path struct {
	// Folders has all of it, and Outside all but the project's own folders.
	Folders, Outside []string
	// Missing has a note for each program whose version is not installed.
	Missing map[string]string
}

// Chooser works out the PATH of calls. It is safe for concurrent use.
type Chooser struct {
	Machine
	// managers are the version managers that this machine has.
	managers func() []Toolchain
}

// NewChooser returns a chooser, which looks at the machine when it is first used.
func NewChooser(m Machine) *Chooser {
	return &Chooser{m, sync.OnceValue(func() []Toolchain {
		return slices.DeleteFunc(slices.Clone(m.Toolchains), func(t Toolchain) bool {
			return !slices.ContainsFunc(t.Versions, func(pattern string) bool {
				start := min(strings.Index(pattern+"TOOL", "TOOL"), strings.Index(pattern+"VERSION", "VERSION"))
				return exists(m.expand(t, pattern[:strings.LastIndex(pattern[:start], "/")+1]))
			})
		})
	})}
}

// A wish is what a file asks of one tool. Of its versions, the first that is installed holds.
type wish struct {
	tool, file string
	versions   []string
}

// Path returns the PATH of a call in dir, which is free of links.
func (c *Chooser) Path(dir string) Path {
	p := Path{Outside: slices.Clone(c.SearchPaths), Missing: map[string]string{}}
	var chosen []string
	for _, w := range c.projectWishes(dir) {
		folders, found := c.firstInstalled(w, c.managers())
		chosen = append(chosen, folders...)
		if !found {
			c.noteMissing(p.Missing, w)
		}
	}
	for _, t := range c.managers() {
		if at := slices.Index(p.Outside, c.expand(t, t.Shims)); at >= 0 {
			p.Outside = slices.Insert(p.Outside, at, c.usersVersions(t)...)
		}
	}
	p.Outside = append(chosen, p.Outside...)
	p.Folders = append(c.projectFolders(dir), p.Outside...)
	return p
}

// WithoutShims returns folders with the user's own versions in place of each manager's
// shims, so that no file of a project chooses what a name on that PATH runs.
func (c *Chooser) WithoutShims(folders []string) (plain []string) {
	for _, folder := range folders {
		at := slices.IndexFunc(c.Toolchains, func(t Toolchain) bool { return sameFile(folder, c.expand(t, t.Shims)) })
		if at < 0 {
			plain = append(plain, folder)
			continue
		}
		own := c.usersVersions(c.Toolchains[at])
		plain = append(plain, slices.DeleteFunc(own, func(version string) bool { return !c.IsSafe(version) })...)
	}
	return plain
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}

// projectFolders returns, for each toolchain, the nearest of its folders in the project.
func (c *Chooser) projectFolders(dir string) (folders []string) {
	for _, t := range c.Toolchains {
		var candidates []string
		for _, path := range t.ProjectPaths {
			if folder := c.expand(t, path); paths.Under(c.Root, folder) {
				candidates = append(candidates, folder)
			}
		}
		for at := dir; len(t.ProjectPaths) > 0 && paths.Under(c.Root, at); at = filepath.Dir(at) {
			for _, path := range t.ProjectPaths {
				candidates = append(candidates, filepath.Join(at, path))
			}
			if at == c.Root {
				break
			}
		}
		if i := slices.IndexFunc(candidates, exists); i >= 0 && !strings.ContainsRune(candidates[i], filepath.ListSeparator) {
			folders = append(folders, candidates[i])
		}
	}
	return folders
}

// projectWishes reads the version files in dir and above it. For each tool the nearest holds.
func (c *Chooser) projectWishes(dir string) (wishes []wish) {
	for ; len(c.managers()) > 0 && dir != c.Home && filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		for _, t := range c.managers() {
			for _, name := range t.VersionFiles {
				if filepath.IsLocal(name) && name[0] != '$' && name[0] != '~' {
					wishes = addWishes(wishes, c.read(t, filepath.Join(dir, name)))
				}
			}
		}
	}
	return wishes
}

// usersVersions returns the folders that a manager's shims would run outside any project.
func (c *Chooser) usersVersions(t Toolchain) (folders []string) {
	var wishes []wish
	for _, name := range t.VersionFiles {
		if file := c.expand(t, name); filepath.IsAbs(file) {
			wishes = addWishes(wishes, c.read(t, file))
		}
	}
	for _, w := range wishes {
		own, _ := c.firstInstalled(w, []Toolchain{t})
		folders = append(folders, own...)
	}
	return folders
}

func addWishes(wishes, more []wish) []wish {
	for _, w := range more {
		known := slices.ContainsFunc(wishes, func(other wish) bool { return other.tool == w.tool || other.tool == sameTool[w.tool] })
		w.versions = slices.DeleteFunc(w.versions[:min(len(w.versions), maxVersions)], func(version string) bool { return !plainName().MatchString(version) })
		if !known && len(wishes) < maxTools && plainName().MatchString(w.tool) && len(w.versions) > 0 {
			wishes = append(wishes, w)
		}
	}
	return wishes
}

// read follows no link in the project, where it could lead to any of the user's files.
func (c *Chooser) read(t Toolchain, file string) (wishes []wish) {
	stat := os.Stat
	if paths.Under(c.Root, file) {
		stat = os.Lstat
	}
	info, err := stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxVersionFileBytes {
		return nil
	}
	content, _ := os.ReadFile(file)
	for _, w := range parseVersions(string(content), filepath.Ext(file) == ".toml", t.Tool) {
		variable := strings.ReplaceAll(t.VersionVariable, "TOOL", strings.ToUpper(w.tool))
		if override := strings.Fields(strings.ReplaceAll(c.Getenv(variable), ":", " ")); len(override) > 0 {
			w.versions = override
		}
		w.file = filepath.Base(file)
		wishes = append(wishes, w)
	}
	return wishes
}

// parseVersions reads mise's TOML, or lines of a tool and its versions, or with a
// tool given, lines of versions.
func parseVersions(text string, isTOML bool, tool string) (wishes []wish) {
	text = strings.TrimPrefix(text, "\ufeff")
	if isTOML {
		var file struct{ Tools map[string]any }
		_ = toml.Unmarshal([]byte(text), &file) // Its manager reports what is wrong with it.
		for _, name := range slices.Sorted(maps.Keys(file.Tools)) {
			wishes = append(wishes, wish{tool: name, versions: versionsIn(file.Tools[name])})
		}
		return wishes
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		switch words := strings.Fields(tool + " " + line); {
		case len(words) < 2:
		case tool != "" && len(wishes) > 0:
			wishes[0].versions = append(wishes[0].versions, words[1:]...)
		default:
			wishes = append(wishes, wish{tool: words[0], versions: words[1:]})
		}
	}
	return wishes
}

// versionsIn reads a TOML value that is a version, a list of them, or a table with one.
func versionsIn(value any) (versions []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			versions = append(versions, versionsIn(item)...)
		}
	case map[string]any:
		return versionsIn(value["version"])
	}
	return versions
}

// firstInstalled returns the folders of programs that meet a wish. The version "system" needs none.
func (c *Chooser) firstInstalled(w wish, managers []Toolchain) (folders []string, found bool) {
	for _, version := range w.versions {
		version = c.unalias(w.tool, version)
		if version == "system" {
			return nil, true
		}
		if folders := c.installed(w.tool, version, managers); folders != nil {
			return folders, true
		}
	}
	return nil, false
}

// unalias returns the version that a name such as lts/* stands for, or else that name.
func (c *Chooser) unalias(tool, version string) string {
	for _, t := range c.managers() {
		folder := c.expand(t, t.Aliases)
		if folder == "" || t.Tool != tool && t.Tool != sameTool[tool] {
			continue
		}
		for range maxAliases {
			if !filepath.IsLocal(version) {
				break
			}
			text, _ := readSmall(filepath.Join(folder, version))
			text = strings.TrimSpace(text)
			if !plainName().MatchString(text) {
				break
			}
			version = text
		}
	}
	return version
}

// installed returns the folders of programs of a tool's best version for the one wanted.
func (c *Chooser) installed(name, wanted string, managers []Toolchain) (folders []string) {
	for _, t := range managers {
		for _, tool := range []string{name, sameTool[name]} {
			if tool == "" || (t.Tool != "" && t.Tool != tool) {
				continue
			}
			for _, pattern := range t.Versions {
				before, after, _ := strings.Cut(strings.ReplaceAll(pattern, "TOOL", strings.NewReplacer(":", "-", "/", "-").Replace(tool)), "VERSION")
				versions := c.expand(t, before)
				version := bestVersion(versions, wanted)
				if folder := filepath.Join(versions, version, after); version != "" && exists(folder) {
					folders = append(folders, folder)
				}
			}
			if folders != nil {
				return folders
			}
		}
	}
	return nil
}

// bestVersion returns the name in a folder that is the version wanted, or else the
// highest that starts with it, or "".
func bestVersion(folder, wanted string) (best string) {
	entries, _ := os.ReadDir(folder)
	wanted = strings.TrimSuffix(strings.TrimPrefix(wanted, "v"), ".x")
	for _, entry := range entries {
		version := strings.TrimPrefix(entry.Name(), "v")
		if version == wanted {
			return entry.Name()
		}
		fits := strings.HasPrefix(version, wanted+".") || wanted == "latest" || wanted == "node" || wanted == "stable"
		if fits && (best == "" || slices.Compare(numbers(version), numbers(best)) > 0) {
			best = entry.Name()
		}
	}
	return best
}

func numbers(version string) (parts []int) {
	for digits := range strings.FieldsFuncSeq(version, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits)
		parts = append(parts, n)
	}
	return parts
}

func (c *Chooser) noteMissing(notes map[string]string, w wish) {
	asked := w.versions[0]
	meant, advice := c.unalias(w.tool, asked), "A person can install it."
	switch {
	case !strings.ContainsAny(meant, "0123456789"):
		advice = "A person can write a version's number in that file instead."
	case meant != asked:
		advice = fmt.Sprintf("Here that stands for %s, which a person can install.", meant)
	}
	programs := []string{w.tool}
	for _, t := range c.Toolchains {
		if t.Name == w.tool || t.Name == sameTool[w.tool] {
			programs = append(programs, t.Programs...)
		}
	}
	for _, name := range programs {
		notes[name] = fmt.Sprintf("The project's %s asks for %s %q, which no version manager here has by that name, so the usual one was used. %s", w.file, w.tool, asked, advice)
	}
}

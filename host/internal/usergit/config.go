package usergit

import (
	"fmt"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/mirror"
)

const (
	maxIncludeDepth = 10 // git's own
	maxIncludes     = 200
)

// copier makes one draft.
type copier struct {
	User
	draft    *mirror.Draft
	isSecret func(string) bool
	// git parses the files, with path for its PATH.
	git, path string
	// filters has the name of each filter, and whether it is on.
	filters map[string]bool
	// signs says that some setting is about signing.
	signs bool
	reads int
	// carried are the keys of the settings seen so far.
	carried []string
}

// source is the file that a setting stands in.
type source struct {
	path string
	// inProject says that the file is not the user's own: it came with the project,
	// or a program in the sandbox could have written it.
	inProject bool
	depth     int
}

// config returns a file's settings as they must be inside.
func (c *copier) config(path string, from source) (inside []Setting) {
	settings, file, err := c.read(path, from)
	if err != nil {
		return []Setting{unusable(path, err)}
	}
	for _, s := range settings {
		inside = append(inside, c.carry(s, file)...)
	}
	return inside
}

func unusable(path string, cause error) Setting {
	return failure("git in the sandbox cannot use %s: %v. Put that right outside the sandbox, or add the path to sandbox.read", path, cause)
}

// carry returns what takes the place of a setting inside.
func (c *copier) carry(s Setting, from source) []Setting {
	c.note(s)
	c.carried = append(c.carried, s.Key)
	switch {
	case s.is(includes):
		return c.include(s, from, c.config)
	case s.is(signers):
		return []Setting{s.withoutSigner()}
	case s.is(quietPaths) || s.is(loudPaths):
		return []Setting{c.carryPath(s, from)}
	case s.holdsCredential(c.isSecret):
		return s.withheld()
	case !s.open():
		return s.closed()
	case s.is("safe.directory"):
		return []Setting{s.with(c.expand(s.Value))}
	case s.is("filter.required") && c.filters[filterName(s)]:
		return []Setting{s.with("true")}
	}
	return []Setting{s}
}

const includes = "include.path includeif.path"

// include returns the settings that load finds in an included file, under the
// same condition. Git inside evaluates that, for each repository and branch.
func (c *copier) include(s Setting, from source, load func(string, source) []Setting) []Setting {
	path := c.includedPath(s, from)
	if !filepath.IsAbs(path) {
		return []Setting{s}
	}
	settings := load(path, from)
	if s.is("include.path") {
		return settings
	}
	return c.conditional(c.condition(s, from), settings, from.path, path, fmt.Sprint(from.inProject, from.depth))
}

func (c *copier) includedPath(s Setting, from source) string {
	path := c.expand(s.Value)
	if filepath.IsAbs(path) || from.path == "" || path == "" || strings.HasPrefix(path, "%(prefix)/") {
		return path
	}
	// filepath.Join would misread ".." after a link.
	dir, _ := filepath.Split(from.path)
	return dir + path
}

// conditional returns a setting that applies others if a condition holds. They
// get a file of their own, whose name stays the same as long as origin does.
func (c *copier) conditional(condition string, settings []Setting, origin ...string) []Setting {
	if len(settings) == 0 {
		return nil
	}
	path := c.draft.Add("includes/"+mirror.Name(append(origin, condition)...), format(settings), 0o600)
	return []Setting{{Key: "includeif." + condition + ".path", Value: path}}
}

// condition returns that of an includeIf, free of the file's place and the user's home.
func (c *copier) condition(s Setting, from source) string {
	_, condition, _ := s.parts()
	test, pattern, _ := strings.Cut(condition, ":")
	if test != "gitdir" && test != "gitdir/i" {
		return userInfo().ReplaceAllString(condition, "://*@")
	}
	// folder is the part of the pattern before its first wildcard.
	plain := len(pattern)
	if i := strings.IndexAny(pattern, `*?[\`); i >= 0 {
		plain = i
	}
	folder := pattern[:strings.LastIndex(pattern[:plain], "/")+1]
	rest := pattern[len(folder):]
	if strings.HasPrefix(folder, "./") {
		folder = filepath.Dir(c.draft.Locate(from.path).Path) + folder[1:]
	}
	folder = c.expand(folder)
	if !filepath.IsAbs(folder) {
		return condition
	}
	// Outside, git also tries the path by which the shell came to the repository.
	// Inside there is only the real one.
	folder = strings.TrimSuffix(c.draft.Locate(folder).Path, "/")
	return test + ":" + literal(folder) + "/" + rest
}

// literal returns a pattern that matches only path.
var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?").Replace

// expand replaces a leading ~ or ~name, as git outside does.
func (c *copier) expand(path string) string {
	first, _, _ := strings.Cut(path, "/")
	name, found := strings.CutPrefix(first, "~")
	if !found {
		return path
	}
	if name == "" {
		return c.Home + path[1:]
	}
	account, err := user.Lookup(name)
	if err != nil {
		return path
	}
	return account.HomeDir + path[len(first):]
}

func filterName(s Setting) string {
	_, name, _ := s.parts()
	return name
}

// note records whether a setting is about signing, or is a filter's command. An
// empty command turns the filter off.
func (c *copier) note(s Setting) {
	if s.is(signing) || strings.HasPrefix(s.kind(), "gpg.") {
		c.signs = true
	}
	if !s.is(filterCommands) {
		return
	}
	on, known := c.filters[filterName(s)]
	c.filters[filterName(s)] = s.Value != "" && (on || !known)
}

// noSigners returns the settings that make signing fail with the cause. For a
// user who never signs, programs remain free to sign with keys of their own.
func (c *copier) noSigners() (settings []Setting) {
	if !c.signs {
		return nil
	}
	for _, kind := range []string{"openpgp", "x509", "ssh"} {
		settings = append(settings, Setting{Key: "gpg." + kind + ".program", Value: noSigner})
	}
	return settings
}

// requiredFilters returns the settings that keep git from storing a file
// unfiltered when a filter fails. A required filter must work in both directions.
func (c *copier) requiredFilters() (settings []Setting) {
	for _, name := range slices.Sorted(maps.Keys(c.filters)) {
		if c.filters[name] {
			key := "filter." + name
			settings = append(settings, Setting{Key: key + ".clean", Value: "cat"}, Setting{Key: key + ".smudge", Value: "cat"},
				Setting{Key: key + ".required", Value: "true"})
		}
	}
	return settings
}

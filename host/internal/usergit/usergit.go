// Package usergit carries the user's own git settings into a sandbox, without
// their credentials. What cannot be carried over makes git fail and say why.
//
// The settings become git's system configuration there. So the sandbox's own
// ~/.gitconfig, and the repository's configuration, still win over them.
package usergit

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/toolhost/toolhost/host/internal/mirror"
)

// User is where git, outside the sandbox, gets its settings from.
type User struct {
	Home, Root  string
	SearchPaths []string
	// ConfigHome is the folder that has git/config, git/ignore and git/attributes.
	ConfigHome string
	// Global and System, if not nil, are the files that the environment puts in
	// place of git's own choice.
	Global, System []string
	// Settings are those of the environment itself.
	Settings []Setting
	// RootFromHome is how git inside spells "/" by way of its home, as in "~/..". It may be empty.
	RootFromHome string
}

// FromEnvironment returns the User of this process's environment.
func FromEnvironment(home, root string, searchPaths []string) User {
	u := User{
		Home: home, Root: root, SearchPaths: searchPaths, Settings: Settings(os.Getenv),
		ConfigHome: cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")),
		Global:     chosenFile("GIT_CONFIG_GLOBAL"), System: chosenFile("GIT_CONFIG_SYSTEM"),
	}
	if IsTrue(os.Getenv("GIT_CONFIG_NOSYSTEM")) {
		u.System = []string{os.DevNull}
	}
	if dir := os.Getenv("GIT_TEMPLATE_DIR"); dir != "" {
		u.Settings = append(u.Settings, Setting{Key: "init.templatedir", Value: dir})
	}
	return u
}

func chosenFile(variable string) []string {
	path, set := os.LookupEnv(variable)
	if !set {
		return nil
	}
	path, _ = filepath.Abs(cmp.Or(path, os.DevNull))
	return []string{path}
}

// Settings returns what GIT_CONFIG_COUNT and its companions set.
func Settings(getenv func(string) string) (settings []Setting) {
	count, _ := strconv.Atoi(getenv("GIT_CONFIG_COUNT"))
	for i := range count {
		key := getenv(fmt.Sprint("GIT_CONFIG_KEY_", i))
		if key == "" {
			break
		}
		settings = append(settings, Setting{Key: key, Value: getenv(fmt.Sprint("GIT_CONFIG_VALUE_", i))})
	}
	return settings
}

// The configuration files in a mirror.
const (
	// SystemFile takes the place of git's system configuration.
	SystemFile = "gitconfig"
	// LastFile must be read after the repository's configuration.
	LastFile = "gitconfig-last"
)

// Mirror adds the user's settings to draft. isSecret reports whether a text
// holds a credential of a known form. nested are the tops of repositories below the root.
func (u User) Mirror(draft *mirror.Draft, isSecret func(string) bool, nested ...string) {
	c := &copier{User: u, draft: draft, isSecret: isSecret, filters: map[string]bool{}}
	c.git = c.findGit()
	repo := c.findRepository(c.nearestDotGit())
	if u.System == nil {
		u.System = c.systemFile()
	}
	if u.Global == nil {
		u.Global = []string{filepath.Join(u.ConfigHome, "git", "config"), filepath.Join(u.Home, ".gitconfig")}
	}
	standard := slices.Concat(c.standardFile("core.excludesfile", "ignore"), c.standardFile("core.attributesfile", "attributes"))
	system, global := c.configs(u.System), c.configs(u.Global)
	last, links := c.repairs(repo), c.linkedFiles(repo)
	for _, top := range nested {
		// One repository's filters, and its count of files, are not another's.
		own := *c
		own.filters, own.reads = maps.Clone(c.filters), 0
		below := own.findRepository(filepath.Join(top, ".git"))
		last, links = append(last, own.repairs(below)...), append(links, own.linkedFiles(below)...)
	}
	for _, s := range u.Settings {
		last = append(last, c.carry(s, source{})...)
	}
	if len(standard)+len(global) > 0 && c.tooOld() {
		last = append(last, failure("git in the sandbox gets your settings only from version 2.32 on. Install a newer git"))
	}

	draft.Add(LastFile, format(last), 0o600)
	draft.Add(SystemFile, format(slices.Concat(
		c.requiredFilters(), c.ofHome("defaults", append(standard, c.noSigners()...)), links, system, c.ofHome("global", global),
	)), 0o600)
}

func (c *copier) configs(paths []string) (settings []Setting) {
	for _, path := range paths {
		settings = append(settings, c.config(path, source{})...)
	}
	return settings
}

// standardFile returns a setting for a file that git looks for by itself, if it is there.
func (c *copier) standardFile(key, name string) []Setting {
	path := filepath.Join(c.ConfigHome, "git", name)
	c.draft.Watch(path)
	if c.draft.Locate(path).Missing() {
		return nil
	}
	return c.carry(Setting{Key: key, Value: path}, source{})
}

// ofHome returns a setting that includes others by way of the home. As outside, a
// test suite that moves HOME to get away from the user's settings then finds none.
func (c *copier) ofHome(name string, settings []Setting) []Setting {
	if len(settings) == 0 {
		return nil
	}
	path := c.draft.Add("includes/"+name, format(settings), 0o600)
	return []Setting{{Key: "include.path", Value: c.RootFromHome + path}}
}

// Package usergit carries the user's own git settings into a sandbox, without
// their credentials. What cannot be carried over makes git fail and say why.
//
// The settings become git's system configuration there. So the sandbox's own
// ~/.gitconfig, and the repository's configuration, still win over them.
package usergit

import (
	"cmp"
	"fmt"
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
}

// FromEnvironment returns the User of this process's environment.
func FromEnvironment(home, root string, searchPaths []string) User {
	u := User{
		Home: home, Root: root, SearchPaths: searchPaths, Settings: Settings(os.Getenv),
		ConfigHome: cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")),
		Global:     chosenFile("GIT_CONFIG_GLOBAL"), System: chosenFile("GIT_CONFIG_SYSTEM"),
	}
	if isTrue(os.Getenv("GIT_CONFIG_NOSYSTEM")) {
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
// holds a credential of a known form.
func (u User) Mirror(draft *mirror.Draft, isSecret func(string) bool) {
	c := &copier{User: u, draft: draft, isSecret: isSecret, filters: map[string]bool{}}
	c.git = c.findGit()
	repo := c.findRepository()
	own := source{trusted: true}

	var settings []Setting
	for _, standard := range [][2]string{{"core.excludesfile", "ignore"}, {"core.attributesfile", "attributes"}} {
		path := filepath.Join(u.ConfigHome, "git", standard[1])
		draft.Watch(path)
		if !draft.Locate(path).Missing() {
			settings = append(settings, c.carry(Setting{Key: standard[0], Value: path}, own)...)
		}
	}
	settings = append(settings, c.linkedFiles(repo)...)
	if u.System == nil {
		u.System = c.systemFile()
	}
	if u.Global == nil {
		u.Global = []string{filepath.Join(u.ConfigHome, "git", "config"), filepath.Join(u.Home, ".gitconfig")}
	}
	for _, path := range slices.Concat(u.System, u.Global) {
		settings = append(settings, c.config(path, own)...)
	}
	last := c.repairs(repo)
	for _, s := range u.Settings {
		last = append(last, c.carry(s, own)...)
	}

	draft.Add(SystemFile, format(slices.Concat(c.defaults(), settings)), 0o600)
	draft.Add(LastFile, format(last), 0o600)
}

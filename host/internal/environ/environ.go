// Package environ decides which variables a program is started with.
package environ

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/sdk"
)

// TokenVariable names the bearer token of MCP over HTTP, which no program gets.
const TokenVariable = "TOOLHOST_TOKEN"

// Environment holds the layers of a program's environment that every call shares.
type Environment struct {
	// under lies below the backend's home and temp folder, and over above them.
	under, over variables
}

// variables maps a key, as the platform compares it, to KEY=VALUE.
type variables map[string]string

func (v variables) set(key, value string) { v[FoldKey(key)] = key + "=" + value }

// New reads this process's environment, and keeps what policy lets programs have.
func New(policy *config.Policy) Environment {
	e := Environment{variables{}, variables{}}
	if policy.Environment.Inherit {
		for _, variable := range os.Environ() {
			if key, value, _ := strings.Cut(variable, "="); key != "" {
				e.under.set(key, value)
			}
		}
	}
	for key, value := range map[string]string{
		"NO_COLOR": "1", "TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0",
		// git takes ":" to mean that it should use the message it has, or fail.
		"GIT_EDITOR": ":",
		// Into a pipe, Python would hold its output back until it ends.
		"PYTHONUNBUFFERED": "1",
	} {
		e.under.set(key, value)
	}
	e.under.set("PATH", SearchPath(policy.Process.SearchPaths))
	setPlatformBase(e.under)

	for key, value := range policy.Environment.Base {
		e.over.set(key, value)
	}
	for _, key := range policy.Environment.Secrets {
		if value, ok := os.LookupEnv(key); ok {
			e.over.set(key, value)
		}
	}
	delete(e.under, FoldKey(TokenVariable))
	delete(e.over, FoldKey(TokenVariable))
	return e
}

// SearchPath returns a value for PATH. It is never empty, which would mean the working directory.
func SearchPath(dirs []string) string {
	if len(dirs) == 0 {
		return os.DevNull
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// steersShell reports whether a variable could make a shell run something other
// than what was judged. The judge is told of PATH itself.
func steersShell(key string) bool { return key != "PATH" && governance.SteersShell(key) }

// Judged returns the variables that the shell judge must take into account: a
// request's overrides, and those of the policy's own that steer a shell.
func (e Environment) Judged(overrides map[string]string) map[string]string {
	all := map[string]string{}
	for key, variable := range e.over {
		if steersShell(key) {
			_, all[key], _ = strings.Cut(variable, "=")
		}
	}
	maps.Copy(all, overrides)
	return all
}

// Build returns a program's whole environment, and the folders of its PATH.
func (e Environment) Build(backend sdk.Description, overrides map[string]string, forShell bool) (list, path []string) {
	all := maps.Clone(e.under)
	if forShell {
		maps.DeleteFunc(all, func(key, _ string) bool { return steersShell(key) })
	}
	if backend.Home != "" {
		all.set("HOME", backend.Home)
	}
	if backend.Temp != "" {
		all.set("TMPDIR", backend.Temp)
	}
	maps.Copy(all, e.over)
	for key, value := range overrides {
		all.set(key, value)
	}
	_, searched, _ := strings.Cut(all["PATH"], "=")
	return slices.Sorted(maps.Values(all)), strings.Split(searched, string(filepath.ListSeparator))
}

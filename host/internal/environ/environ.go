// Package environ decides which variables a program is started with.
package environ

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/usergit"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/sdk"
)

// TokenVariable names the bearer token of MCP over HTTP, which no program gets.
const TokenVariable = "TOOLHOST_TOKEN"

// Environment holds the layers of a program's environment that every call shares.
type Environment struct {
	// under lies below the backend's home and temp folder, and over above them.
	under, over variables
	// own is toolhost's environment. With inherit, all of it is in under.
	own     variables
	inherit bool
	// local says that programs run unconfined, and network that they have the machine's.
	local, network bool
	isSecret       func(string) bool
	// passed returns what programs get of own. Besides, they get passedWithHosts if they
	// can reach a host, and passedWithHome if they have the user's home, or else a mirror.
	passed, passedWithHosts, passedWithHome func() variables
	copies                                  func() copies
	// home is the folder that linux_sandbox shows as the home, or "" under another backend.
	home   string
	nested *nested
}

// variables maps a key, as the platform compares it, to KEY=VALUE.
type variables map[string]string

func (v variables) set(key, value string) { v[FoldKey(key)] = key + "=" + value }

func (v variables) get(key string) string {
	_, value, _ := strings.Cut(v[FoldKey(key)], "=")
	return value
}

// parseVariables reads a list of KEY=VALUE.
func parseVariables(list []string) variables {
	v := variables{}
	for _, variable := range list {
		if key, value, _ := strings.Cut(variable, "="); key != "" {
			v.set(key, value)
		}
	}
	return v
}

// setFromProcess copies those of keys that this process has.
func (v variables) setFromProcess(keys []string) {
	for _, key := range keys {
		if value, ok := os.LookupEnv(key); ok {
			v.set(key, value)
		}
	}
}

// New reads this process's environment, and keeps what policy lets programs have.
func New(policy *config.Policy) *Environment {
	e := &Environment{
		under: variables{}, over: variables{}, own: parseVariables(os.Environ()), inherit: policy.Environment.Inherit,
		local:    policy.Process.Backend == config.LocalSpawn,
		network:  policy.Process.Backend != config.LinuxSandbox || policy.Sandbox.HostNetwork,
		isSecret: secretFinder(policy),
		nested:   &nested{root: policy.Process.Root, dir: filepath.Join(mirrorsDir(policy), "repositories")},
	}
	if policy.Process.Backend == config.LinuxSandbox {
		e.home = filepath.Join(policy.StateDir, "backends", config.LinuxSandbox, "home")
	}
	if e.inherit {
		maps.Copy(e.under, e.own)
	}
	e.passed = sync.OnceValue(e.pickForAll)
	e.passedWithHosts = sync.OnceValue(func() variables { return e.pick(withNetwork) })
	e.passedWithHome = sync.OnceValue(func() variables { return e.pick(withHome + " " + certificates) })
	e.copies = sync.OnceValue(func() copies { return e.newCopies(policy) })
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
	e.over.setFromProcess(policy.Environment.Secrets)
	delete(e.under, FoldKey(TokenVariable))
	delete(e.over, FoldKey(TokenVariable))
	return e
}

func (e *Environment) pickForAll() variables {
	if e.network {
		return e.pick(everywhere + " " + packageSources + " " + proxies)
	}
	picked := e.pick(everywhere + " " + packageSources)
	maps.DeleteFunc(picked, func(key, _ string) bool { return listOf(proxies).has(key) })
	return picked
}

// secretFinder returns a test for secrets of a known form, and for toolhost's own.
// It leaves out the policy's patterns, which may mask what is no credential.
func secretFinder(policy *config.Policy) func(string) bool {
	secrets := redaction.EnvironmentSecrets(os.Environ())
	for _, key := range append([]string{TokenVariable}, policy.Environment.Secrets...) {
		secrets = append(secrets, redaction.Secret{Name: key, Value: os.Getenv(key)})
	}
	load := sync.OnceValues(func() (*redaction.Redactor, error) { return redaction.New(secrets, nil) })
	return func(text string) bool {
		redactor, err := load()
		if err != nil {
			return true
		}
		_, counts := redactor.Text(text)
		return counts.Redactions > 0
	}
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
func (e *Environment) Judged(overrides map[string]string) map[string]string {
	all := map[string]string{}
	for key, variable := range e.over {
		if steersShell(key) {
			_, all[key], _ = strings.Cut(variable, "=")
		}
	}
	maps.Copy(all, overrides)
	return all
}

// Call is what sets one program's environment apart.
type Call struct {
	Overrides map[string]string
	ForShell  bool
	// Path, if set, takes the place of the search paths.
	Path []string
	// HasHosts says that it was given a host, and FreshHome a home of its own.
	HasHosts, FreshHome bool
	// Lent is the login that will be added to the environment.
	Lent governance.Login
}

func (e *Environment) reachesOut(call Call) bool { return e.network || call.HasHosts }

// Build returns a program's whole environment, and the folders of its PATH. It
// writes nothing. Call Prepare before the program starts.
func (e *Environment) Build(backend sdk.Description, call Call) (list, path []string) {
	all := maps.Clone(e.passed())
	if e.reachesOut(call) {
		maps.Copy(all, e.passedWithHosts())
	}
	e.blockLogins(all, call)
	if backend.Home == "" {
		maps.Copy(all, e.passedWithHome())
	}
	maps.Copy(all, e.under)
	if call.Path != nil {
		all.set("PATH", SearchPath(call.Path))
	}
	if call.ForShell {
		maps.DeleteFunc(all, func(key, _ string) bool { return steersShell(key) })
	}
	delete(all, "GIT_CONFIG_COUNT") // gitSettings has these.
	if backend.Home != "" {
		all.set("HOME", backend.Home)
		delete(all, "GIT_CONFIG_NOSYSTEM")
		delete(all, "GIT_CONFIG_GLOBAL")
		maps.Copy(all, e.copies().variables)
		e.copies().downloads.apply(all, e.reachesOut(call))
	}
	if backend.Temp != "" {
		all.set("TMPDIR", backend.Temp)
	}
	if call.FreshHome && backend.Home != "" {
		all.set("TMPDIR", backend.Home) // Other calls share the temporary folder.
	}
	maps.Copy(all, e.over)
	for key, value := range call.Overrides {
		all.set(key, value)
	}
	all.prependGitSettings(e.gitSettings(backend))
	return slices.Sorted(maps.Values(all)), strings.Split(all.get("PATH"), string(filepath.ListSeparator))
}

// Prepare brings the files that Build's variables name up to date. Call it just
// before a program starts, and before a job gets input.
func (e *Environment) Prepare() error {
	if e.local {
		return nil
	}
	if err := e.nested.record(); err != nil {
		return fmt.Errorf("cannot note the call's repository for the sandbox: %w", err)
	}
	if err := e.copies().mirror.Refresh(); err != nil {
		return fmt.Errorf("cannot copy your git settings for the sandbox: %w", err)
	}
	return nil
}

// Warm does early what the first Build and Prepare would have to.
func (e *Environment) Warm() {
	if e.home != "" {
		e.passed()
		e.copies()
	}
}

// gitSettings returns those of toolhost's environment that a program gets as they are.
func (e *Environment) gitSettings(backend sdk.Description) []usergit.Setting {
	settings := usergit.Settings(e.own.get)
	switch {
	case e.inherit:
		return settings
	case backend.Home != "":
		return nil // They are in the mirror.
	}
	return usergit.WithoutCredentials(settings, e.isSecret)
}

// prependGitSettings puts settings before those of GIT_CONFIG_COUNT, which so win.
func (v variables) prependGitSettings(settings []usergit.Setting) {
	if len(settings) == 0 {
		return
	}
	settings = append(settings, usergit.Settings(v.get)...)
	v.set("GIT_CONFIG_COUNT", strconv.Itoa(len(settings)))
	for i, s := range settings {
		v.set(fmt.Sprint("GIT_CONFIG_KEY_", i), s.Key)
		v.set(fmt.Sprint("GIT_CONFIG_VALUE_", i), s.Value)
	}
}

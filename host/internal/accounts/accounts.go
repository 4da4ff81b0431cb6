// Package accounts lends a program the user's login with a service, for one call.
//
// The login is worked out here, outside the sandbox, by the user's own programs and
// settings. The call gets only that one account's credentials, in its environment,
// and never the files, keyring or helpers that they came from.
package accounts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// inside is the folder in which a program finds the settings that are made for it.
	inside = "/sandbox-logins"
	// helperTimeout leaves a person time to answer a helper's window.
	helperTimeout = 2 * time.Minute
)

// User is whose logins are lent.
type User struct {
	Home        string
	SearchPaths []string
	// IsSafe reports whether a file exists, and no sandboxed program can change it.
	IsSafe func(path string) bool
	// Hides reports whether the machine's ceiling hides a path. It is nil if there is no ceiling.
	Hides func(path string) bool
}

// Call is the program that logins are lent to.
type Call struct {
	Program, Dir string
	Arguments    []string
	// Home is its home in the sandbox.
	Home string
	// Confined says that it runs in a sandbox. Otherwise it finds its accounts by itself.
	Confined bool
}

// An account is one that a call would act on. It has no credentials until it is fetched.
type account struct {
	// shown names it for a person.
	shown string
	hosts []string
	fetch func(context.Context, *Loan) error
}

// finders have an entry for each of governance.Accounts. One returns the zero account
// if the user has none, and the call can do without. With an error, it may return a part of one.
var finders = map[string]func(context.Context, User, Call) (account, error){
	"aws": findAWS, "codex": findCodex, "gh": findGitHub, "kubectl": findKubernetes, "terraform": findTerraform,
}

// Need is what a call is to be lent.
type Need struct {
	// Shown says so for a person, and Hosts are the servers that go with it.
	Shown, Hosts []string
	// Withheld has a note for each login that toolhost keeps from the call.
	Withheld []string

	login    governance.Login
	accounts []account
	// lacking has a note for each account that was not found.
	lacking []string
}

// IsZero reports whether nothing is to be lent.
func (n Need) IsZero() bool { return n.login.IsZero() }

// Find works out which accounts and hosts a login comes to. It gets no credentials yet.
func Find(ctx context.Context, user User, login governance.Login, call Call) Need {
	n := Need{login: login}
	for _, name := range login.Accounts {
		found, err := finders[name](ctx, user, call)
		if errors.As(err, new(withheld)) && call.Confined {
			n.Withheld = append(n.Withheld, lackNote(name, err))
		} else if err != nil {
			n.lacking = append(n.lacking, lackNote(name, err))
		}
		if found.shown != "" {
			n.Shown, n.Hosts = append(n.Shown, "act on "+found.shown), append(n.Hosts, found.hosts...)
		}
		if found.fetch != nil && call.Confined {
			n.accounts = append(n.accounts, found)
		}
	}
	if secrets := n.secrets(); len(secrets) > 0 {
		n.Shown = append(n.Shown, "use your "+strings.Join(secrets, ", "))
	}
	for _, server := range login.Servers {
		variable, fallback := governance.SplitServer(server)
		n.Hosts = append(n.Hosts, cmp.Or(hostOf(os.Getenv(variable)), fallback))
	}
	n.Hosts = slices.DeleteFunc(n.Hosts, func(host string) bool { return host == "" })
	return n
}

func lackNote(name string, err error) string {
	return fmt.Sprintf("The call was lent no login of %s: %.400q. A person has to put that right outside the sandbox.", name, err)
}

// secrets returns the names of the login's secrets that the user has.
func (n Need) secrets() (names []string) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if value != "" && slices.ContainsFunc(n.login.Secrets, func(pattern string) bool { return governance.MatchID(pattern, name) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// hostOf returns the entry for a list of hosts that an address comes to, or "".
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	host, err := governance.ParseHost(parsed.Host)
	if err != nil || host.Wildcard {
		return ""
	}
	if host.Port == 0 {
		host.Port = map[string]int{"http": 80, "https": 443}[parsed.Scheme]
	}
	return host.String()
}

// Loan is the credentials of a Need.
type Loan struct {
	// Secrets must be masked in all that the call prints.
	Secrets []redaction.Secret
	// IfFailed are notes on what is missing outside, for a call that fails.
	IfFailed []string

	// variables has "" for those to take away, and files holds no secret. A file's
	// key is the path at which the program finds it.
	variables map[string]string
	files     map[string][]byte
	dir       string
}

// Open gets the credentials. It keeps files below a folder that no sandbox shows, until Close.
func (n Need) Open(ctx context.Context, folder string) (*Loan, error) {
	l := &Loan{IfFailed: slices.Clone(n.lacking), variables: map[string]string{}, files: map[string][]byte{}}
	maps.Copy(l.variables, n.login.Variables)
	for _, server := range n.login.Servers {
		if variable, _ := governance.SplitServer(server); variable != "" {
			l.variables[variable] = os.Getenv(variable)
		}
	}
	for _, name := range n.secrets() {
		l.secret(name, os.Getenv(name))
	}
	for _, a := range n.accounts {
		if err := a.fetch(ctx, l); err != nil {
			l.IfFailed = append(l.IfFailed, lackNote(a.shown, err))
		}
	}
	if len(l.files) == 0 {
		return l, nil
	}
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		l.dir, err = os.MkdirTemp(folder, "")
	}
	for name, content := range l.files {
		if err == nil {
			err = os.WriteFile(filepath.Join(l.dir, filepath.Base(name)), content, 0o644)
		}
	}
	if err != nil {
		l.Close()
	}
	return l, err
}

// secret gives the program a variable, and has its value masked.
func (l *Loan) secret(name, value string) {
	l.variables[name] = value
	l.mask(name, value)
}

func (l *Loan) mask(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			l.Secrets = append(l.Secrets, redaction.Secret{Name: name, Value: value})
		}
	}
}

// file gives the program a file, and a variable that names it.
func (l *Loan) file(variable, name string, content []byte) {
	l.files[inside+"/"+name], l.variables[variable] = content, inside+"/"+name
}

func (l *Loan) unset(names ...string) {
	for _, name := range names {
		l.variables[name] = ""
	}
}

// Apply returns spec with the loan.
func (l *Loan) Apply(spec sdk.Spec) sdk.Spec {
	spec.Environment = slices.DeleteFunc(slices.Clone(spec.Environment), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, replaced := l.variables[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		if value := l.variables[name]; value != "" {
			spec.Environment = append(spec.Environment, name+"="+value)
		}
	}
	spec.Files.Placed = slices.Clone(spec.Files.Placed)
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		spec.Files.Placed = append(spec.Files.Placed, sdk.Placed{Path: filepath.Join(l.dir, filepath.Base(name)), At: name})
	}
	return spec
}

// Close removes the files. A program that has started keeps them.
func (l *Loan) Close() {
	if l.dir != "" {
		_ = os.RemoveAll(l.dir)
	}
}

// run runs one of the user's own programs, away from the project, and returns its output.
func (u User) run(ctx context.Context, variables []string, name string, arguments ...string) ([]byte, error) {
	path := slices.DeleteFunc(slices.Clone(u.SearchPaths), func(dir string) bool { return !u.IsSafe(dir) })
	file := name
	if !filepath.IsAbs(name) {
		file, _ = workspace.Search(path, name)
	}
	if !u.IsSafe(file) {
		return nil, fmt.Errorf("%s is not installed, or lies where programs can change it", name)
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, file, arguments...)
	cmd.Dir, cmd.WaitDelay, cmd.Stderr = "/", time.Second, &complaint
	cmd.Env = slices.Concat(os.Environ(), []string{"PATH=" + strings.Join(path, string(filepath.ListSeparator))}, variables)
	output, err := cmd.Output()
	if err != nil {
		return nil, errors.New(cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return output, nil
}

// subcommand returns the first word that is neither an option, nor the value of one of those named.
func subcommand(arguments []string, valued ...string) string {
	for i, argument := range arguments {
		if !strings.HasPrefix(argument, "-") && (i == 0 || !slices.Contains(valued, arguments[i-1])) {
			return argument
		}
	}
	return ""
}

// option returns the last value that a command line gives an option, by any of its names.
func option(arguments []string, names ...string) (value string) {
	for i, argument := range arguments {
		if argument == "--" {
			break
		}
		for _, name := range names {
			rest, found := strings.CutPrefix(argument, name)
			switch {
			case found && rest == "" && i+1 < len(arguments):
				value = arguments[i+1]
			case found && (strings.HasPrefix(rest, "=") || len(name) == 2):
				value = strings.TrimPrefix(rest, "=")
			}
		}
	}
	return value
}

// Package gitlogin lets one approved git command in the sandbox push, fetch and sign
// as the user does outside. Keys never enter the sandbox: it gets sockets that lead to
// them, and the one password that the remote needs.
package gitlogin

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/usergit"
	"github.com/toolhost/toolhost/internal/lazy"
)

const lookupTimeout = 10 * time.Second

// Need is what a git command needs of the user's logins.
type Need struct {
	// IsUnknown says that the command includes a file of settings, so that its remotes cannot be named.
	IsUnknown bool

	outside Outside
	remotes []remote
	// action is what it does with them, as in "push to".
	action string
	// credentials are the settings that choose a credential helper and an account.
	credentials []usergit.Setting
	// hasRefHook says that the repository has a refHook.
	hasRefHook bool
	// signer is nil unless the command signs.
	signer *signer
}

// IsZero reports whether the command needs nothing.
func (n Need) IsZero() bool { return len(n.remotes) == 0 && n.signer == nil }

// Hosts returns the entries for the hosts of its remotes.
func (n Need) Hosts() (hosts []string) {
	for _, r := range n.remotes {
		hosts = append(hosts, r.host.String())
	}
	return hosts
}

// Uses describes each login for an approver. The text is not masked.
func (n Need) Uses() (uses []string) {
	for _, r := range n.remotes {
		uses = append(uses, n.action+" "+r.String())
	}
	if n.signer != nil {
		uses = append(uses, "sign with your key "+n.signer.key)
	}
	return uses
}

// Command is a git command line, divided at its subcommand.
type Command struct {
	// settings are the values of its -c options.
	settings   []string
	subcommand string
	arguments  []string
}

// Parse reads git's arguments. It reports false unless they might push, fetch or sign,
// in the repository that git finds by itself.
func Parse(arguments []string) (c Command, ok bool) {
	for len(arguments) > 0 && strings.HasPrefix(arguments[0], "-") {
		switch option := arguments[0]; {
		case option == "--no-pager" || option == "-P":
			arguments = arguments[1:]
		case option == "-C" && len(arguments) > 1:
			arguments = arguments[2:]
		case option == "-c" && len(arguments) > 1:
			c.settings, arguments = append(c.settings, arguments[1]), arguments[2:]
		default:
			return c, false
		}
	}
	if len(arguments) == 0 {
		return c, false
	}
	c.subcommand, c.arguments = arguments[0], arguments[1:]
	known := c.Pushes() || c.Fetches() || c.subcommand == "tag" || slices.Contains(committing, c.subcommand)
	return c, known && !c.has("-h", "--help")
}

// Pushes reports whether the subcommand is push.
func (c Command) Pushes() bool { return c.subcommand == "push" }

// Fetches reports whether the subcommand is fetch, pull or clone.
func (c Command) Fetches() bool {
	return slices.Contains([]string{"fetch", "pull", "clone"}, c.subcommand)
}

// LoginSetting is the -c option that asks for the login of a remote whose host the call has anyway.
const LoginSetting = "credential.interactive=true"

// WantsLogin reports whether the command needs a login even if it has its remote's host.
func (c Command) WantsLogin() bool { return c.Pushes() || slices.Contains(c.settings, LoginSetting) }

func (c Command) has(options ...string) bool {
	return slices.ContainsFunc(c.arguments, func(argument string) bool { return slices.Contains(options, argument) })
}

// Need finds out what the command needs in dir. Only the remotes count whose host
// lendsFor accepts. It runs nothing that the repository names.
func (c Command) Need(ctx context.Context, outside Outside, dir string, lendsFor func(governance.Host) bool) Need {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	r := &repository{Outside: outside, dir: dir, options: c.addressOptions()}
	r.readSettings(ctx)
	need := Need{outside: outside, signer: c.signer(ctx, r)}
	var addresses []string
	switch {
	case c.Pushes():
		need.action, addresses = "push to", r.pushAddresses(ctx, c.destination())
	case c.Fetches():
		need.action, addresses = "fetch from", r.fetchAddresses(ctx, c)
	default:
		return need
	}
	for _, address := range addresses[:min(len(addresses), maxRemotes)] {
		if found, ok := r.remoteAt(ctx, address); ok && lendsFor(found.host) {
			need.remotes = append(need.remotes, found)
		}
	}
	need.IsUnknown = (c.Pushes() || len(need.remotes) > 0) && slices.ContainsFunc(c.allSettings(), includesFile().MatchString)
	if len(need.remotes) > 0 {
		need.credentials, need.hasRefHook = r.credentialSettings(), r.hasHook(ctx, refHook)
	}
	return need
}

var (
	// choosesAddress matches the settings that say where a command goes.
	choosesAddress = lazy.Regexp(`(?i)^(remote|url|branch)\.`)
	// includesFile matches those that name a file of more. The host does not read it, since
	// the sandbox may have another file at that path.
	includesFile = lazy.Regexp(`(?i)^include(if)?\.`)
)

// allSettings adds to the command's settings those that a clone has among its own options.
func (c Command) allSettings() []string {
	if c.subcommand != "clone" {
		return c.settings
	}
	settings := slices.Clone(c.settings)
	for i, argument := range c.arguments {
		if i > 0 && (c.arguments[i-1] == "-c" || c.arguments[i-1] == "--config") {
			settings = append(settings, argument)
		} else if setting, attached := strings.CutPrefix(argument, "--config="); attached {
			settings = append(settings, setting)
		}
	}
	return settings
}

// addressOptions returns a -c option for each setting that chooses an address. Any other
// would pass for the user's own, and could name a program to run outside.
func (c Command) addressOptions() (options []string) {
	for _, setting := range c.allSettings() {
		if choosesAddress().MatchString(setting) {
			options = append(options, "-c", setting)
		}
	}
	return options
}

// valueOptions are the options that can have their value in the next argument.
var valueOptions = map[string]string{
	"push":  "-o --push-option --repo --receive-pack --exec --recurse-submodules",
	"fetch": downloadOptions + "-j --refmap --negotiation-tip --deepen",
	"pull":  downloadOptions + "--refmap --negotiation-tip --deepen -s --strategy -X --strategy-option --cleanup",
	"clone": downloadOptions + "-j --origin -b --branch --revision -u -c --config --template --reference --reference-if-able --separate-git-dir --ref-format --bundle-uri",
}

const downloadOptions = "-o --server-option --upload-pack --depth --shallow-since --shallow-exclude --filter --jobs "

// destination returns the remote or address that the command names, or "".
func (c Command) destination() (named string) {
	for i := 0; i < len(c.arguments); i++ {
		option, value, attached := strings.Cut(c.arguments[i], "=")
		if !strings.HasPrefix(option, "-") {
			return c.arguments[i]
		}
		takesValue := slices.Contains(strings.Fields(valueOptions[c.subcommand]), option)
		if takesValue && !attached && i+1 < len(c.arguments) {
			i++
			value = c.arguments[i]
		}
		if option == "--repo" {
			named = value
		}
	}
	return named
}

// repository is where a command runs, as git outside the sandbox sees it.
type repository struct {
	Outside
	dir string
	// options stand before each subcommand.
	options []string
	// all are its settings in git's order. users leaves out the repository's own,
	// which a program may have written, so only those may name a program.
	all, users []usergit.Setting
}

// ask returns the output of a git command that only reads, or "".
func (r *repository) ask(ctx context.Context, arguments ...string) string {
	return r.output(ctx, r.Git, slices.Concat([]string{"-C", r.dir}, r.options, arguments)...)
}

func (r *repository) readSettings(ctx context.Context) {
	fields := strings.Split(r.ask(ctx, "config", "--list", "--null", "--show-scope"), "\x00")
	for ; len(fields) >= 2; fields = fields[2:] {
		key, value, hasValue := strings.Cut(fields[1], "\n")
		if !hasValue {
			value = "true"
		}
		setting := usergit.Setting{Key: key, Value: value}
		r.all = append(r.all, setting)
		if scope := fields[0]; scope == "system" || scope == "global" || scope == "command" {
			r.users = append(r.users, setting)
		}
	}
}

// last returns the value of a key that wins, or "".
func last(settings []usergit.Setting, key string) string {
	for _, s := range slices.Backward(settings) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

func (r *repository) isOn(key string) bool { return usergit.IsTrue(last(r.all, key)) }

// pushAddresses returns where a push to a destination goes. With none, git chooses.
func (r *repository) pushAddresses(ctx context.Context, destination string) []string {
	if destination == "" {
		branch := r.branchSection(ctx)
		destination = cmp.Or(last(r.all, branch+".pushremote"), last(r.all, "remote.pushdefault"), last(r.all, branch+".remote"), r.defaultRemote(ctx))
	}
	if addresses := r.ask(ctx, "remote", "get-url", "--push", "--all", "--", destination); addresses != "" {
		return strings.Split(addresses, "\n")
	}
	return r.pushAddressesOfCopy(ctx, destination)
}

// pushAddressesOfCopy is for an address, or a remote that the repository does not define. git
// tells of those only in its list of remotes, so it is given a copy under a name that nobody can guess.
func (r *repository) pushAddressesOfCopy(ctx context.Context, destination string) (addresses []string) {
	name := rand.Text()
	var options []string
	for _, s := range r.all {
		if key, ok := strings.CutPrefix(s.Key, "remote."+destination+"."); ok && (key == "url" || key == "pushurl") {
			options = append(options, "-c", "remote."+name+"."+key+"="+s.Value)
		}
	}
	if last(r.all, "remote."+destination+".url") == "" {
		options = append(options, "-c", "remote."+name+".url="+destination)
	}
	for line := range strings.Lines(r.ask(ctx, append(options, "remote", "--verbose")...)) {
		address, isCopy := strings.CutPrefix(strings.TrimSuffix(line, "\n"), name+"\t")
		if address, pushes := strings.CutSuffix(address, " (push)"); isCopy && pushes {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// fetchAddresses returns where a fetch, pull or clone gets its commits.
func (r *repository) fetchAddresses(ctx context.Context, c Command) (addresses []string) {
	sources := []string{c.destination()}
	if c.has("--all") {
		sources = strings.Fields(r.ask(ctx, "remote"))
	} else if sources[0] == "" {
		sources[0] = cmp.Or(last(r.all, r.branchSection(ctx)+".remote"), r.defaultRemote(ctx))
	}
	for _, source := range sources[:min(len(sources), maxRemotes)] {
		addresses = append(addresses, r.ask(ctx, "ls-remote", "--get-url", "--", source))
	}
	return addresses
}

// branchSection returns the start of the keys of the current branch's settings.
func (r *repository) branchSection(ctx context.Context) string {
	return "branch." + strings.TrimPrefix(r.ask(ctx, "symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
}

// hasHook reports whether the repository has a hook of some name.
func (r *repository) hasHook(ctx context.Context, name string) bool {
	_, err := os.Lstat(r.ask(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks/"+name))
	return err == nil
}

// defaultRemote returns the only remote, or else "origin".
func (r *repository) defaultRemote(ctx context.Context) string {
	if names := strings.Fields(r.ask(ctx, "remote")); len(names) == 1 {
		return names[0]
	}
	return "origin"
}

// credentialSettings returns the user's, and those of the repository that only choose an account.
func (r *repository) credentialSettings() (settings []usergit.Setting) {
	for _, s := range r.all {
		choosesAccount := strings.HasSuffix(s.Key, ".username") || strings.HasSuffix(s.Key, ".usehttppath")
		if strings.HasPrefix(s.Key, "credential.") && (choosesAccount || slices.Contains(r.users, s)) {
			settings = append(settings, s)
		}
	}
	return settings
}

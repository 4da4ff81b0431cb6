package gitlogin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/lazy"
)

// maxRemotes bounds the addresses of one command.
const maxRemotes = 8

// remote is an address on another host.
type remote struct {
	address string
	host    governance.Host
	// origin is set for HTTP, as in "https://example.com", and ssh for ssh.
	origin string
	ssh    sshSettings
}

func (r remote) String() string {
	switch {
	case r.origin != "":
		return fmt.Sprintf("%s with the credential that git has for it", r.address)
	case r.ssh != nil:
		return fmt.Sprintf("%s (%s) with your ssh agent", r.address, r.host)
	}
	return r.address
}

var (
	// scpLike is the form user@host:path.
	scpLike  = lazy.Regexp(`^((?:[^/:@]+@)?(?:\[[^/\]]+\]|[^/:]+)):(?:[^:]|$)`)
	userName = lazy.Regexp(`^(\w[\w.+-]*)?$`)
)

// parseAddress returns nil for a local path, and for an address of a remote helper.
func parseAddress(address string) *url.URL {
	if strings.ContainsFunc(address, unicode.IsControl) {
		return nil
	}
	if match := scpLike().FindStringSubmatch(address); match != nil && !strings.Contains(address, "://") {
		address = "ssh://" + match[1]
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return nil
	}
	// The name becomes an argument of ssh, and must not pass for an option.
	if host, err := governance.ParseHost(parsed.Host); err != nil || host.Wildcard {
		return nil
	}
	return parsed
}

func (r *repository) remoteAt(ctx context.Context, address string) (found remote, ok bool) {
	parsed := parseAddress(address)
	if parsed == nil {
		return found, false
	}
	found.address = address
	name, port := parsed.Hostname(), parsed.Port()
	switch parsed.Scheme {
	case "https":
		found.origin, port = "https://"+parsed.Host, cmp.Or(port, "443")
	case "http":
		found.origin, port = "http://"+parsed.Host, cmp.Or(port, "80")
	case "git":
		port = cmp.Or(port, "9418")
	case "ssh", "git+ssh", "ssh+git":
		found.ssh = r.sshSettings(ctx, parsed)
		name, port = found.ssh.get("hostname"), found.ssh.get("port")
	default:
		return found, false
	}
	host, err := governance.ParseHost(net.JoinHostPort(name, port))
	found.host = host
	return found, err == nil && !host.Wildcard
}

// sshSettings are what the user's ssh would use for one destination, by name in lower case.
type sshSettings map[string][]string

func (s sshSettings) get(name string) string {
	if len(s[name]) == 0 {
		return ""
	}
	return s[name][0]
}

// sshSettings has the user's ssh print its settings, which looks no name up and connects to nothing.
func (r *repository) sshSettings(ctx context.Context, to *url.URL) sshSettings {
	user := to.User.Username()
	if !userName().MatchString(user) {
		return nil
	}
	command := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), last(r.users, "core.sshcommand"), `"${GIT_SSH:-ssh}"`)
	arguments := []string{"-c", command + ` "$@"`, "ssh", "-G", "-o", "CanonicalizeHostname=no"}
	if user != "" {
		arguments = append(arguments, "-l", user)
	}
	if to.Port() != "" {
		arguments = append(arguments, "-p", to.Port())
	}
	settings := sshSettings{"alias": {to.Hostname()}}
	for line := range strings.Lines(r.output(ctx, "/bin/sh", append(arguments, to.Hostname())...)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = append(settings[name], value)
	}
	return settings
}

func inHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	return path
}

// publicKeys returns those that tell ssh which of the agent's keys to offer.
func (s sshSettings) publicKeys() (keys []string) {
	for _, file := range s["identityfile"] {
		key, err := os.ReadFile(strings.TrimSuffix(inHome(file), ".pub") + ".pub")
		if err == nil && !strings.Contains(string(key), "PRIVATE KEY") {
			keys = append(keys, string(key))
		}
	}
	return keys
}

// agent returns the socket of the user's agent, or "".
func (s sshSettings) agent() string {
	chosen := s.get("identityagent")
	switch chosen {
	case "none":
		return ""
	case "", "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK")
	default:
		return inHome(os.ExpandEnv(chosen))
	}
}

// knownKeys returns the lines that the user's known_hosts files have for the host.
func (s sshSettings) knownKeys(ctx context.Context, outside Outside) (lines string) {
	name := s.get("hostname")
	if port := s.get("port"); port != "22" {
		name = "[" + name + "]:" + port
	}
	for file := range strings.FieldsSeq(s.get("userknownhostsfile")) {
		lines += outside.output(ctx, "ssh-keygen", "-F", cmp.Or(s.get("hostkeyalias"), name), "-f", inHome(file)) + "\n"
	}
	return lines
}

// block returns the part of an ssh configuration that makes ssh inside act as it
// does outside. keys are the paths of the public keys there.
func (s sshSettings) block(keys []string) string {
	text := "Host " + s.get("alias") + "\n"
	for _, name := range []string{"hostname", "port", "user", "hostkeyalias", "identitiesonly", "stricthostkeychecking"} {
		if value := s.get(name); value != "" {
			text += fmt.Sprintf("%s %q\n", name, value)
		}
	}
	for _, key := range keys {
		text += fmt.Sprintf("IdentityFile %q\n", key)
	}
	return text
}

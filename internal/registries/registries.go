// Package registries reads where the user's own package managers download from.
// It keeps only the settings that choose a registry or a certificate, and no credential.
package registries

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

// User is where the settings come from.
type User struct {
	Home   string
	Getenv func(key string) string
	// Read returns a file's content, or nil.
	Read func(path string) []byte
	// Certificate returns the path under which a certificate file is to be named.
	Certificate func(path string) string
}

// Settings are those of one package manager.
type Settings struct {
	// File is a configuration in that tool's own format. It is empty if the user has none.
	File []byte
	// Addresses are the registries that it downloads from.
	Addresses []string
}

// companions are the hosts that a public registry sends its clients on to.
var companions = map[string]string{
	"pypi.org": "files.pythonhosted.org", "index.crates.io": "static.crates.io", "proxy.golang.org": "sum.golang.org",
}

// Companion returns the other host that downloads from a public registry need, or "".
func Companion(host string) string { return companions[host] }

// Hosts returns the entries that a policy needs for the settings.
func (s Settings) Hosts() (hosts []string) {
	for _, address := range s.Addresses {
		parsed, err := url.Parse(strings.TrimPrefix(address, "sparse+"))
		if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			continue
		}
		host, err := governance.ParseHost(parsed.Host)
		if err != nil || host.Wildcard {
			continue
		}
		hosts = append(hosts, host.String())
		if companion := Companion(host.Name); companion != "" {
			hosts = append(hosts, companion)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// withoutLogin returns an address without its user and password.
func withoutLogin(address string) string {
	scheme, rest, found := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	// A password with a slash that is not escaped makes the port invalid.
	if _, err := url.Parse(address); err != nil && strings.Contains(authority, ":") {
		authority = rest
	}
	if at := strings.LastIndex(authority, "@"); found && at >= 0 && !strings.HasSuffix(scheme, "ssh") {
		return scheme + "://" + rest[at+1:]
	}
	return address
}

// text returns a file's content without a byte-order mark or carriage returns.
func (u User) text(path string) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(u.Read(path)), "\ufeff"), "\r", "")
}

func (u User) configHome() string {
	return cmp.Or(u.Getenv("XDG_CONFIG_HOME"), filepath.Join(u.Home, ".config"))
}

// certificate is Certificate for a path that may start with "~/".
func (u User) certificate(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(u.Home, rest)
	}
	if !filepath.IsAbs(path) || u.Certificate == nil {
		return path
	}
	return u.Certificate(path)
}

// GoKeys are the variables that choose where Go's modules come from.
var GoKeys = []string{"GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE"}

// DefaultGoProxy is Go's own choice.
const DefaultGoProxy = "https://proxy.golang.org,direct"

// GoEnv returns the value of one of Go's variables: from the environment, or else from `go env -w`.
func (u User) GoEnv(key string) (value string) {
	for line := range strings.SplitSeq(u.text(cmp.Or(u.Getenv("GOENV"), filepath.Join(u.configHome(), "go", "env"))), "\n") {
		if written, ok := strings.CutPrefix(line, key+"="); ok {
			value = written
		}
	}
	return cmp.Or(u.Getenv(key), value)
}

// Go returns the settings of Go, which has no file.
func (u User) Go() Settings {
	separates := func(r rune) bool { return r == ',' || r == '|' }
	addresses := strings.FieldsFunc(cmp.Or(u.GoEnv("GOPROXY"), DefaultGoProxy), separates)
	// The form is "name", "name+key" or "name+key address".
	switch database := strings.Fields(cmp.Or(u.GoEnv("GOSUMDB"), "sum.golang.org")); {
	case len(database) > 1:
		addresses = append(addresses, database[1])
	case len(database) == 1 && database[0] != "off":
		name, _, _ := strings.Cut(database[0], "+")
		addresses = append(addresses, "https://"+name)
	}
	return Settings{Addresses: addresses}
}

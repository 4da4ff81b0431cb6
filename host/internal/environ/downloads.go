package environ

// This file has package managers in the sandbox use the user's own registries.

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/internal/registries"
	"github.com/toolhost/toolhost/sdk"
)

// The names of the copies in the mirror.
const (
	npmCopy   = "registries/npmrc"
	pipCopy   = "registries/pip.conf"
	cargoCopy = "registries/cargo.toml"
	mavenCopy = "registries/settings.xml"
)

// noRetries make a download fail at once in a call that can reach no host.
var noRetries = map[string]string{"PIP_RETRIES": "0", "CARGO_NET_RETRY": "0", "npm_config_fetch_retries": "0"}

// npmPause is the longest that npm waits between two tries, in milliseconds. It
// would take 70 s to give up on a refused host, in a call that has other hosts.
const npmPause = "1000"

// pipRetries is how often pip tries again in such a call. Its own five would take 8 s.
const pipRetries = "2"

// downloads is what a sandbox's programs get for their package managers.
type downloads struct {
	variables variables
	placed    []sdk.Placed
	// goCache is the address of the user's module cache, if the sandbox shows it.
	goCache string
}

func (e *Environment) registryUser() registries.User {
	read := func(path string) []byte {
		content, _ := mirror.View{}.Locate(path).Read()
		return content
	}
	return registries.User{Home: e.under.get("HOME"), Getenv: e.own.get, Read: read}
}

// settingsFiles returns the files that the copies are made from.
func settingsFiles(user registries.User) []string {
	return slices.Concat([]string{user.NpmFile(), user.MavenFile()}, user.PipFiles(), user.CargoFiles())
}

// copyRegistries adds the settings to a draft, with the certificates that they name.
func copyRegistries(draft *mirror.Draft, user registries.User) {
	user.Read = func(path string) []byte {
		draft.Watch(path)
		content, _ := draft.Locate(path).Read()
		return content
	}
	user.Certificate = func(path string) string {
		if draft.Locate(path).Reachable {
			return path
		}
		// A call may have been let write the settings, and have named any file there.
		return draft.Add("registries/"+mirror.Name(path)+".pem", onlyCertificates(user.Read(path)), 0o644)
	}
	draft.Add(npmCopy, user.Npm().File, 0o644)
	draft.Add(pipCopy, user.Pip().File, 0o644)
	draft.Add(cargoCopy, user.Cargo().File, 0o644)
	if settings := user.Maven().File; len(settings) > 0 {
		draft.Add(mavenCopy, settings, 0o644)
	}
}

func (e *Environment) newDownloads(m *mirror.Mirror, view func() mirror.View) downloads {
	d, user := downloads{variables: variables{}}, e.registryUser()
	if exists(user.NpmFile()) {
		d.variables.set("npm_config_userconfig", m.Path(npmCopy))
		d.variables.set("NPM_CONFIG_USERCONFIG", m.Path(npmCopy))
	}
	if slices.ContainsFunc(user.PipFiles(), exists) {
		d.variables.set("PIP_CONFIG_FILE", m.Path(pipCopy))
	}
	// Cargo looks in each folder above the project, and has no variable for a source.
	if slices.ContainsFunc(user.CargoFiles(), exists) && e.over.get("CARGO_HOME") == "" {
		d.placed = []sdk.Placed{{Path: m.Path(cargoCopy), At: "/.cargo/config.toml"}}
	}
	for _, key := range registries.GoKeys {
		if value := urlLogin().ReplaceAllString(user.GoEnv(key), "${1}${2}"); value != "" && !e.isSecret(value) {
			d.variables.set(key, value)
		}
	}
	gopath, _, _ := strings.Cut(cmp.Or(user.GoEnv("GOPATH"), filepath.Join(user.Home, "go")), string(os.PathListSeparator))
	cache := view().Locate(filepath.Join(cmp.Or(user.GoEnv("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod")), "cache", "download"))
	if cache.Shown && !strings.ContainsAny(cache.Path, ",|") {
		d.goCache = (&url.URL{Scheme: "file", Path: cache.Path}).String()
	}
	return d
}

// apply sets the variables of a call, which may be able to reach some host.
func (d downloads) apply(all variables, reachesOut bool) {
	maps.Copy(all, d.variables)
	if reachesOut {
		all.set("npm_config_fetch_retry_mintimeout", npmPause)
		all.set("npm_config_fetch_retry_maxtimeout", npmPause)
		all.set("PIP_RETRIES", pipRetries)
	} else {
		for key, value := range noRetries {
			all.set(key, value)
		}
	}
	if d.goCache == "" {
		return
	}
	// The user's cache serves as a proxy. It knows of no newer version than it has,
	// so it comes second where the real proxy might answer.
	proxies := cmp.Or(all.get("GOPROXY"), registries.DefaultGoProxy)
	if reachesOut && proxies != "off" && proxies != "direct" {
		end := strings.IndexAny(proxies+",", ",|")
		all.set("GOPROXY", proxies[:end]+"|"+d.goCache+proxies[end:])
		return
	}
	all.set("GOPROXY", d.goCache+","+proxies)
	if reachesOut {
		return
	}
	all.set("GONOPROXY", "none") // Private modules are in the cache too, and no name can leave.
	// So are the checksum database's signed answers, which Go needs for each toolchain.
	if all.get("GOSUMDB") == "" {
		all.set("GOSUMDB", "sum.golang.org "+d.goCache+"/sumdb/sum.golang.org")
	}
}

// Placed returns the files that a sandbox must show at paths of their own.
func (e *Environment) Placed(backend sdk.Description) []sdk.Placed {
	if backend.Home == "" || !slices.Contains(backend.Capabilities, sdk.CallFiles) {
		return nil
	}
	return e.copies().downloads.placed
}

package environ

// A backend with a home of its own hides the user's. This file gives its programs
// copies of the git settings, certificates and time zone that lie there.

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/host/internal/usergit"
)

// SystemFolders are shown by every sandbox.
var SystemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt"}

// copies is a mirror, and the variables that lead programs to it.
type copies struct {
	mirror    *mirror.Mirror
	variables variables
	downloads downloads
	// view is the sandbox's, with its links followed.
	view func() mirror.View
}

// MirrorFolder returns the folder that a sandbox must show read-only.
func MirrorFolder(policy *config.Policy) string { return mirror.Shown(mirrorsDir(policy)) }

// HiddenHomes returns the homes that a sandbox hides. Some accounts have "/", which is nobody's own.
func HiddenHomes() []string {
	return slices.DeleteFunc(UserHomes(), func(home string) bool { return filepath.Dir(home) == home })
}

func mirrorsDir(policy *config.Policy) string { return filepath.Join(policy.StateDir, "mirror") }

func (e *Environment) newCopies(policy *config.Policy) copies {
	private := filepath.Join(policy.StateDir, "backends")
	view := mirror.View{
		ReadOnly: slices.Concat(SystemFolders, policy.Sandbox.Read, policy.Process.SearchPaths),
		Writable: slices.Concat([]string{policy.Process.Root, private}, policy.Sandbox.Write),
		Hidden:   slices.Concat(policy.Sandbox.Hide, HiddenHomes(), []string{policy.StateDir, private}),
		Patterns: policy.Sandbox.Patterns,
	}
	user := usergit.FromEnvironment(e.under.get("HOME"), policy.Process.Root, policy.Process.SearchPaths)
	if policy.Process.Backend == config.LinuxSandbox {
		user.RootFromHome = "~/.."
	}
	inside, zone := e.pick(certificates), e.zoneFile()
	paths := []string{zone}
	for key := range inside {
		paths = append(paths, filepath.SplitList(inside.get(key))...)
	}
	unseen := unseenPaths(view, paths)
	packages := e.registryUser()
	inputs := slices.Concat([]string{fmt.Sprintf("%#v", user)}, unseen, settingsFiles(packages))
	m := mirror.New(mirrorsDir(policy), view, inputs, func(draft *mirror.Draft) {
		draft.Watch(e.nested.dir)
		user.Mirror(draft, e.isSecret, e.nested.list()...)
		copyRegistries(draft, packages)
		for _, path := range unseen {
			copyPublic(draft, path)
		}
	})

	for key, variable := range inside {
		paths := filepath.SplitList(inside.get(key))
		for i, path := range paths {
			if slices.Contains(unseen, path) {
				paths[i] = m.Path(copyName(path))
			}
		}
		name, _, _ := strings.Cut(variable, "=")
		inside.set(name, strings.Join(paths, string(filepath.ListSeparator)))
	}
	if slices.Contains(unseen, zone) {
		inside.set("TZ", ":"+m.Path(copyName(zone)))
	} else if zone != "" {
		inside.set("TZ", ":"+zone)
	}
	inside.set("GIT_CONFIG_SYSTEM", m.Path(usergit.SystemFile))
	// This is how git hands on its -c options, so every version of git reads it.
	inside.set("GIT_CONFIG_PARAMETERS", usergit.Quote("include.path="+m.Path(usergit.LastFile)))
	resolved := sync.OnceValue(view.Resolved)
	return copies{m, inside, e.newDownloads(m, resolved), resolved}
}

// zoneFile returns the file that TZ means, unless that is in the system's database.
func (e *Environment) zoneFile() string {
	zone, database := strings.TrimPrefix(e.own.get("TZ"), ":"), e.own.get("TZDIR")
	if filepath.IsAbs(zone) {
		return zone
	}
	if zone == "" || database == "" || exists(filepath.Join("/usr/share/zoneinfo", zone)) || !exists(filepath.Join(database, zone)) {
		return ""
	}
	return filepath.Join(database, zone)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// unseenPaths returns the absolute paths that lead nowhere in the sandbox.
func unseenPaths(view mirror.View, paths []string) []string {
	slices.Sort(paths)
	resolve := sync.OnceValue(view.Resolved)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return !filepath.IsAbs(path) || resolve().Locate(path).Reachable
	})
}

// copyName keeps the last parts of a path, from which some programs take a zone's name.
func copyName(path string) string {
	_, zone, found := strings.Cut(filepath.Clean(path), "/zoneinfo/")
	if found {
		return filepath.Join("public", mirror.Name(path), "zoneinfo", zone)
	}
	return filepath.Join("public", mirror.Name(path), filepath.Base(filepath.Clean(path)))
}

// copyPublic copies a file, or the certificates in a folder. Keys often lie beside
// certificates, or in the same file, and stay outside.
func copyPublic(draft *mirror.Draft, path string) {
	draft.Watch(path)
	name, place := copyName(path), draft.Locate(path)
	if place.Shown {
		draft.Link(name, place.Path)
		return
	}
	content, err := place.Read()
	if err == nil {
		if bytes.Contains(content, []byte("PRIVATE KEY")) {
			content = onlyCertificates(content)
		}
		draft.Add(name, content, 0o644)
		return
	}
	entries, _ := os.ReadDir(place.Path)
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		draft.Watch(file)
		content, _ := draft.Locate(file).Read()
		content = onlyCertificates(content)
		if len(content) > 0 {
			draft.Add(filepath.Join(name, entry.Name()), content, 0o644)
		}
	}
}

func onlyCertificates(content []byte) (kept []byte) {
	block, rest := pem.Decode(bytes.TrimPrefix(content, []byte("\ufeff")))
	for ; block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") || block.Type == "X509 CRL" {
			kept = append(kept, pem.EncodeToMemory(block)...)
		}
	}
	return kept
}

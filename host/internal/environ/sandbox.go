package environ

// A backend with a home of its own hides the user's. This file gives its programs
// copies of the git settings and certificates that lie there.

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/host/internal/usergit"
)

// systemFolders are shown by every sandbox.
var systemFolders = []string{"/usr", "/bin", "/lib", "/etc", "/opt"}

// copies is a mirror, and the variables that lead programs to it.
type copies struct {
	mirror    *mirror.Mirror
	variables variables
}

// MirrorFolder returns the folder that a sandbox must show read-only.
func MirrorFolder(policy *config.Policy) string { return mirror.Shown(mirrorsDir(policy)) }

func mirrorsDir(policy *config.Policy) string { return filepath.Join(policy.StateDir, "mirror") }

func (e *Environment) newCopies(policy *config.Policy) copies {
	homes := slices.DeleteFunc(UserHomes(), func(home string) bool { return filepath.Dir(home) == home })
	private := filepath.Join(policy.StateDir, "backends")
	view := mirror.View{
		ReadOnly: slices.Concat(systemFolders, policy.Sandbox.Read, policy.Process.SearchPaths),
		Writable: slices.Concat([]string{policy.Process.Root, private}, policy.Sandbox.Write),
		Hidden:   slices.Concat(policy.Sandbox.Hide, homes, []string{policy.StateDir, private}),
	}
	user := usergit.FromEnvironment(e.under.get("HOME"), policy.Process.Root, policy.Process.SearchPaths)
	inside := e.pick(certificates)
	authorities := unseenPaths(view, inside)
	m := mirror.New(mirrorsDir(policy), view, append([]string{fmt.Sprintf("%#v", user)}, authorities...), func(draft *mirror.Draft) {
		user.Mirror(draft, e.isSecret)
		for _, path := range authorities {
			copyAuthorities(draft, path)
		}
	})

	for key, variable := range inside {
		paths := filepath.SplitList(inside.get(key))
		for i, path := range paths {
			if slices.Contains(authorities, path) {
				paths[i] = m.Path(authoritiesName(path))
			}
		}
		name, _, _ := strings.Cut(variable, "=")
		inside.set(name, strings.Join(paths, string(filepath.ListSeparator)))
	}
	inside.set("GIT_CONFIG_SYSTEM", m.Path(usergit.SystemFile))
	// This is how git hands on its -c options, so every version of git reads it.
	inside.set("GIT_CONFIG_PARAMETERS", "'include.path="+strings.ReplaceAll(m.Path(usergit.LastFile), "'", `'\''`)+"'")
	return copies{m, inside}
}

// unseenPaths returns the paths in the variables that the sandbox does not show
// under that name.
func unseenPaths(view mirror.View, lists variables) (unseen []string) {
	if len(lists) == 0 {
		return nil
	}
	view = view.Resolved()
	for key := range lists {
		for _, path := range filepath.SplitList(lists.get(key)) {
			if filepath.IsAbs(path) && !view.Locate(path).Reachable {
				unseen = append(unseen, path)
			}
		}
	}
	slices.Sort(unseen)
	return slices.Compact(unseen)
}

func authoritiesName(path string) string {
	return filepath.Join("certificates", mirror.Name(path), filepath.Base(path))
}

// copyAuthorities copies the certificates in a file or a folder. Keys often lie
// beside them, or in the same file, and stay outside.
func copyAuthorities(draft *mirror.Draft, path string) {
	draft.Watch(path)
	name, place := authoritiesName(path), draft.Locate(path)
	if place.Shown {
		draft.Link(name, place.Path)
		return
	}
	if content, err := place.Read(); err == nil {
		draft.Add(name, onlyCertificates(content), 0o644)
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
	rest := bytes.TrimPrefix(content, []byte("\ufeff"))
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return kept
		}
		if strings.HasSuffix(block.Type, "CERTIFICATE") || block.Type == "X509 CRL" {
			kept = append(kept, pem.EncodeToMemory(block)...)
		}
	}
}

package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/registries"
	"github.com/toolhost/toolhost/internal/toolchain"
	"github.com/toolhost/toolhost/internal/workspace"
)

// Toolchain says where on a machine a family of programs keeps what it needs.
type Toolchain = toolchain.Toolchain

// Guidance is a few lines for a model on the programs of a pack.
type Guidance struct {
	// Pack is the name of the built-in pack, or of the file, that gives it.
	Pack, Text string
	// Examples are command lines. A model is told what the policy makes of each.
	Examples []string `json:",omitempty"`
}

func (d *decoder) toolchain(block *hcl.Block) {
	t := Toolchain{Name: block.Labels[0]}
	d.block(key("toolchain").at(len(d.policy.Toolchains)), block, schema{settings: settings{
		"programs":         list(&t.Programs),
		"shell":            word(&t.Shell),
		"defaults":         table(&t.Defaults),
		"read":             list(&t.Read),
		"pass":             list(&t.Pass),
		"install_parts":    list(&t.InstallParts),
		"install_markers":  list(&t.InstallMarkers),
		"launchers":        list(&t.Launchers),
		"project_paths":    list(&t.ProjectPaths),
		"versions":         list(&t.Versions),
		"version_files":    list(&t.VersionFiles),
		"version_variable": word(&t.VersionVariable),
		"tool":             word(&t.Tool),
		"shims":            word(&t.Shims),
		"aliases":          word(&t.Aliases),
	}})
	d.policy.Toolchains = append(d.policy.Toolchains, t)
}

// PackToolchains returns the toolchains of the built-in packs with some names.
func PackToolchains(names ...string) []Toolchain {
	var text string
	for _, name := range names {
		text += "use " + strconv.Quote(name) + " {}\n"
	}
	p := New("")
	p.source = new(source)
	decode([]byte(text), "packs", p) // Tests have tried the packs.
	return p.Toolchains
}

// addPrograms gives the toolchains' programs the entries that they lack. They run
// unasked where they are confined, and ask elsewhere.
func (d *decoder) addPrograms() {
	p := d.policy
	usual := governance.Executable{Decision: governance.Ask}
	if d.hardened {
		usual = governance.Executable{Decision: governance.Allow, AllowUntrusted: true}
	}
	covered := false
	if at := p.entryIndex(governance.AnyProgram); at >= 0 {
		wildcard := p.Executables[at]
		covered = d.unconfined || (cmp.Or(wildcard.Decision, governance.Allow) == usual.Decision && wildcard.AllowUntrusted == usual.AllowUntrusted)
	}
	for i, t := range p.Toolchains {
		for j, name := range t.Programs {
			at := p.entryIndex(name)
			if at < 0 && covered {
				continue
			}
			if at < 0 {
				at = len(p.Executables)
				p.Executables = append(p.Executables, governance.Executable{Label: name})
				d.source.places[key("executable").at(at)] = *d.source.locate(key("toolchain").at(i).dot("programs").at(j))
			}
			k, entry := key("executable").at(at), &p.Executables[at]
			if _, decided := d.writers[k.dot("decision")]; !decided {
				_, written := d.writers[k.dot("allow_untrusted")]
				entry.Decision = usual.Decision
				entry.AllowUntrusted = usual.AllowUntrusted && (entry.AllowUntrusted || !written)
			}
			// A program that is trusted with more must not be the project's to choose.
			entry.ProjectChooses = entry.Path == "" && entry.SHA256 == "" && !entry.GivesAccess()
		}
		if _, named := d.writers["shell.executable"]; t.Shell != "" && !named {
			file, _ := workspace.Search(slices.DeleteFunc(slices.Clone(p.Process.SearchPaths), isRelative), t.Shell)
			p.Shell.Executable = cmp.Or(file, p.Shell.Executable)
		}
	}
}

func isRelative(path string) bool { return !filepath.IsAbs(path) }

func (v *validator) checkToolchains() {
	for i, t := range v.Toolchains {
		k := key("toolchain").at(i)
		for name, paths := range map[string][]string{"read": t.Read, "versions": t.Versions} {
			for j, path := range paths {
				if !strings.HasPrefix(path, "$") && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, "/") {
					v.add(k.dot(name).at(j), "Invalid toolchain path", `%q would lead nowhere. Start it with "/", "~/" or a variable, as in "$GOROOT/src".`, path)
				}
			}
		}
		for j, path := range t.ProjectPaths {
			if !strings.HasPrefix(path, "$") && !filepath.IsLocal(path) {
				v.add(k.dot("project_paths").at(j), "Invalid toolchain path", `%q must be a folder of the project, as in ".venv/bin".`, path)
			}
		}
		if (len(t.Versions) == 0) != (len(t.VersionFiles) == 0) {
			v.add(k, "Setting has no effect", "versions says where versions are installed, and version_files which files choose one. Give both, or neither.")
		}
	}
}

// Machine returns this machine as the policy's toolchains see it.
func (p *Policy) Machine() toolchain.Machine {
	home, _ := os.UserHomeDir()
	writable := []string{p.Process.Root, realPath(p.StateDir)}
	for _, path := range p.Sandbox.Write {
		writable = append(writable, realPath(path))
	}
	// Go keeps in a file of its own what `go env -w` has set.
	user := registries.User{Home: home, Getenv: os.Getenv, Read: func(path string) []byte {
		content, _ := readFile(path)
		return content
	}}
	getenv := func(name string) string {
		if name == "GOPATH" || name == "GOMODCACHE" || name == "GOTOOLCHAIN" {
			return user.GoEnv(name)
		}
		return os.Getenv(name)
	}
	return toolchain.Machine{
		Toolchains: p.Toolchains, Home: home, Getenv: getenv, Root: p.Process.Root, SearchPaths: p.Process.SearchPaths, System: systemFolders,
		Writable: func(path string) bool { return inAny(writable, path) || p.Sandbox.PatternsCover(WriteList, path) },
	}
}

// isVersioned reports whether a call's PATH can lead to a program that the search paths lack.
func (p *Policy) isVersioned(entry governance.Executable) bool {
	return entry.ProjectChooses && slices.ContainsFunc(p.Toolchains, func(t Toolchain) bool {
		return slices.Contains(t.Programs, entry.Label) && len(t.Versions)+len(t.ProjectPaths) > 0
	})
}

func (r *reviewer) reviewToolchains() {
	if r.Process.Backend != LinuxSandbox {
		return
	}
	for launcher, names := range r.Machine().Find().Launched {
		r.add("process.search_paths", "Programs cannot run in the sandbox", "These are started by %s, which needs more rights than the sandbox gives: %s. "+
			"Install those that an agent needs in another way.", launcher, clip(strings.Join(names, ", "), 300))
	}
}

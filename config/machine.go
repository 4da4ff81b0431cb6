package config

// This file has what a policy takes from the machine and the user that run it.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/internal/toolchain"
	"github.com/toolhost/toolhost/internal/trust"
	"github.com/toolhost/toolhost/internal/workspace"
)

// InForce returns a validated copy of the policy as it holds on this machine: with
// what its toolchains have here, and lowered to the machine's ceiling. host.Open
// calls it. For the result, it returns the same again.
func (p *Policy) InForce() (*Policy, error) { return p.under(ceilingPath()) }

func (p *Policy) under(ceilingFile string) (*Policy, error) {
	c, err := p.Validate()
	if err != nil || c.inForce == c.checked {
		return c, err
	}
	unchanged := c.checked == c.loaded.Digest
	c.showFindings()
	c.Ceiling = nil
	if ceiling := loadCeiling(ceilingFile, c); ceiling != nil {
		ceiling.lower(c)
	}
	c.checked = c.Digest()
	c.inForce = c.checked
	if unchanged {
		c.loaded.Digest = c.checked
	}
	return c, nil
}

// showFindings adds to a sandbox what the toolchains have on this machine, and the project's links.
func (p *Policy) showFindings() {
	if p.Process.Backend != LinuxSandbox {
		return
	}
	var found toolchain.Found
	if len(p.Toolchains) > 0 {
		found = p.Machine().Find()
	}
	found.Read = slices.DeleteFunc(append(found.Read, p.links()...), func(path string) bool { return p.Sandbox.Hides(path) || slices.Contains(p.Sandbox.Read, path) })
	maps.DeleteFunc(found.Variables, func(name, _ string) bool { return p.Environment.Base[name] != "" })
	p.Sandbox.Read, p.found = append(p.Sandbox.Read, found.Read...), found
	maps.Copy(p.Environment.Base, found.Variables)
}

// WithoutFindings returns copies of the sandbox and the environment, less what InForce
// has found on the machine. So they stay the same when, say, another program is installed.
func (p *Policy) WithoutFindings() (Sandbox, Environment) {
	sandbox, environment := p.Sandbox, p.Environment
	sandbox.Read, environment.Base = nil, maps.Clone(environment.Base)
	for _, path := range p.Sandbox.Read {
		if !slices.Contains(p.found.Read, path) {
			sandbox.Read = append(sandbox.Read, path)
		}
	}
	maps.DeleteFunc(environment.Base, func(name, _ string) bool { return p.found.Variables[name] != "" })
	return sandbox, environment
}

// links returns the ways by which the user comes to the project, and where its links
// led when the user first trusted it.
func (p *Policy) links() (paths []string) {
	if p.source == nil {
		return nil
	}
	named, _ := filepath.Abs(p.source.files[0].name)
	for _, start := range []string{os.Getenv("PWD"), filepath.Dir(named)} {
		if alias := p.aliasOfRoot(start); alias != "" && !slices.Contains(paths, alias) {
			paths = append(paths, alias)
		}
	}
	machine := p.Machine()
	for _, target := range p.source.choices.Links {
		if machine.MayShow(target) {
			paths = append(paths, target)
		}
	}
	return paths
}

// aliasOfRoot returns the start of a path, if that is another name for the root.
func (p *Policy) aliasOfRoot(path string) string {
	if !filepath.IsAbs(path) || workspace.Under(p.Process.Root, path) {
		return ""
	}
	for path = filepath.Clean(path); filepath.Dir(path) != path; path = filepath.Dir(path) {
		if realPath(path) == p.Process.Root {
			return path
		}
	}
	return ""
}

// newLinks returns where the project's links lead out of it, if it has never been
// trusted or obeyed. Later links may be a sandboxed program's.
func (p *Policy) newLinks(versions trust.Versions) []string {
	if p.Process.Backend != LinuxSandbox || len(versions.SHA256) > 0 {
		return nil
	}
	if obeyed, _ := trust.LoadLocation(p.File); obeyed.File != "" {
		return nil
	}
	return p.Machine().ProjectLinks()
}

// ChooseBaseline records whether this user, on this machine, does without the sandbox
// that the policy's file asks for. It takes effect when the file is next loaded.
func (p *Policy) ChooseBaseline(baseline bool) error {
	if !p.IsOnDisk() {
		return errNoText
	}
	choices, _ := trust.LoadChoices(p.File)
	choices.File, choices.Baseline = p.File, baseline
	return trust.SaveChoices(choices)
}

// WithBaseline loads the policy's file as it would be after ChooseBaseline.
func (p *Policy) WithBaseline(baseline bool) (*Policy, error) {
	if !p.IsOnDisk() {
		return nil, errNoText
	}
	own, choices := p.source.files[0], p.source.choices
	choices.Baseline = baseline
	return parse(own.text, own.name, &source{onDisk: true, choices: choices})
}

// CheckCeiling returns an error if the policy has no sandbox, and the machine's ceiling needs one.
func (p *Policy) CheckCeiling() error {
	inForce, err := p.InForce()
	if err != nil {
		return err
	}
	if ceiling := inForce.Ceiling; ceiling != nil && ceiling.Confines && p.Process.Backend == LocalSpawn {
		return fmt.Errorf("the machine's ceiling, %s, needs a sandbox, so nothing can run without one", ceiling.Files[0])
	}
	return nil
}

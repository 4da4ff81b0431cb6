package plan

import (
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/repository"
)

// maxNamedPaths bounds the arguments of a call that are taken for paths.
const maxNamedPaths = 64

func isGit(file string) bool {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(file)), ".exe") == "git"
}

// judgeRepositories makes a call ask if it runs git unconfined, by an allow rule, in
// a repository that names a program. A rule vouches for git, and not for that program.
func (pl *Planner) judgeRepositories(p *Plan, rules governance.Verdict) governance.Verdict {
	confined := p.Confinement == governance.Hardened || pl.policy.Process.Backend == config.LinuxSandbox
	if rules.Decision != governance.Allow || pl.isFreeShell(p) || confined {
		return rules
	}
	for _, use := range p.Uses {
		if use.Entry < 0 || !isGit(use.File) {
			continue
		}
		entry := pl.policy.Executables[use.Entry]
		// This comes before the check of the pin, and must not run a git that fails it.
		if entry.Decision == "" || entry.Decision == governance.Allow || pl.checkFiles(p) != nil {
			continue
		}
		if hazard := pl.repositories.Hazard(use.File, use.Dir, use.Arguments); hazard != "" {
			rules.Rule = ""
			return rules.Then(governance.Step{Gate: "executable." + entry.Name(), Decision: governance.Ask, Detail: hazard})
		}
	}
	return rules
}

// places returns where the call works, and the paths that its arguments might name.
func (p *Plan) places() []string {
	places := []string{p.Dir}
	for _, use := range p.Uses {
		places = append(places, use.Dir)
		if isGit(use.File) {
			start, _ := repository.Start(use.Dir, use.Arguments)
			places = append(places, start)
		}
	}
	limit := len(places) + maxNamedPaths
	for _, use := range p.Uses {
		for _, argument := range use.Arguments[:min(len(use.Arguments), limit-len(places))] {
			if strings.HasPrefix(argument, "-") {
				_, argument, _ = strings.Cut(argument, "=")
			}
			if !filepath.IsAbs(argument) {
				argument = filepath.Join(use.Dir, argument)
			}
			places = append(places, argument)
		}
	}
	return places
}

// Programs returns the files that the call is known to run.
func (p *Plan) Programs() (files []string) {
	for _, use := range p.Uses {
		files = append(files, use.File)
	}
	return files
}

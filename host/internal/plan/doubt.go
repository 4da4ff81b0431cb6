package plan

// An allow rule vouches for a program as it usually is. Without a sandbox, this file
// makes a call ask where the project or the machine could make it do more.

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/repository"
	"github.com/toolhost/toolhost/internal/workspace"
)

// restsOnRules reports whether a call runs unconfined, and with only the rules to limit it.
func (pl *Planner) restsOnRules(p *Plan) bool {
	confined := p.Confinement == governance.Hardened || pl.policy.Process.Backend == config.LinuxSandbox
	return !pl.isFreeShell(p) && !confined
}

// allowsAnything reports whether a program's entry allows whatever no rule holds back.
func (pl *Planner) allowsAnything(use governance.Use) bool {
	return use.Entry >= 0 && slices.Contains([]governance.Decision{"", governance.Allow}, pl.policy.Executables[use.Entry].Decision)
}

// onlyLooks reports whether allow rules alone let a call run unconfined.
func (pl *Planner) onlyLooks(p *Plan) bool {
	return p.Verdict.Decision == governance.Allow && pl.restsOnRules(p) && !slices.ContainsFunc(p.Uses, pl.allowsAnything)
}

// doubt returns the rules' verdict, or an ask if some program is not what its rule presumes.
func (pl *Planner) doubt(p *Plan, rules governance.Verdict) governance.Verdict {
	// What asks now might run unasked once an approver has allowed its commands.
	canBeAllowed := slices.ContainsFunc(rules.Hurdles, func(h governance.Hurdle) bool { return h.Command != nil })
	if rules.Decision != governance.Allow && !canBeAllowed || !pl.restsOnRules(p) {
		return rules
	}
	for _, use := range p.Uses {
		if use.Entry < 0 || use.File == "" || pl.allowsAnything(use) || isAskedAbout(use, rules) {
			continue
		}
		if hazard := pl.hazard(p, use); hazard != "" {
			rules.Rule = ""
			return rules.Then(governance.Step{Gate: "executable." + pl.policy.Executables[use.Entry].Name(), Decision: governance.Ask, Detail: hazard}).Hindered()
		}
	}
	return rules
}

// isAskedAbout reports whether use is a command that no rule vouches for, so that a person has to.
func isAskedAbout(use governance.Use, rules governance.Verdict) bool {
	return slices.ContainsFunc(rules.Hurdles, func(h governance.Hurdle) bool {
		if h.IfUntrusted || h.Command == nil || h.File != use.File {
			return false
		}
		subcommand := h.Command[1:]
		return slices.Equal(subcommand, use.Arguments[:min(len(subcommand), len(use.Arguments))])
	})
}

func (pl *Planner) hazard(p *Plan, use governance.Use) string {
	if pl.node.Disk != nil {
		return pl.hazardOnNode(use)
	}
	root, name := pl.policy.Process.Root, filepath.Base(use.File)
	switch {
	case pl.policy.Executables[use.Entry].ProjectChooses && (workspace.Under(root, use.File) || mightBeShim(use.File)):
		return "the project can choose which " + name + " runs"
	case name == "grep" && slices.ContainsFunc(use.Arguments, recurses) && isMultiCall(use.File):
		return "this machine's grep follows links, which could lead out of the root"
	case reportsOnGo(use) && slices.Contains(pl.policy.Packs, "go") && pl.policy.Machine().GoMightSwitch(use.File, use.Dir):
		return "go might download and run another toolchain, as it does when go.mod asks for a newer one"
	// Asking git runs it, which neither an untrusted policy nor a failed pin may bring about.
	case !isGit(use.File) || pl.node.Preview || pl.checkFiles(p) != nil:
		return ""
	case slices.Contains(pl.policy.Packs, "git") && repository.StartsAbove(root, use.Dir, use.Arguments):
		return "the repository starts above the root, so git would show files outside it"
	}
	return pl.repositories.Hazard(use.File, use.Dir, use.Arguments)
}

// reportsOnGo reports whether use is one of the commands that the go pack allows.
func reportsOnGo(use governance.Use) bool {
	return workspace.CommandName(use.File) == "go" && len(use.Arguments) > 0 && (use.Arguments[0] == "version" || use.Arguments[0] == "env")
}

func recurses(argument string) bool {
	return argument == "--recursive" || (strings.HasPrefix(argument, "-") && !strings.HasPrefix(argument, "--") && strings.Contains(argument, "r"))
}

func isMultiCall(file string) bool {
	target, _ := workspace.Resolve(file, file)
	if slices.Contains([]string{"busybox", "toybox"}, filepath.Base(target)) {
		return true
	}
	info, err := os.Stat(file)
	busybox, busyboxErr := os.Stat(filepath.Join(filepath.Dir(file), "busybox"))
	return err == nil && busyboxErr == nil && os.SameFile(info, busybox)
}

// mightBeShim reports whether file could be a version manager's stand-in, which
// lets the project choose what runs.
func mightBeShim(file string) bool {
	target, _ := workspace.Resolve(file, file)
	program, err := os.Open(target)
	if err != nil {
		return true
	}
	defer program.Close()
	var start [2]byte
	_, err = io.ReadFull(program, start[:])
	suffix, sameName := strings.CutPrefix(filepath.Base(target), filepath.Base(file))
	return err != nil || string(start[:]) == "#!" || !sameName || strings.Trim(suffix, ".0123456789") != "" || filepath.Base(filepath.Dir(target)) == "shims"
}

package starter

import (
	"fmt"
	"slices"
	"strings"
)

func planBaseline(m machine, windows bool) *plan {
	p := &plan{Windows: windows, GitRules: gitRules, Environment: map[string]string{}}
	candidates, others := readers, []string{"mkdir", "touch", "cp", "mv", "rm", "sed"}
	if windows {
		// There, find and sort are other programs, and ports expand globs themselves.
		candidates, others = []reader{ripgrep}, []string{"findstr", "where"}
	}
	for _, r := range candidates {
		if r.Program == "grep" && !m.grepSkipsLinks() {
			r.Rule.Flags = slices.DeleteFunc(slices.Clone(r.Rule.Flags), func(flag string) bool { return flag == "-r" })
			p.notes = append(p.notes, "grep -r asks, since this machine's grep might follow a link out of the root.")
		}
		if m.find(r.Program) != "" {
			p.Readers = append(p.Readers, r)
		}
	}
	for _, t := range toolchains {
		if m.uses(t) {
			m.addPrograms(p, t)
		}
	}
	if !windows {
		m.allowVersions(p)
	}
	p.Programs = append(p.Programs, m.installed(others)...)
	p.notes = append(p.notes, "Looking around the project needs no approval. Programs that write, build or test ask first, since they run unconfined, as you.",
		"A redirect into a file under the root asks when a model writes it, but not in your own toolhost shell command.")

	if p.Git = m.find("git") != ""; p.Git {
		if p.GitAsks = m.gitHazard(); p.GitAsks != "" {
			p.notes = append(p.notes, fmt.Sprintf("Every git command asks: %s.", p.GitAsks))
		}
	}
	return p
}

// grepSkipsLinks is false for BusyBox's grep, whose -r reads the files that links name.
func (m machine) grepSkipsLinks() bool {
	version, _ := m.ask("grep", "--version")
	return m.find("grep") == "" || strings.Contains(version, "GNU grep") || strings.Contains(version, "BSD grep")
}

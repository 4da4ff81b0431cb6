package plan

// This file gives a call the versions of its programs that the project asks for.

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/toolchain"
)

// choosePath returns the PATH for the workdir or, if shell text leaves that, for the
// folder in which it runs its last program.
func (pl *Planner) choosePath(p *Plan) toolchain.Path {
	if pl.node.Name != "" {
		return toolchain.Path{Folders: pl.policy.Process.SearchPaths, Outside: pl.policy.Process.SearchPaths}
	}
	dir := p.Dir
	if p.isShell() && len(pl.policy.Toolchains) > 0 && strings.Contains(p.Command, "cd ") {
		_, uses, _ := pl.judge.Shell(p.Command, p.Dir, pl.policy.Process.SearchPaths, nil)
		for _, use := range uses {
			if _, within := pl.node.Workspace.Within(p.Dir, use.Dir); within && use.Entry >= 0 {
				dir = use.Dir
			}
		}
	}
	return pl.node.Versions.Path(dir)
}

// missingVersions returns a note for each of the call's programs whose version is not installed.
func missingVersions(p *Plan, chosen toolchain.Path) (notes []string) {
	for _, use := range p.Uses {
		if note := chosen.Missing[filepath.Base(use.File)]; note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

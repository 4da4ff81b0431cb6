package plan

// This file gives a call the versions of its programs that the project asks for.

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/toolchain"
	"github.com/toolhost/toolhost/internal/workspace"
)

// versionless are the programs that do the same whichever versions a project chooses.
var versionless = strings.Fields(`awk basename cat chmod cp cut date diff dirname du file find git grep head jq ln ls mkdir mv
	rg rm rmdir sed sleep sort stat tail tar tee touch tr tree uniq wc`)

// maxPathFolders bounds the folders of one text whose version files are read.
const maxPathFolders = 16

// choosePath returns the PATH for the workdir. Shell text that moves gets that of the
// folder where it matters most, and a note if it matters in another too.
func (pl *Planner) choosePath(p *Plan) (chosen toolchain.Path, notes []string) {
	if pl.node.Name != "" {
		return toolchain.Path{Folders: pl.policy.Process.SearchPaths, Outside: pl.policy.Process.SearchPaths}, nil
	}
	chosen = pl.node.Versions.Path(p.Dir)
	if !p.isShell() || len(pl.policy.Toolchains) == 0 || !strings.Contains(p.Command, "cd ") {
		return chosen, nil
	}
	uses, paths := pl.versionedUses(p), map[string]toolchain.Path{p.Dir: chosen}
	dir, found := p.Dir, false
	for _, use := range uses {
		if _, known := paths[use.Dir]; !known && len(paths) <= maxPathFolders {
			paths[use.Dir] = pl.node.Versions.Path(use.Dir)
		}
		own, known := paths[use.Dir]
		// A program that the project chooses outweighs one that might only start such a one.
		isChosen := use.File == "" || own.Missing[filepath.Base(use.File)] != "" || picksAnother(use, own.Folders, pl.policy.Process.SearchPaths)
		if known && (isChosen || !found) {
			dir, found = use.Dir, isChosen
		}
	}
	chosen = paths[dir]
	lacks := func(folder string) bool { return !slices.Contains(chosen.Folders, folder) }
	for _, use := range uses {
		if own, known := paths[use.Dir]; !known || slices.ContainsFunc(own.Folders, lacks) || picksAnother(use, own.Folders, chosen.Folders) {
			quote := pl.filter.Redactor().Quote
			return chosen, []string{fmt.Sprintf("A call has one PATH, so what ran in %s had the versions of programs that the project chooses for %s. "+
				"Make a call for each folder.", quote(use.Dir), quote(dir))}
		}
	}
	return chosen, nil
}

// versionedUses returns the programs of shell text that versions might bear on, each in
// the folder where it runs if every cd succeeds.
func (pl *Planner) versionedUses(p *Plan) (found []governance.Use) {
	_, uses, _ := pl.judge.Shell(p.Command, p.Dir, pl.policy.Process.SearchPaths, nil)
	for i, use := range uses {
		// After "cd x;" a command is listed for x, and then for where the cd would leave it by failing.
		repeats := i > 0 && use.Entry == uses[i-1].Entry && use.File == uses[i-1].File && slices.Equal(use.Arguments, uses[i-1].Arguments)
		_, within := pl.node.Workspace.Within(p.Dir, use.Dir)
		if within && !repeats && use.Entry >= 0 && !slices.Contains(versionless, filepath.Base(use.File)) {
			found = append(found, use)
		}
	}
	return found
}

// picksAnother reports whether two PATHs give different files for a program's name.
func picksAnother(use governance.Use, path, other []string) bool {
	one, _ := workspace.Search(path, filepath.Base(use.File))
	two, _ := workspace.Search(other, filepath.Base(use.File))
	return one != two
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

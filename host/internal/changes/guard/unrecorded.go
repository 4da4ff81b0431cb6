package guard

// This file judges the files of a new repository that lies outside the record.

import (
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// GuardsInGitDir reports whether a file is guarded, given its path from a git folder.
func GuardsInGitDir(name string) bool { return kindInGitDir(strings.ToLower(name)) != unguarded }

// HarmlessPart returns what may stand of the text of such a file in a new repository.
func HarmlessPart(disk tree.Disk, gitDir, name, text string) string {
	whole := false
	switch kindInGitDir(strings.ToLower(name)) {
	case gitSettings:
		settings, err := gitfile.ParseConfig(text)
		if err != nil {
			return ""
		}
		r := &review{Judge: Judge{Files: Files{Disk: disk}, Names: NewNames(Settings{}, nil)}, memory: new(Memory)}
		merged, refused := settingsOf{review: r, gitDir: gitDir}.merge(nil, settings)
		if len(refused) > 0 {
			return gitfile.FormatConfig(merged)
		}
		whole = true
	case rebaseList:
		return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), rebaseCommand().MatchString), "")
	case pointer:
		whole = isWorktreesPointer(gitDir, text)
	default:
		whole = lfsHook().MatchString(text) || (name == "rebase-merge/strategy" && isOwnStrategy(text))
	}
	if !whole {
		return ""
	}
	return text
}

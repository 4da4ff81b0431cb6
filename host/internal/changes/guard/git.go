package guard

// This file sorts guarded files into kinds, and judges those of git that are not settings.

import (
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/lazy"
)

type kind int

const (
	unguarded kind = iota
	// plain is a file whose every change is suspect.
	plain
	gitSettings
	// pointer is a .git or commondir file, which says where a repository is.
	pointer
	rebaseList
	// outsideWorktree is the state of a worktree that the sandbox does not show,
	// and that git there would therefore prune.
	outsideWorktree
)

type guardedFile struct {
	kind kind
	// name is the path from the guarded name on, or from gitDir.
	name string
	// gitDir is set for a file in a git folder.
	gitDir string
}

// classify looks at a changed file in the tree both as it is and as it stood.
func (r *review) classify(path string, change tree.Change) guardedFile {
	if r.Names.classify(path, false).exempt {
		return guardedFile{}
	}
	file := r.classifyAs(path, r.Tree.At)
	if file.kind == unguarded && change.After.Kind == tree.Absent {
		file = r.classifyAs(path, r.stood)
	}
	_, name := tree.Split(path)
	isLink := change.Before.Kind == tree.Link || change.After.Kind == tree.Link
	switch {
	case change.After.Kind == tree.Absent && r.servesOutsideWorktree(file):
		file.kind = outsideWorktree
	case file.kind != unguarded:
	case isLink && file.gitDir != "" && IsGits(path):
		file.kind = plain // It could put a git folder where nothing guards it.
	case isLink && r.Names.onTheWay[path]:
		file = guardedFile{kind: plain, name: name}
	}
	return file
}

func (r *review) classifyAs(path string, at func(string) tree.Version) guardedFile {
	folder, name := tree.Split(path)
	if strings.EqualFold(name, ".git") {
		return guardedFile{kind: pointer, name: name}
	}
	nearest := guardedFile{}
	for ; folder != ""; folder = tree.Parent(folder) {
		if _, name := tree.Split(folder); !strings.EqualFold(name, ".git") && !isGitDir(folder, at) {
			continue
		}
		file := guardedFile{name: path[len(folder)+1:], gitDir: folder}
		file.kind = kindInGitDir(strings.ToLower(file.name))
		if file.kind != unguarded {
			return file
		}
		if nearest.gitDir == "" {
			nearest = file
		}
	}
	if guardedAs := r.Names.classify(path, false).guardedAs; guardedAs != "" {
		return guardedFile{kind: plain, name: guardedAs}
	}
	return nearest
}

func kindInGitDir(name string) kind {
	switch {
	case name == "config", name == "config.worktree":
		return gitSettings
	case name == "commondir":
		return pointer
	case name == "rebase-merge/git-rebase-todo":
		return rebaseList
	case name == "rebase-merge/strategy", tree.Within(name, "hooks") && !strings.HasSuffix(name, ".sample"):
		return plain
	}
	return unguarded
}

// isPlainPointer reports whether a .git or commondir file is as git writes it for
// a worktree or a submodule, whose git folder is guarded in turn.
func (r *review) isPlainPointer(path string, change tree.Change) bool {
	folder, name := tree.Split(path)
	if name == "commondir" {
		text, _ := r.text(change.After)
		return change.After.Kind == tree.File && isWorktreesPointer(folder, text)
	}
	if folder == tree.RootLabel {
		return false
	}
	if change.After.Kind == tree.Absent || change.After.Kind == tree.Folder {
		return true
	}
	text, _ := r.text(change.After)
	target := r.Disk.PathOf(r.pointedAt(path, change.After, "gitdir: "))
	// With a link on the way, or a folder that could become one, it could be made to lead elsewhere.
	spelt := strings.TrimSpace(strings.TrimPrefix(text, "gitdir: "))
	for strings.HasPrefix(spelt, "../") {
		spelt, folder = spelt[len("../"):], tree.Parent(folder)
	}
	direct := target != "" && (spelt == r.Disk.Abs(target) || tree.Join(folder, spelt) == target || folder == "")
	return direct && IsGits(tree.Parent(target)) && isGitDir(target, r.Tree.At)
}

// isWorktreesPointer reports whether text is what git writes in the commondir of a worktree.
func isWorktreesPointer(gitDir, text string) bool {
	return text == "../..\n" && IsGits(gitDir) && strings.HasSuffix(tree.Parent(gitDir), "/worktrees")
}

// lfsHook matches the hooks that git-lfs installs: a check that it is there, and a call of it.
var lfsHook = lazy.Regexp(`\A#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \|\| \{ (echo >&2|printf >&2 "\\n%s\\n\\n") ` +
	`"(\\n)?This repository is configured for Git LFS[\w .,'/()-]*(\\n)?"; exit 2; \}\ngit lfs (pre-push|post-checkout|post-commit|post-merge) "\$@"\n\z`)

// isPlainGitFile reports whether a file in a git folder is one that runs only git's own programs.
func (r *review) isPlainGitFile(file guardedFile, change tree.Change) bool {
	text, ok := r.text(change.After)
	if file.name == "rebase-merge/strategy" {
		return ok && isOwnStrategy(text)
	}
	return change.Before.Kind == tree.Absent && change.After.Kind == tree.File && lfsHook().MatchString(text)
}

func isOwnStrategy(text string) bool {
	return slices.Contains([]string{"", "ort", "recursive", "resolve", "octopus", "ours", "subtree"}, strings.TrimSpace(text))
}

var rebaseCommand = lazy.Regexp(`^\s*(x|exec)\s`)

// withoutNewCommands returns a rebase's list without the exec lines that were added to it.
func (r *review) withoutNewCommands(change tree.Change) tree.Version {
	before, _ := r.text(change.Before)
	after, ok := r.text(change.After)
	if !ok || change.After.Kind != tree.File {
		return change.Before
	}
	had := setOf(slices.Collect(strings.Lines(before)))
	var kept strings.Builder
	for line := range strings.Lines(after) {
		if had[line] || !rebaseCommand().MatchString(line) {
			kept.WriteString(line)
		}
	}
	if kept.Len() == len(after) {
		return change.After
	}
	return r.store(kept.String(), change.After, change.Before)
}

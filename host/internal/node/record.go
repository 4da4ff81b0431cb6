package node

// This file works out what of a node is recorded and guarded.

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/sdk"
)

// RecordDir returns the folder of the record of changes, given a state folder.
func RecordDir(stateDir string) string { return filepath.Join(stateDir, "changes") }

// record is the set-up of a policy's recorder, and what that needs of the sandbox.
type record struct {
	changes.Setup
	// gitDir is the root's repository, if that lies outside the root.
	gitDir string
}

func newRecord(policy *config.Policy) (r record) {
	root := policy.Process.Root
	r.Dir = RecordDir(policy.StateDir)
	r.Record, r.KeepBytes, r.KeepFor = policy.Recording()
	r.Guarded = policy.Process.Backend == config.LinuxSandbox
	if !r.Enabled() {
		return r
	}
	r.Dir = resolved(r.Dir)
	r.Disk = tree.Disk{{Label: tree.RootLabel, Dir: root}}
	r.Skipped = append([]string{filepath.Dir(r.Dir), r.Dir}, allResolved(userFolders())...)
	r.gitDir = ownGitDir(root)
	if r.gitDir != "" {
		r.Disk = append(r.Disk, tree.Top{Label: guard.GitLabel, Dir: r.gitDir})
	}
	if r.Guarded {
		r.addGuards(policy)
	}
	return r
}

func (r *record) addGuards(policy *config.Policy) {
	home, _ := os.UserHomeDir()
	r.Guards = guard.Settings{
		Guard: policy.Guards.Add, Unguard: policy.Guards.Remove, Ceiling: policy.Guards.Ceiling,
		Policies: policy.Files(), Home: home, UserConfigs: userConfigs(home),
	}
	for _, dir := range writableRepositories(policy) {
		if r.Disk.PathOf(dir) == "" {
			r.Disk = append(r.Disk, tree.Top{Label: url.PathEscape(dir), Dir: dir, GuardsOnly: true})
		}
	}
	r.Git = r.findGit(policy)

	// A placeholder would keep the user from making a file that is guarded anyway.
	names := guard.NewNames(r.Guards, nil)
	r.Protected = slices.DeleteFunc(slices.Clone(policy.Sandbox.Protect), func(name string) bool {
		return !exists(name) && names.Guards(r.Disk.PathOf(name))
	})
	if info, err := os.Lstat(filepath.Join(policy.Process.Root, ".git")); err == nil && !info.IsDir() {
		r.Protected = append(r.Protected, filepath.Join(policy.Process.Root, ".git"))
	}

	r.Repository = tree.RootLabel + "/.git"
	if r.gitDir != "" {
		r.Repository = guard.GitLabel
	}
	// A copy would show what the policy hides.
	if files := r.StandIns(); slices.ContainsFunc(files, func(name string) bool { return hidesPartOf(policy.Sandbox, name) }) {
		r.Repository, r.Protected = "", append(r.Protected, files...)
		return
	}
	r.Disk = append(r.Disk, tree.Top{Label: guard.StandInLabel, Dir: changes.StandInDir(r.Dir)})
}

// applyTo gives a sandbox what the record needs of it.
func (r record) applyTo(setup *sdk.Setup, policy *config.Policy) {
	box := &setup.Sandbox
	guarded := func(name string) bool {
		return (slices.Contains(policy.Files(), name) && r.Disk.PathOf(name) != "") || slices.Contains(policy.Sandbox.Protect, name)
	}
	box.Protect = append(slices.DeleteFunc(box.Protect, guarded), r.Protected...)
	box.Write = given(box.Write, []string{r.gitDir})
	setup.StandIns = sdk.StandIns{Dir: changes.StandInDir(r.Dir), Paths: r.StandIns()}
}

func hidesPartOf(box config.Sandbox, name string) bool {
	hooks, _ := os.ReadDir(name)
	return box.PatternsCover(config.HideList, name) ||
		slices.ContainsFunc(box.Hide, func(hidden string) bool { return workspace.Under(name, hidden) || hidden == filepath.Dir(name) }) ||
		slices.ContainsFunc(hooks, func(hook os.DirEntry) bool {
			return box.PatternsCover(config.HideList, filepath.Join(name, hook.Name()))
		})
}

// userConfigs returns every file that git might take for the user's or the system's settings.
func userConfigs(home string) []string {
	files := []string{
		"/etc/gitconfig", os.Getenv("GIT_CONFIG_SYSTEM"), os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"),
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
}

// writableRepositories returns the paths in sandbox.write that are checkouts or git folders.
func writableRepositories(policy *config.Policy) []string {
	dirs := slices.Clone(policy.Sandbox.Write)
	for _, pattern := range policy.Sandbox.Patterns {
		if pattern.List != config.WriteList || pattern.Except {
			continue
		}
		matches, _ := doublestar.Glob(os.DirFS(pattern.Folder), strings.TrimSuffix(pattern.Glob, "/"), doublestar.WithNoFollow())
		for _, match := range matches {
			dirs = append(dirs, filepath.Join(pattern.Folder, match))
		}
	}
	return allResolved(slices.DeleteFunc(dirs, func(dir string) bool {
		return !exists(filepath.Join(dir, ".git")) && !exists(filepath.Join(dir, "objects", "pack"))
	}))
}

// findGit returns a git that no sandboxed program can have written, or "".
func (r *record) findGit(policy *config.Policy) string {
	writable := append([]string{policy.Process.Root, policy.StateDir}, policy.Sandbox.Write...)
	for _, dir := range append([]string{"/usr/bin", "/bin"}, policy.Process.SearchPaths...) {
		git, err := exec.LookPath(filepath.Join(dir, "git"))
		if err != nil {
			continue
		}
		git = resolved(git)
		if !slices.ContainsFunc(writable, func(dir string) bool { return workspace.Under(resolved(dir), git) }) && !policy.Sandbox.PatternsCover(config.WriteList, git) {
			return git
		}
	}
	return ""
}

// ownGitDir returns the repository of a root that is a linked worktree or a submodule
// of one elsewhere. A program can write a .git file, so the repository must name the root in turn.
func ownGitDir(root string) string {
	dotGit := filepath.Join(root, ".git")
	dir := pointedAt(dotGit, "gitdir: ")
	if dir == "" || workspace.Under(root, dir) {
		return ""
	}
	if pointedAt(filepath.Join(dir, "gitdir"), "") == dotGit {
		return pointedAt(filepath.Join(dir, "commondir"), "")
	}
	settings, _ := gitfile.ParseConfig(readSmall(filepath.Join(dir, "config")))
	for _, s := range settings {
		if checkout, err := workspace.Resolve(dir, s.Value); s.Key() == "core.worktree" && err == nil && checkout == root {
			return dir
		}
	}
	return ""
}

// pointedAt returns where the path leads that a file holds after prefix, or "".
func pointedAt(file, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(readSmall(file), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	end, err := workspace.Resolve(filepath.Dir(file), path)
	if err != nil || filepath.Dir(end) == end {
		return ""
	}
	return end
}

// readSmall returns the start of a regular file, or "".
func readSmall(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return string(text)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// resolved returns an absolute path without its links, as far as it exists.
func resolved(path string) string {
	if end, err := workspace.Resolve(path, path); err == nil {
		return end
	}
	return path
}

func allResolved(paths []string) []string {
	for i, path := range paths {
		paths[i] = resolved(path)
	}
	return paths
}

// Package guard knows the files that make other tools run programs outside the
// sandbox, and judges which changes to them may stand. It writes none of them.
package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/gitignore"
)

// Defaults are the names that are guarded in any folder.
var Defaults = []string{"toolhost.hcl", ".claude", ".codex", ".cursor", ".gemini", ".mcp.json", ".vscode", ".idea", ".envrc", ".husky"}

// dependencyFolders hold other people's code, which is not guarded.
var dependencyFolders = []string{"node_modules", "bower_components", "vendor", "site-packages", ".venv", "venv", ".tox", ".pnpm-store", "Pods"}

// IsDependencies reports whether a folder's name says that it holds dependencies.
func IsDependencies(name string) bool { return slices.Contains(dependencyFolders, name) }

// Settings say what is guarded besides the Defaults.
type Settings struct {
	// Guard and Unguard are the policy's patterns.
	Guard   []string `json:"guard,omitempty"`
	Unguard []string `json:"unguard,omitempty"`
	// Ceiling are the patterns of the machine's ceiling, whose exceptions lift no other guard.
	Ceiling []string `json:"ceiling,omitempty"`
	// Policies are the absolute names of the policy's files.
	Policies []string `json:"policies,omitempty"`
	// Home is the user's, and UserConfigs their git configuration files and the system's.
	Home        string   `json:"home,omitempty"`
	UserConfigs []string `json:"user_configs,omitempty"`
}

// Names says which paths are guarded, as far as their names tell. It is safe for
// concurrent use.
type Names struct {
	guard, unguard, ceiling gitignore.List
	// reached are the paths that guarded files and git's settings lead to.
	reached map[string]bool
	// onTheWay are the folders above those.
	onTheWay map[string]bool
}

// NewNames returns the names for some settings, and the paths that Files.Reached found.
func NewNames(settings Settings, reached []tree.Path) *Names {
	n := &Names{
		guard: gitignore.Parse(strings.Join(settings.Guard, "\n")), unguard: gitignore.Parse(strings.Join(settings.Unguard, "\n")),
		ceiling: gitignore.Parse(strings.Join(settings.Ceiling, "\n")),
		reached: map[string]bool{}, onTheWay: map[string]bool{},
	}
	for _, path := range reached {
		n.reached[string(path)] = true
		for folder := tree.Parent(string(path)); folder != ""; folder = tree.Parent(folder) {
			n.onTheWay[folder] = true
		}
	}
	return n
}

// standing is what the names in a path say of it.
type standing struct {
	// guardedAs is the path from its first guarded name on, or "" if it has none.
	guardedAs string
	// exempt says that the policy unguards it, whatever else would guard it.
	exempt bool
}

func (n *Names) classify(path string, isFolder bool) (s standing) {
	start := strings.IndexByte(path, '/') + 1
	if start == 0 {
		return s
	}
	inRoot, fromTop, inDependencies, parent := tree.Within(path, tree.RootLabel), start, false, ""
	byCeiling := "" // This is guardedAs, by the ceiling's list alone.
	for name := range strings.SplitSeq(path[start:], "/") {
		end := start + len(name)
		folder := isFolder || end < len(path)
		listed := n.reached[path[:end]]
		if inRoot {
			listed = listed || (!inDependencies && isDefault(name))
			if guarded, matched := n.guard.Match(path[fromTop:end], folder); matched {
				listed, s.exempt = guarded, !guarded
			}
			if unguarded, matched := n.unguard.Match(path[fromTop:end], folder); matched {
				listed, s.exempt = !unguarded, unguarded
			}
			if guarded, matched := n.ceiling.Match(path[fromTop:end], folder); guarded {
				byCeiling = cmp.Or(byCeiling, path[start:])
			} else if matched {
				byCeiling = ""
			}
		}
		switch {
		case parent == ".claude" && name == "worktrees": // Whole checkouts lie there.
			s.guardedAs, byCeiling = "", ""
		case s.exempt:
			s.guardedAs = ""
		case listed && s.guardedAs == "":
			s.guardedAs = path[start:]
		}
		inDependencies = inDependencies || IsDependencies(name)
		start, parent = end+1, name
	}
	if len(byCeiling) > len(s.guardedAs) {
		return standing{guardedAs: byCeiling}
	}
	return s
}

// isDefault ignores letter case, as some file systems do.
func isDefault(name string) bool {
	return slices.ContainsFunc(Defaults, func(guarded string) bool { return len(guarded) == len(name) && strings.EqualFold(guarded, name) })
}

// Guards reports whether all that is in a folder is guarded.
func (n *Names) Guards(folder string) bool { return n.classify(folder, true).guardedAs != "" }

// Needs reports whether the guards need to know of a file. That includes any that
// would be guarded if its folder became a repository, and git's refs.
func (n *Names) Needs(file string) bool {
	folder, name := tree.Split(file)
	switch strings.ToLower(name) {
	case ".git", "head", "config", "config.worktree", "commondir", "git-rebase-todo", "strategy":
		return true
	}
	if IsGits(folder) {
		return !strings.Contains(file, "/objects/") || strings.Contains(file, "/refs/") || strings.Contains(file, "/hooks/")
	}
	return strings.HasSuffix(folder, "/hooks") || n.onTheWay[file] || n.classify(file, false).guardedAs != ""
}

// LeadsTo reports whether something guarded is known to lie in a folder.
func (n *Names) LeadsTo(folder string) bool { return n.onTheWay[folder] || n.reached[folder] }

// GitLabel is the label of the top that is the root's repository, if that lies elsewhere.
const GitLabel = ".git"

// IsGits reports whether a path is one of git's own: it is, or lies in, something named .git.
func IsGits(path string) bool {
	return tree.Within(path, GitLabel) || strings.HasSuffix(path, "/.git") || strings.Contains(path, "/.git/")
}

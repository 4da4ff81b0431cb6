package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/paths"
	"github.com/toolhost/toolhost/internal/workspace"
)

// maxIncludes bounds the configuration files read for one repository.
const maxIncludes = 100

// Files is the project as the guards see it.
type Files struct {
	Disk  tree.Disk
	Tree  *tree.Tree
	Blobs *blobs.Store
	// Pending are the changes in the tree that programs may have made, and that
	// have not been judged. What stands is the tree without them.
	Pending tree.Changes
}

// stood returns the version of a path that stands.
func (f Files) stood(path string) tree.Version {
	if change, pending := f.Pending[path]; pending {
		return change.Before
	}
	return f.Tree.At(path)
}

// text returns a small file's content or a link's target. An absent file reads as empty.
func (f Files) text(v tree.Version) (string, bool) {
	if v.Kind == tree.Absent {
		return "", true
	}
	if !v.Stored() || v.Size > blobs.SmallBytes {
		return "", false
	}
	content, err := f.Blobs.Get(v.Hash)
	return string(content), err == nil
}

// isGitDir reports whether git would take a folder for a repository, where at gives the versions.
func isGitDir(folder string, at func(string) tree.Version) bool {
	has := func(name string) bool { return at(folder+"/"+name).Kind != tree.Absent }
	return has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

// pointedAt returns the absolute name that a pointer file holds after prefix, or "".
func (f Files) pointedAt(path string, v tree.Version, prefix string) string {
	text, _ := f.text(v)
	target, ok := strings.CutPrefix(strings.TrimRight(text, "\r\n"), prefix)
	if !ok || target == "" || v.Kind != tree.File {
		return ""
	}
	return resolve(f.Disk.Abs(tree.Parent(path)), target)
}

// resolve follows links as the kernel would, and returns "" if that fails.
func resolve(dir, path string) string {
	resolved, err := workspace.Resolve(dir, path)
	if err != nil {
		return ""
	}
	return resolved
}

// gitDirOf returns the git folder of a checkout, and the one that has its objects.
// Both are "" if it has none in the tree.
func (f Files) gitDirOf(checkout string, at func(string) tree.Version) (own, common string) {
	own = checkout + "/.git"
	if v := at(own); v.Kind != tree.Folder {
		own = f.Disk.PathOf(f.pointedAt(own, v, "gitdir: "))
	}
	if own == "" {
		return "", ""
	}
	if v := at(own + "/commondir"); v.Kind != tree.Absent {
		return own, f.Disk.PathOf(f.pointedAt(own+"/commondir", v, ""))
	}
	return own, own
}

// Reached returns the paths that are guarded because a standing file leads to
// them: git's hook folders and included settings, the targets of guarded links,
// and the policy.
func (f Files) Reached(settings Settings) []tree.Path {
	r := reach{Files: f, home: settings.Home, found: map[string]bool{}}
	for _, file := range settings.Policies {
		r.add("", file)
	}
	user := r.readConfigs(settings.UserConfigs)
	checkouts, links := f.survey()
	for _, checkout := range checkouts {
		own, common := f.gitDirOf(checkout, f.stood)
		if common != "" {
			r.hooks(f.Disk.Abs(checkout), user, f.Disk.Abs(common+"/config"), f.Disk.Abs(own+"/config.worktree"))
		}
	}
	// A repository around the root may keep its hooks in it.
	for dir := f.Disk.Abs(tree.RootLabel); dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			r.hooks(dir, user, filepath.Join(dir, ".git", "config"))
		}
	}
	// A link's target can hold more links.
	for count := -1; count != len(r.found); {
		count = len(r.found)
		names := NewNames(settings, r.sorted())
		for _, link := range links {
			isHook := IsGits(link) && strings.Contains(link, "/hooks")
			if isHook || names.classify(link, false).guardedAs != "" {
				target, _ := f.text(f.stood(link))
				r.add(f.Disk.Abs(tree.Parent(link)), target)
			}
		}
	}
	return r.sorted()
}

// survey returns the folders that have a .git, and all links, as they stand.
func (f Files) survey() (checkouts, links []string) {
	note := func(folder, name string, v tree.Version) {
		if name == ".git" && folder != "" && v.Kind != tree.Absent {
			checkouts = append(checkouts, folder)
		}
		if v.Kind == tree.Link {
			links = append(links, tree.Join(folder, name))
		}
	}
	var walk func(folder string, n *tree.Node)
	walk = func(folder string, n *tree.Node) {
		for name, child := range n.Children {
			if child.Kind == tree.Link || name == ".git" {
				note(folder, name, f.stood(tree.Join(folder, name)))
			}
			if len(child.Children) > 0 {
				walk(tree.Join(folder, name), child)
			}
		}
	}
	walk("", &f.Tree.Node)
	for path, change := range f.Pending {
		folder, name := tree.Split(path)
		note(folder, name, change.Before)
	}
	return checkouts, links
}

// reach collects the paths that settings lead to.
type reach struct {
	Files
	home  string
	found map[string]bool
}

func (r *reach) sorted() (list []tree.Path) {
	for path := range r.found {
		list = append(list, tree.Path(path))
	}
	slices.Sort(list)
	return list
}

// add notes a name as seen from dir, and each link on the way to it. It returns
// where the name leads. Links in the tree count as they stand.
func (r *reach) add(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		dir, name = r.home, rest
	}
	if name == "" {
		return ""
	}
	// If the links go round in a circle, all of them have been noted.
	end, _ := paths.Walk(dir, name, func(file string) (string, error) {
		target := r.linkAt(file)
		if target != "" {
			r.note(file)
		}
		return target, nil
	})
	r.note(end)
	return end
}

func (r *reach) note(abs string) {
	// A whole top cannot be guarded, and git's own files have rules of their own.
	if path := r.Disk.PathOf(abs); tree.Parent(path) != "" && !strings.HasSuffix(path, ".git/hooks") {
		r.found[path] = true
	}
}

func (r *reach) linkAt(abs string) (target string) {
	path := r.Disk.PathOf(abs)
	if path == "" {
		target, _ = os.Readlink(abs)
	} else if v := r.stood(path); v.Kind == tree.Link {
		target, _ = r.text(v)
	}
	return target
}

// readConfigs returns the settings of some files, and of all that they may include.
func (r *reach) readConfigs(files []string) (settings []gitfile.Setting) {
	files = slices.Clone(files)
	for i := 0; i < len(files) && i < maxIncludes; i++ {
		text := ""
		if path := r.Disk.PathOf(files[i]); path != "" {
			text, _ = r.text(r.stood(path))
			if !IsGits(path) {
				r.note(files[i])
			}
		} else if info, err := os.Stat(files[i]); err == nil && info.Mode().IsRegular() && info.Size() <= blobs.SmallBytes {
			content, _ := os.ReadFile(files[i])
			text = string(content)
		}
		found, _ := gitfile.ParseConfig(text)
		settings = append(settings, found...)
		for _, s := range found {
			if (s.Section == "include" || s.Section == "includeif") && s.Name == "path" && s.Value != "" {
				files = append(files, r.add(filepath.Dir(files[i]), s.Value))
			}
		}
	}
	return settings
}

// hooks notes the hook folders of a checkout, given the user's settings and its own files.
func (r *reach) hooks(checkout string, user []gitfile.Setting, configs ...string) {
	for _, s := range slices.Concat(user, r.readConfigs(configs)) {
		if s.Key() == "core.hookspath" {
			r.add(checkout, s.Value)
		}
	}
}

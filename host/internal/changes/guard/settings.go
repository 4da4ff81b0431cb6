package guard

// This file knows which of git's settings run nothing and redirect nothing.

import (
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/lazy"
)

// harmlessKeys may have any value. A "*" stands for any one subsection or name.
var harmlessKeys = strings.Fields(`
	user.name user.email user.useconfigonly author.name author.email committer.name committer.email
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
	core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.whitespace core.abbrev
	core.commentchar core.compression core.longpaths core.preloadindex core.untrackedcache core.commitgraph
	core.sparsecheckout core.sparsecheckoutcone index.sparse index.version index.threads feature.manyfiles
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees
	init.defaultbranch advice.* color.* color.*.* column.* status.* rerere.* blame.date blame.showemail
	branch.autosetupmerge branch.autosetuprebase branch.sort tag.sort
	branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base
	remote.*.fetch remote.*.prune remote.*.tagopt remote.*.gh-resolved submodule.*.active submodule.*.branch submodule.*.ignore
	submodule.active pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune fetch.writecommitgraph
	merge.ff merge.conflictstyle merge.renames merge.log rebase.autostash rebase.autosquash rebase.updaterefs
	diff.algorithm diff.renames diff.renamelimit diff.context diff.colormoved diff.mnemonicprefix diff.noprefix
	commit.verbose commit.cleanup log.date log.decorate log.follow format.pretty i18n.*
	gc.auto gc.autodetach gc.autopacklimit maintenance.auto maintenance.autodetach pack.threads
	lfs.repositoryformatversion lfs.*.access lfs.*.locksverify`)

// plainAddress matches the addresses that git reaches without a helper program.
var plainAddress = lazy.Regexp(`^((https?|ssh|git|file)://[\w/\[]|[\w.@][\w.@-]*:[^:]|[\w./~][^:]*$)`)

// settingsOf judges changes to one configuration file.
type settingsOf struct {
	review *review
	gitDir string
	// stood is the file's standing settings.
	stood []gitfile.Setting
}

func isListed(s gitfile.Setting) bool {
	for _, name := range []string{s.Name, "*"} {
		key := s.Section + "." + name
		if s.Subsection != "" {
			key = s.Section + ".*." + name
		}
		if slices.Contains(harmlessKeys, key) {
			return true
		}
	}
	return false
}

// mayChange reports whether a key may go from the values before to those after.
func (c settingsOf) mayChange(key gitfile.Setting, before, after []string) bool {
	all := func(allowed func(string) bool) bool {
		return !slices.ContainsFunc(after, func(value string) bool { return !allowed(value) })
	}
	if isListed(key) {
		return true
	}
	if key.Subsection == "" {
		return key.Key() == "core.worktree" && IsGits(c.gitDir) && strings.Contains(c.gitDir, "/modules/") && all(c.isPlainFolder)
	}
	switch key.Section + "." + key.Name {
	case "branch.remote":
		return all(func(name string) bool { return name == "." || !strings.ContainsAny(name, `:/\.`) })
	case "submodule.update":
		return all(func(how string) bool { return slices.Contains([]string{"checkout", "merge", "rebase", "none"}, how) })
	case "remote.url", "submodule.url":
		// A remote may come and go, but never come back with another address.
		former := c.review.memory.Remotes[c.remoteKey(key)]
		return len(after) == 0 || (len(before) == 0 && all(isPlainAddress) && (former == "" || former == digest(after...)))
	}
	return false
}

func (c settingsOf) remoteKey(key gitfile.Setting) string { return digest(c.gitDir, key.Key()) }

func isPlainAddress(address string) bool {
	// A repository among the dependencies has hooks that nothing guards.
	return plainAddress().MatchString(address) && !strings.Contains(address, "@-") && !slices.ContainsFunc(strings.Split(address, "/"), IsDependencies)
}

// isPlainFolder reports whether git may check a submodule out into a folder.
func (c settingsOf) isPlainFolder(folder string) bool {
	disk := c.review.Disk
	path := disk.PathOf(resolve(disk.Abs(c.gitDir), folder))
	return tree.Parent(path) != "" && !IsGits(path) && !c.review.Names.Guards(path)
}

// valuesByKey gives a setting with no value one that no setting can have.
func valuesByKey(settings []gitfile.Setting) map[string][]string {
	values := map[string][]string{}
	for _, s := range settings {
		if s.Bare {
			s.Value = "\x00"
		}
		values[s.Key()] = append(values[s.Key()], s.Value)
	}
	return values
}

// merge returns the standing settings with the harmless part of a change from one
// list to another, and the keys whose change is not harmless.
func (c settingsOf) merge(from, to []gitfile.Setting) (merged []gitfile.Setting, refused []string) {
	before, after, stood := valuesByKey(from), valuesByKey(to), valuesByKey(c.stood)
	taken, judged := map[string]bool{}, map[string]bool{}
	for _, s := range slices.Concat(from, to) {
		key := s.Key()
		if judged[key] || slices.Equal(before[key], after[key]) {
			continue
		}
		judged[key] = true
		taken[key] = c.mayChange(s, stood[key], after[key])
		if !taken[key] {
			refused = append(refused, key)
		} else if s.Name == "url" && len(after[key]) == 0 && len(stood[key]) > 0 {
			c.review.memory.noteRemote(c.remoteKey(s), digest(stood[key]...))
		}
	}
	// Half a remote is of no use.
	for _, s := range to {
		if address := (gitfile.Setting{Section: s.Section, Subsection: s.Subsection, Name: "url"}).Key(); slices.Contains(refused, address) && stood[address] == nil {
			taken[s.Key()] = false
		}
	}
	without := func(settings []gitfile.Setting, changed bool) []gitfile.Setting {
		return slices.DeleteFunc(slices.Clone(settings), func(s gitfile.Setting) bool { return taken[s.Key()] == changed })
	}
	// Which of two settings wins depends on the side of an include that each is on.
	if len(refused) == 0 && !slices.Equal(unlisted(without(from, true)), unlisted(without(to, true))) {
		refused = []string{"the order of its settings"}
	}
	return slices.Concat(without(c.stood, true), without(to, false)), refused
}

// unlisted returns the settings whose order matters, which is all but the listed
// ones if any is an include.
func unlisted(settings []gitfile.Setting) []gitfile.Setting {
	if !slices.ContainsFunc(settings, func(s gitfile.Setting) bool { return strings.HasPrefix(s.Section, "include") }) {
		return nil
	}
	return slices.DeleteFunc(settings, isListed)
}

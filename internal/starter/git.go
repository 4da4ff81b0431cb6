package starter

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// maxEntries bounds the search for repositories within the project.
const maxEntries = 500_000

var (
	// onRead are the settings by which status, diff or log runs a program or
	// leaves the project.
	onRead = lazyRegexp(`^(diff\.external|diff\..*\.(command|textconv)|filter\..*\.(clean|smudge|process)|gpg\.(.*\.)?program|merge\..*\.driver|hook\..*\.command)$`)
	// onFetch are those that matter in a partial clone, where reading fetches.
	onFetch = lazyRegexp(`^(core\.(sshcommand|gitproxy|askpass)|remote\..*\.(uploadpack|vcs)|credential\.(.*\.)?helper|protocol\.(.*\.)?allow)$`)
	lfs     = lazyRegexp(`^git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?$`)
)

// gitHazard says why git commands that only read cannot go unasked, or "".
func (m machine) gitHazard() string {
	if !exists(m.dir, ".git") {
		for dir := m.dir; dir != filepath.Dir(dir); {
			if dir = filepath.Dir(dir); exists(dir, ".git") {
				return "the repository starts above the root, so git would show files outside it"
			}
		}
	}
	var hazard string
	seen := 0
	// An unreadable folder is as closed to git as it is to this walk.
	_ = filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.Name() == ".git":
			if hazard = m.repositoryHazard(path); hazard == "" && entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.Name() == "HEAD" && (exists(path, "..", "objects") || exists(path, "..", "commondir")):
			hazard = m.repositoryHazard(filepath.Dir(path))
		}
		if seen++; seen > maxEntries {
			hazard = "the project is too large to search for repositories whose settings run programs"
		}
		if hazard != "" {
			return filepath.SkipAll
		}
		return nil
	})
	return hazard
}

// gitIgnoresEnvironment reports whether git is too old for GIT_CONFIG_COUNT, by
// which the policy turns settings off.
func (m machine) gitIgnoresEnvironment() bool {
	version, _ := m.ask("git", "--version")
	var major, minor int
	_, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	return err != nil || major < 2 || major == 2 && minor < 31
}

// repositoryHazard looks at one repository's own settings. The user's global
// ones are the user's choice.
func (m machine) repositoryHazard(gitDir string) string {
	where, _ := filepath.Rel(m.dir, gitDir)
	out, err := m.ask("git", "--git-dir", gitDir, "config", "--list", "--show-scope", "--null")
	if err != nil {
		return fmt.Sprintf("the settings in %q cannot be read", where)
	}
	var fetcher string
	partial := false
	for fields := strings.Split(out, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		switch {
		case fields[0] != "local" && fields[0] != "worktree":
		case onRead().MatchString(key) && !lfs().MatchString(value):
			return fmt.Sprintf("%q in %q names a program that reading could run", key, where)
		case key == "core.fsmonitor" && value != "" && value != "false" && m.gitIgnoresEnvironment():
			return fmt.Sprintf("%q in %q names a program that reading could run, and git before 2.31 cannot be told not to", key, where)
		case onFetch().MatchString(key):
			fetcher = key
		case strings.HasSuffix(key, ".promisor") || key == "extensions.partialclone":
			partial = true
		}
	}
	if partial && fetcher != "" {
		return fmt.Sprintf("%q in %q names a program that reading a partial clone could run", fetcher, where)
	}
	hook, _ := m.ask("git", "--git-dir", gitDir, "rev-parse", "--git-path", "hooks/post-index-change")
	if filepath.IsAbs(hook) && exists(hook) || hook != "" && exists(gitDir, "..", hook) {
		return fmt.Sprintf("%q has a post-index-change hook, which git diff runs", where)
	}
	return ""
}

// hasGitIdentity reports whether git knows whose name to commit with here.
func (m machine) hasGitIdentity() bool {
	_, err := m.ask("git", "-C", m.dir, "var", "GIT_AUTHOR_IDENT")
	return err == nil
}

// lazyRegexp spares every start of the binary what only init needs.
func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

package starter

import "path/filepath"

// gitHazard says why git commands that only read cannot go unasked, or "". What a
// repository's settings would run is judged at each call.
func (m machine) gitHazard() string {
	if exists(m.dir, ".git") {
		return ""
	}
	for dir := m.dir; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if exists(dir, ".git") {
			return "the repository starts above the root, so git would show files outside it"
		}
	}
	return ""
}

// hasGitIdentity reports whether git knows whose name to commit with here.
func (m machine) hasGitIdentity() bool {
	_, err := m.ask("git", "-C", m.dir, "var", "GIT_AUTHOR_IDENT")
	return err == nil
}

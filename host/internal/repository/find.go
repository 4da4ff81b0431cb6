// Package repository looks at the git repositories that a call would use, and
// runs nothing of theirs to do so.
package repository

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/internal/workspace"
)

// maxFileBytes bounds a file that is read whole.
const maxFileBytes = 1 << 20

// A place is a git folder, and the top of the files that it tracks.
type place struct{ gitDir, top string }

// Start returns the folder in which git, run in dir, looks for its repository,
// and the git folder that the arguments name, or "".
func Start(dir string, arguments []string) (start, gitDir string) {
	for len(arguments) > 1 && strings.HasPrefix(arguments[0], "-") {
		option, value, attached := strings.Cut(arguments[0], "=")
		arguments = arguments[1:]
		switch option {
		case "-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source":
			if !attached {
				value, arguments = arguments[0], arguments[1:]
			}
		}
		switch option {
		case "-C":
			dir = resolve(dir, value)
		case "--git-dir":
			gitDir = value
		}
	}
	if gitDir != "" {
		gitDir = resolve(dir, gitDir)
	}
	return dir, gitDir
}

// resolve returns where path leads from dir. filepath.Join would misread ".." after a link.
func resolve(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + path
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return filepath.Clean(path)
	}
	return resolved
}

// candidates returns what git might take for the repository of dir, up to the
// first that it surely would.
func candidates(dir string) (places []place) {
	for {
		for _, gitDir := range []string{follow(filepath.Join(dir, ".git")), dir} {
			if _, err := os.Lstat(filepath.Join(gitDir, "HEAD")); err != nil {
				continue
			}
			places = append(places, place{gitDir, dir})
			if isSound(gitDir) {
				return places
			}
		}
		if dir == filepath.Dir(dir) {
			return places
		}
		dir = filepath.Dir(dir)
	}
}

// follow returns the git folder that a .git file points to, or else dotGit.
func follow(dotGit string) string {
	target, ok := strings.CutPrefix(firstLine(dotGit), "gitdir: ")
	if !ok {
		return dotGit
	}
	return resolve(filepath.Dir(dotGit), target)
}

// commonDir returns the folder with the settings and hooks, which linked worktrees share.
func commonDir(gitDir string) string {
	target := firstLine(filepath.Join(gitDir, "commondir"))
	if target == "" {
		return gitDir
	}
	return resolve(gitDir, target)
}

var soundHead = lazy.Regexp(`^(ref: refs/|[0-9a-f]{40})`)

// isSound reports whether git accepts gitDir, and so looks no further up.
func isSound(gitDir string) bool {
	head := filepath.Join(gitDir, "HEAD")
	if _, err := os.Readlink(head); err == nil {
		return false
	}
	common := commonDir(gitDir)
	return soundHead().MatchString(firstLine(head)) && exists(common+"/objects/.") && exists(common+"/refs/.")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// firstLine returns a file's path or reference, which like git's ends at a NUL.
func firstLine(path string) string {
	content, _, _ := strings.Cut(string(read(path, maxFileBytes)), "\x00")
	return strings.TrimRight(content, "\r\n")
}

// read returns the start of a regular file, or nil.
func read(path string, limit int64) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content := make([]byte, min(info.Size(), limit))
	size, _ := io.ReadFull(file, content)
	return content[:size]
}

// StartsAbove reports whether git, run in dir with arguments, would work in a
// repository that starts above root.
func StartsAbove(root, dir string, arguments []string) bool {
	start, _ := Start(dir, arguments)
	for at := start; filepath.Dir(at) != at; at = filepath.Dir(at) {
		if exists(filepath.Join(at, ".git")) {
			return !workspace.Under(root, at)
		}
	}
	return false
}

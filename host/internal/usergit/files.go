package usergit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/internal/workspace"
)

// maxFolderEntries bounds a folder of hooks or templates, since every call looks
// at each entry's stamp.
const maxFolderEntries = 500

// telltales has, for each kind of setting that names a file, the words by which
// that file's name shows that it was made for the purpose. "git" may lead a word.
var telltales = map[string][]string{
	"include.path":           {"config", "inc"},
	"core.excludesfile":      {"ignore", "exclude", "excludes"},
	"core.attributesfile":    {"attributes"},
	"core.hookspath":         {"hook", "hooks", "commit", "push"},
	"commit.template":        {"gitmessage", "commit"},
	"mailmap.file":           {"mailmap"},
	"blame.ignorerevsfile":   {"ignore"},
	"gpg.allowedsignersfile": {"signers"},
}

// admit returns the place to read for a setting of the given kind. A project, or a
// program in it, could name any private file. So of the files that they choose and
// the sandbox does not show, only those whose names tell their purpose are copied.
func (c *copier) admit(place mirror.Place, kind string, from source) (mirror.Place, error) {
	if place.Shown || !from.inProject && !place.Suspect() {
		return place, nil
	}
	name := strings.ToLower(filepath.Base(place.Path))
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains(telltales[kind], word) || slices.Contains(telltales[kind], strings.TrimPrefix(word, "git")) {
			return c.draft.Locate(place.Path), nil
		}
	}
	return place, mirror.ErrSuspect
}

// namedPath returns the path in a setting, and what git 2.52 lets stand before it.
func (c *copier) namedPath(s Setting) (prefix, path string) {
	path = strings.TrimPrefix(s.Value, ":(optional)")
	return strings.TrimSuffix(s.Value, path), c.expand(path)
}

// carryPath points a setting at a copy of the file or folder that it names,
// unless the sandbox shows the original.
func (c *copier) carryPath(s Setting, from source) Setting {
	prefix, path := c.namedPath(s)
	if !filepath.IsAbs(path) || path == os.DevNull {
		return s
	}
	c.draft.Watch(path)
	place := c.draft.Locate(path)
	if place.Shown || place.Missing() || place.Path == os.DevNull {
		return s.with(prefix + place.Path)
	}
	name := filepath.Join("files", mirror.Name(path), filepath.Base(place.Path))
	place, err := c.admit(place, s.kind(), from)
	switch {
	case err != nil:
	case s.is(folderPaths):
		left := maxFolderEntries
		err = c.copyFolder(place, name, &left)
	default:
		err = c.copyFile(place, name)
	}
	switch {
	case err == nil:
		return s.with(c.draft.Path(name))
	case s.is(loudPaths):
		return s.with("/toolhost: not in the sandbox, so add it to sandbox.read: " + path)
	}
	return unusable(path, err)
}

func (c *copier) copyFile(place mirror.Place, name string) error {
	content, err := place.Read()
	if err != nil {
		return err
	}
	if c.isSecret(string(content)) || utf8.Valid(content) && secretLine().Match(content) {
		return errors.New("it seems to hold a credential")
	}
	c.draft.Add(name, content, copyMode(place))
	return nil
}

// copyMode keeps a file executable or not, since that turns a hook on or off.
func copyMode(place mirror.Place) os.FileMode {
	info, err := os.Stat(place.Path)
	if err == nil && info.Mode()&0o111 != 0 {
		return 0o755
	}
	return 0o644
}

// copyFolder copies hooks with whatever lies beside them, which they may need.
func (c *copier) copyFolder(dir mirror.Place, name string, left *int) error {
	if dir.Suspect() && !dir.Shown {
		return mirror.ErrSuspect
	}
	if workspace.Under(dir.Path, c.draft.Locate(c.Home).Path) {
		return errors.New("it holds your whole home")
	}
	entries, err := os.ReadDir(dir.Path)
	if err != nil {
		return err
	}
	*left -= len(entries)
	if *left < 0 {
		return fmt.Errorf("it has over %d files", maxFolderEntries)
	}
	c.draft.Add(filepath.Join(name, ".keep"), nil, 0o644) // Git warns of a missing template folder.
	for _, entry := range entries {
		path, copyName := filepath.Join(dir.Path, entry.Name()), filepath.Join(name, entry.Name())
		if mayBePrivate(entry.Name()) {
			if !entry.IsDir() {
				c.standIn(copyName, path, errors.New("its name starts with a dot, so it could hold a credential"), 0o755)
			}
			continue
		}
		if err := c.copyEntry(path, copyName, left); err != nil {
			return err
		}
	}
	return nil
}

// copyEntry copies one entry of a folder. In place of a file that must stay
// outside it puts a script that fails, so that only what needs it does.
func (c *copier) copyEntry(path, name string, left *int) error {
	c.draft.Watch(path)
	place := c.draft.Locate(path)
	if place.Shown {
		c.draft.Link(name, place.Path)
		return nil
	}
	info, err := os.Stat(place.Path)
	if err != nil {
		return nil //nolint:nilerr // git outside cannot use it either
	}
	place, err = c.admit(place, "core.hookspath", source{})
	if err == nil && info.IsDir() {
		return c.copyFolder(place, name, left)
	}
	if err == nil {
		err = c.copyFile(place, name)
	}
	if err != nil {
		c.standIn(name, path, err, copyMode(place))
	}
	return nil
}

// standIn adds a script that says why the file at path stays outside, and fails.
func (c *copier) standIn(name, path string, cause error, mode os.FileMode) {
	message := Quote(unusable(path, cause).Value)
	c.draft.Add(name, []byte("#!/bin/sh\nprintf '%s\\n' "+message+" >&2\nexit 1\n"), mode)
}

// mayBePrivate recognizes .git, .env and the like, but not a script such as .lib.sh.
func mayBePrivate(name string) bool {
	isScript := slices.Contains([]string{".sh", ".bash", ".zsh", ".py", ".rb", ".pl", ".js"}, filepath.Ext(name))
	namesSecret := strings.Contains(name, "env") || secretName().MatchString(strings.ToLower(name))
	return strings.HasPrefix(name, ".") && (!isScript || namesSecret)
}

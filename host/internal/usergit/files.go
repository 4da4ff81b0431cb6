package usergit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolhost/toolhost/host/internal/mirror"
	"github.com/toolhost/toolhost/internal/workspace"
)

// maxFolderEntries bounds a folder of hooks or templates, since every call looks
// at each entry's stamp.
const maxFolderEntries = 500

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
	name := filepath.Join("files", mirror.Name(path), filepath.Base(place.Path))
	var err error
	switch {
	case place.Shown || place.Missing() || place.Path == os.DevNull:
		return s.with(prefix + place.Path)
	case !from.trusted:
		err = errUntrusted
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
	if c.isSecret(string(content)) {
		return errors.New("it seems to hold a credential")
	}
	c.draft.Add(name, content, copyMode(place))
	return nil
}

// copyMode keeps a file executable or not, since that turns a hook on or off.
func copyMode(place mirror.Place) os.FileMode {
	if info, err := os.Stat(place.Path); err == nil && info.Mode()&0o111 != 0 {
		return 0o755
	}
	return 0o644
}

// copyFolder copies hooks with whatever lies beside them, which they may need.
func (c *copier) copyFolder(dir mirror.Place, name string, left *int) error {
	if dir.Suspect() {
		return mirror.ErrSuspect
	}
	if workspace.Under(dir.Path, c.draft.Locate(c.Home).Path) {
		return errors.New("it holds your whole home")
	}
	entries, err := os.ReadDir(dir.Path)
	if err != nil {
		return err
	}
	if *left -= len(entries); *left < 0 {
		return fmt.Errorf("it has over %d files", maxFolderEntries)
	}
	c.draft.Add(filepath.Join(name, ".keep"), nil, 0o644) // Git warns of a missing template folder.
	for _, entry := range entries {
		// Git runs and copies nothing whose name starts with a dot, and .git or .env may hold credentials.
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := c.copyEntry(filepath.Join(dir.Path, entry.Name()), filepath.Join(name, entry.Name()), left); err != nil {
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
	if info.IsDir() {
		return c.copyFolder(place, name, left)
	}
	if err := c.copyFile(place, name); err != nil {
		message := strings.ReplaceAll(unusable(path, err).Value, "'", `'\''`)
		c.draft.Add(name, []byte("#!/bin/sh\nprintf '%s\\n' '"+message+"' >&2\nexit 1\n"), copyMode(place))
	}
	return nil
}

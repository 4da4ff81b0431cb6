package usergit

// Git itself parses each file, so that it means inside what it means outside.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const gitTimeout = 5 * time.Second

// findGit returns a git that no program in the sandbox can have written, or "".
func (c *copier) findGit() string {
	dirs := slices.Concat(c.SearchPaths, []string{"/usr/bin", "/bin"})
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return c.draft.Locate(dir).Suspect() })
	c.path = strings.Join(dirs, string(filepath.ListSeparator))
	for _, dir := range dirs {
		git, err := exec.LookPath(filepath.Join(dir, "git"))
		if err == nil && !c.draft.Locate(git).Suspect() {
			c.draft.Watch(git)
			return git
		}
	}
	for _, dir := range dirs {
		c.draft.Watch(filepath.Join(dir, "git"))
	}
	return ""
}

// runGit runs git where it finds no repository and no settings.
func (c *copier) runGit(input []byte, arguments ...string) (string, error) {
	if c.git == "" {
		return "", errors.New("there is no git outside the project to read it")
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.git, arguments...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = string(filepath.Separator), bytes.NewReader(input), time.Second
	cmd.Env = []string{
		"PATH=" + c.path, "HOME=" + c.Home, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_EDITOR=printf %s",
	}
	out, err := cmd.Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) && exit.Exited() {
		return "", errors.New(strings.TrimSuffix(strings.TrimSpace(string(exit.Stderr)), " in standard input"))
	}
	if err != nil {
		c.draft.Retry()
	}
	return string(out), err
}

// systemFile returns git's own choice of a system configuration. Before git 2.42
// the only way to ask is to have it start an editor, which here prints the name.
func (c *copier) systemFile() []string {
	path, err := c.runGit(nil, "config", "--system", "--edit")
	if err != nil || !filepath.IsAbs(path) {
		return nil // Its folder does not exist.
	}
	return []string{path}
}

// tooOld reports whether git ignores GIT_CONFIG_SYSTEM, as it did before 2.32.
func (c *copier) tooOld() bool {
	out, _ := c.runGit(nil, "version")
	var major, minor int
	_, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor)
	return err == nil && slices.Compare([]int{major, minor}, []int{2, 32}) < 0
}

// read returns the settings of one file, without those that it includes.
func (c *copier) read(path string, from source) (settings []Setting, _ source, err error) {
	if path == os.DevNull {
		return nil, from, nil
	}
	c.draft.Watch(path)
	place := c.draft.Locate(path)
	switch {
	case place.Missing() || place.Path == os.DevNull:
		return nil, from, nil
	case from.depth > maxIncludeDepth || c.reads > maxIncludes:
		return nil, from, errors.New("includes go round in a circle, or there are too many")
	}
	c.reads++
	place, err = c.admit(place, "include.path", from)
	if err != nil {
		return nil, from, err
	}
	content, err := place.Read()
	if errors.Is(err, fs.ErrPermission) {
		return nil, from, nil // Git outside passes over it too.
	}
	if err != nil {
		return nil, from, err
	}
	list, err := c.runGit(content, "config", "--file", "-", "--no-includes", "--list", "--null")
	return parseList(list), source{path, place.Suspect(), from.depth + 1}, err
}

package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/internal/lazy"
)

const (
	gitTimeout = 5 * time.Second
	// maxFiles bounds the files of settings that one call is judged by.
	maxFiles = 1000
	// maxRemembered bounds the answers of git that are kept.
	maxRemembered = 256
	maxIndexBytes = 1 << 30
)

var (
	// onRead are the settings that name a program for status, diff or log to run.
	onRead = lazy.Regexp(`^(diff\.external|diff\..*\.(command|textconv)|filter\..*\.(clean|smudge|process)|gpg\.(.*\.)?program|` +
		`merge\..*\.driver|hook\..*\.command|core\.(fsmonitor|pager|alternaterefscommand)|pager\..*)$`)
	// onFetch are those that matter in a partial clone, where reading fetches.
	onFetch = lazy.Regexp(`^(core\.(sshcommand|gitproxy|askpass)|remote\..*\.(uploadpack|vcs)|credential\.(.*\.)?helper|protocol\.(.*\.)?allow)$`)
	// isSwitch has the settings for which git reads a boolean in place of a program.
	isSwitch = lazy.Regexp(`^(core\.fsmonitor|pager\..*)=(?i:true|false|yes|no|on|off|0|1)$`)
	lfs      = lazy.Regexp(`^git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?$`)

	// telltales are in the name of every setting that can lead to a hazard. A name
	// has no escapes, so a file without any of them need not be parsed.
	telltales = strings.Fields("diff filter gpg driver hook fsmonitor pager command include promisor partialclone worktree")
)

// Inspector finds the programs that a repository's own settings name. The user's
// global settings are the user's choice. The zero value is ready for concurrent use.
type Inspector struct {
	mu sync.Mutex
	// answers has git's output, by all that it depends on.
	answers map[string]string
}

// Hazard says why the program git, run in dir with arguments, could start a
// program of the repository's choice even if it only reads. It returns "" if not.
func (in *Inspector) Hazard(git, dir string, arguments []string) string {
	start, gitDir := Start(dir, arguments)
	places := []place{{follow(gitDir), start}}
	if gitDir == "" {
		places = candidates(start)
	}
	look := &inspection{Inspector: in, git: git, seen: map[place]bool{}}
	for _, p := range places {
		if err := look.repository(p); err != nil {
			return err.Error()
		}
	}
	return ""
}

// An inspection is that of one call. Its errors are hazards.
type inspection struct {
	*Inspector
	git   string
	seen  map[place]bool
	files int
}

type setting struct{ key, value string }

func (in *inspection) repository(p place) error {
	if in.seen[p] {
		return nil
	}
	in.seen[p] = true
	common := commonDir(p.gitDir)
	settings, err := in.settings(filepath.Join(common, "config"), filepath.Join(p.gitDir, "config.worktree"))
	if err != nil {
		return fmt.Errorf("the settings of the repository %q cannot be read: %w", p.gitDir, err)
	}
	if key := programSetting(settings); key != "" {
		return fmt.Errorf("%q in the repository %q names a program that git could run", key, p.gitDir)
	}
	tops, hooks := []string{p.top}, []string{filepath.Join(common, "hooks")}
	for _, s := range settings {
		switch s.key {
		case "core.worktree":
			tops = append(tops, resolve(p.gitDir, s.value))
		case "core.hookspath":
			hooks = append(hooks, expandHome(s.value))
		}
	}
	submodules, err := in.submodules(p)
	if err != nil {
		return fmt.Errorf("the submodules of the repository %q cannot be listed: %w", p.gitDir, err)
	}
	for _, top := range tops {
		if slices.ContainsFunc(hooks, func(dir string) bool { return exists(resolve(top, dir+"/post-index-change")) }) {
			return fmt.Errorf("the repository %q has a post-index-change hook, which git diff runs", p.gitDir)
		}
		for _, path := range submodules {
			dir := resolve(top, path)
			if err := in.repository(place{follow(filepath.Join(dir, ".git")), dir}); err != nil {
				return err
			}
		}
	}
	return nil
}

// programSetting returns the key of a setting by which reading could run a program, or "".
func programSetting(settings []setting) string {
	fetcher, partial := "", false
	for _, s := range settings {
		switch {
		case strings.HasSuffix(s.key, ".promisor") || s.key == "extensions.partialclone":
			partial = true
		case s.value == "":
		case onRead().MatchString(s.key) && !lfs().MatchString(s.value) && !isSwitch().MatchString(s.key+"="+s.value):
			return s.key
		case onFetch().MatchString(s.key):
			fetcher = s.key
		}
	}
	if !partial {
		return ""
	}
	return fetcher
}

// settings returns those of some files, and of all that they include under any condition.
func (in *inspection) settings(paths ...string) (settings []setting, err error) {
	var contents [][]byte
	for _, path := range paths {
		contents = append(contents, read(path, maxFileBytes))
	}
	all := bytes.ToLower(bytes.Join(contents, nil))
	if len(all) < maxFileBytes && !slices.ContainsFunc(telltales, func(word string) bool { return bytes.Contains(all, []byte(word)) }) {
		return nil, nil
	}
	for len(paths) > 0 {
		own, err := in.parse(paths[0])
		if err != nil {
			return nil, err
		}
		dir, _ := filepath.Split(paths[0])
		paths = paths[1:]
		for _, s := range own {
			if !strings.HasPrefix(s.key, "include") || !strings.HasSuffix(s.key, ".path") {
				continue
			}
			path := expandHome(s.value)
			if strings.HasPrefix(path, "~") || strings.HasPrefix(path, "%(") || strings.HasPrefix(path, ":(") {
				return nil, fmt.Errorf("only git knows where %q is", path)
			}
			if !filepath.IsAbs(path) {
				path = dir + path
			}
			paths = append(paths, path)
		}
		settings = append(settings, own...)
	}
	return settings, nil
}

func expandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !found || err != nil {
		return path
	}
	return home + "/" + rest
}

// parse has git itself read one file, so that it means here what it will mean there.
func (in *inspection) parse(path string) (settings []setting, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil //nolint:nilerr // git cannot read it either
	}
	in.files++
	if !info.Mode().IsRegular() || info.Size() >= maxFileBytes || in.files > maxFiles {
		return nil, errors.New("they are too many, too large, or in no plain file")
	}
	content := string(read(path, maxFileBytes))
	list, err := in.remember("settings "+content, func() (string, error) {
		return in.run(content, "config", "--file", "-", "--no-includes", "--list", "--null")
	})
	for entry := range strings.SplitSeq(list, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings = append(settings, setting{key, value})
	}
	return settings, err
}

// submodules returns the paths of the repositories that status and diff enter.
func (in *inspection) submodules(p place) ([]string, error) {
	index := filepath.Join(p.gitDir, "index")
	list, err := in.remember("index "+index+" "+fileid.Stamp(index), func() (string, error) {
		content := read(index, maxIndexBytes)
		// These are a submodule's mode, and the mark of an index that has more in another file.
		if !bytes.Contains(content, []byte{0, 0, 0xe0, 0}) && !bytes.Contains(content, []byte("link\x00")) {
			return "", nil
		}
		entries, err := in.run("", "-c", "core.fsmonitor=", "--git-dir", p.gitDir, "--work-tree", p.top, "-C", p.top, "ls-files", "--stage", "-z")
		var paths strings.Builder
		for entry := range strings.SplitSeq(entries, "\x00") {
			if strings.HasPrefix(entry, "160000 ") {
				_, path, _ := strings.Cut(entry, "\t")
				paths.WriteString(path + "\x00")
			}
		}
		return paths.String(), err
	})
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 }), err
}

// remember returns what find gave for key before, or else calls it.
func (in *Inspector) remember(key string, find func() (string, error)) (string, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	answer, known := in.answers[key]
	if known {
		return answer, nil
	}
	answer, err := find()
	if err != nil {
		return "", err
	}
	if in.answers == nil || len(in.answers) == maxRemembered {
		in.answers = map[string]string{}
	}
	in.answers[key] = answer
	return answer, nil
}

// run runs git where it finds no repository by itself.
func (in *inspection) run(input string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), gitTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, in.git, arguments...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = string(filepath.Separator), strings.NewReader(input), time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	out, err := cmd.Output()
	return string(out), err
}

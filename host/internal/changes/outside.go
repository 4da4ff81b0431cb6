package changes

// A path that only one call may write is not recorded. The sandbox protects the
// repositories that are there already. This file checks those that the call makes.

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

const outsideLabel = "outside"

// outside is one such path. Programs write there, so all work goes through an os.Root.
type outside struct {
	settings Settings
	dir      string
	root     *os.Root
	// suffix ends the name of each file that is set aside.
	suffix string
	before map[string]finding
	// These are absolute names, for the notes.
	setAside, unchecked, created []string
}

// finding is something that a search has come across.
type finding struct {
	kind findingKind
	// target is set for a link.
	target string
}

type findingKind int

const (
	gitFolder findingKind = iota + 1
	// gitPointer is a .git that is no folder.
	gitPointer
	guardedName
	unreadable
)

// watchOutside looks at the folders that a program alone may write. The function
// that it returns checks what has appeared there since, and returns the notes on that.
func (r *Recorder) watchOutside(p Program) (check func() []string) {
	var watched []*outside
	for _, dir := range p.Outside {
		inOther := slices.ContainsFunc(p.Outside, func(other string) bool { return strings.HasPrefix(dir, other+"/") })
		if inOther || !r.setup.Guarded {
			continue
		}
		root, err := os.OpenRoot(dir + "/.") // A FIFO must not make this wait.
		if err != nil {
			continue // It is a single file.
		}
		o := &outside{settings: r.setup.Settings, dir: dir, root: root, suffix: ".held-" + p.ID}
		o.before = o.search()
		watched = append(watched, o)
	}
	return func() (notes []string) {
		for _, o := range watched {
			notes = append(notes, o.check()...)
			_ = o.root.Close()
		}
		return notes
	}
}

// search returns its findings by path. It looks into git folders only if they are new.
func (o *outside) search() map[string]finding {
	found := map[string]finding{}
	_ = fs.WalkDir(o.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				found[name] = finding{kind: unreadable}
			}
			return nil
		}
		base := strings.ToLower(path.Base(name))
		switch {
		case entry.IsDir() && o.skips(name):
			return fs.SkipDir
		case entry.IsDir() && (base == ".git" || o.isGitDir(name)):
			found[name] = finding{kind: gitFolder}
			if o.before == nil || o.before[name].kind == gitFolder {
				return fs.SkipDir
			}
		case base == ".git":
			target, _ := o.root.Readlink(name)
			found[name] = finding{gitPointer, target}
		case slices.Contains(guard.Defaults, base):
			found[name] = finding{kind: guardedName}
		}
		return nil
	})
	return found
}

func (o *outside) disk() tree.Disk { return tree.Disk{{Label: outsideLabel, Dir: o.dir}} }

func (o *outside) abs(name string) string { return filepath.Join(o.dir, name) }

// skips reports whether a folder is toolhost's own, is recorded, or holds dependencies.
func (o *outside) skips(name string) bool {
	abs := o.abs(name)
	return slices.Contains(o.settings.Skipped, abs) || o.settings.Disk.PathOf(abs) != "" ||
		(guard.IsDependencies(path.Base(name)) && !guard.IsGits(abs))
}

func (o *outside) isGitDir(folder string) bool {
	has := func(name string) bool {
		_, err := o.root.Lstat(path.Join(folder, name))
		return err == nil
	}
	return has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

func (o *outside) check() (notes []string) {
	found := o.search()
	for _, name := range slices.Sorted(maps.Keys(found)) {
		switch f := found[name]; {
		case f == o.before[name]:
		case f.kind == gitFolder:
			o.checkGitDir(name)
		case f.kind == gitPointer && !o.isPlainPointer(name):
			o.replace(name, "")
		case f.kind == guardedName:
			o.created = append(o.created, o.abs(name))
		case f.kind == unreadable:
			o.unchecked = append(o.unchecked, o.abs(name))
		}
	}
	note := func(format string, names []string) {
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(format, listNames(names, func(name string) string { return fmt.Sprintf("%.200q", name) })))
		}
	}
	note("In a new repository, %s could start programs outside the sandbox, and was set aside. A person can take \""+o.suffix+"\" off its name.", o.setAside)
	note("%s could not be checked for git's hooks and settings. Tell the user to look there before running git.", o.unchecked)
	note("%s is new, and can make other tools start programs. It is guarded only in the project, so tell the user to look at it.", o.created)
	return notes
}

func (o *outside) checkGitDir(gitDir string) {
	checkFile := func(name string) {
		text, ok := o.read(path.Join(gitDir, name))
		harmless := guard.HarmlessPart(o.disk(), path.Join(outsideLabel, gitDir), name, text)
		if !ok || harmless != text {
			o.replace(path.Join(gitDir, name), harmless)
		}
	}
	// The search has reported any folder that cannot be read.
	entries, _ := fs.ReadDir(o.root.FS(), gitDir)
	for _, entry := range entries {
		name := entry.Name()
		holdsGuarded := strings.EqualFold(name, "hooks") || strings.EqualFold(name, "rebase-merge")
		switch {
		case holdsGuarded && entry.IsDir():
			files, _ := fs.ReadDir(o.root.FS(), path.Join(gitDir, name))
			for _, file := range files {
				if guard.GuardsInGitDir(name + "/" + file.Name()) {
					checkFile(name + "/" + file.Name())
				}
			}
		case holdsGuarded, guard.GuardsInGitDir(name), entry.Type() == fs.ModeSymlink:
			checkFile(name)
		}
	}
}

// read reports false for all but a small, regular file.
func (o *outside) read(name string) (string, bool) {
	info, err := o.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	text := o.disk().Read(path.Join(outsideLabel, name), blobs.SmallBytes)
	if int64(len(text)) != info.Size() {
		return "", false
	}
	return string(text), true
}

// isPlainPointer reports whether a .git file is that of a worktree or submodule, and
// leads straight to a git folder that is guarded in turn.
func (o *outside) isPlainPointer(name string) bool {
	text, _ := o.read(name)
	spelt, ok := strings.CutPrefix(strings.TrimSuffix(text, "\n"), "gitdir: ")
	if !ok || path.Clean(spelt) != spelt {
		return false
	}
	target := spelt
	if !path.IsAbs(spelt) {
		target = o.abs(path.Join(path.Dir(name), spelt))
	}
	resolved, _ := filepath.EvalSymlinks(target)
	_, noHead := os.Lstat(filepath.Join(target, "HEAD"))
	disk := slices.Concat(o.settings.Disk, o.disk())
	inTop := disk.PathOf(target)
	checkout, _, _ := strings.Cut(inTop, "/.git/")
	return resolved == target && noHead == nil && guard.IsGits(tree.Parent(inTop)) && !slices.ContainsFunc(strings.Split(checkout, "/"), guard.IsDependencies)
}

// replace sets a file aside, and leaves its harmless part, if it has one.
func (o *outside) replace(name, harmless string) {
	if folder, err := o.root.Stat(path.Dir(name)); err == nil {
		_ = o.root.Chmod(path.Dir(name), folder.Mode()|0o700)
	}
	if err := o.root.Rename(name, name+o.suffix); err != nil {
		o.unchecked = append(o.unchecked, o.abs(name))
		return
	}
	o.setAside = append(o.setAside, o.abs(name))
	if harmless != "" {
		_ = o.root.WriteFile(name, []byte(harmless), 0o644) // What was set aside has it all.
	}
}

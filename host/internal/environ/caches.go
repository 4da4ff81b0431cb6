package environ

// npm, pip, Cargo and Maven each have one cache, which they write to. In the sandbox that
// is their own. This file fills it from the user's, which the policy shows read-only:
// with links to the files that never change, and copies of the rest.
//
// Programs can change the sandbox's home meanwhile, so all work there goes through
// an os.Root. An error only means that something is downloaded again.

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/host/internal/mirror"
)

// stampLink is a link whose text says what state of the user's cache was last taken in.
const stampLink = ".toolhost-stamp"

// cache is one folder of a package manager's downloads.
type cache struct {
	// outside is the user's, and inside is the path in the sandbox's home.
	outside, inside string
	// programs use it, and so may any program in a project that has the file manifest.
	programs, manifest string
	// moved is the variable by which a policy can give the program another cache.
	moved string
	// signs is a pattern for paths that change with each download. Without it, the
	// whole cache is looked through each time.
	signs string
	// isFixed reports whether the program never writes to a file again.
	isFixed func(path string) bool
}

func (e *Environment) caches() []cache {
	user := e.registryUser()
	cargo := func(folder, signs string, fixed ...string) cache {
		return cache{
			filepath.Join(user.CargoHome(), folder), ".cargo/" + folder, "cargo", "Cargo.toml", "CARGO_HOME", signs,
			func(path string) bool { return slices.Contains(fixed, filepath.Ext(path)) },
		}
	}
	pipDir := cmp.Or(e.own.get("PIP_CACHE_DIR"), filepath.Join(cmp.Or(e.own.get("XDG_CACHE_HOME"), filepath.Join(user.Home, ".cache")), "pip"))
	pip := func(folder string) cache {
		// pip replaces a file whole, but for the record of a wheel's origin.
		isFixed := func(path string) bool { return filepath.Ext(path) != ".json" }
		return cache{filepath.Join(pipDir, folder), ".cache/pip/" + folder, "pip pip3", "", "PIP_CACHE_DIR", "", isFixed}
	}
	npm := cmp.Or(e.own.get("npm_config_cache"), e.own.get("NPM_CONFIG_CACHE"), filepath.Join(user.Home, ".npm"))
	return []cache{
		pip("http"), pip("http-v2"), pip("wheels"),
		cargo("registry/cache", "*", ".crate"), cargo("registry/index", "../cache/*", ".pack"),
		cargo("git/db", "*/objects/pack"), // Cargo's checkout would skip a link.
		{filepath.Join(npm, "_cacache"), ".npm/_cacache", "npm npx", "", "npm_config_cache", "tmp", func(path string) bool { return strings.Contains(path, "/content-v2/") }},
		{filepath.Join(user.Home, ".m2", "repository"), ".m2/repository", "mvn mvnw", "", "", "", isDownloadedArtifact},
	}
}

// isDownloadedArtifact leaves out Maven's records, and what `mvn install` may write again.
func isDownloadedArtifact(path string) bool {
	name := filepath.Base(path)
	for _, changes := range []string{"maven-metadata", "SNAPSHOT", ".repositories", ".properties", ".lastUpdated"} {
		if strings.Contains(name, changes) {
			return false
		}
	}
	origins, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "_remote.repositories"))
	return !strings.Contains(string(origins), name+">=")
}

// FillCaches readies the sandbox's home for a call of some programs in dir.
func (e *Environment) FillCaches(dir string, programs []string) {
	if e.home == "" {
		return
	}
	runs := func(names string) bool {
		return slices.ContainsFunc(programs, func(file string) bool { return slices.Contains(strings.Fields(names), filepath.Base(file)) })
	}
	inProject := func(name string) bool { return exists(filepath.Join(dir, name)) }
	if runs("mvn mvnw") || inProject("pom.xml") {
		e.linkMavenSettings()
	}
	for _, c := range e.caches() {
		if (runs(c.programs) || (c.manifest != "" && inProject(c.manifest))) && e.over.get(c.moved) == "" {
			_ = c.fill(e.home, e.copies().view())
		}
	}
}

// linkMavenSettings leaves alone a file that a program has written.
func (e *Environment) linkMavenSettings() {
	const name = "settings.xml"
	folder, err := openFolder(e.home, ".m2")
	if err != nil {
		return
	}
	defer folder.Close()
	target := e.copies().mirror.Path(mavenCopy)
	if old, err := folder.Readlink(name); err == nil && old != target {
		_ = folder.Remove(name)
	}
	_ = folder.Symlink(target, name)
}

// openFolder makes and opens a folder in the sandbox's home.
func openFolder(home, name string) (*os.Root, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(name, 0o755); err != nil {
		return nil, err
	}
	return root.OpenRoot(name + "/.") // A FIFO in its place must not make this wait.
}

func (c cache) fill(home string, view mirror.View) error {
	place := view.Locate(c.outside)
	if !place.Shown || place.Suspect() {
		return nil
	}
	to, err := openFolder(home, c.inside)
	if err != nil {
		return err
	}
	defer to.Close()
	var stamps []string
	signs, _ := fs.Glob(os.DirFS(filepath.Dir(place.Path)), filepath.Join(filepath.Base(place.Path), c.signs))
	for _, sign := range signs {
		stamps = append(stamps, fileid.Stamp(filepath.Join(filepath.Dir(place.Path), sign)))
	}
	stamp := mirror.Name(stamps...)
	if last, _ := to.Readlink(stampLink); c.signs != "" && last == stamp {
		return nil
	}
	c.fillFolder(to, place.Path, view)
	_ = to.Remove(stampLink)
	return to.Symlink(stamp, stampLink)
}

// fillFolder adds what is missing or older, and removes the links to what has gone.
func (c cache) fillFolder(to *os.Root, from string, view mirror.View) {
	entries, _ := os.ReadDir(from)
	listing, _ := fs.ReadDir(to.FS(), ".")
	own := map[string]fs.DirEntry{}
	for _, entry := range listing {
		own[entry.Name()] = entry
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(from, entry.Name())
		present := own[name]
		delete(own, name)
		switch {
		case entry.IsDir():
			_ = to.Mkdir(name, 0o755)
			c.fillBelow(to, name, from, view)
		case !entry.Type().IsRegular(), present != nil && !isOutdated(to, present, entry):
		case present == nil && c.isFixed(path):
			_ = to.Symlink(path, name)
		case view.Locate(path).Shown:
			_ = copyInto(to, name, path)
		}
	}
	for name, entry := range own {
		if entry.IsDir() {
			c.fillBelow(to, name, from, view)
		} else if target, _ := to.Readlink(name); target == filepath.Join(from, name) {
			_ = to.Remove(name)
		}
	}
}

func (c cache) fillBelow(to *os.Root, name, from string, view mirror.View) {
	below, err := to.OpenRoot(name + "/.")
	if err != nil {
		return
	}
	defer below.Close()
	c.fillFolder(below, filepath.Join(from, name), view)
}

func isOutdated(in *os.Root, own, users fs.DirEntry) bool {
	if !own.Type().IsRegular() {
		return false
	}
	ownInfo, ownErr := in.Lstat(own.Name())
	usersInfo, usersErr := users.Info()
	return ownErr == nil && usersErr == nil && usersInfo.ModTime().After(ownInfo.ModTime())
}

// copyInto replaces a file in one step, since a program may be reading it.
func copyInto(to *os.Root, name, path string) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	staged := ".toolhost-" + rand.Text()
	file, err := to.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, to.Remove(staged))
	}
	return to.Rename(staged, name)
}

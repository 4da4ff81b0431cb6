package starter

import (
	"go/version"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// versionWords make a program print its version and read nothing of the
// project. Rust is left out: rustup runs what rust-toolchain.toml names.
var versionWords = map[string][]string{"go": {"version"}, "node": {"--version", "-v"}, "python3": {"--version", "-V"}}

// allowVersions moves the programs whose version can be had unasked from
// p.Programs to p.Versions.
func (m machine) allowVersions(p *plan) {
	p.Versions = map[string][]string{}
	p.Programs = slices.DeleteFunc(p.Programs, func(name string) bool {
		if versionWords[name] == nil || mightBeShim(m.find(name)) {
			return false
		}
		if name == "go" {
			if !m.goSuffices() {
				return false
			}
			p.Environment["GOTOOLCHAIN"] = "local"
		}
		p.Versions[name] = versionWords[name]
		return true
	})
}

// mightBeShim reports whether file could be a version manager's stand-in, which
// lets the project choose what runs.
func mightBeShim(file string) bool {
	target := realPath(file)
	program, err := os.Open(target)
	if err != nil {
		return true
	}
	defer func() { _ = program.Close() }()
	var start [2]byte
	_, err = io.ReadFull(program, start[:])
	suffix, sameName := strings.CutPrefix(filepath.Base(target), filepath.Base(file))
	return err != nil || string(start[:]) == "#!" || !sameName || strings.Trim(suffix, ".0123456789") != "" || filepath.Base(filepath.Dir(target)) == "shims"
}

var wantedGo = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*(?:go\s+|toolchain\s+go)(\S+)`)
})

// goSuffices reports whether the project builds without fetching another Go.
func (m machine) goSuffices() bool {
	installed, err := m.ask("go", "env", "GOVERSION")
	for _, name := range []string{"go.mod", "go.work"} {
		text, _ := os.ReadFile(filepath.Join(m.dir, name))
		for _, wanted := range wantedGo().FindAllStringSubmatch(string(text), -1) {
			if version.Compare(installed, "go"+wanted[1]) < 0 {
				return false
			}
		}
	}
	return err == nil
}

package starter

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/internal/workspace"
)

// toolchain is a kind of project.
type toolchain struct {
	name string
	// markers are the files by which such a project is known.
	markers  []string
	programs []string
}

var toolchains = []toolchain{
	{"Go", []string{"go.mod", "go.work"}, []string{"go", "gofmt"}},
	{"Node", []string{"package.json"}, []string{"node", "npm", "npx", "pnpm", "yarn"}},
	{"Python", []string{"pyproject.toml", "requirements.txt", "setup.py", ".venv"}, []string{"python3", "python", "pytest", "uv"}},
	{"Rust", []string{"Cargo.toml"}, []string{"cargo", "rustc"}},
	{"Java", []string{"pom.xml", "build.gradle", "build.gradle.kts"}, []string{"java", "javac", "mvn", "gradle"}},
	{"make", []string{"Makefile", "makefile", "GNUmakefile"}, []string{"make"}},
}

// machine is a project and the programs installed outside it.
type machine struct {
	dir, home string
	path      []string
}

func survey(dir string) machine {
	dir, _ = filepath.Abs(dir)
	m := machine{dir: realPath(dir), path: config.HostPath(dir)}
	if home, err := os.UserHomeDir(); err == nil {
		m.home = realPath(home)
	}
	return m
}

// find returns the file that the policy's search paths give for name, or "".
func (m machine) find(name string) string {
	file, err := workspace.Search(m.path, name)
	if err != nil || workspace.Under(m.dir, realPath(file)) {
		return ""
	}
	return file
}

func (m machine) installed(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return m.find(name) == "" })
}

func (m machine) uses(t toolchain) bool {
	return slices.ContainsFunc(t.markers, func(name string) bool { return exists(m.dir, name) })
}

// addPrograms gives p an entry for each installed program of t.
func (m machine) addPrograms(p *plan, t toolchain) {
	names := m.installed(t.programs)
	if t.name == "Python" {
		for _, venv := range []string{".venv/bin/python", ".venv/Scripts/python.exe"} {
			if exists(m.dir, venv) {
				p.Venv = venv
				names = slices.DeleteFunc(names, func(name string) bool { return name == "python" })
			}
		}
	}
	if len(names) == 0 && m.uses(t) {
		p.notes = append(p.notes, "This project uses "+t.name+", but "+t.programs[0]+" is not on PATH. Once it is, add an executable block for it.")
	}
	p.Programs = append(p.Programs, names...)
}

// ask runs an installed program away from the project, whose files could make
// a version manager or the go command run something else.
func (m machine) ask(name string, arguments ...string) (string, error) {
	file := m.find(name)
	if file == "" {
		return "", errors.New(name + " is not installed")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, file, arguments...)
	cmd.Dir = filepath.VolumeName(file) + string(filepath.Separator)
	cmd.Env = append(os.Environ(), "PATH="+strings.Join(m.path, string(filepath.ListSeparator)), "GOTOOLCHAIN=local", "NODE_OPTIONS=")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	return strings.TrimRight(string(out), "\r\n"), err
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func realPath(path string) string {
	if resolved, err := workspace.Resolve(path, path); err == nil && filepath.IsAbs(path) {
		return resolved
	}
	return path
}

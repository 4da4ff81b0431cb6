package starter

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolhost/toolhost/internal/registries"
	"github.com/toolhost/toolhost/internal/workspace"
)

var (
	everyday = strings.Fields("sh bash ls cat head tail wc sort uniq grep rg find sed awk diff echo pwd env mkdir mktemp touch cp mv rm cc gcc")
	// system are the folders that the sandbox always shows.
	system = []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt"}
	// installParts are what a program needs of the folder above its bin. The
	// rest could be anything, as in ~/.local.
	installParts = []string{"bin", "lib", "lib64", "libexec", "include", "boot", "conf/logging", "pyvenv.cfg", "Cellar"}
	// credentials mark a folder that is never shown.
	credentials = strings.Fields(`.ssh .aws .gnupg .docker .kube .netrc .npmrc .pypirc .git-credentials
		credentials credentials.toml settings.xml gradle.properties`)
)

// sandboxPlan gathers what the sandbox must show for the machine's toolchains.
type sandboxPlan struct {
	machine
	*plan
}

func planSandbox(m machine, downloads bool) *plan {
	s := sandboxPlan{m, &plan{Environment: map[string]string{}}}
	for _, t := range toolchains {
		m.addPrograms(s.plan, t)
	}
	s.Programs = append(s.Programs, m.installed(everyday)...)
	// Models write bash, and text that the shell cannot parse would ask.
	s.Shell = cmp.Or(m.find("bash"), "/bin/sh")
	s.notes = append(s.notes,
		"Programs run in a sandbox and need no approval. They can change this project, but cannot see the rest of your home folder.")
	if downloads {
		s.addRegistries()
	}
	if len(s.Hosts) > 0 {
		s.notes = append(s.notes, "Programs can download from "+strings.Join(s.Hosts, ", ")+". Any other host needs your approval.")
	} else {
		s.notes = append(s.notes, "Programs reach no host until you approve it. `toolhost init --downloads` lists your package registries instead.")
	}

	s.addGo()
	s.addRust()
	s.addJava()
	s.addPython()
	s.addNode()
	s.addGit()
	for _, name := range append(m.installed([]string{"git", "git-lfs"}), s.Programs...) {
		s.showInstall(m.find(name))
	}
	slices.Sort(s.Read)
	return s.plan
}

// addRegistries lists the hosts that the user's package managers are set to.
func (s sandboxPlan) addRegistries() {
	user := registries.User{Home: s.home, Getenv: os.Getenv, Read: func(path string) []byte {
		content, _ := os.ReadFile(path)
		return content
	}}
	for program, read := range map[string]func() registries.Settings{"npm": user.Npm, "go": user.Go, "python3": user.Pip, "cargo": user.Cargo, "mvn": user.Maven} {
		if s.find(program) != "" {
			s.Hosts = append(s.Hosts, read().Hosts()...)
		}
	}
	slices.Sort(s.Hosts)
	s.Hosts = slices.Compact(s.Hosts)
}

// show adds path to sandbox.read, and reports whether the sandbox will have it.
func (s sandboxPlan) show(path string) bool { return exists(path) && s.expect(path) }

// expect is show for a cache that the first download may yet create.
func (s sandboxPlan) expect(path string) bool {
	if !filepath.IsAbs(path) || !utf8.ValidString(path) {
		return false
	}
	path = realPath(path)
	covers := func(folder string) bool { return workspace.Under(folder, path) }
	if covers(s.dir) || slices.ContainsFunc(system, covers) || slices.ContainsFunc(s.Read, covers) {
		return true
	}
	if workspace.Under(path, s.home) || workspace.Under(path, s.dir) ||
		slices.ContainsFunc(credentials, func(name string) bool { return exists(path, name) }) {
		return false
	}
	s.Read = append(slices.DeleteFunc(s.Read, func(other string) bool { return workspace.Under(path, other) }), path)
	return true
}

// point shows a folder and sets a variable to it.
func (s sandboxPlan) point(key, folder string) {
	if s.show(folder) {
		s.Environment[key] = realPath(folder)
	}
}

// showInstall shows what a program needs beside the search path that it is on.
func (s sandboxPlan) showInstall(file string) {
	if file == "" {
		return
	}
	target := realPath(file)
	if strings.HasPrefix(target, "/nix/store/") {
		s.show("/nix/store")
	}
	for _, bin := range []string{filepath.Dir(file), filepath.Dir(target)} {
		prefix := filepath.Dir(bin)
		if filepath.Base(bin) != "bin" || workspace.Under(prefix, s.home) {
			continue
		}
		for _, part := range installParts {
			if part := filepath.Join(prefix, part); !slices.Contains(s.path, part) {
				s.show(part)
			}
		}
	}
	if !slices.Contains(s.path, filepath.Dir(target)) {
		s.show(target)
	}
}

// bypassShim puts a program's real folder first on the search paths, if the
// name leads to a version manager, which would miss the user's home.
func (s sandboxPlan) bypassShim(name string, locate func() string) {
	shim := s.find(name)
	if filepath.Base(filepath.Dir(shim)) != "shims" && !strings.HasSuffix(realPath(shim), "-shim") {
		return
	}
	if file := locate(); filepath.IsAbs(file) && !workspace.Under(s.dir, realPath(file)) {
		s.SearchFirst = append(s.SearchFirst, filepath.Dir(file))
		s.showInstall(file)
	}
}

func (s sandboxPlan) addGo() {
	out, err := s.ask("go", "env", "GOROOT", "GOMODCACHE")
	if err != nil {
		return
	}
	root, cache, _ := strings.Cut(out, "\n")
	s.show(root)
	s.bypassShim("go", func() string { return filepath.Join(root, "bin", "go") })
	s.expect(cache)
}

func (s sandboxPlan) addRust() {
	if s.find("cargo") == "" {
		return
	}
	s.point("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(s.home, ".rustup")))
	// CARGO_HOME itself holds the registry's token.
	home := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(s.home, ".cargo"))
	s.expect(filepath.Join(home, "registry"))
	s.expect(filepath.Join(home, "git"))
}

func (s sandboxPlan) addJava() {
	java := s.find("java")
	if java == "" {
		return
	}
	for _, home := range []string{filepath.Dir(filepath.Dir(realPath(java))), os.Getenv("JAVA_HOME")} {
		if exists(home, "release") && exists(home, "bin", "java") {
			s.point("JAVA_HOME", home)
		}
	}
	if s.find("mvn") != "" {
		s.expect(filepath.Join(s.home, ".m2", "repository")) // ~/.m2 itself holds passwords.
	}
}

func (s sandboxPlan) addPython() {
	// The project chooses where this link leads, so believe only a Python.
	if base := realPath(filepath.Join(s.dir, s.Venv)); s.Venv != "" && strings.HasPrefix(filepath.Base(base), "python") {
		s.showInstall(base)
	}
	python := s.find("python3")
	if python == "" {
		return
	}
	// pyenv needs nothing outside its folder, and honours .python-version.
	if root := filepath.Dir(filepath.Dir(python)); exists(root, "libexec", "pyenv") && s.show(root) {
		return
	}
	s.bypassShim("python3", func() string {
		file, _ := s.ask("python3", "-I", "-S", "-c", "import sys; print(sys.executable)")
		return file
	})
}

func (s sandboxPlan) addNode() {
	if s.find("node") == "" {
		return
	}
	s.expect(filepath.Join(cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(s.home, ".npm")), "_cacache"))
	s.bypassShim("node", func() string {
		file, _ := s.ask("node", "-p", "process.execPath")
		return file
	})
}

func (s sandboxPlan) addGit() {
	if s.Git = s.find("git") != ""; !s.Git {
		return
	}
	if exists(s.dir, ".git") {
		s.notes = append(s.notes, "Commit or ignore the policy file. Programs cannot remove it, so while it is untracked, git clean and git stash -u fail.")
	}
	if !s.hasGitIdentity() {
		s.notes = append(s.notes, "git has no user.name or user.email, so it cannot commit. Set them with git config, outside the sandbox.")
	}
}

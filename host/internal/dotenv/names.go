package dotenv

import "strings"

// IsEnvFile reports whether a file of this name holds real settings, and not examples or code.
func IsEnvFile(name string) bool {
	name = strings.TrimRight(strings.ToLower(name), "~")
	if !strings.Contains(name, "env") && !strings.HasPrefix(name, ".dev.vars") && name != ".secrets" {
		return false
	}
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' }) {
		switch part {
		case "example", "examples", "sample", "samples", "template", "tmpl", "tpl", "dist", "default", "defaults", "schema", "skel":
			return false
		}
	}
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "js", "cjs", "mjs", "jsx", "ts", "mts", "cts", "tsx", "map", "py", "pyc", "rb", "go", "php", "md", "html", "j2", "swp", "enc", "gpg":
		return false
	}
	switch name {
	case ".flaskenv", ".renviron", ".secrets", "env.local":
		return true
	}
	for _, stem := range []string{".env", ".envrc", ".dev.vars"} {
		if rest, found := strings.CutPrefix(name, stem); found && (rest == "" || strings.IndexByte(".-_", rest[0]) >= 0) {
			return true
		}
	}
	return strings.HasSuffix(name, ".env") || strings.Contains(name, ".env.")
}

// isForeign reports whether a folder of this name holds dependencies, caches or history.
func isForeign(name string) bool {
	switch name {
	case ".git", ".hg", ".svn", ".jj", "node_modules", "bower_components", ".pnpm-store", ".yarn", "vendor", "target", "Pods",
		".venv", "site-packages", "__pycache__", ".tox", ".nox", ".mypy_cache", ".direnv", ".gradle", ".terraform", ".cache", ".next":
		return true
	}
	return false
}

// marksForeign reports whether a file of this name makes its folder a virtualenv or a cache.
func marksForeign(name string) bool { return name == "pyvenv.cfg" || name == "CACHEDIR.TAG" }

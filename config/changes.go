package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/internal/gitignore"
)

// Changes says whether what calls change is recorded, and how much of that is kept.
// The zero value means the defaults; see Policy.Recording.
type Changes struct {
	Record    *bool
	KeepBytes int64
	KeepFor   time.Duration
}

// Guards are sandbox.guard and sandbox.unguard, which change the list of guarded
// files. They are patterns in .gitignore syntax, from the root.
type Guards struct {
	Add    []string
	Remove []string
	// Ceiling is the list of the machine's ceiling, which InForce sets. Its exceptions narrow it alone.
	Ceiling []string `json:",omitempty"`
}

// OneList returns Add and Ceiling for those that take a single list. It lacks the
// ceiling's exceptions, which would lift more there.
func (g Guards) OneList() []string { return slices.Concat(g.Add, withoutExceptions(g.Ceiling)) }

// minKeepBytes leaves room for more than the store's own files.
const minKeepBytes = mib

func (c *Changes) settings() settings {
	return settings{
		"record": func(v value) {
			c.Record = new(bool)
			boolean(c.Record)(v)
		},
		"keep_bytes": size(&c.KeepBytes),
		"keep_for":   duration(&c.KeepFor),
	}
}

// Recording returns the policy's Changes with the defaults filled in. By default,
// changes are recorded in the sandbox only.
func (p *Policy) Recording() (record bool, keepBytes int64, keepFor time.Duration) {
	record = p.Process.Backend == LinuxSandbox
	if p.Changes.Record != nil {
		record = *p.Changes.Record
	}
	return record, cmp.Or(p.Changes.KeepBytes, 4<<30), cmp.Or(p.Changes.KeepFor, 14*24*time.Hour)
}

func (v *validator) checkChanges() {
	c := v.Changes
	if c.KeepBytes < minKeepBytes && (c.KeepBytes != 0 || v.isWritten("changes.keep_bytes")) {
		v.add("changes.keep_bytes", "Limit is too low", `keep_bytes must be at least "1MiB". To keep nothing, set record = false.`)
	}
	if c.KeepFor <= 0 && (c.KeepFor != 0 || v.isWritten("changes.keep_for")) {
		v.add("changes.keep_for", "Limit must be positive", "keep_for must be more than zero. To keep nothing, set record = false.")
	}
	v.checkGuards("sandbox.guard", v.Guards.Add)
	v.checkGuards("sandbox.unguard", v.Guards.Remove)
}

func (v *validator) checkGuards(list key, patterns []string) {
	if len(patterns) > 0 && v.Process.Backend != LinuxSandbox {
		v.add(list, "Sandbox setting has no effect", `Only linux_sandbox has guards. Set process.backend = "linux_sandbox", or remove %s.`, list)
		return
	}
	const summary = "Invalid guard pattern"
	for i, pattern := range patterns {
		k, names := list.at(i), strings.Split(strings.TrimPrefix(pattern, "!"), "/")
		switch {
		case !v.checkPath(k, pattern):
		case !gitignore.Valid(pattern):
			v.add(k, summary, "%q is not a pattern as in .gitignore. Close any bracket, and put a backslash before a leading #.", pattern)
		case names[0] == "." || names[0] == ".." || strings.HasPrefix(pattern, v.Process.Root+string(filepath.Separator)):
			v.add(k, summary, `%q would match nothing. These patterns start at the root: write "/name" for a path there, or "name" for one at any depth.`, pattern)
		case strings.Contains(pattern, "{") && strings.Contains(pattern, ","):
			v.add(k, summary, "%q has braces, which mean nothing in .gitignore syntax. Write one entry for each choice.", pattern)
		}
	}
}

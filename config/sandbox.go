package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/internal/glob"
	"github.com/toolhost/toolhost/sdk/confine"
)

// Sandbox says what a confining backend shows and allows. Validation moves the
// entries with wildcards from its lists of paths to its Patterns. It converts to an
// sdk.Sandbox, which has the same fields.
type Sandbox confine.Sandbox

// PathPattern is an entry with wildcards.
type PathPattern = confine.Pattern

// PathList names one of a sandbox's lists of paths.
type PathList = confine.PathList

// The lists.
const (
	ReadList    = confine.ReadList
	WriteList   = confine.WriteList
	ProtectList = confine.ProtectList
	HideList    = confine.HideList
)

// givesAccess reports whether a list gives access, rather than takes it away.
func givesAccess(l PathList) bool { return l == ReadList || l == WriteList }

func patternMatches(p PathPattern, path string, isFolder bool) bool {
	matcher, err := glob.Compile(p.Glob)
	return err == nil && matcher.MatchesPath(realPath(p.Folder), path, isFolder)
}

func (p *Policy) sandboxSettings() settings {
	s, guards := &p.Sandbox, &p.Guards
	return settings{
		"read":         list(&s.Read),
		"write":        list(&s.Write),
		"protect":      list(&s.Protect),
		"hide":         list(&s.Hide),
		"guard":        list(&guards.Add),
		"unguard":      list(&guards.Remove),
		"network":      p.networkMode,
		"hosts":        list(&p.Network.Hosts),
		"ports":        ports(&p.Network.Ports),
		"deny_hosts":   list(&p.Network.DenyHosts),
		"processes":    ceiling(count, &s.Processes),
		"memory_bytes": ceiling(size, &s.MemoryBytes),
		"cpu_time":     ceiling(duration, &s.CPUTime),
		"file_bytes":   ceiling(size, &s.FileBytes),
		"open_files":   ceiling(count, &s.OpenFiles),
	}
}

// patternsMatch reports whether a list's patterns match path itself.
func (s *Sandbox) patternsMatch(list PathList, path string, isFolder bool) bool {
	for _, pattern := range slices.Backward(s.Patterns) {
		if pattern.List == list && patternMatches(pattern, path, isFolder) {
			return !pattern.Except
		}
	}
	return false
}

// PatternsCover reports whether the patterns of a list match path or a folder around it.
func (s *Sandbox) PatternsCover(list PathList, path string) bool {
	for folder := isFolder(path); filepath.Dir(path) != path; path, folder = filepath.Dir(path), true {
		if s.patternsMatch(list, path, folder) {
			return true
		}
	}
	return false
}

func (v *validator) checkSandbox() {
	s := &v.Sandbox
	entries := slices.Concat(v.readList(ReadList, &s.Read), v.readList(WriteList, &s.Write),
		v.readList(ProtectList, &s.Protect), v.readList(HideList, &s.Hide))
	// A ceiling serves every project, in some of which an entry may well do nothing.
	if !v.isCeiling {
		v.checkEffects(entries)
	}
	ceiling := func(k key, value int64) {
		if value < 0 {
			v.add(k, "Ceiling must be positive", "%s is negative. Raise it, or leave it out to get the backend's default.", k)
		}
	}
	ceiling("sandbox.processes", int64(s.Processes))
	ceiling("sandbox.memory_bytes", s.MemoryBytes)
	ceiling("sandbox.cpu_time", int64(s.CPUTime))
	ceiling("sandbox.file_bytes", s.FileBytes)
	ceiling("sandbox.open_files", int64(s.OpenFiles))
}

// A pathEntry is one element of a list. With no Glob it is the plain path Folder.
type pathEntry struct {
	PathPattern
	key     key
	written string
}

// readList leaves a list's plain paths in it, made absolute, and adds the rest to
// the patterns. It returns the entries that are well formed.
func (v *validator) readList(list PathList, texts *[]string) (entries []pathEntry) {
	hasExceptions := slices.ContainsFunc(*texts, func(text string) bool { return strings.HasPrefix(text, "!") })
	plain := (*texts)[:0]
	for i, text := range *texts {
		e := pathEntry{PathPattern: PathPattern{List: list}, key: key("sandbox").dot(string(list)).at(i), written: text}
		if !v.readEntry(&e) {
			continue
		}
		// Guarding the folder also guards what is made in it later.
		if !givesAccess(list) && !hasExceptions && (e.Glob == "*" || e.Glob == "**") {
			e.Glob = ""
		}
		if e.Glob == "" {
			plain = append(plain, e.Folder)
			v.matchAtAnyDepth(e)
		} else {
			v.Sandbox.Patterns = append(v.Sandbox.Patterns, e.PathPattern)
		}
		entries = append(entries, e)
	}
	*texts = plain
	return entries
}

// matchAtAnyDepth adds a pattern for a bare name that is to be guarded, as a
// .gitignore would read it. The plain path stays, since it holds even while it is missing.
// Another backend may not know patterns, and gets only the path.
func (v *validator) matchAtAnyDepth(e pathEntry) {
	name := strings.TrimSuffix(filepath.ToSlash(e.written), "/")
	if v.Process.Backend != LinuxSandbox || givesAccess(e.List) || strings.Contains(name, "/") || glob.HasWildcard(name) || filepath.IsAbs(e.written) {
		return
	}
	pattern := "**/" + filepath.ToSlash(e.written)
	if _, err := glob.Compile(pattern); err == nil {
		v.Sandbox.Patterns = append(v.Sandbox.Patterns, PathPattern{List: e.List, Folder: v.base, Glob: pattern})
	}
}

// joinsPaths reports whether an entry reads as several, with commas between.
func joinsPaths(text string) bool {
	depth := 0
	for _, r := range text {
		switch {
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case r == ',' && depth == 0:
			return true
		}
	}
	return false
}

func (v *validator) readEntry(e *pathEntry) bool {
	text, except := strings.CutPrefix(e.written, "!")
	if !v.checkPath(e.key, text) {
		return false
	}
	e.Except = except
	e.Folder, e.Glob = v.splitPattern(text, except)
	if joinsPaths(e.Glob) || joinsPaths(strings.TrimPrefix(e.Folder, existingPart(e.Folder))) {
		v.add(e.key, "Several paths in one entry", `%q would be one name with a comma in it. Give each path its own quotes, as in ["a", "b"]. `+
			`For a comma in a name, write [,].`, e.written)
		return false
	}
	if e.Glob == "" {
		return true
	}
	if _, err := glob.Compile(e.Glob); err != nil {
		v.add(e.key, "Invalid path pattern", "%q: %v.", e.written, err)
		return false
	}
	return !except || v.checkException(*e)
}

// splitPattern divides an entry at its first name with a wildcard. An exception
// is a pattern even without one.
func (v *validator) splitPattern(text string, except bool) (folder, pattern string) {
	names := strings.Split(filepath.ToSlash(text), "/")
	last := len(names) - 1
	if names[last] == "" && last > 0 {
		last--
	}
	start := v.knownNames(names)
	first := slices.IndexFunc(names[start:], glob.HasWildcard)
	switch {
	case first >= 0:
		first += start
	case except:
		first = last
	default:
		return v.absolute(text), ""
	}
	pattern = strings.Join(names[first:], "/")
	if last == 0 {
		return v.base, "**/" + pattern
	}
	if first == 0 {
		return v.base, pattern
	}
	return v.absolute(strings.Join(names[:first], "/") + "/"), pattern
}

func (v *validator) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(v.base, path)
}

// knownNames counts the leading names that a path shares with a folder that the
// policy knows. Those are no patterns, whatever characters they have.
func (v *validator) knownNames(names []string) (most int) {
	home, _ := os.UserHomeDir()
	for _, folder := range slices.Concat([]string{v.base, home, v.Process.Root, v.StateDir}, v.Process.SearchPaths) {
		known, shared := strings.Split(filepath.ToSlash(folder), "/"), 0
		for shared < min(len(known), len(names)) && known[shared] == names[shared] {
			shared++
		}
		most = max(most, shared)
	}
	return most
}

// checkException refuses a "!" entry that would take nothing out.
func (v *validator) checkException(e pathEntry) bool {
	const summary = "Exception has no effect"
	// The entry's own text stands in for a path that it matches.
	sample := filepath.Join(realPath(e.Folder), strings.ReplaceAll(e.Glob, "**/", ""))
	named := func(p PathPattern) bool {
		nearby := filepath.Join(realPath(p.Folder), e.Glob[strings.LastIndex(strings.TrimSuffix(e.Glob, "/"), "/")+1:])
		return p.List == e.List && !p.Except && (patternMatches(p, sample, true) || strings.HasPrefix(e.Glob, "**/") && patternMatches(p, nearby, true))
	}
	switch {
	case !slices.ContainsFunc(v.Sandbox.Patterns, named):
		v.add(e.key, summary, `%q can only narrow a pattern before it in the same list, as in [".env*", "!.env.example"]. Write it so that such a pattern matches it. `+
			`For a file whose name starts with "!", put "./" first.`, e.written)
	case v.Sandbox.PatternsCover(e.List, filepath.Dir(sample)):
		v.add(e.key, summary, "%q lies in a folder that an earlier pattern matches whole. Add an exception for that folder first.", e.written)
	default:
		return true
	}
	return false
}

package host

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/fileid"
)

const (
	// maxHashedBytes is how much content a fingerprint reads. For further files,
	// their times stand in.
	maxHashedBytes = 64 << 20
	// maxNamingStdinBytes is the longest stdin that is taken to name files.
	maxNamingStdinBytes = 64 << 10
	// maxFolders is how many of the folders that a call names are looked in.
	maxFolders = 8
)

// fingerprint digests the programs that a plan runs and the files under the root
// that it may name. A one-time approval holds only while this stays the same.
// It errs towards more files: at worst, a call is asked about again.
func (h *Host) fingerprint(p plan) string {
	whole := governance.Use{Dir: p.dir, File: p.spec.Executable, Arguments: []string{p.spec.Command}}
	if len(p.target.Stdin) <= maxNamingStdinBytes {
		whole.Arguments = append(whole.Arguments, string(p.target.Stdin))
	}
	files := map[string]bool{}
	for _, use := range append([]governance.Use{whole}, p.uses...) {
		files[use.File] = true
		var names []string
		for _, argument := range use.Arguments {
			names = append(names, namesIn(argument)...)
		}
		slices.Sort(names)
		h.findFiles(files, use.Dir, slices.Compact(names))
	}
	sum, budget := sha256.New(), int64(maxHashedBytes)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		budget -= describeFile(sum, path, budget)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// findFiles adds what names lead to from dir, and from the folders among them,
// as in "cd sub && sh s.sh".
func (h *Host) findFiles(files map[string]bool, dir string, names []string) {
	for dirs, next := []string{dir}, 0; next < min(len(dirs), maxFolders); next++ {
		for _, name := range names {
			matches := []string{name}
			if strings.ContainsAny(name, "*?[") && filepath.IsLocal(name) {
				found, _ := fs.Glob(os.DirFS(dirs[next]), filepath.ToSlash(filepath.Clean(name)))
				matches = append(matches, found...)
			}
			for _, match := range matches {
				path, within := h.workspace.Within(dirs[next], match)
				if !within {
					continue
				}
				if files[path] = true; h.workspace.IsDir(path) && len(dirs) < maxFolders && !slices.Contains(dirs, path) {
					dirs = append(dirs, path)
				}
			}
		}
	}
}

// namesIn returns what an argument could name: itself, the value of an option
// in it, or a word or quotation in it, as in sh -c "sh 's 1.sh'".
func namesIn(argument string) []string {
	// An escaped space is part of its word. No argument holds a NUL.
	words := strings.FieldsFunc(strings.ReplaceAll(argument, `\ `, "\x00"), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`=@:,;&|<>()'"`+"`", r)
	})
	names := slices.Concat(strings.Split(argument, "'"), strings.Split(argument, `"`), []string{argument})
	for _, word := range words {
		names = append(names, strings.ReplaceAll(word, "\x00", " "))
	}
	if _, value, ok := strings.Cut(argument, "="); ok {
		names = append(names, value)
	}
	if len(argument) > 2 && argument[0] == '-' {
		names = append(names, argument[2:])
	}
	return names
}

// describeFile returns how many bytes of the file it read.
func describeFile(to io.Writer, path string, budget int64) (read int64) {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	content := ""
	if info.Mode().IsRegular() && info.Size() <= budget {
		content, err = fileid.SHA256(path)
		read = info.Size()
	}
	if info.Mode().IsRegular() && (content == "" || err != nil) {
		content = fileid.Stamp(path)
	}
	fmt.Fprintf(to, "%q %v %s\n", path, info.Mode(), content)
	return read
}

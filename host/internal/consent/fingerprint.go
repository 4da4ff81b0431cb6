package consent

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
	"github.com/toolhost/toolhost/host/internal/plan"
)

const (
	// maxHashedBytes is how much content a fingerprint reads. For further files,
	// their times stand in.
	maxHashedBytes = 64 << 20
	// maxNamingStdinBytes is the longest stdin that is taken to name files.
	maxNamingStdinBytes = 64 << 10
	// maxFolders is how many of the folders that a call names are looked in.
	maxFolders = 8
	// maxListings is how many folders the globs in a call may list.
	maxListings = 1000
)

// fingerprint digests the programs that a plan runs and the files under the root
// that it may name. A one-time approval holds only while this stays the same.
// It errs towards more files: at worst, a call is asked about again.
func (d *Desk) fingerprint(p *plan.Plan) string {
	whole := governance.Use{Dir: p.Dir, File: p.Target.Executable, Arguments: []string{p.Command}}
	if len(p.Target.Stdin) <= maxNamingStdinBytes {
		whole.Arguments = append(whole.Arguments, string(p.Target.Stdin))
	}
	uses := append([]governance.Use{whole}, p.Uses...)
	if p.Place.Disk != nil {
		return fingerprintOnNode(p.Place, uses)
	}
	files, root := map[string]bool{}, &boundedFS{FS: os.DirFS(d.root)}
	for _, use := range uses {
		files[use.File] = true
		d.findFiles(files, root, use.Dir, namesOf(use))
	}
	sum, budget := sha256.New(), int64(maxHashedBytes)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		budget -= describeFile(sum, path, budget)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// findFiles adds what names lead to from dir, and from the folders among them,
// as in "cd sub && sh s.sh". Globs add files, but no folders to look in.
func (d *Desk) findFiles(files map[string]bool, root fs.FS, dir string, names []string) {
	for dirs, next := []string{dir}, 0; next < len(dirs); next++ {
		for _, name := range names {
			path, within := d.workspace.Within(dirs[next], name)
			if !within {
				continue
			}
			files[path] = true
			if len(dirs) < maxFolders && d.workspace.IsDir(path) && !slices.Contains(dirs, path) {
				dirs = append(dirs, path)
			}
			if pattern, err := filepath.Rel(d.root, path); err == nil && strings.ContainsAny(name, "*?[") {
				matches, _ := fs.Glob(root, filepath.ToSlash(pattern))
				for _, match := range matches {
					if path, within := d.workspace.Within(d.root, match); within {
						files[path] = true
					}
				}
			}
		}
	}
}

// boundedFS lists only so many folders, since links can make a glob endless.
type boundedFS struct {
	fs.FS
	listings int
}

func (b *boundedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	b.listings++
	if b.listings > maxListings {
		return nil, fs.ErrNotExist
	}
	return fs.ReadDir(b.FS, name)
}

// namesOf returns, once each, what a program's arguments could name.
func namesOf(use governance.Use) (names []string) {
	for _, argument := range use.Arguments {
		names = append(names, namesIn(argument)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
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
		word = strings.ReplaceAll(word, "\x00", " ")
		names = append(names, word)
		if _, rest, ok := strings.Cut(word, "/"); ok && word[0] == '$' { // as in $PWD/s.sh
			names = append(names, rest)
		}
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

package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func isBare(name string) bool { return !strings.ContainsAny(name, `/\:`) }

// CommandName is the form in which all the names that could mean one program are equal.
func CommandName(path string) string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(path)), extension(path))
}

// startable are the extensions of the files that can be started, in their usual order.
var startable = []string{".com", ".exe", ".bat", ".cmd"}

// extension returns name's extension in lower case, if it is a program's.
func extension(name string) string {
	if found := strings.ToLower(filepath.Ext(name)); slices.Contains(startable, found) {
		return found
	}
	return ""
}

// fitsKind reports whether name has no program's extension, or the one of file.
func fitsKind(file, name string) bool {
	return extension(name) == "" || extension(name) == extension(file)
}

func sameName(a, b string) bool { return CommandName(a) == CommandName(b) }

func samePath(file, wanted string) bool {
	return strings.EqualFold(filepath.Dir(file), filepath.Dir(wanted)) && sameName(file, wanted) && fitsKind(file, wanted)
}

// programIn tries the extensions of PATHEXT that Windows can start by itself.
func programIn(dir, name string) (string, bool) {
	extensions := []string{""}
	if extension(name) == "" {
		extensions = slices.DeleteFunc(strings.Split(os.Getenv("PATHEXT"), ";"), func(listed string) bool { return extension(listed) == "" })
	}
	if len(extensions) == 0 {
		extensions = startable
	}
	for _, suffix := range extensions {
		file := filepath.Join(dir, name+suffix)
		// Not IsRegular: the alias of a Store app is irregular.
		if info, err := os.Stat(file); err == nil && info.Mode()&(os.ModeDir|os.ModeDevice|os.ModeNamedPipe) == 0 {
			return file, true
		}
	}
	return "", false
}

// programPath joins a resolved folder and a program's name, which gets the
// spelling and the extension that it has on disk.
func programPath(folder, name string) (string, error) {
	if strings.Contains(name, ":") || strings.TrimRight(name, ". ") != name || !filepath.IsLocal(name) {
		return "", errAmbiguous
	}
	if !isShare(folder) {
		if file, ok := programIn(folder, name); ok {
			name = storedName(folder, filepath.Base(file))
		}
	}
	return filepath.Join(folder, name), nil
}
